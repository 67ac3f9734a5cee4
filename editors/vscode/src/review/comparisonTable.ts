import * as vscode from "vscode";
import type { Documents } from "../documents";
import type { ComparisonActions, ComparisonMessage } from "../messages";
import type { Runner } from "../model/runner";
import type { Store } from "../model/store";
import type { Comparison } from "../protocol";
import type { Server } from "../server";
import { coalesced } from "../time";
import { background, confirm, pick } from "../ui";
import { loadPage } from "../views/page";
import type { Panel } from "../views/panel";
import type { Review } from "./review";

/** The editor tab that compares the results of a round. */
export class ComparisonTable {
  private tab?: vscode.WebviewPanel;
  private round?: string;
  private comparison?: Comparison;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly panel: Panel,
    private readonly review: Review,
    private readonly documents: Documents,
  ) {
    context.subscriptions.push(
      store.onDidSwitch(this.refresh),
      store.onDidChangeRun(({ run, viewChange }) => {
        if (viewChange && run.view.round === this.round) this.refresh();
      }),
    );
  }

  async show(round: string): Promise<void> {
    this.round = round;
    if (this.tab) this.tab.reveal();
    else this.createTab();
    await this.draw();
  }

  readonly refresh = coalesced(300, () => background(() => this.draw()));

  private createTab(): void {
    const place = { viewColumn: vscode.ViewColumn.Active, preserveFocus: true };
    this.tab = vscode.window.createWebviewPanel("agentabi.comparison", "Comparison", place, {
      retainContextWhenHidden: true,
    });
    this.tab.onDidDispose(() => (this.tab = undefined));
    loadPage(this.context, this.tab.webview, "comparison", this.actions);
  }

  private async draw(): Promise<void> {
    if (!this.tab) return;
    const { webview } = this.tab;
    const [comparison] = (await this.server.request("agentabi/comparisons", { round: this.round }))
      .comparisons;
    if (!comparison || comparison.round !== this.round) return;
    this.comparison = comparison;
    await webview.postMessage({ type: "comparison", comparison } satisfies ComparisonMessage);
  }

  private readonly actions: ComparisonActions = {
    ready: () => this.draw(),
    followUp: async (conversation) => {
      this.store.select(this.store.find(conversation) ?? (await this.runner.load(conversation)));
      await this.panel.focusPrompt();
    },
    diff: (run) => this.review.open({ run }),
    diffAgainst: async (run) => {
      const others = (this.comparison?.rows ?? [])
        .filter((row) => row.run !== run)
        .map((row) => ({ id: row.run, label: row.cells[0] ?? "" }));
      const other = others.length === 1 ? others[0] : await pick("Diff against", others);
      if (other) await this.review.open({ run, against: other.id });
    },
    check: async (run) => {
      await this.server.request("agentabi/check", { run });
      await this.draw();
    },
    showCheck: (run) => {
      const text = this.comparison?.rows.find((row) => row.run === run)?.check_output ?? "";
      return this.documents.show({ title: "Test output", text, language: "text" });
    },
    adopt: (run) => this.review.adopt(run),
    discard: () => this.discard(),
  };

  private async discard(): Promise<void> {
    const round = this.round;
    if (!round) return;
    const { discarded, warning = "" } = await this.server.request("agentabi/discard", { round });
    if (!discarded) {
      if (!(await confirm("Discard the agents' copies?", warning, "Discard"))) return;
      await this.server.request("agentabi/discard", { round, force: true });
    }
    this.tab?.dispose();
    await this.review.close();
  }
}
