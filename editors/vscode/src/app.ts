import type * as vscode from "vscode";
import { Buffers } from "./buffers";
import { Documents } from "./documents";
import { History } from "./history";
import { Runner } from "./model/runner";
import { Store } from "./model/store";
import { AskBox } from "./prompt/askBox";
import { Drafts } from "./prompt/drafts";
import { ComparisonTable } from "./review/comparisonTable";
import { Review } from "./review/review";
import { Rounds } from "./review/rounds";
import { Server } from "./server";
import { Panel } from "./views/panel";
import { Status } from "./views/status";
import { Steps } from "./views/steps";

export type App = ReturnType<typeof createApp>;

/** Makes every part of the extension, each after those that it uses. */
export function createApp(context: vscode.ExtensionContext) {
  const server = new Server(context, new Buffers(context).sync);
  const documents = new Documents(context);
  const store = new Store();
  const runner = new Runner(server, store);
  const drafts = new Drafts(server, store, runner, documents);
  const panel = new Panel(context, server, store, drafts);
  const review = new Review(context, server, store, runner, documents);
  const table = new ComparisonTable(context, server, store, runner, panel, review, documents);
  return {
    server,
    documents,
    store,
    runner,
    drafts,
    panel,
    review,
    steps: new Steps(context, store),
    status: new Status(context, server, store, panel),
    askBox: new AskBox(store, runner, drafts, panel),
    history: new History(server, store, runner, panel, documents),
    rounds: new Rounds(context, server, store, runner, panel, table),
  };
}
