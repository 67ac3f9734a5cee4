import * as vscode from "vscode";
import { Conversation } from "../model/conversation";
import type { Runner } from "../model/runner";
import type { Store } from "../model/store";
import { selectionContext } from "../prompt/context";
import type { RoundParams } from "../protocol";
import type { Server } from "../server";
import { background, choiceItem, literal, notify, pick } from "../ui";
import type { Panel } from "../views/panel";
import type { ComparisonTable } from "./comparisonTable";

/** Asks for a round's prompt, agents and commands, starts it, and finds earlier ones. */
export class Rounds {
  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly panel: Panel,
    private readonly table: ComparisonTable,
  ) {}

  async start(): Promise<void> {
    const origin = this.store.current;
    const params = await this.ask(origin);
    if (!params) return;
    const draft = { prompt: params.tasks[0]?.prompt, context: params.tasks[0]?.context };
    this.store.editDraft(origin, { prompt: undefined, context: undefined });
    let first = true;
    const onTask = (conversation: Conversation) => {
      if (!first) return;
      first = false;
      this.store.select(conversation);
      background(async () => {
        await this.panel.reveal();
        if (conversation.round) await this.table.show(conversation.round);
      });
    };
    background(async () => {
      await this.runner.round(params, onTask).catch((error: unknown) => {
        this.runner.restore(this.store.current, draft);
        throw error;
      });
      this.table.refresh();
    });
  }

  async reopen(): Promise<void> {
    const { comparisons } = await this.server.request("agentabi/comparisons", {});
    const choices = comparisons.map(({ round, title, start }) => ({
      id: round,
      label: title,
      description: start,
    }));
    if (choices.length === 0)
      return notify("info", 'There is no comparison. Start one with "Agent: Compare".');
    const choice = choices.length === 1 ? choices[0] : await pick("Comparisons", choices);
    if (choice) await this.table.show(choice.id);
  }

  /** A prompt that is written in the panel is the one compared. */
  private async ask({ draft }: Conversation): Promise<RoundParams | undefined> {
    const context = draft.context?.length ? draft.context : selectionContext();
    const task = this.runner.params(new Conversation(), {
      context,
      permissions: draft.permissions,
    });
    const agents = this.server
      .request("agentabi/options", task)
      .then((options) => options.agents.map(choiceItem));
    const preview = this.server.request("agentabi/preview", task);
    // Both are read while the user types; a failure shows where each is used.
    void Promise.allSettled([agents, preview]);
    const prompt = draft.prompt?.trim()
      ? draft.prompt
      : await vscode.window.showInputBox({
          title: "Compare: the prompt",
          placeHolder: "What should each agent do?",
          ignoreFocusOut: true,
        });
    if (!prompt?.trim()) return undefined;
    const picked = await vscode.window.showQuickPick(agents, {
      title: "Compare: the agents",
      placeHolder: "Each works in a private copy",
      canPickMany: true,
      ignoreFocusOut: true,
    });
    if (!picked?.length) return undefined;
    const check = await this.askCommand(
      "check",
      "Compare: a test command (optional)",
      `${literal((await preview).round_start)} The command runs in each copy once its agent is done.`,
    );
    if (check === undefined) return undefined;
    const setup = await this.askCommand(
      "setup",
      "Compare: a set-up command (optional)",
      "Runs in each copy before its agent starts, to install packages for example.",
    );
    if (setup === undefined) return undefined;
    const tasks = picked.map(({ choice }) => ({ ...task, prompt, agent: choice.id }));
    return { tasks, check: check || undefined, setup: setup || undefined };
  }

  /** Offers the command that was last given in this workspace. */
  private async askCommand(
    key: string,
    title: string,
    prompt: string,
  ): Promise<string | undefined> {
    const { workspaceState } = this.context;
    const command = await vscode.window.showInputBox({
      title,
      prompt,
      value: workspaceState.get(key),
      ignoreFocusOut: true,
    });
    if (command !== undefined) await workspaceState.update(key, command);
    return command?.trim();
  }
}
