import * as vscode from "vscode";
import type { PanelActions, PanelMessage, RunFrame, Tab } from "../messages";
import type { Conversation } from "../model/conversation";
import type { Run } from "../model/run";
import type { RunChange, Store } from "../model/store";
import { reportedProblems } from "../prompt/context";
import type { Drafts } from "../prompt/drafts";
import type { Server } from "../server";
import { coalesced, latestOnly } from "../time";
import { background, revealView } from "../ui";
import { loadPage } from "./page";

/** The Conversation view: sends the current conversation to its page. */
export class Panel {
  private view?: vscode.WebviewView;
  private loaded = false;
  /** Sent once the page has loaded. */
  private focusRequest?: PanelMessage;
  /** The prompt that the page holds. */
  private prompt = "";
  private readonly latestPreview = latestOnly();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly store: Store,
    private readonly drafts: Drafts,
  ) {
    context.subscriptions.push(
      store.onDidSwitch(() => this.drawConversation()),
      store.onDidChangeRun((change) => this.drawChange(change)),
      store.onDidChangeDraft(() => this.drawDraft()),
      vscode.languages.onDidChangeDiagnostics(this.refreshVerdicts),
      vscode.workspace.onDidSaveTextDocument(() => this.refreshComposer()),
    );
  }

  register(actions: Omit<PanelActions, "ready" | "typed">): void {
    const all: PanelActions = {
      ...actions,
      ready: () => this.ready(),
      typed: (prompt) => this.typed(prompt),
    };
    const resolveWebviewView = (view: vscode.WebviewView) => {
      this.view = view;
      view.onDidDispose(() => {
        this.view = undefined;
        this.loaded = false;
      });
      view.onDidChangeVisibility(() => this.refreshComposer());
      loadPage(this.context, view.webview, "panel", all);
    };
    const options = { webviewOptions: { retainContextWhenHidden: true } };
    this.context.subscriptions.push(
      vscode.window.registerWebviewViewProvider("agentabi.panel", { resolveWebviewView }, options),
    );
  }

  shows(conversation: Conversation): boolean {
    return this.store.shown.includes(conversation) && this.view?.visible === true;
  }

  /** Shows the panel and the tree, and leaves the keyboard where it is. */
  async reveal(): Promise<void> {
    await revealView("panel");
    await revealView("steps");
  }

  focusPrompt(): Promise<void> {
    return this.focus({ type: "focusPrompt" });
  }

  focusAsk(run: Run, request: string): Promise<void> {
    if (run.conversation !== this.store.current) this.store.select(run.conversation);
    return this.focus({ type: "focusAsk", run: run.id, request });
  }

  readonly refreshComposer = coalesced(150, () => background(() => this.drawComposer()));

  private readonly refreshVerdicts = coalesced(200, () => {
    for (const run of this.store.current.runs) background(() => this.drawVerdict(run));
  });

  private async drawVerdict(run: Run): Promise<void> {
    const { context = [] } = run.params;
    const reported = reportedProblems(context);
    const mayHaveFixed = run.view.status === "success" && run.view.level !== "plan";
    if (!mayHaveFixed || Object.keys(reported).length === 0) return;
    run.verdict = (await this.server.request("agentabi/recheck", { context, reported })).verdict;
    if (run.conversation === this.store.current) this.post({ type: "run", run: frame(run) });
  }

  private async focus(request: PanelMessage): Promise<void> {
    await revealView("panel", true);
    if (this.loaded) this.post(request);
    else this.focusRequest = request;
  }

  private ready(): void {
    this.loaded = true;
    this.drawConversation();
    if (this.focusRequest) this.post(this.focusRequest);
    this.focusRequest = undefined;
  }

  private typed(prompt: string): void {
    const conversation = this.store.current;
    this.prompt = prompt;
    conversation.draft = { ...conversation.draft, prompt };
    this.refreshComposer();
  }

  private post(message: PanelMessage): void {
    if (this.loaded) void this.view?.webview.postMessage(message);
  }

  private drawConversation(): void {
    const { runs } = this.store.current;
    this.post({
      type: "conversation",
      runs: runs.map((run) => ({ ...frame(run), text: run.text })),
    });
    this.drawTabs();
    this.drawDraft();
    this.refreshVerdicts();
  }

  private drawChange({ run, text, steps, viewChange }: RunChange): void {
    const phaseChanged = viewChange && viewChange.before?.phase !== run.view.phase;
    if (phaseChanged && run.view.phase === "done")
      run.conversation.unseen = run.conversation !== this.store.current;
    if (phaseChanged) this.drawTabs();
    if (run.conversation !== this.store.current) return;
    const steered = [...run.steers].some(
      (step) => steps.has(step) || (step.parent && steps.has(step.parent)),
    );
    if (viewChange || steered) this.post({ type: "run", run: frame(run) });
    if (text) this.post({ type: "text", run: run.id, text });
    if (phaseChanged) this.refreshComposer();
    if (phaseChanged) this.refreshVerdicts();
  }

  private drawTabs(): void {
    const { open, current } = this.store;
    const tabs = open.map((each) => ({
      key: each.key,
      title: each.label,
      state: tabState(each),
      current: each === current,
    }));
    this.post({ type: "tabs", tabs, busy: current.activeRun !== undefined });
  }

  private drawDraft(): void {
    if (!this.loaded) return;
    const prompt = this.store.current.draft.prompt ?? "";
    if (prompt !== this.prompt) this.post({ type: "prompt", prompt, replaces: this.prompt });
    this.prompt = prompt;
    background(() => this.drawComposer());
  }

  private async drawComposer(): Promise<void> {
    if (!this.view?.visible) return;
    const conversation = this.store.current;
    const removable = conversation.draft.context?.length ?? 0;
    const preview = await this.latestPreview(this.drafts.preview(conversation));
    if (!preview) return;
    const { title, attachments, problem, unsaved } = preview;
    this.post({ type: "composer", state: { title, attachments, problem, unsaved, removable } });
  }
}

function frame(run: Run): RunFrame {
  return {
    id: run.id,
    view: run.view,
    steers: [...run.steers].map((step) => step.node),
    queuedPrompt: run.queued ? run.params.prompt : undefined,
    verdict: run.verdict,
  };
}

function tabState({ activeRun, unseen }: Conversation): Tab["state"] {
  if (activeRun) return activeRun.view.phase === "waiting" ? "waiting" : "busy";
  return unseen ? "unseen" : "idle";
}
