import * as vscode from "vscode";
import { closeTabs, type Documents, TEXT_SCHEME } from "../documents";
import type { Setting } from "../messages";
import type { Conversation } from "../model/conversation";
import type { Runner } from "../model/runner";
import type { Store } from "../model/store";
import type { ContextItem, Level, Options, Preview, RunParams, ThinkingLevel } from "../protocol";
import type { Server } from "../server";
import { messageOf, pick } from "../ui";

const INSPECTED = "What will be sent";

interface Picker {
  title: string;
  list: keyof Options;
  change(id: string, draft: RunParams): RunParams;
}

const PICKERS: Record<Setting, Picker> = {
  agent: {
    title: "Agent",
    list: "agents",
    change: (agent) => ({ agent, model: undefined, thinking_level: undefined }),
  },
  model: { title: "Model", list: "models", change: (model) => ({ model }) },
  thinking: {
    title: "Thinking level",
    list: "thinking_levels",
    change: (id) => ({ thinking_level: id as ThinkingLevel }),
  },
  level: {
    title: "Permission level",
    list: "levels",
    change: (id, draft) => ({ permissions: { ...draft.permissions, level: id as Level } }),
  },
};

/** What both prompt boxes can do to a prompt that is being written. */
export class Drafts {
  constructor(
    private readonly server: Server,
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly documents: Documents,
  ) {}

  /** A failure is shown in the prompt box, as the preview's `problem`. */
  preview(conversation: Conversation): Promise<Preview> {
    return this.server
      .request("agentabi/preview", this.runner.params(conversation))
      .catch((error: unknown) => ({
        agent: "",
        round_start: "",
        title: "Ask an agent",
        attachments: [],
        text: "",
        problem: messageOf(error),
      }));
  }

  async inspect(conversation: Conversation): Promise<void> {
    const { text } = await this.server.request(
      "agentabi/preview",
      this.runner.params(conversation),
    );
    await this.documents.show({ title: INSPECTED, text, language: "text" }, true);
  }

  endInspection(): Promise<void> {
    return closeTabs(
      (input) =>
        input instanceof vscode.TabInputText &&
        input.uri.scheme === TEXT_SCHEME &&
        input.uri.path.includes(INSPECTED),
    );
  }

  async choose(conversation: Conversation, setting: Setting): Promise<void> {
    const picker = PICKERS[setting];
    const choices = this.server
      .request("agentabi/options", this.runner.params(conversation))
      .then((options) => {
        if (options[picker.list].length > 0) return options[picker.list];
        throw new Error(
          this.server.agents.problem ??
            `This agent offers no choice of ${picker.title.toLowerCase()}.`,
        );
      });
    const choice = await pick(picker.title, choices);
    if (!choice) return;
    this.store.editDraft(conversation, picker.change(choice.id, conversation.draft));
    this.runner.prepare(conversation);
  }

  attach(conversation: Conversation, items: ContextItem[]): void {
    this.store.editDraft(conversation, {
      context: [...(conversation.draft.context ?? []), ...items],
    });
  }

  detach(conversation: Conversation, index: number): void {
    this.store.editDraft(conversation, {
      context: conversation.draft.context?.toSpliced(index, 1),
    });
  }

  /** Drafts a brief for another agent, or with `sameAgent` for a new session of the same one. */
  async handOff(conversation: Conversation, sameAgent = false): Promise<boolean> {
    const { brief, agents } = await this.server.request("agentabi/handoff", conversation.ref);
    if (!sameAgent && agents.length === 0) {
      throw new Error(
        'No other agent is installed. Run "agentabi doctor" to see how to install one.',
      );
    }
    const agent = sameAgent ? undefined : await pick("Hand off to", agents);
    if (!sameAgent && !agent) return false;
    this.runner.restore(conversation, { prompt: brief, briefed: true });
    if (agent)
      this.store.editDraft(conversation, PICKERS.agent.change(agent.id, conversation.draft));
    return true;
  }
}

export async function saveAll(uris: string[]): Promise<void> {
  await Promise.all(uris.map(async (uri) => vscode.workspace.save(vscode.Uri.parse(uri))));
}
