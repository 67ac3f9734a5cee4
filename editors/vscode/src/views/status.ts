import * as vscode from "vscode";
import type { Run } from "../model/run";
import type { RunChange, Store } from "../model/store";
import type { Server } from "../server";
import { coalesced, elapsed } from "../time";
import { literal, notify } from "../ui";
import type { Panel } from "./panel";

const ACTIVITY_CHARS = 40;

/** The status bar item, and a notification when a run that is out of sight ends or waits. */
export class Status {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Right,
    1000,
  );
  private readonly tick = coalesced(1000, () => this.draw());

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly store: Store,
    private readonly panel: Panel,
  ) {
    const drawSoon = coalesced(30, () => this.draw());
    context.subscriptions.push(
      this.item,
      server.onDidChange(drawSoon),
      store.onDidSwitch(drawSoon),
      store.onDidChangeRun((change) => {
        if (!change.viewChange) return;
        drawSoon();
        this.announce(change);
      }),
    );
    this.item.name = "Agent";
    this.draw();
    this.item.show();
  }

  private draw(): void {
    const active = this.store.runs.filter((run) => run.active);
    const waiting = active.filter((run) => run.view.asks.length > 0);
    const { status, problem } = this.server.agents;
    const last = this.store.current.runs.findLast((run) => !run.queued)?.view;
    let [icon, text] = [
      problem ? "warning" : "sparkle",
      problem ? status : (last?.status_text ?? status),
    ];
    if (waiting.length > 0) [icon, text] = ["bell-dot", summary(waiting)];
    else if (active.length > 0) [icon, text] = ["loading~spin", summary(active)];

    this.item.text = `$(${icon}) ${literal(text)}`;
    this.item.tooltip = active.length > 0 ? "Show the conversation" : (problem ?? "Write a prompt");
    this.item.command = waiting.length > 0 ? "agentabi.answer" : "agentabi.focusPrompt";
    this.item.backgroundColor =
      waiting.length > 0 ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    if (active.length > 0) this.tick();
  }

  private announce({ run, viewChange }: RunChange): void {
    const { view, conversation } = run;
    const before = viewChange?.before;
    if (this.panel.shows(conversation)) return;
    const ask = view.asks[0];
    if (ask && before?.asks.length === 0) {
      notify("info", ask.title, { Show: () => this.panel.focusAsk(run, ask.request_id) });
    } else if (
      view.phase === "done" &&
      before &&
      before.phase !== "done" &&
      !["cancelled", "interrupted"].includes(view.status ?? "")
    ) {
      const Show = () => {
        this.store.select(conversation);
        return this.panel.reveal();
      };
      notify(
        view.problem ? "warning" : "info",
        `${view.status_text} · ${view.problem ?? conversation.label}`,
        { Show },
      );
    }
  }
}

function summary(runs: Run[]): string {
  const [only, ...others] = runs.map((run) => run.view);
  const asks = runs.reduce((sum, run) => sum + run.view.asks.length, 0);
  if (!only || others.length > 0)
    return asks > 0 ? `Agents: ${asks} waiting` : `Agents: ${runs.length} working`;
  const activity = asks > 0 ? undefined : only.activity;
  const cut =
    activity && activity.length > ACTIVITY_CHARS
      ? `${activity.slice(0, ACTIVITY_CHARS)}…`
      : activity;
  return [only.status_text, cut, elapsed(only.started)].filter(Boolean).join(" · ");
}
