// What the editor can attach to a prompt. The server reads the text.
import * as vscode from "vscode";
import { codeEditor } from "../documents";
import type { ContextItem, Range } from "../protocol";
import { pick } from "../ui";

function toRange({ start, end }: vscode.Range): Range {
  return {
    start: { line: start.line, character: start.character },
    end: { line: end.line, character: end.character },
  };
}

export function selectionContext(): ContextItem[] {
  const editor = codeEditor();
  const parts = (editor?.selections ?? [])
    .filter((part) => !part.isEmpty)
    .sort((a, b) => a.start.compareTo(b.start));
  if (!editor || parts.length === 0) return [];
  const whole = parts.reduce<vscode.Range>(
    (all, part) => all.union(part),
    parts[0] as vscode.Range,
  );
  return [
    {
      type: "selection",
      uri: editor.document.uri.toString(),
      range: toRange(whole),
      parts: parts.length > 1 ? parts.map(toRange) : undefined,
    },
  ];
}

export function fileContext(uris = [codeEditor()?.document.uri]): ContextItem[] {
  return uris.flatMap((uri) => {
    if (!uri) return [];
    return {
      type: /\.(png|jpe?g|gif|webp)$/i.test(uri.path) ? "image" : "file",
      uri: uri.toString(),
    };
  });
}

export function problemsContext(): ContextItem[] {
  const uri = codeEditor()?.document.uri;
  const diagnostics = (uri ? vscode.languages.getDiagnostics(uri) : []).map(
    ({ range, message, severity, source }) => ({
      range: toRange(range),
      message,
      // LSP counts severities from 1, VS Code from 0.
      severity: severity + 1,
      source,
    }),
  );
  return uri && diagnostics.length > 0
    ? [{ type: "diagnostics", uri: uri.toString(), diagnostics }]
    : [];
}

export async function pickContext(): Promise<ContextItem[]> {
  const uri = codeEditor()?.document.uri;
  const description = uri && vscode.workspace.asRelativePath(uri);
  const offers = [
    { id: "selection", label: "Selection", description, items: selectionContext() },
    { id: "file", label: "Current file", description, items: fileContext() },
    { id: "problems", label: "Problems", description, items: problemsContext() },
  ].filter(({ items }) => items.length > 0);
  const browse = {
    id: "browse",
    label: "File or image…",
    description: "Or type @ in the prompt, or paste an image",
  };
  const choice = await pick("Attach to the prompt", [...offers, browse]);
  if (choice !== browse) return offers.find((offer) => offer === choice)?.items ?? [];
  return fileContext(
    (await vscode.window.showOpenDialog({ canSelectMany: true, openLabel: "Attach" })) ?? [],
  );
}

/** The messages now reported in each file whose problems are in `context`. */
export function reportedProblems(context: ContextItem[]): Record<string, string[]> {
  const uris = context.flatMap((item) => (item.type === "diagnostics" ? item.uri : []));
  const messages = (uri: string) =>
    vscode.languages.getDiagnostics(vscode.Uri.parse(uri)).map(({ message }) => message);
  return Object.fromEntries(uris.map((uri) => [uri, messages(uri)]));
}
