import * as vscode from "vscode";
import { codeEditor } from "../documents";
import type { RoundParams, RunParams, WhenBusy } from "../protocol";
import type { Server } from "../server";
import { background, messageOf, notify, pick } from "../ui";
import { Conversation } from "./conversation";
import type { Run } from "./run";
import type { Store } from "./store";

/** Sends prompts, and feeds what comes back into the store. */
export class Runner {
  constructor(
    private readonly server: Server,
    private readonly store: Store,
  ) {}

  /** A draft of `conversation` as the server takes it. */
  params(conversation: Conversation, draft = conversation.draft): RunParams {
    const params = { ...draft, conversation: conversation.id, interactive: true };
    const uri = codeEditor()?.document.uri;
    // With several roots, a first prompt that attaches nothing is about the root being worked in.
    if (uri && !conversation.id && !draft.context?.length) {
      params.working_dir ??= vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath;
    }
    return params;
  }

  /** Starts the agent while the user types. A failure shows when the prompt is sent. */
  prepare(conversation: Conversation): void {
    this.server
      .request("agentabi/prepare", { ...this.params(conversation), prompt: undefined })
      .catch((error: unknown) => this.server.log.warn(messageOf(error)));
  }

  /** Sends the conversation's draft, and starts a new one with the same choices. */
  send(conversation: Conversation, when_busy: WhenBusy = "queue"): void {
    const draft = conversation.draft;
    if (!draft.prompt?.trim()) return;
    this.store.editDraft(conversation, {
      prompt: undefined,
      context: undefined,
      briefed: undefined,
    });
    conversation.accepted = conversation.accepted.then(
      () =>
        new Promise((accept) =>
          background(() => this.run(conversation, { ...draft, when_busy }, accept).finally(accept)),
        ),
    );
  }

  async steer(conversation: Conversation): Promise<void> {
    const run = conversation.activeRun;
    const prompt = conversation.draft.prompt ?? "";
    if (!run || !prompt.trim()) {
      this.send(conversation);
    } else if (run.view.can_steer) {
      this.store.editDraft(conversation, { prompt: undefined });
      await this.server
        .request("agentabi/steer", { run: run.id, prompt })
        .catch((error: unknown) => {
          this.restore(conversation, { prompt });
          throw error;
        });
    } else {
      const choice = await pick("This agent cannot be steered while it works", [
        { id: "queue", label: "Queue it", description: "Send it when this run ends" },
        { id: "replace", label: "Stop and resend", description: "Cancel this run and send it now" },
      ]);
      if (choice) this.send(conversation, choice.id as WhenBusy);
    }
  }

  /** Runs a round. Each task is a conversation, which `onTask` gets when its first value arrives. */
  async round(params: RoundParams, onTask: (conversation: Conversation) => void): Promise<void> {
    const tasks = new Map<string, Conversation>();
    await this.follow((track) =>
      this.server.stream("agentabi/round", params, (progress) => {
        const known = tasks.get(progress.conversation);
        const conversation = known ?? new Conversation();
        tasks.set(progress.conversation, conversation);
        track(this.store.apply(conversation, { prompt: params.tasks[0]?.prompt }, progress));
        if (!known) onTask(conversation);
      }),
    );
  }

  /** Puts a prompt that was not carried out back in the prompt box, before anything typed since. */
  restore(conversation: Conversation, { prompt, context = [], briefed }: RunParams): void {
    const { draft } = conversation;
    if (draft.prompt === prompt) return;
    this.store.editDraft(this.store.add(conversation), {
      prompt: [prompt, draft.prompt].filter(Boolean).join("\n\n"),
      context: [...context, ...(draft.context ?? [])],
      briefed,
    });
  }

  async load(conversation: string): Promise<Conversation> {
    const params = { conversation, drawn_only: true };
    return this.store.load(await this.server.request("agentabi/conversation", params));
  }

  private async run(
    conversation: Conversation,
    draft: RunParams,
    accept: () => void,
  ): Promise<void> {
    const params = this.params(conversation, draft);
    try {
      await this.follow((track) =>
        this.server.stream("agentabi/run", params, (progress) => {
          track(this.store.apply(conversation, params, progress));
          accept();
        }),
      );
    } catch (error) {
      this.restore(conversation, draft);
      notify("error", `${messageOf(error)} Your prompt is back in the prompt box.`);
    }
  }

  /** Waits for a streaming request, and ends the runs that the server's death has left open. */
  private async follow(request: (track: (run?: Run) => void) => Promise<unknown>): Promise<void> {
    const runs = new Set<Run>();
    try {
      await request((run) => run && runs.add(run));
    } catch (error) {
      const open = [...runs].filter((run) => run.active || run.queued);
      for (const run of open) this.interrupt(run);
      throw open.length > 0 ? new Error("The agentabi server stopped during the run.") : error;
    }
  }

  private interrupt(run: Run): void {
    const { conversation, view } = run;
    const id = conversation.id ?? "";
    if (!run.queued) setTimeout(() => background(() => this.load(id)));
    this.store.apply(conversation, run.params, {
      run: run.id,
      conversation: id,
      seq: 0,
      events: [],
      view: {
        ...view,
        phase: run.queued ? "removed" : "done",
        status: "interrupted",
        status_text: "Agent: interrupted",
        asks: [],
      },
    });
  }
}
