import { el, morph } from "../dom";
import type { References } from "./references";
import { render } from "./render";
import { findSplit, HARD_CHARS, type Split } from "./split";

/** The time that one frame may spend on Markdown. The rest waits for the next. */
const FRAME_BUDGET_MS = 6;
/** The pause after drawing all there was. Text that comes later than this is drawn at once. */
const REST_MS = 40;
/** The browser tracks each chunk that it might show, unless its whole group is out of sight. */
const CHUNKS_PER_GROUP = 16;

/** Streams with text to draw. The newest is drawn first, as it is the one in view. */
const behind: MarkdownStream[] = [];

let restUntil = 0;

function drawSoon(): void {
  setTimeout(() => requestAnimationFrame(drawFrame), restUntil - performance.now());
}

function drawFrame(): void {
  const deadline = performance.now() + FRAME_BUDGET_MS;
  while (behind.length > 0 && performance.now() < deadline) {
    if (!behind.at(-1)?.drawSome()) behind.pop();
  }
  if (behind.length > 0) requestAnimationFrame(drawFrame);
  else restUntil = performance.now() + REST_MS;
}

/** Markdown that arrives in pieces. The cost of a piece does not depend on how much came before. */
export class MarkdownStream {
  readonly element = el("div", "markdown");
  /** Of all the text that has been appended. */
  length = 0;
  private group = this.element.appendChild(el("div", "group"));
  private chunk = this.group.appendChild(el("div", "chunk"));
  /** The source of the last chunk, which is on screen. */
  private source = "";
  private readonly undrawn: string[] = [];

  constructor(private readonly references?: References) {}

  append(text: string): void {
    if (!text) return;
    this.length += text.length;
    if (this.undrawn.length === 0 && behind.push(this) === 1) drawSoon();
    this.undrawn.push(text);
  }

  /** Draws up to one chunk, and tells whether there is more. */
  drawSome(): boolean {
    const drawn = this.source.length;
    this.source += this.take(Math.max(HARD_CHARS - drawn, 1));
    const split = findSplit(this.source, drawn);
    this.draw(this.source.slice(0, split?.at));
    if (split) {
      this.undrawn.unshift(this.source.slice(split.at));
      this.source = split.reopen;
      this.startChunk(split.continues);
    }
    return this.undrawn.length > 0;
  }

  /** Looks again for the files that the last chunk names, which the run may have made since. */
  relocate(): void {
    this.references?.forgetMisses();
    void this.references?.locate(this.chunk);
  }

  private startChunk(continues?: Split["continues"]): void {
    this.chunk.classList.add("finished", `cut-${continues ?? "block"}`);
    if (this.group.childElementCount === CHUNKS_PER_GROUP) {
      this.group.classList.add("finished");
      this.group = this.element.appendChild(el("div", "group"));
    }
    this.chunk = this.group.appendChild(el("div", `chunk later continues-${continues ?? "block"}`));
  }

  private take(count: number): string {
    let text = "";
    while (text.length < count && this.undrawn.length > 0) text += this.undrawn.shift() ?? "";
    if (text.length > count) this.undrawn.unshift(text.slice(count));
    return text.slice(0, count);
  }

  private draw(source: string): void {
    const content = render(source);
    this.references?.mark(content);
    morph(this.chunk, content);
    void this.references?.locate(this.chunk);
  }
}

/** The exact text of a code block, which may go on through later chunks. */
export function codeOf(block: Element): string {
  const blocks = [...(block.closest(".markdown")?.querySelectorAll(".code") ?? [])];
  const from = blocks.slice(blocks.indexOf(block));
  const continues = (part: Element) =>
    part.closest(".continues-code")?.querySelector(".code") === part;
  const end = from.findIndex((part, index) => index > 0 && !continues(part));
  return from
    .slice(0, end < 0 ? undefined : end)
    .map((part) => part.querySelector("pre")?.textContent)
    .join("");
}
