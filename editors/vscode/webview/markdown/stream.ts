import { el, morph } from "../dom";
import type { References } from "./references";
import { render } from "./render";
import { findSplit, HARD_CHARS } from "./split";

/** The time that one frame may spend on Markdown. The rest waits for the next. */
const FRAME_BUDGET_MS = 6;

/** Streams with text to draw. The newest is drawn first, as it is the one in view. */
const behind: MarkdownStream[] = [];

function drawFrame(): void {
  const deadline = performance.now() + FRAME_BUDGET_MS;
  while (behind.length > 0 && performance.now() < deadline) {
    if (!behind.at(-1)?.drawSome()) behind.pop();
  }
  if (behind.length > 0) requestAnimationFrame(drawFrame);
}

/** Markdown that arrives in pieces. The cost of a piece does not depend on how much came before. */
export class MarkdownStream {
  readonly element = el("div", "markdown");
  /** Of all the text that has been appended. */
  length = 0;
  private chunk = this.element.appendChild(el("div", "chunk"));
  /** The source of the last chunk, which is on screen. */
  private source = "";
  private readonly undrawn: string[] = [];

  constructor(private readonly references?: References) {}

  append(text: string): void {
    if (!text) return;
    this.length += text.length;
    if (this.undrawn.length === 0 && behind.push(this) === 1) requestAnimationFrame(drawFrame);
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
      this.chunk.classList.add("finished");
      this.chunk = this.element.appendChild(
        el("div", split.continues ? `chunk continues-${split.continues}` : "chunk"),
      );
    }
    return this.undrawn.length > 0;
  }

  /** Looks again for the files that the last chunk names, which the run may have made since. */
  relocate(): void {
    this.references?.forgetMisses();
    void this.references?.locate(this.chunk);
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
  let text = block.querySelector("pre")?.textContent ?? "";
  const chunk = block.closest(".chunk");
  const next = chunk?.nextElementSibling;
  const isLast = [...(chunk?.querySelectorAll(".code") ?? [])].at(-1) === block;
  const continuation = isLast && next?.matches(".continues-code") && next.querySelector(".code");
  if (continuation) text += codeOf(continuation);
  return text;
}
