// Makes open documents follow what agents write to their files, with unsaved typing kept.
import { stat, utimes } from "node:fs/promises";
import * as vscode from "vscode";
import type { LineEdit, SyncBufferParams, SyncBufferResult } from "./protocol";

/** How long VS Code's file watcher gets to reload an unmodified document. */
const RELOAD_MS = 2000;

/** A document that holds a version of its file which VS Code has not read. */
interface Merged {
  /** The file's stamp when it was merged. */
  stamp: string;
  marks: vscode.Range[];
}

export class Buffers {
  private readonly merged = new WeakMap<vscode.TextDocument, Merged>();
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("diffEditor.insertedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.addedForeground"),
  });

  constructor(context: vscode.ExtensionContext) {
    context.subscriptions.push(
      this.mark,
      vscode.workspace.onWillSaveTextDocument((event) =>
        event.waitUntil(this.allowSave(event.document)),
      ),
      vscode.workspace.onDidSaveTextDocument((document) => this.forget(document)),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length === 0 && !document.isDirty) this.forget(document);
      }),
    );
  }

  readonly sync = async ({ uri, version, edits }: SyncBufferParams): Promise<SyncBufferResult> => {
    const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri);
    if (!document) return { applied: false };
    const stamp = await stampOf(document.uri);
    // An edit of ours would leave an unmodified document modified. VS Code's own reload does not.
    if (!document.isDirty && edits.length > 0) await nextChange(document, version);
    if (document.version !== version) return { applied: !document.isDirty };
    if (!document.isDirty && edits.length === 0) return { applied: true };

    const edit = new vscode.WorkspaceEdit();
    edit.set(
      document.uri,
      edits.map((lines) => textEdit(document, lines)),
    );
    if (edits.length > 0 && !(await vscode.workspace.applyEdit(edit))) return { applied: false };
    this.merged.set(document, { stamp, marks: insertedRanges(edits) });
    this.draw(document);
    return { applied: true };
  };

  /**
   * VS Code refuses to save over a file that is newer than the one it read, and no API tells it
   * that the newer one has been merged. So if the file is still exactly the one that was merged,
   * it is backdated just before the save replaces it. Any other change still gets the warning.
   */
  private async allowSave(document: vscode.TextDocument): Promise<void> {
    const merged = this.merged.get(document);
    if (!merged?.stamp || merged.stamp !== (await stampOf(document.uri))) return;
    await utimes(document.uri.fsPath, new Date(), 0);
    merged.stamp = await stampOf(document.uri);
  }

  private forget(document: vscode.TextDocument): void {
    if (this.merged.delete(document)) this.draw(document);
  }

  private draw(document: vscode.TextDocument): void {
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document === document)
        editor.setDecorations(this.mark, this.merged.get(document)?.marks ?? []);
    }
  }
}

/** Differs whenever the file has been written. Empty if there is no file. */
async function stampOf(uri: vscode.Uri): Promise<string> {
  const file = await stat(uri.fsPath).catch(() => undefined);
  return file ? `${file.ino} ${file.size} ${file.ctimeMs}` : "";
}

function nextChange(document: vscode.TextDocument, version: number): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      listener.dispose();
      clearTimeout(timer);
      resolve();
    };
    const check = () => {
      if (document.version !== version) finish();
    };
    const listener = vscode.workspace.onDidChangeTextDocument(check);
    const timer = setTimeout(finish, RELOAD_MS);
    check();
  });
}

/** VS Code turns each "\n" into the document's own line ending. */
function textEdit(document: vscode.TextDocument, { start, end, lines }: LineEdit): vscode.TextEdit {
  if (end < document.lineCount) {
    return new vscode.TextEdit(
      new vscode.Range(start, 0, end, 0),
      lines.map((line) => `${line}\n`).join(""),
    );
  }
  // The last line has no break after it, so an edit that reaches it takes the break before.
  const endOf = (line: number) => document.lineAt(line).range.end;
  const last = endOf(document.lineCount - 1);
  if (start === 0)
    return new vscode.TextEdit(new vscode.Range(new vscode.Position(0, 0), last), lines.join("\n"));
  return new vscode.TextEdit(
    new vscode.Range(endOf(start - 1), last),
    lines.map((line) => `\n${line}`).join(""),
  );
}

function insertedRanges(edits: LineEdit[]): vscode.Range[] {
  let shift = 0;
  return edits.flatMap(({ start, end, lines }) => {
    const first = start + shift;
    shift += lines.length - (end - start);
    return lines.length > 0 ? [new vscode.Range(first, 0, first + lines.length - 1, 0)] : [];
  });
}
