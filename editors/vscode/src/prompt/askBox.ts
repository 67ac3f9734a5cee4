import * as vscode from "vscode";
import { Conversation } from "../model/conversation";
import type { Runner } from "../model/runner";
import type { Store } from "../model/store";
import type { Draft, Preview } from "../protocol";
import { latestOnly } from "../time";
import { background, button, literal, notify, showError } from "../ui";
import type { Panel } from "../views/panel";
import { type Drafts, saveAll } from "./drafts";

const BUTTONS = {
  save: button("save-all", "Save the unsaved files"),
  agent: button("hubot", "Choose the agent"),
  model: button("chip", "Choose the model"),
  level: button("shield", "Choose the permission level"),
  inspect: button("eye", "Show what will be sent"),
  panel: button("layout-sidebar-right", "Go on in the panel"),
};
type Outcome = keyof typeof BUTTONS | "send" | "close";

/** Starts conversations from VS Code's input box, for the Ask commands and the code actions. */
export class AskBox {
  constructor(
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly drafts: Drafts,
    private readonly panel: Panel,
  ) {}

  async compose({ params, send }: Draft): Promise<void> {
    const conversation = new Conversation();
    conversation.draft = params;
    if (send) background(() => this.offerToSave(conversation));
    let outcome: Outcome = send ? "send" : await this.show(conversation);
    while (outcome === "agent" || outcome === "model" || outcome === "level") {
      await this.drafts.choose(conversation, outcome).catch(showError);
      outcome = await this.show(conversation);
    }
    background(() => this.drafts.endInspection());
    if (outcome === "close") return;
    this.store.select(conversation);
    if (outcome === "send") this.runner.send(conversation);
    await (outcome === "send" ? this.panel.reveal() : this.panel.focusPrompt());
  }

  private async offerToSave(conversation: Conversation): Promise<void> {
    const { unsaved } = await this.drafts.preview(conversation);
    if (unsaved) notify("info", unsaved.message, { Save: () => saveAll(unsaved.uris) });
  }

  private show(conversation: Conversation): Promise<Outcome> {
    const box = vscode.window.createInputBox();
    const latest = latestOnly();
    let preview: Preview | undefined;
    const update = async () => {
      preview = (await latest(this.drafts.preview(conversation))) ?? preview;
      describe(box, preview);
    };
    box.value = conversation.draft.prompt ?? "";
    box.valueSelection = [box.value.length, box.value.length];
    box.placeholder = "Ask a question, or describe a change";
    box.ignoreFocusOut = true;
    describe(box);
    box.show();
    background(update);
    this.runner.prepare(conversation);

    return new Promise<Outcome>((resolve) => {
      box.onDidChangeValue((prompt) => (conversation.draft = { ...conversation.draft, prompt }));
      box.onDidAccept(() => {
        if (box.value.trim()) resolve("send");
      });
      box.onDidHide(() => resolve("close"));
      box.onDidTriggerButton((pressed) => {
        if (pressed === BUTTONS.save)
          background(() => saveAll(preview?.unsaved?.uris ?? []).then(update));
        else if (pressed === BUTTONS.inspect) background(() => this.drafts.inspect(conversation));
        else resolve(Object.entries(BUTTONS).find(([, each]) => each === pressed)?.[0] as Outcome);
      });
    }).finally(() => box.dispose());
  }
}

function describe(box: vscode.InputBox, preview?: Preview): void {
  const { title = "Ask an agent", attachments = [], unsaved, problem } = preview ?? {};
  const attached = attachments.length > 0 ? `With ${attachments.join(", ")}.` : "";
  box.title = literal(title);
  box.prompt = literal([attached, unsaved?.message].filter(Boolean).join(" "));
  box.validationMessage = problem && {
    message: literal(problem),
    severity: vscode.InputBoxValidationSeverity.Warning,
  };
  box.buttons = Object.values(BUTTONS).filter((each) => each !== BUTTONS.save || unsaved);
}
