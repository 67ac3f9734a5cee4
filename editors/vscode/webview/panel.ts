// The page of the Conversation view.
import type { PanelMessage, Tab } from "../src/messages";
import { Composer } from "./composer";
import { button, el, icon, region } from "./dom";
import { host } from "./panelHost";
import { Transcript } from "./transcript";

const TAB_ICONS: Record<Tab["state"], string> = {
  idle: "comment",
  busy: "loading codicon-modifier-spin",
  waiting: "bell-dot",
  unseen: "circle-filled",
};

function tab({ key, title, state, current }: Tab): HTMLElement {
  const element = button(
    `tab ${state}`,
    () => host.select(key),
    icon(TAB_ICONS[state]),
    el("span", "", title),
  );
  return Object.assign(element, { title, role: "tab", ariaSelected: String(current) });
}

const tabs = Object.assign(el("nav", "tabs"), { role: "tablist" });
const drawTabs = region(tabs, (all: Tab[]) => (all.length > 1 ? all.map(tab) : []));
const transcript = new Transcript();
const composer = new Composer(() => transcript.scroller.toEnd());
document.body.append(tabs, transcript.scroller.element, composer.element);

window.addEventListener("message", ({ data: message }: MessageEvent<PanelMessage>) => {
  switch (message.type) {
    case "conversation":
      return transcript.show(message.runs);
    case "run":
      return transcript.update(message.run);
    case "text":
      return transcript.append(message.run, message.text);
    case "focusAsk":
      return transcript.focusAsk(message.run, message.request);
    case "tabs":
      composer.setBusy(message.busy);
      return drawTabs(message.tabs);
    case "composer":
      return composer.update(message.state);
    case "prompt":
      return composer.setPrompt(message.prompt, message.replaces);
    case "focusPrompt":
      return composer.focus();
  }
});
void host.ready();
