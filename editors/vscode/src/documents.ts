// Opens files, and shows text from the server in read-only editors.
import * as vscode from "vscode";
import type { DiffResult, Document, Location } from "./protocol";

export const TEXT_SCHEME = "agentabi";
export const REVIEW_SCHEME = "agentabi-review";
const EXTENSIONS: Record<string, string> = { markdown: "md", text: "txt" };

export class Documents implements vscode.TextDocumentContentProvider {
  /** By the query of their URIs. */
  private readonly texts = new Map<string, string>();

  constructor(context: vscode.ExtensionContext) {
    context.subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(TEXT_SCHEME, this),
      vscode.workspace.registerTextDocumentContentProvider(REVIEW_SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(
        ({ uri, isClosed }) => isClosed && this.texts.delete(uri.query),
      ),
    );
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return (
      this.texts.get(uri.query) ??
      "This view is out of date. Open it again from the Agent side bar."
    );
  }

  async show({ title, text, language, path }: Document, preserveFocus = false): Promise<void> {
    const name = `${title.replace(/[/\\]/g, "∕").slice(0, 60)}.${EXTENSIONS[language] ?? language}`;
    await vscode.commands.executeCommand(
      "vscode.open",
      path ? vscode.Uri.file(path) : this.add(TEXT_SCHEME, name, text),
      { preserveFocus },
      title,
    );
  }

  async showRendered(title: string, markdown: string): Promise<void> {
    await vscode.commands.executeCommand(
      "markdown.showPreview",
      this.add(TEXT_SCHEME, `${title}.md`, markdown),
    );
  }

  /** Opens the editor's diff view on `path`, and returns the URIs of its two sides. */
  async showDiff(
    path: string,
    { before, after }: DiffResult,
    { review = false, ...options }: vscode.TextDocumentShowOptions & { review?: boolean } = {},
  ): Promise<{ before: vscode.Uri; after: vscode.Uri }> {
    const scheme = review ? REVIEW_SCHEME : TEXT_SCHEME;
    const sides = {
      before: this.add(scheme, path, before.text),
      after: this.add(scheme, path, after.text),
    };
    await vscode.commands.executeCommand(
      "vscode.diff",
      sides.before,
      sides.after,
      `${before.label} ↔ ${after.label}`,
      {
        ...options,
        preview: false,
      },
    );
    return sides;
  }

  private add(scheme: string, name: string, text: string): vscode.Uri {
    const query = crypto.randomUUID();
    this.texts.set(query, text);
    return vscode.Uri.from({ scheme, path: `/${name.replace(/^\/+/, "")}`, query });
  }
}

export async function closeTabs(matches: (input: unknown) => boolean): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(tabs.filter(({ input }) => matches(input)));
}

export async function openLocation({ path, line, column = 1 }: Location): Promise<void> {
  const position = line ? new vscode.Position(line - 1, Math.max(column - 1, 0)) : undefined;
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(path), {
    selection: position && new vscode.Range(position, position),
  });
}

/** The editor of a file or an untitled document that the user is working in. */
export function codeEditor(): vscode.TextEditor | undefined {
  return [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].find(
    (editor) => editor && ["file", "untitled"].includes(editor.document.uri.scheme),
  );
}
