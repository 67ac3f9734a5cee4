import type { Completions } from "../src/protocol";
import { latestOnly } from "../src/time";
import { el, fill } from "./dom";
import { host } from "./panelHost";

/** The list of `@` files or `/` commands above the prompt box. */
export class Completion {
  readonly element = el("ul", "completion");
  private readonly latest = latestOnly();
  private offered: Completions = { replace: "", items: [] };
  private index = 0;

  constructor(private readonly box: HTMLTextAreaElement) {
    this.element.id = "completion";
    this.element.role = "listbox";
    box.setAttribute("aria-controls", this.element.id);
    box.addEventListener("blur", () => this.close());
  }

  async update(): Promise<void> {
    const before = this.box.value.slice(0, this.box.selectionStart);
    if (!/^\/|@/.test(before)) return this.close();
    const offered = await this.latest(host.complete(before));
    if (offered) this.show(offered);
  }

  /** Tells whether the key was for the list. */
  handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    const count = this.offered.items.length;
    if (count === 0 || shiftKey) return false;
    if (key === "ArrowDown" || key === "ArrowUp")
      this.show(this.offered, (this.index + (key === "ArrowUp" ? count - 1 : 1)) % count);
    else if (key === "Enter" || key === "Tab") return this.accept(this.index);
    else if (key === "Escape") this.close();
    else return false;
    return true;
  }

  close(): void {
    void this.latest(Promise.resolve());
    this.show({ replace: "", items: [] });
  }

  private accept(index: number): boolean {
    const { replace, items } = this.offered;
    const end = this.box.selectionStart;
    const id = items[index]?.id;
    this.close();
    if (id === undefined || !this.box.value.endsWith(replace, end)) return false;
    this.box.setRangeText(`${id.trimEnd()} `, end - replace.length, end, "end");
    this.box.dispatchEvent(new Event("input"));
    return true;
  }

  private show(offered: Completions, index = 0): void {
    this.offered = offered;
    this.index = index;
    const rows = offered.items.map(({ label, description }, position) => {
      const row = el("li", "", el("span", "", label), el("span", "dim", description));
      Object.assign(row, {
        id: `completion-${position}`,
        role: "option",
        ariaSelected: String(position === index),
      });
      row.onmousedown = (event) => {
        event.preventDefault();
        this.accept(position);
      };
      return row;
    });
    fill(this.element, ...rows);
    this.box.setAttribute("aria-activedescendant", rows[index]?.id ?? "");
    rows[index]?.scrollIntoView({ block: "nearest" });
  }
}
