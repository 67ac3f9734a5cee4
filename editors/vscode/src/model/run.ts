import type { Event, Node, RunParams, RunView } from "../protocol";
import type { Conversation } from "./conversation";

/** One row of a run's tree. It keeps its identity while its node is replaced. */
export class Step {
  readonly children: Step[] = [];

  constructor(
    readonly run: Run,
    public node: Node,
    readonly parent?: Step,
  ) {}
}

/** What the server has said of one run so far. */
export class Run {
  text = "";
  /** Whether the problems that it was sent are still reported. */
  verdict?: string;
  root?: Step;
  readonly steers = new Set<Step>();
  private readonly steps = new Map<string, Step>();

  constructor(
    readonly id: string,
    readonly conversation: Conversation,
    public view: RunView,
    /** What was sent, as far as it is known. */
    readonly params: RunParams,
    /** It was started from this window, not read from the history. */
    private readonly own: boolean,
  ) {}

  get queued(): boolean {
    return this.own && (this.view.phase === "queued" || this.view.phase === "paused");
  }

  get active(): boolean {
    return this.own && !this.queued && this.view.phase !== "done" && this.view.phase !== "removed";
  }

  /** Adds the answer text in `events`, and returns it. */
  append(events: Event[]): string {
    const text = events.map((event) => (event.type === "message_delta" ? event.text : "")).join("");
    this.text += text;
    return text;
  }

  /** Updates the tree, and returns the steps to redraw. */
  updateSteps(nodes: Node[], removed: string[] = []): Set<Step> {
    const changed = new Set<Step>();
    for (const id of removed) {
      const step = this.steps.get(id);
      if (!step?.parent) continue;
      step.parent.children.splice(step.parent.children.indexOf(step), 1);
      this.forget(step);
      changed.add(step.parent);
    }
    for (const node of nodes) {
      const known = this.steps.get(node.id);
      if (known) known.node = node;
      const step = known ?? this.addStep(node);
      changed.add(known ?? step.parent ?? step);
    }
    return changed;
  }

  private addStep(node: Node): Step {
    const step = new Step(this, node, this.steps.get(node.parent ?? "run"));
    this.steps.set(node.id, step);
    step.parent?.children.push(step);
    this.root ??= step;
    if (node.kind === "steer") this.steers.add(step);
    return step;
  }

  private forget(step: Step): void {
    this.steps.delete(step.node.id);
    this.steers.delete(step);
    for (const child of step.children) this.forget(child);
  }
}
