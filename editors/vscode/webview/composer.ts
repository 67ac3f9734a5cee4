import type { ComposerState } from "../src/messages";
import { Completion } from "./completion";
import { button, el, icon, iconButton, region } from "./dom";
import { vscode } from "./host";
import { host } from "./panelHost";
import { chip } from "./runCard";

/** The multi-line prompt box, with what will be sent and to whom. */
export class Composer {
  readonly element: HTMLElement;
  private readonly box = el("textarea");
  private readonly completion = new Completion(this.box);
  private readonly title = el("span", "", "Ask an agent");
  private readonly extras = el("div", "extras");
  private readonly drawExtras = region(this.extras, extras);
  private readonly steer = button("secondary", () => this.submit(host.steer), "Steer");
  private readonly stop = iconButton("debug-stop", "Stop", () => host.stop());
  private readonly send = iconButton("send", "Send", () => this.submit(host.send));

  constructor(private readonly onSend: () => void) {
    const agent = button("agent", () => host.choose("agent"), this.title, icon("chevron-down"));
    const tools = el(
      "div",
      "tools",
      iconButton("add", "Attach", () => host.attach()),
      iconButton("chip", "Choose the model", () => host.choose("model")),
      iconButton("lightbulb", "Choose the thinking level", () => host.choose("thinking")),
      iconButton("shield", "Choose the permission level", () => host.choose("level")),
      iconButton("eye", "Show what will be sent", () => host.inspect()),
      el("span", "spacer"),
      this.steer,
      this.stop,
      this.send,
    );
    agent.title = "Choose the agent";
    this.steer.title = "Join the running turn (Ctrl+Enter)";
    this.element = el(
      "div",
      "composer",
      this.completion.element,
      agent,
      this.extras,
      this.box,
      tools,
    );
    this.box.ariaLabel = "Prompt";
    this.box.onfocus = () => host.prepare();
    this.box.oninput = () => {
      this.changed();
      void this.completion.update();
    };
    this.box.onkeydown = (event) => this.keyDown(event);
    this.box.onpaste = (event) => attachImages(event);
    this.setBusy(false);
    // A prompt that was being written when the window was reloaded.
    this.box.value = vscode.getState()?.prompt ?? "";
    if (this.box.value) this.changed();
  }

  focus(): void {
    this.box.focus();
  }

  /** Whatever has been typed since the extension saw the box holding `replaces` is kept. */
  setPrompt(prompt: string, replaces: string): void {
    const typedSince = this.box.value.startsWith(replaces)
      ? this.box.value.slice(replaces.length)
      : "";
    this.box.value = prompt + typedSince;
    this.completion.close();
    if (typedSince) this.changed();
    else vscode.setState({ prompt });
  }

  setBusy(busy: boolean): void {
    this.steer.hidden = this.stop.hidden = !busy;
    this.send.title = this.send.ariaLabel = busy ? "Queue" : "Send";
    this.box.placeholder = busy
      ? "Queue a follow-up, or steer"
      : "Ask a question, or describe a change";
  }

  update(state: ComposerState): void {
    this.title.textContent = state.title;
    this.drawExtras(state);
  }

  private changed(): void {
    vscode.setState({ prompt: this.box.value });
    void host.typed(this.box.value);
  }

  private keyDown(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (!this.completion.handleKey(event)) {
      if (event.key !== "Enter" || event.shiftKey) return;
      this.submit(event.ctrlKey || event.metaKey ? host.steer : host.send);
    }
    event.preventDefault();
    event.stopPropagation();
  }

  private submit(action: () => unknown): void {
    if (!this.box.value.trim()) return;
    action();
    this.onSend();
    this.focus();
  }
}

function extras({ attachments, removable, problem, unsaved }: ComposerState) {
  const chips = attachments.map((label, index) =>
    chip(
      label,
      index < removable && iconButton("close", `Remove ${label}`, () => host.detach(index)),
    ),
  );
  // An attachment that cannot be read has no label, and must still be removable.
  const unreadable = attachments.length < removable;
  return [
    problem &&
      el(
        "div",
        "note warning",
        icon("warning"),
        el(
          "span",
          "",
          problem,
          " ",
          unreadable &&
            button("link", () => host.detach(removable - 1), "Remove the last attachment"),
        ),
      ),
    unsaved &&
      el(
        "div",
        "note",
        icon("info"),
        el(
          "span",
          "",
          unsaved.message,
          " ",
          button("link", () => host.saveUnsaved(unsaved.uris), "Save"),
        ),
      ),
    el("div", "chips", ...chips),
  ];
}

function attachImages(event: ClipboardEvent): void {
  for (const file of event.clipboardData?.files ?? []) {
    if (!file.type.startsWith("image/")) continue;
    event.preventDefault();
    const reader = new FileReader();
    reader.onload = () =>
      host.attach({
        type: "image",
        mime: file.type,
        data: (reader.result as string).split(",")[1],
      });
    reader.readAsDataURL(file);
  }
}
