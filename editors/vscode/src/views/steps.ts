import * as vscode from "vscode";
import { Step } from "../model/run";
import type { Store } from "../model/store";
import type { Node, NodeKind, NodeState, Section } from "../protocol";
import { coalesced } from "../time";

/** VS Code redraws all the rows below a changed one, so long lists are folded into pages. */
const PAGE = 100;

const KIND_ICONS: Record<NodeKind, string> = {
  run: "comment",
  thinking: "lightbulb",
  command: "terminal",
  edit: "edit",
  read: "eye",
  search: "search",
  fetch: "globe",
  subagent: "hubot",
  tool: "tools",
  plan: "checklist",
  plan_entry: "pass",
  notice: "info",
  ask: "shield",
  steer: "reply",
  changes: "diff-multiple",
  file: "diff-single",
};

const STATE_ICONS: Partial<Record<NodeState, [icon: string, color?: string]>> = {
  pending: ["circle-large"],
  running: ["loading~spin"],
  waiting: ["bell-dot", "list.warningForeground"],
  failed: ["error", "list.errorForeground"],
  denied: ["circle-slash", "list.warningForeground"],
  cancelled: ["stop-circle"],
};

/** A row that is no node of the server's: a page of steps, a section or a line. */
interface Detail {
  item: vscode.TreeItem;
  children?: Row[];
}
type Row = Step | Detail;

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;

/** The Steps view: thinking, tools and changes of the current conversation or round. */
export class Steps implements vscode.TreeDataProvider<Row> {
  private readonly changed = new vscode.EventEmitter<Row[] | undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly stale = new Set<Step>();
  private readonly view = vscode.window.createTreeView<Row>("agentabi.steps", {
    treeDataProvider: this,
  });
  private roots: Step[] = [];

  constructor(
    context: vscode.ExtensionContext,
    private readonly store: Store,
  ) {
    context.subscriptions.push(
      this.view,
      store.onDidSwitch(this.redraw),
      store.onDidChangeRun(({ run, steps, viewChange }) => {
        if (viewChange) {
          const value = store.runs.reduce((sum, each) => sum + each.view.asks.length, 0);
          this.view.badge = { value, tooltip: `${value} waiting` };
        }
        if (!store.shown.includes(run.conversation)) return;
        for (const step of steps) this.stale.add(step);
        if (steps.size > 0 || viewChange) this.redraw();
      }),
    );
  }

  getChildren(row?: Row): Row[] {
    if (!row) return this.roots;
    if (!(row instanceof Step)) return row.children ?? [];
    return [
      ...(row.node.sections ?? []).map((section, index) => sectionRow(row, section, index)),
      ...paged(row),
    ];
  }

  /** VS Code needs this to reveal a row, and only roots are revealed. */
  getParent(): undefined {
    return undefined;
  }

  getTreeItem(row: Row): vscode.TreeItem {
    return row instanceof Step ? stepItem(row) : row.item;
  }

  private readonly redraw = coalesced(100, () => {
    // The latest run comes first, so that it is in view.
    const roots = this.store.shown.flatMap(({ runs }) =>
      runs.toReversed().flatMap((run) => (run.queued ? [] : (run.root ?? []))),
    );
    const same =
      roots.length === this.roots.length &&
      roots.every((root, index) => root === this.roots[index]);
    const added = roots.find((root) => !this.roots.some(({ run }) => run.id === root.run.id));
    this.roots = roots;
    if (!same) this.changed.fire(undefined);
    else if (this.stale.size > 0) this.changed.fire([...this.stale]);
    this.stale.clear();
    // It fails, harmlessly, if the row has gone again by then.
    if (added && this.view.visible)
      this.view.reveal(added, { select: false }).then(undefined, () => undefined);
  });
}

const idOf = (step: Step) => `${step.run.id} ${step.node.id}`;

function iconOf({ kind, state }: Node): vscode.ThemeIcon {
  const [icon, color] = STATE_ICONS[state] ?? [KIND_ICONS[kind]];
  return new vscode.ThemeIcon(icon, color ? new vscode.ThemeColor(color) : undefined);
}

function stepItem(step: Step): vscode.TreeItem {
  const { node, run } = step;
  const opens = step.children.length > 0 || node.sections?.length || node.kind === "run";
  const traits = {
    busy: node.kind === "run" && run.active,
    changes: node.kind === "changes",
    located: node.location,
    text: node.sections?.length,
  };
  const jumps = node.state === "waiting" && node.request_id ? true : node.path || node.location;
  return {
    id: idOf(step),
    label: node.label,
    description: node.description,
    tooltip: [node.label, node.description].filter(Boolean).join("\n"),
    iconPath: iconOf(node),
    collapsibleState: opens ? (node.expanded ? Expanded : Collapsed) : None,
    contextValue: Object.entries(traits)
      .flatMap(([name, has]) => (has ? name : []))
      .join(" "),
    command: jumps
      ? { title: "Open", command: "agentabi.followStep", arguments: [step] }
      : undefined,
    accessibilityInformation: {
      label: [node.label, node.description, node.state].filter(Boolean).join(", "),
    },
  };
}

function sectionRow(step: Step, { title, lines, cut }: Section, index: number): Detail {
  const id = `${idOf(step)} section ${index}`;
  const command = { title: "Show Full Text", command: "agentabi.openStep", arguments: [step] };
  if (lines.length <= 1 && !cut)
    return { item: { id, label: title, description: lines[0], tooltip: lines[0], command } };
  // A label loses its indentation unless the spaces are fixed ones.
  const children = lines.map((line): Detail => ({
    item: {
      label: line.replace(/^\s+/, (indent) => "\u00a0".repeat(indent.length)) || " ",
      tooltip: line,
      command,
    },
  }));
  if (cut)
    children.push({
      item: { label: "Show all", iconPath: new vscode.ThemeIcon("ellipsis"), command },
    });
  return { item: { id, label: title, collapsibleState: Expanded }, children };
}

/** The latest steps below `parent`, after one folded row for each page of earlier ones. */
function paged(parent: Step): Row[] {
  const { children } = parent;
  const pages = Math.max(0, Math.floor((children.length - PAGE / 2) / PAGE));
  const folded = Array.from({ length: pages }, (_, page) => ({
    item: {
      id: `${idOf(parent)} page ${page}`,
      label: `${page * PAGE + 1}–${(page + 1) * PAGE}`,
      iconPath: new vscode.ThemeIcon("layers"),
      collapsibleState: Collapsed,
    },
    children: children.slice(page * PAGE, (page + 1) * PAGE),
  }));
  return [...folded, ...children.slice(pages * PAGE)];
}
