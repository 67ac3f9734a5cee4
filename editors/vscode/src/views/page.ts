import * as vscode from "vscode";
import type { Call, CallResult } from "../messages";
import { showError } from "../ui";

/** Loads one of the pages in dist/, which may load nothing else, and answers its calls. */
export function loadPage(
  context: vscode.ExtensionContext,
  webview: vscode.Webview,
  page: "panel" | "comparison",
  actions: object,
): void {
  const dist = vscode.Uri.joinPath(context.extensionUri, "dist");
  const asset = (extension: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, `${page}.${extension}`)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}`;
  const handlers = new Map(Object.entries(actions) as [string, (...args: unknown[]) => unknown][]);

  webview.onDidReceiveMessage(async ({ id, action, args }: Call) => {
    const result: CallResult = { type: "result", id };
    try {
      result.value = await handlers.get(action)?.(...args);
    } catch (error) {
      showError(error);
      result.failed = true;
    }
    await webview.postMessage(result);
  });
  webview.options = { enableScripts: true, localResourceRoots: [dist] };
  webview.html = `<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta http-equiv="Content-Security-Policy" content="${policy}">
        <link rel="stylesheet" href="${asset("css")}">
      </head>
      <body><script nonce="${nonce}" src="${asset("js")}"></script></body>
    </html>`;
}
