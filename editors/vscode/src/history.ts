import * as vscode from "vscode";
import type { Documents } from "./documents";
import type { Runner } from "./model/runner";
import type { Store } from "./model/store";
import type { ConversationRef, ExportFormat } from "./protocol";
import type { Server } from "./server";
import { latestOnly } from "./time";
import { background, button, confirm, literal, pick } from "./ui";
import type { Panel } from "./views/panel";

const RENAME = button("edit", "Rename");
const EXPORT = button("export", "Export");
const DELETE = button("trash", "Delete");
const ALL_PROJECTS = button("folder-library", "Switch between this project and all projects");

type Entry = vscode.QuickPickItem & { ref: ConversationRef; title: string };

/** Finds, reopens and manages stored conversations. */
export class History {
  constructor(
    private readonly server: Server,
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly panel: Panel,
    private readonly documents: Documents,
  ) {}

  browse(): void {
    const picker = vscode.window.createQuickPick<Entry>();
    const latest = latestOnly();
    let all = false;
    const search = async () => {
      picker.title = all ? "Conversations of all projects" : "Conversations";
      picker.busy = true;
      const found = await latest(
        this.server.request("agentabi/conversations", { query: picker.value || undefined, all }),
      );
      if (!found) return;
      picker.busy = false;
      picker.placeholder =
        found.conversations.length > 0 ? "Search all that was said" : "No conversations yet";
      picker.items = found.conversations.map(
        ({ conversation, title, description, working_dir }) => ({
          ref: { conversation },
          title,
          label: literal(title),
          detail: literal(all ? `${description} · ${working_dir}` : description),
          alwaysShow: true,
          buttons: [RENAME, EXPORT, DELETE],
        }),
      );
    };
    picker.buttons = [ALL_PROJECTS];
    picker.onDidTriggerButton(() => {
      all = !all;
      background(search);
    });
    picker.onDidChangeValue(() => background(search));
    picker.onDidAccept(() => {
      const [entry] = picker.selectedItems;
      if (!entry) return;
      picker.hide();
      background(() => this.open(entry.ref));
    });
    picker.onDidTriggerItemButton(({ button: pressed, item: { ref, title } }) => {
      picker.hide();
      background(async () => {
        if (pressed === EXPORT) return this.export(ref);
        await (pressed === RENAME ? this.rename(ref, title) : this.delete(ref, title));
        this.browse();
      });
    });
    picker.onDidHide(() => picker.dispose());
    picker.show();
    background(search);
  }

  async open({ conversation }: ConversationRef): Promise<void> {
    this.store.select(await this.runner.load(conversation));
    await this.panel.reveal();
  }

  async rename(ref: ConversationRef, value: string): Promise<void> {
    const title = await vscode.window.showInputBox({ title: "Rename the conversation", value });
    if (!title?.trim()) return;
    await this.server.request("agentabi/rename", { ...ref, title });
    if (this.store.find(ref.conversation)) await this.runner.load(ref.conversation);
  }

  async export(ref: ConversationRef): Promise<void> {
    const format = await pick("Export as", [
      { id: "markdown", label: "Markdown" },
      { id: "jsonl", label: "JSON lines" },
    ]);
    if (!format) return;
    const exported = await this.server.request("agentabi/export", {
      ...ref,
      format: format.id as ExportFormat,
    });
    if (exported.path) return this.documents.show(exported);
    const untitled = await vscode.workspace.openTextDocument({
      content: exported.text,
      language: exported.language,
    });
    await vscode.window.showTextDocument(untitled);
  }

  async delete(ref: ConversationRef, title: string): Promise<void> {
    if (
      !(await confirm(
        `Delete "${title}"?`,
        "Its transcript is removed from the history for good.",
        "Delete",
      ))
    )
      return;
    await this.server.request("agentabi/delete", ref);
    const open = this.store.find(ref.conversation);
    if (open) this.store.close(open);
  }

  async showUsage(): Promise<void> {
    const { text } = await this.server.request("agentabi/usage", {});
    await this.documents.showRendered("Usage", text);
  }
}
