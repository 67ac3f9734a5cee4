import type { Location } from "../../src/protocol";
import { host } from "../panelHost";

const referencesIn = (root: ParentNode) =>
  [...root.querySelectorAll<HTMLElement>("[data-reference]")].map((element) => ({
    element,
    reference: element.dataset.reference ?? "",
  }));

/** Turns the text of an answer that names a file into a link to it. */
export class References {
  /** `undefined` for a reference that is being looked up, or names no file. */
  private readonly locations = new Map<string, Location | undefined>();

  constructor(private readonly folder: () => string) {}

  mark(root: ParentNode): void {
    for (const { element, reference } of referencesIn(root)) {
      if (!this.locations.get(reference)) continue;
      element.role = "link";
      element.tabIndex = 0;
    }
  }

  /** Asks the server about the references in `root` that are new, and marks those that it finds. */
  async locate(root: ParentNode): Promise<void> {
    const unknown = new Set(
      referencesIn(root).flatMap(({ reference }) =>
        this.locations.has(reference) ? [] : reference,
      ),
    );
    if (unknown.size === 0) return;
    for (const reference of unknown) this.locations.set(reference, undefined);
    const found = (await host.locate(this.folder(), [...unknown])) ?? [];
    for (const { reference, location } of found) this.locations.set(reference, location);
    if (found.length > 0) this.mark(root);
  }

  forgetMisses(): void {
    for (const [reference, location] of this.locations)
      if (!location) this.locations.delete(reference);
  }

  open(target: EventTarget | null): void {
    const link =
      target instanceof Element ? target.closest<HTMLElement>("[data-reference][role]") : null;
    const location = this.locations.get(link?.dataset.reference ?? "");
    if (location) void host.open(location);
  }
}
