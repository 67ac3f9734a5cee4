import * as vscode from "vscode";
import type { ConversationResult, Progress, RunParams, RunView } from "../protocol";
import { Conversation } from "./conversation";
import { Run, type Step } from "./run";

export interface RunChange {
  run: Run;
  text: string;
  steps: Set<Step>;
  /** Present if the view has changed: the view before, which a new run lacks. */
  viewChange?: { before?: RunView };
}

/** The conversations that are open in this window. Every view draws from here. */
export class Store {
  current = new Conversation();
  open = [this.current];
  private readonly runChanged = new vscode.EventEmitter<RunChange>();
  private readonly switched = new vscode.EventEmitter<void>();
  private readonly draftChanged = new vscode.EventEmitter<void>();
  readonly onDidChangeRun = this.runChanged.event;
  /** The current conversation is another, or has been read anew. */
  readonly onDidSwitch = this.switched.event;
  /** The extension, not the user's typing, has changed the current draft. */
  readonly onDidChangeDraft = this.draftChanged.event;

  get runs(): Run[] {
    return this.open.flatMap((conversation) => conversation.runs);
  }

  /** The current conversation, or all those of its round. */
  get shown(): Conversation[] {
    const round = this.current.round;
    return round
      ? this.open.filter((conversation) => conversation.round === round)
      : [this.current];
  }

  run(id: string): Run {
    const run = this.runs.find((each) => each.id === id);
    if (!run) throw new Error('That run is no longer open. Open it again with "Agent: History".');
    return run;
  }

  find(id: string): Conversation | undefined {
    return this.open.find((conversation) => conversation.id === id);
  }

  add(conversation = new Conversation()): Conversation {
    if (!this.open.includes(conversation)) this.open.push(conversation);
    return conversation;
  }

  /** Shows `conversation`, and closes the others that hold nothing which the history lacks. */
  select(conversation: Conversation): void {
    this.current = this.add(conversation);
    conversation.unseen = false;
    const shown = this.shown;
    this.open = this.open.filter(
      (each) =>
        shown.includes(each) ||
        each.unseen ||
        each.draft.prompt ||
        each.runs.some((run) => run.active || run.queued),
    );
    this.switched.fire();
  }

  close(conversation: Conversation): void {
    this.open = this.open.filter((each) => each !== conversation);
    this.select(conversation === this.current ? new Conversation() : this.current);
  }

  editDraft(conversation: Conversation, change: RunParams): void {
    conversation.draft = { ...conversation.draft, ...change };
    if (conversation === this.current) this.draftChanged.fire();
  }

  apply(conversation: Conversation, params: RunParams, progress: Progress): Run | undefined {
    const { view } = progress;
    const known = conversation.runs.find((run) => run.id === progress.run);
    const run =
      known ?? (view && new Run(progress.run, this.add(conversation), view, params, true));
    if (!run) return undefined;
    conversation.id = progress.conversation;
    const before = known?.view;
    const wasQueued = run.queued;
    if (view) run.view = view;
    if (!known || (wasQueued && !run.queued)) conversation.place(run);
    this.runChanged.fire({
      run,
      text: run.append(progress.events),
      steps: run.updateSteps(progress.nodes ?? [], progress.removed),
      viewChange: view && { before },
    });
    return run;
  }

  /** Takes a conversation from the history. Its runs that are streaming to this window stay. */
  load(stored: ConversationResult): Conversation {
    const conversation = this.find(stored.conversation) ?? this.add();
    const known = new Map(conversation.runs.map((run) => [run.id, run]));
    const live = conversation.runs.filter((run) => run.active || run.queued);
    const rest = stored.runs.filter(({ run }) => !live.some(({ id }) => id === run));
    conversation.id = stored.conversation;
    conversation.title = stored.title;
    conversation.runs = rest.map(({ run: id, prompt, view, events, nodes }) => {
      const run = new Run(id, conversation, view, known.get(id)?.params ?? { prompt }, false);
      run.append(events);
      run.updateSteps(nodes);
      return run;
    });
    conversation.runs.push(...live);
    if (this.shown.includes(conversation)) this.switched.fire();
    return conversation;
  }
}
