import type { RunFrame } from "../src/messages";
import { button, el, fill, icon, iconButton } from "./dom";
import { host } from "./panelHost";

/** A prompt that has not been sent yet, and can still be edited or removed. */
export class QueueCard {
  readonly element = el("article", "queued");
  private editing = false;

  constructor(private frame: RunFrame) {}

  update(frame: RunFrame): void {
    this.frame = frame;
    if (!this.editing) this.show();
  }

  private show(): void {
    const { id, view } = this.frame;
    const paused = view.phase === "paused";
    this.editing = false;
    fill(
      this.element,
      el(
        "header",
        "dim",
        icon(paused ? "debug-pause" : "watch"),
        el("span", "", paused ? "Paused, not sent" : "Queued, not sent yet"),
        paused && iconButton("play", "Send now", () => host.release(id)),
        iconButton("edit", "Edit", () => this.edit()),
        iconButton("close", "Remove", () => host.cancel(id)),
      ),
      el("div", "prompt-text", view.prompt),
    );
  }

  private edit(): void {
    const box = el("textarea");
    const save = async () => {
      await host.editQueued(this.frame.id, box.value);
      this.show();
    };
    box.ariaLabel = "Queued prompt";
    box.value = this.frame.queuedPrompt ?? "";
    box.onkeydown = (event) => {
      if (event.key === "Escape") this.show();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      void save();
    };
    this.editing = true;
    fill(
      this.element,
      box,
      el(
        "div",
        "buttons",
        button("primary", save, "Save"),
        button("secondary", () => this.show(), "Cancel"),
      ),
    );
    box.focus();
  }
}
