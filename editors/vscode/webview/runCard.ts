import type { RunFrame } from "../src/messages";
import type { RunView } from "../src/protocol";
import { elapsed } from "../src/time";
import { askCard } from "./askCard";
import { button, el, fill, icon, region } from "./dom";
import { References } from "./markdown/references";
import { MarkdownStream } from "./markdown/stream";
import { host } from "./panelHost";

/** One run that has been sent: its prompt, its answer, what it waits for, and how it ended. */
export class RunCard {
  readonly element: HTMLElement;
  readonly answer: MarkdownStream;
  readonly asks = new Map<string, HTMLElement>();
  private readonly askList = el("div");
  private readonly activity = el("span", "activity-text");
  private readonly progress = el(
    "div",
    "activity dim",
    icon("loading codicon-modifier-spin"),
    this.activity,
  );
  private readonly regions: ((frame: RunFrame) => void)[];

  constructor(private frame: RunFrame) {
    const references = new References(() => this.frame.view.working_dir);
    const [top, steers, bottom] = [el("div"), el("div"), el("div", "ending")];
    const drawTop = region(top, opening);
    const drawSteers = region(steers, steerRows);
    const drawBottom = region(bottom, ending);
    this.regions = [
      ({ view: { divider, prompt, attachments, heading } }) =>
        drawTop({ divider, prompt, attachments, heading }),
      (each) => drawSteers(each.steers),
      ({ id, verdict, view: { problem, footer, offers, status } }) =>
        drawBottom({ id, verdict, problem, footer, offers, status }),
    ];
    this.answer = new MarkdownStream(references);
    this.element = el(
      "article",
      "run",
      top,
      this.answer.element,
      steers,
      this.askList,
      this.progress,
      bottom,
    );
    this.answer.element.onclick = ({ target }) => references.open(target);
    this.answer.element.onkeydown = ({ key, target }) => {
      if (key === "Enter") references.open(target);
    };
  }

  update(frame: RunFrame): void {
    const { phase, asks } = frame.view;
    if (phase === "done" && this.frame.view.phase !== "done") this.answer.relocate();
    this.frame = frame;
    this.element.dataset.phase = phase;
    for (const draw of this.regions) draw(frame);
    for (const [id, card] of this.asks) {
      if (!asks.some(({ request_id }) => request_id === id) && this.asks.delete(id)) card.remove();
    }
    for (const ask of asks) {
      if (!this.asks.has(ask.request_id))
        this.asks.set(ask.request_id, this.askList.appendChild(askCard(frame.id, ask)));
    }
    this.progress.hidden = phase === "done" || phase === "waiting";
    this.tick();
  }

  tick(): void {
    const { phase, activity, status_text, activity_started, started } = this.frame.view;
    if (phase !== "done")
      fill(
        this.activity,
        el("span", "", activity ?? status_text),
        el("span", "", elapsed(activity ? activity_started : started)),
      );
  }
}

export function chip(label: string, ...extra: (HTMLElement | false)[]): HTMLElement {
  const element = el("span", "chip", el("span", "", label), ...extra);
  element.title = label;
  return element;
}

function opening({
  divider,
  prompt,
  attachments,
  heading,
}: Pick<RunView, "divider" | "prompt" | "attachments" | "heading">) {
  return [
    divider && el("div", "divider dim", divider),
    el(
      "div",
      "prompt",
      el("div", "prompt-text", prompt),
      el("div", "chips", ...attachments.map((label) => chip(label))),
    ),
    el("h2", "heading", icon("sparkle"), el("span", "", heading)),
  ];
}

function steerRows(steers: RunFrame["steers"]) {
  return steers.map(({ label, description }) =>
    el("div", "prompt steer", icon("reply"), el("span", "", label), el("span", "dim", description)),
  );
}

function ending({
  id,
  verdict,
  problem,
  footer,
  offers,
  status,
}: Pick<RunFrame, "id" | "verdict"> & Pick<RunView, "problem" | "footer" | "offers" | "status">) {
  const stopped = status === "cancelled" || status === "interrupted";
  return [
    problem &&
      el(
        "div",
        stopped ? "note" : "note error",
        icon(stopped ? "debug-stop" : "error"),
        el("span", "", problem),
      ),
    verdict && el("div", "note", icon("info"), el("span", "", verdict)),
    el(
      "div",
      "buttons",
      ...offers.map(({ action, label }) =>
        button("secondary", () => host.offer(id, action), label),
      ),
    ),
    footer && el("footer", "dim", footer),
  ];
}
