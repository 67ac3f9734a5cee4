import type * as vscode from "vscode";
import type { Documents } from "../documents";
import type { Runner } from "../model/runner";
import type { Store } from "../model/store";
import type {
  AdoptResult,
  ChangeSelection,
  ChangesParams,
  ChangesResult,
  UndoResult,
} from "../protocol";
import type { Server } from "../server";
import { confirm, notify, revealView, setContext } from "../ui";
import { type Change, ChangesTree } from "./changesTree";
import { HunkEditor } from "./hunkEditor";

export type Verb = "keep" | "undo" | "adopt";

/** Walks through one run's changes, and keeps, undoes or applies them. */
export class Review {
  private readonly tree: ChangesTree;
  private readonly editor: HunkEditor;
  private subject?: ChangesParams;
  private changes?: ChangesResult;
  /** The run whose undoing reverses the last undo or adoption. */
  private lastMerge?: string;

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly documents: Documents,
  ) {
    this.tree = new ChangesTree(context);
    this.editor = new HunkEditor(context, documents);
  }

  /** Reviews the latest run of the current conversation that changed anything. */
  async openLatest(): Promise<void> {
    const run = this.store.current.runs.findLast(({ view }) =>
      view.offers.some(({ action }) => action === "review"),
    );
    if (run) await this.open({ run: run.id });
    else
      notify("info", 'This conversation has changed no files. Find another with "Agent: History".');
  }

  async open(subject: ChangesParams, path?: string): Promise<void> {
    const changes = await this.server.request("agentabi/changes", subject);
    const file = changes.files.find((each) => each.path === path) ?? changes.files[0];
    if (!file) return notify("info", [changes.summary, ...changes.uncovered].join(". "));
    await this.editor.close();
    this.draw(subject, changes);
    await this.show({ file });
    await revealView("changes");
  }

  async close(): Promise<void> {
    this.draw();
    await this.editor.close();
  }

  async show({ file, hunk = file.hunks[0] }: Change, preserveFocus = false): Promise<void> {
    if (!this.subject) return;
    if (this.editor.file?.path === file.path) return this.editor.goTo(hunk);
    const diff = await this.server.request("agentabi/diff", { ...this.subject, path: file.path });
    await this.editor.open(file, diff, hunk, preserveFocus);
  }

  /** Goes to the next or the previous hunk, across files and around the ends. */
  async move(by: 1 | -1): Promise<void> {
    const all = (this.changes?.files ?? []).flatMap((file) =>
      file.hunks.map((hunk) => ({ file, hunk })),
    );
    const current = this.editor.hunk?.id;
    const target = all.at((all.findIndex(({ hunk }) => hunk.id === current) + by) % all.length);
    if (target) await this.show(target);
  }

  /** Acts on a row of the Changes view, or else on the hunk at the cursor. */
  async decide(verb: Verb, row?: Change): Promise<void> {
    const { file, hunk } = row ?? this.editor;
    if (!this.subject || !file)
      throw new Error('Put the cursor on a change first: run "Agent: Review Changes".');
    await this.perform(verb, { run: this.subject.run, path: file.path, hunk: hunk?.id });
  }

  async decideAll(verb: Verb): Promise<void> {
    if (!this.subject) return;
    await (verb === "adopt"
      ? this.adopt(this.subject.run)
      : this.perform(verb, { run: this.subject.run }));
  }

  /** Applies a whole result of a round, after showing what it changes. */
  async adopt(run: string): Promise<void> {
    const { summary, files } = await this.server.request("agentabi/changes", { run });
    const listed = files.slice(0, 15).map(({ path, description }) => `${path}  ${description}`);
    const detail = [summary, ...listed, ...(files.length > listed.length ? ["…"] : [])].join("\n");
    if (await confirm("Merge this result into your files?", detail, "Apply"))
      await this.perform("adopt", { run });
  }

  async reverse(): Promise<void> {
    if (this.lastMerge) await this.perform("undo", { run: this.lastMerge }, "Reverse");
  }

  private async perform(
    verb: Verb,
    selection: ChangeSelection,
    reverseLabel = verb === "undo" ? "Redo" : "Undo",
  ): Promise<void> {
    if (verb === "keep") await this.server.request("agentabi/keep", selection);
    else this.report(await this.server.request(`agentabi/${verb}`, selection), reverseLabel);
    const subject = this.subject;
    if (subject) this.draw(subject, await this.server.request("agentabi/changes", subject));
    // The runs' own rows and footers say what has been undone.
    for (const { id } of this.store.shown) if (id) await this.runner.load(id);
  }

  private report(result: UndoResult | AdoptResult, reverseLabel: string): void {
    const { run, summary, conflicts, conflict_sides, failed } = result;
    const actions: Record<string, () => unknown> = {};
    if (conflict_sides.length > 0) {
      actions["Show Both Versions"] = async () => {
        for (const [index, sides] of conflict_sides.entries())
          await this.documents.showDiff(conflicts[index] ?? "", sides);
      };
    }
    if (("reverted" in result ? result.reverted : result.applied).length > 0) {
      this.lastMerge = run;
      setContext("reversible", true);
      actions[reverseLabel] = () =>
        this.perform("undo", { run }, reverseLabel === "Redo" ? "Undo" : "Redo");
    }
    notify(conflicts.length + failed.length > 0 ? "warning" : "info", summary, actions);
  }

  private draw(subject?: ChangesParams, changes?: ChangesResult): void {
    this.subject = subject;
    this.changes = changes;
    this.tree.show(
      changes,
      changes && (subject?.against ? "view" : changes.in_copy ? "copy" : "own"),
    );
    this.editor.update(changes?.files ?? []);
  }
}
