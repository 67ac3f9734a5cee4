import * as vscode from "vscode";
import type { ChangedFile, ChangesResult, FileAction, Hunk, HunkState } from "../protocol";
import { setContext } from "../ui";

/** A file, or one hunk of it. */
export interface Change {
  file: ChangedFile;
  hunk?: Hunk;
}

export const HUNK_STATES: Record<HunkState, { icon: string; word?: string }> = {
  unreviewed: { icon: "circle-large" },
  kept: { icon: "pass", word: "kept" },
  undone: { icon: "discard", word: "undone" },
  adopted: { icon: "git-merge", word: "applied" },
};

const ACTION_ICONS: Record<FileAction, string> = {
  create: "diff-added",
  modify: "diff-modified",
  delete: "diff-removed",
};
/** With more files than this, each starts folded. */
const OPEN_FILES = 20;

/** The Changes view: the files and hunks under review. */
export class ChangesTree implements vscode.TreeDataProvider<Change> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("agentabi.changes", {
    treeDataProvider: this,
  });
  private files: ChangedFile[] = [];

  constructor(context: vscode.ExtensionContext) {
    context.subscriptions.push(this.view);
  }

  /** `mode` decides the buttons: keep and undo for the user's own files, apply for a copy's. */
  show(changes?: ChangesResult, mode?: "own" | "copy" | "view"): void {
    this.files = changes?.files ?? [];
    this.view.description = changes?.summary;
    this.view.message = changes?.uncovered.join("\n") || undefined;
    setContext("review", mode);
    this.changed.fire();
  }

  getChildren(parent?: Change): Change[] {
    if (!parent) return this.files.map((file) => ({ file }));
    return parent.hunk ? [] : parent.file.hunks.map((hunk) => ({ file: parent.file, hunk }));
  }

  getTreeItem(change: Change): vscode.TreeItem {
    const { file, hunk } = change;
    const command = { title: "Open", command: "agentabi.showChange", arguments: [change] };
    if (hunk) {
      const { icon, word } = HUNK_STATES[hunk.state];
      const label = word ? `${word} · ${hunk.label}` : hunk.label;
      return {
        id: `hunk ${hunk.id}`,
        label,
        tooltip: hunk.diff,
        iconPath: new vscode.ThemeIcon(icon),
        command,
      };
    }
    const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    return {
      id: `file ${file.path}`,
      label: file.path,
      description: file.description,
      iconPath: new vscode.ThemeIcon(ACTION_ICONS[file.action]),
      collapsibleState: this.files.length > OPEN_FILES ? Collapsed : Expanded,
      command,
    };
  }
}
