// What a user does and sees in VS Code's window.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { becomes, eventually } from "./wait.mjs";

/** Without the unseen spaces that keep text literal, and with the editor's fixed spaces as plain ones. */
const plain = (text) => text.replaceAll("\u200b", "").replaceAll("\u00a0", " ");
const textOf = async (locator) => plain((await locator.allInnerTexts()).join("\n"));
/** For a step that is tried again if the workbench was not ready for it. */
const SOON = { timeout: 5000 };

export class Workbench {
  constructor(page, url) {
    this.page = page;
    this.url = url;
    this.quick = page.locator(".quick-input-widget");
    this.input = this.quick.locator(".quick-input-box input");
    this.statusItem = page.locator('[id="agentabi.agentabi.status"]');
    this.editor = page.locator(".editor-group-container.active");
    this.panel = this.webview('[src*="purpose=webviewView"]');
    /** The page in an editor tab. */
    this.editorPage = this.webview(':not([src*="purpose=webviewView"])');
    this.prompt = this.panel.getByRole("textbox", { name: "Prompt", exact: true });
    this.lastRun = this.panel.locator(".run").last();
    this.ask = this.panel.locator(".ask");
  }

  webview(selector) {
    return this.page.frameLocator(`iframe.webview${selector}`).frameLocator("#active-frame");
  }

  async openWindow(query) {
    // VS Code sometimes starts on a workspace file without showing its folders.
    await eventually(async () => {
      await this.page.goto(`${this.url}?${new URLSearchParams(query)}`);
      await this.statusItem.waitFor();
      await this.page.locator(".explorer-folders-view .monaco-list-row").first().waitFor(SOON);
    });
  }

