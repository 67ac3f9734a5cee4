import type { ConversationRef, RunParams } from "../protocol";
import type { Run } from "./run";

export class Conversation {
  /** Names it in the panel, also before the server has given it an `id`. */
  readonly key = crypto.randomUUID();
  id?: string;
  title?: string;
  /** In the order they were sent, with the queue last. */
  runs: Run[] = [];
  /** The next run, as far as the user has written it. */
  draft: RunParams = {};
  /** A run has ended since the user last saw it. */
  unseen = false;
  /** Settles once the server has accepted the last prompt, so that prompts keep their order. */
  accepted: Promise<void> = Promise.resolve();

  get ref(): ConversationRef {
    if (!this.id) throw new Error("Nothing has been sent in this conversation yet.");
    return { conversation: this.id };
  }

  get activeRun(): Run | undefined {
    return this.runs.find((run) => run.active);
  }

  get round(): string | undefined {
    return this.runs[0]?.view.round;
  }

  get label(): string {
    const view = this.runs[0]?.view;
    return (
      (view?.round ? view.heading.split(" · ")[0] : (this.title ?? view?.prompt.slice(0, 80))) ??
      "New conversation"
    );
  }

  /** Adds `run`, or moves it, to the end of the sent runs or of the queue. */
  place(run: Run): void {
    const others = this.runs.filter((other) => other !== run);
    const placed = run.view.phase === "removed" ? others : [...others, run];
    this.runs = [...placed.filter((each) => !each.queued), ...placed.filter((each) => each.queued)];
  }
}
