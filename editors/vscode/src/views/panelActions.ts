import * as vscode from "vscode";
import type { App } from "../app";
import { codeEditor, openLocation } from "../documents";
import type { PanelActions } from "../messages";
import type { Run } from "../model/run";
import { pickContext } from "../prompt/context";
import { saveAll } from "../prompt/drafts";
import type { OfferAction } from "../protocol";

/** What the buttons and keys of the Conversation view do. */
export function panelActions(app: App): Omit<PanelActions, "ready" | "typed"> {
  const { server, store, runner, drafts, documents } = app;
  const cancel = (run: string) => server.request("agentabi/cancel", { run });
  return {
    select: (key) => store.select(store.open.find((each) => each.key === key) ?? store.current),
    prepare() {
      runner.prepare(store.current);
      app.panel.refreshComposer();
    },
    send: () => runner.send(store.current),
    steer: () => runner.steer(store.current),
    stop: () => store.current.activeRun && cancel(store.current.activeRun.id),
    complete: (prompt) =>
      server.request("agentabi/complete", { ...runner.params(store.current), prompt }),
    choose: (setting) => drafts.choose(store.current, setting),
    attach: async (item) => drafts.attach(store.current, item ? [item] : await pickContext()),
    detach: (index) => drafts.detach(store.current, index),
    inspect: () => drafts.inspect(store.current),
    saveUnsaved: saveAll,
    answer: (params) => server.request("agentabi/answer", params),
    openAsk(run, request) {
      const ask = store.run(run).view.asks.find(({ request_id }) => request_id === request);
      return ask && documents.show(ask);
    },
    offer: (run, action) => takeOffer(app, store.run(run), action),
    async editQueued(run, prompt) {
      await server.request("agentabi/queue", { run, prompt });
      store.run(run).params.prompt = prompt;
    },
    release: (run) => server.request("agentabi/queue", { run, release: true }),
    cancel,
    locate: async (working_dir, references) =>
      (await server.request("agentabi/locate", { working_dir, references })).found,
    open: openLocation,
    copy: (text) => vscode.env.clipboard.writeText(text),
    async insert(text) {
      const editor = codeEditor();
      if (!editor) throw new Error("Open a file to insert the code into.");
      await editor.edit((edit) => edit.replace(editor.selection, text));
      await vscode.window.showTextDocument(editor.document, editor.viewColumn);
    },
  };
}

async function takeOffer(
  { runner, drafts, panel, review }: App,
  run: Run,
  action: OfferAction,
): Promise<void> {
  if (action === "review") return review.open({ run: run.id });
  if (action === "retry") runner.restore(run.conversation, run.params);
  else if (!(await drafts.handOff(run.conversation, action === "transcript"))) return;
  await panel.focusPrompt();
}
