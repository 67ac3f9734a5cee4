import { el, iconButton } from "./dom";

/** Follows the end of its content, except while the user has scrolled up or selected text. */
export class Scroller {
  readonly element: HTMLElement;
  private readonly viewport: HTMLElement;
  private readonly jump = iconButton("arrow-down", "Go to the end", () => this.toEnd());
  private following = true;
  private top = 0;

  constructor(private readonly content: HTMLElement) {
    this.viewport = el("main", "viewport", content);
    this.viewport.tabIndex = 0;
    this.viewport.ariaLabel = "Conversation";
    this.jump.classList.add("jump");
    this.element = el("div", "scroller", this.viewport, this.jump);
    this.viewport.onscroll = () => this.scrolled();
    // The scroll that a wheel starts can come a frame later, when following would have undone it.
    const wheel = ({ deltaY }: WheelEvent) =>
      deltaY < 0 && this.viewport.scrollTop > 0 && this.follow(false);
    this.viewport.addEventListener("wheel", wheel, { passive: true });
    const observer = new ResizeObserver(() => this.resized());
    observer.observe(content);
    observer.observe(this.viewport);
    this.follow(true);
  }

  toEnd(): void {
    this.follow(true);
    this.viewport.scrollTop = this.viewport.scrollHeight;
    this.top = this.viewport.scrollTop;
  }

  private get atEnd(): boolean {
    const { scrollHeight, scrollTop, clientHeight } = this.viewport;
    return scrollHeight - scrollTop - clientHeight < 2;
  }

  private follow(following: boolean): void {
    this.following = this.jump.hidden = following;
  }

  private scrolled(): void {
    const moved = this.viewport.scrollTop - this.top;
    this.top += moved;
    if (moved < 0 && !this.atEnd) this.follow(false);
    else if (moved > 0 && this.atEnd) this.follow(true);
  }

  private resized(): void {
    if (!this.following) return;
    const selection = getSelection();
    const selecting = selection?.type === "Range" && this.content.contains(selection.anchorNode);
    if (!selecting) this.toEnd();
    else if (!this.atEnd) this.follow(false);
  }
}
