import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type { Settings } from "./protocol";

/** What the editor lays over the server's config file. A key that is left out keeps its last value. */
export function serverSettings(): { [Key in keyof Settings]: Settings[Key] | null } {
  const config = vscode.workspace.getConfiguration("agentabi");
  const trusted = vscode.workspace.isTrusted ? vscode.workspace.workspaceFolders : [];
  return {
    default_agent: config.get<string>("defaultAgent") || null,
    agents: config.get("agents"),
    actions: config.get("actions"),
    editor_trusted: trusted?.map((folder) => folder.uri.fsPath) ?? [],
  };
}

export function serverProgram(context: vscode.ExtensionContext): string {
  const name = process.platform === "win32" ? "agentabi.exe" : "agentabi";
  const bundled = context.asAbsolutePath(`bin/${name}`);
  const chosen = vscode.workspace.getConfiguration("agentabi").get<string>("serverPath");
  return chosen || (existsSync(bundled) ? bundled : name);
}
