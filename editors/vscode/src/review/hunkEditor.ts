import * as vscode from "vscode";
import { closeTabs, type Documents, REVIEW_SCHEME } from "../documents";
import type { ChangedFile, DiffResult, Hunk } from "../protocol";
import { HUNK_STATES } from "./changesTree";

/** The diff editor of the file under review. Both of its sides are read-only. */
export class HunkEditor {
  private shown?: { file: ChangedFile; before: vscode.Uri; after: vscode.Uri };
  private readonly stateMark = vscode.window.createTextEditorDecorationType({
    after: {
      margin: "0 0 0 2em",
      fontStyle: "italic",
      color: new vscode.ThemeColor("editorCodeLens.foreground"),
    },
  });

  constructor(
    context: vscode.ExtensionContext,
    private readonly documents: Documents,
  ) {
    context.subscriptions.push(
      this.stateMark,
      vscode.window.onDidChangeVisibleTextEditors(() => this.mark()),
    );
  }

  /** The file in the diff editor, if that is on screen. */
  get file(): ChangedFile | undefined {
    return this.editor("after") && this.shown?.file;
  }

  /** The hunk that is nearest to the cursor, in whichever side has it. */
  get hunk(): Hunk | undefined {
    const side =
      this.editor("before") && vscode.window.activeTextEditor === this.editor("before")
        ? "before"
        : "after";
    const line = this.editor(side)?.selection.active.line ?? 0;
    const distance = (hunk: Hunk) => {
      const { start, end } = linesOf(hunk, side);
      return Math.max(start - line, line - end, 0);
    };
    return this.file?.hunks.toSorted((a, b) => distance(a) - distance(b))[0];
  }

  async open(
    file: ChangedFile,
    diff: DiffResult,
    hunk: Hunk | undefined,
    preserveFocus: boolean,
  ): Promise<void> {
    const selection = hunk && startOf(hunk);
    const sides = await this.documents.showDiff(file.path, diff, {
      review: true,
      preserveFocus,
      selection,
    });
    this.shown = { file, ...sides };
    // One review diff at a time, so that its buttons can only mean this file.
    await this.closeDiffs(sides.after);
    this.mark();
  }

  goTo(hunk?: Hunk): void {
    const editor = this.editor("after");
    if (!editor || !hunk) return;
    const range = startOf(hunk);
    editor.selection = new vscode.Selection(range.start, range.start);
    editor.revealRange(range, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }

  /** Takes the hunks' new states. */
  update(files: ChangedFile[]): void {
    const file = files.find(({ path }) => path === this.shown?.file.path);
    if (this.shown && file) this.shown.file = file;
    this.mark();
  }

  async close(): Promise<void> {
    this.shown = undefined;
    await this.closeDiffs();
  }

  private closeDiffs(except?: vscode.Uri): Promise<void> {
    return closeTabs(
      (input) =>
        input instanceof vscode.TabInputTextDiff &&
        input.modified.scheme === REVIEW_SCHEME &&
        input.modified.query !== except?.query,
    );
  }

  private editor(side: "before" | "after"): vscode.TextEditor | undefined {
    const query = this.shown?.[side].query;
    return vscode.window.visibleTextEditors.find(({ document }) => document.uri.query === query);
  }

  private mark(): void {
    const marks = (this.shown?.file.hunks ?? []).flatMap((hunk) => {
      const contentText = HUNK_STATES[hunk.state].word;
      const lineEnd = new vscode.Position(linesOf(hunk, "after").start, Number.MAX_SAFE_INTEGER);
      return contentText
        ? { range: new vscode.Range(lineEnd, lineEnd), renderOptions: { after: { contentText } } }
        : [];
    });
    this.editor("after")?.setDecorations(this.stateMark, marks);
  }
}

/** The first and last line of a hunk in one side, from 0. */
function linesOf(hunk: Hunk, side: "before" | "after"): { start: number; end: number } {
  const [first, count] =
    side === "before" ? [hunk.old_start, hunk.old_lines] : [hunk.new_start, hunk.new_lines];
  const start = Math.max(first - 1, 0);
  return { start, end: start + Math.max(count - 1, 0) };
}

function startOf(hunk: Hunk): vscode.Range {
  const { start } = linesOf(hunk, "after");
  return new vscode.Range(start, 0, start, 0);
}
