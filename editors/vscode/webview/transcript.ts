import type { RunFrame } from "../src/messages";
import { el, icon } from "./dom";
import { codeOf } from "./markdown/stream";
import { host } from "./panelHost";
import { QueueCard } from "./queueCard";
import { RunCard } from "./runCard";
import { Scroller } from "./scroller";

/** The runs of the current conversation, with its queue after them. */
export class Transcript {
  private readonly cards = new Map<string, RunCard | QueueCard>();
  private readonly sent = el("div", "sent");
  private readonly queue = el("div", "queue");
  readonly scroller = new Scroller(el("div", "transcript", this.sent, this.queue, welcome()));

  constructor() {
    this.sent.addEventListener("click", ({ target }) => useCode(target));
    setInterval(() => {
      for (const card of this.cards.values()) if (card instanceof RunCard) card.tick();
    }, 1000);
  }

  /** Draws a whole conversation. Runs that are on screen already stay as they are. */
  show(runs: (RunFrame & { text: string })[]): void {
    const ids = new Set(runs.map(({ id }) => id));
    for (const id of this.cards.keys()) if (!ids.has(id)) this.remove(id);
    const fresh = this.cards.size === 0;
    for (const { text, ...frame } of runs) {
      this.update(frame);
      const answer = this.runCard(frame.id)?.answer;
      answer?.append(text.slice(answer.length));
    }
    if (fresh) this.scroller.toEnd();
  }

  update(frame: RunFrame): void {
    const { id, view } = frame;
    if (view.phase === "removed") return this.remove(id);
    const queued = view.phase === "queued" || view.phase === "paused";
    let card = this.cards.get(id);
    if (!card || card instanceof QueueCard !== queued) {
      this.remove(id);
      card = queued ? new QueueCard(frame) : new RunCard(frame);
      this.cards.set(id, card);
      (queued ? this.queue : this.sent).append(card.element);
    }
    card.update(frame);
  }

  append(run: string, text: string): void {
    this.runCard(run)?.answer.append(text);
  }

  /** Focuses the card and not a button, so that no stray key can answer it. */
  focusAsk(run: string, request: string): void {
    const card = this.runCard(run)?.asks.get(request);
    card?.focus({ preventScroll: true });
    card?.scrollIntoView({ block: "nearest" });
  }

  private runCard(id: string): RunCard | undefined {
    const card = this.cards.get(id);
    return card instanceof RunCard ? card : undefined;
  }

  private remove(id: string): void {
    this.cards.get(id)?.element.remove();
    this.cards.delete(id);
  }
}

function useCode(target: EventTarget | null): void {
  const button = target instanceof Element ? target.closest<HTMLElement>("[data-action]") : null;
  const block = button?.closest(".code");
  if (!button || !block) return;
  void (button.dataset.action === "copy" ? host.copy : host.insert)(codeOf(block));
  button.animate({ opacity: [0.2, 1] }, 400);
}

function welcome(): HTMLElement {
  const hint = (key: string, text: string) => [el("kbd", "", key), el("span", "", text)];
  return el(
    "div",
    "welcome dim",
    icon("sparkle"),
    el(
      "p",
      "",
      "Ask about your code, or describe a change. You can review and undo whatever the agent changes.",
    ),
    el(
      "div",
      "hints",
      ...hint("@", "attach a file"),
      ...hint("/", "the agent's commands"),
      ...hint("Shift+Enter", "a new line"),
    ),
  );
}
