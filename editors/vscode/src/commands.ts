import * as vscode from "vscode";
import type { App } from "./app";
import { openLocation } from "./documents";
import { Conversation } from "./model/conversation";
import { Step } from "./model/run";
import { fileContext, problemsContext, selectionContext } from "./prompt/context";
import type { ContextItem, Draft } from "./protocol";
import type { Change } from "./review/changesTree";
import type { Verb } from "./review/review";
import { notify, pick } from "./ui";

/** By their ids after `agentabi.`; package.json gives their titles and menus. */
type Commands = Record<string, (...args: never[]) => unknown>;

const AGENTS = ["claude_code", "codex", "gemini_cli", "opencode", "droid", "pi"];

export function commands(app: App): Commands {
  return {
    ...promptCommands(app),
    ...runCommands(app),
    ...historyCommands(app),
    ...reviewCommands(app),
    restart: () => app.server.restart(),
    showLog: () => app.server.log.show(),
  };
}

function promptCommands({ store, drafts, askBox, panel }: App): Commands {
  const ask = (agent?: string) =>
    askBox.compose({ params: { agent, context: selectionContext() }, send: false });
  const attach = (items: ContextItem[], missing: string) => {
    if (items.length === 0) return notify("info", missing);
    drafts.attach(store.current, items);
    return panel.focusPrompt();
  };
  const choosers = (["agent", "model", "thinking", "level"] as const).map(
    (setting) =>
      [
        `choose.${setting}`,
        () => drafts.choose(store.current, setting).then(() => panel.focusPrompt()),
      ] as const,
  );
  return {
    ask: () => ask(),
    ...Object.fromEntries(AGENTS.map((agent) => [`ask.${agent}`, () => ask(agent)])),
    ...Object.fromEntries(choosers),
    compose: (draft: Draft) => askBox.compose(draft),
    focusPrompt: () => panel.focusPrompt(),
    newConversation() {
      store.select(new Conversation());
      return panel.focusPrompt();
    },
    attachSelection: () => attach(selectionContext(), "Select some text first."),
    attachFile: (_clicked?: vscode.Uri, selected?: vscode.Uri[]) =>
      attach(fileContext(selected), "Open a file first."),
    attachProblems: () => attach(problemsContext(), "This file has no problems."),
  };
}

function runCommands({ server, store, panel, review, documents }: App): Commands {
  let lastShown: string | undefined;
  return {
    /** Goes to the request that waits, and to the next one when it is run again. */
    answer() {
      const waiting = store.runs.flatMap((run) =>
        run.view.asks.map(({ request_id }) => ({
          run,
          request_id,
          key: `${run.id} ${request_id}`,
        })),
      );
      const next =
        waiting[(waiting.findIndex(({ key }) => key === lastShown) + 1) % waiting.length];
      if (!next) return notify("info", "No agent is waiting for an answer.");
      lastShown = next.key;
      return panel.focusAsk(next.run, next.request_id);
    },
    async cancel(row?: unknown) {
      const active = row instanceof Step ? [row.run] : store.runs.filter((run) => run.active);
      const choices = active.map(({ id, view }) => ({
        id,
        label: view.heading,
        description: view.prompt.slice(0, 200),
      }));
      if (choices.length === 0) return notify("info", "No agent is running.");
      const choice = choices.length === 1 ? choices[0] : await pick("Cancel which run?", choices);
      if (choice) await server.request("agentabi/cancel", { run: choice.id });
    },
    followStep({ run, node }: Step) {
      if (node.request_id) return panel.focusAsk(run, node.request_id);
      if (node.path) return review.open({ run: run.id }, node.path);
      return node.location && openLocation(node.location);
    },
    openLocation: ({ node }: Step) => node.location && openLocation(node.location),
    openStep: async ({ run, node }: Step) =>
      documents.show(await server.request("agentabi/step", { run: run.id, node: node.id })),
  };
}

function historyCommands({ store, history, drafts, panel }: App): Commands {
  return {
    history: () => history.browse(),
    rename: () => history.rename(store.current.ref, store.current.label),
    export: () => history.export(store.current.ref),
    delete: () => history.delete(store.current.ref, store.current.label),
    usage: () => history.showUsage(),
    handoff: async () => (await drafts.handOff(store.current)) && panel.focusPrompt(),
  };
}

function reviewCommands({ review, rounds }: App): Commands {
  const verbs = (["keep", "undo", "adopt"] satisfies Verb[]).flatMap((verb) => [
    // The Changes view passes its row, an editor's title bar a URI, and the keyboard nothing.
    [
      verb,
      (target?: Change | vscode.Uri) =>
        review.decide(verb, target instanceof vscode.Uri ? undefined : target),
    ] as const,
    [`${verb}All`, () => review.decideAll(verb)] as const,
  ]);
  return {
    ...Object.fromEntries(verbs),
    review: (row?: unknown) =>
      row instanceof Step ? review.open({ run: row.run.id }) : review.openLatest(),
    showChange: (change: Change) => review.show(change, true),
    nextChange: () => review.move(1),
    previousChange: () => review.move(-1),
    reverse: () => review.reverse(),
    closeReview: () => review.close(),
    compare: () => rounds.start(),
    showComparison: () => rounds.reopen(),
  };
}
