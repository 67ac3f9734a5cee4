// A thin client: the server words and decides everything, and this draws it in VS Code's own parts.
import * as vscode from "vscode";
import { type App, createApp } from "./app";
import { commands } from "./commands";
import { background } from "./ui";
import { panelActions } from "./views/panelActions";

let app: App | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const { server, panel } = (app = createApp(context));
  panel.register(panelActions(app));
  context.subscriptions.push(server.onDidChange(panel.refreshComposer));
  for (const [id, command] of Object.entries(commands(app))) {
    const handler = (...args: never[]) => background(() => command(...args));
    context.subscriptions.push(vscode.commands.registerCommand(`agentabi.${id}`, handler));
  }
  background(() => server.refresh());
}

export async function deactivate(): Promise<void> {
  await app?.server.dispose();
}