  async keys(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  type(text) {
    return this.page.keyboard.type(text);
  }

  /** Takes the entry of the palette whose label is `label`, after typing `query`. */
  async palette(query, label) {
    const row = this.quick.locator(".label-name").getByText(label, { exact: true }).first();
    await eventually(async () => {
      if (await this.input.isVisible()) await this.input.press("Escape", SOON);
      await this.keys("F1");
      await this.input.fill(query, SOON);
      // A view that takes the focus late closes the palette.
      await row.click(SOON);
    });
  }

  command(title) {
    return this.palette(`>${title}`, title);
  }

  /** Opens a file of the project's top folder, with the cursor at a line and column. */
  async open(name, line = 1, column = 1) {
    await this.palette(`${name}:${line}:${column}`, name);
    await this.at(name, line);
  }

  /** Waits until the keyboard is in that file, on that line. */
  async at(name, line) {
    await this.page.locator(`.monaco-editor.focused[data-uri$="/${name}"]`).waitFor();
    await becomes(() => this.cursor(), new RegExp(`^Ln ${line},`));
  }

  /** Waits for the input box or picker that has this title. */
  async box(title) {
    await this.quick.locator(".quick-input-title").filter({ hasText: title }).waitFor();
  }

  async enter(title, text) {
    await this.box(title);
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  async choose(title, label) {
    await this.box(title);
    await this.quick.locator(".label-name").getByText(label).first().click();
  }

  /** Starts a conversation with one of the Ask commands. */
  async askAgent(agent, prompt, level) {
    await this.command(`Agent: Ask${agent ? ` ${agent}` : "…"}`);
    if (level) {
      await this.box(/^Ask /);
      await this.quick.getByRole("button", { name: "Choose the permission level" }).click();
      await this.choose("Permission level", level);
    }
    await this.enter(/^Ask /, prompt);
    await this.lastRun.locator(".prompt-text").getByText(prompt).waitFor();
  }

  /** Sends a prompt from the panel. */
  async send(prompt, key = "Enter") {
    await this.prompt.fill(prompt);
    await this.prompt.press(key);
    await becomes(() => this.prompt.inputValue(), "");
  }

  /** Waits until the conversation has `count` runs and the last has ended, and returns its text. */
  async finished(count = 1) {
    const run = this.panel.locator(".run").nth(count - 1);
    await run.and(this.panel.locator("[data-phase=done]")).waitFor();
    return textOf(run);
  }

  async codeAction(title) {
    const row = this.page
      .locator(".action-widget .monaco-list-row")
      .filter({ hasText: title })
      .first();
    await eventually(async () => {
      await this.keys("Control+.");
      await row.waitFor(SOON).catch(async (error) => {
        if (await this.page.locator(".action-widget").isVisible()) await this.keys("Escape");
        throw error;
      });
    });
    // The menu ignores the mouse until it has moved, so the keyboard chooses.
    while (!(await row.getAttribute("class")).includes("focused")) await this.keys("ArrowDown");
    await this.keys("Enter");
  }

  button(name) {
    return this.panel.getByRole("button", { name });
  }

  row(view, text) {
    return this.page
      .getByRole("tree", { name: view })
      .getByRole("treeitem")
      .filter({ hasText: text });
  }

  /** Scrolls a tree, whose rows exist only while they are in view, until it shows the row. */
  async findRow(view, text) {
    const row = this.row(view, text).first();
    const tree = this.page.getByRole("tree", { name: view });
    await eventually(async () => {
      if (await row.isVisible()) return;
      const atEnd = await tree.locator("[data-last-element=true]").count();
      await tree.press(atEnd ? "Home" : "PageDown", SOON);
      throw new Error(`${view} has no row ${text}, only:\n${await textOf(tree)}`);
    });
    return row;
  }

  async clickRow(view, text) {
    await (await this.findRow(view, text)).locator(".label-name").click();
  }

  async expandRow(view, text) {
    // A tree that is still scrolling may give the click to another row.
    await eventually(async () => {
      const row = await this.findRow(view, text);
      if ((await row.getAttribute("aria-expanded", SOON)) === "false")
        await row.locator(".monaco-tl-twistie").click(SOON);
      assert.equal(await row.getAttribute("aria-expanded", SOON), "true");
    });
  }

  async rowAction(view, text, action) {
    const row = await this.findRow(view, text);
    await eventually(async () => {
      await row.hover(SOON);
      await row.getByRole("button", { name: action }).click(SOON);
    });
  }

  async notificationButton(text, name) {
    await this.command("Notifications: Show Notifications");
    await this.page
      .locator(".notifications-center .notification-list-item")
      .filter({ hasText: text })
      .getByRole("button", { name, exact: true })
      .first()
      .click();
  }

  dialogButton(name) {
    return this.page
      .locator(".monaco-dialog-box")
      .getByRole("button", { name, exact: true })
      .click();
  }

  status = () => textOf(this.statusItem);
  cursor = () => textOf(this.page.locator('[id="status.editor.selection"]'));
  quickText = () => textOf(this.quick);
  dialog = () => textOf(this.page.locator(".monaco-dialog-box"));
  notifications = () => textOf(this.page.locator(".notification-list-item-message"));
  panelText = () => textOf(this.panel.locator("body"));
  askText = () => textOf(this.ask);
  activeTab = () => textOf(this.editor.locator(".tab.active"));
  isDirty = () => this.editor.locator(".tab.active.dirty").isVisible();
  clipboard = () => this.page.evaluate(() => navigator.clipboard.readText());

  /** The lines on screen in the active editor, or in one side of a diff: "original" or "modified". */
  editorText = async (side) => {
    const lines = this.editor.locator(
      `${side ? `.editor.${side} ` : ""}.lines-content > .view-lines > .view-line`,
    );
    const inOrder = (all) =>
      all
        .sort((a, b) => a.offsetTop - b.offsetTop)
        .map((line) => line.textContent)
        .join("\n");
    return plain(await lines.evaluateAll(inOrder));
  };

  /** Drags the border between two parts of the window. */
  async drag(from, to) {
    await this.page.mouse.move(...from);
    await this.page.mouse.down();
    await this.page.mouse.move(...to, { steps: 3 });
    await this.page.mouse.up();
  }

  async screenshot(name) {
    const folder = process.env.AGENTABI_SCREENSHOTS;
    if (!folder) return;
    fs.mkdirSync(folder, { recursive: true });
    await this.page.screenshot({ path: join(folder, `vscode-${name.replace(/\W+/g, "-")}.png`) });
  }
}
