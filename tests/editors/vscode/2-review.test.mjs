// Fixing a diagnostic: approvals, review, and undoing a part.
import assert from "node:assert/strict";
import { numbered } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes } from "./support/wait.mjs";

const crlf = (text) => text.replaceAll("\n", "\r\n");
const BROKEN = `{\n  "name": "shop"\n${numbered(12, (n) => `  "key${n}": ${n},`)}  "debug": false\n}\n`;
const FIXED = BROKEN.replace('"shop"', '"shop",');
const FORMAT = 'sed -i "s/false/true/" shop.json\nmv old.txt new.txt\necho formatted';
const byHand = (text) => text.replace('  "key6"', '  "mine": 0,\n  "key6"');

const step = suite({
  files: { "shop.json": crlf(BROKEN), "old.txt": "moved\n", "notes.txt": "" },
  settings: () => ({ "agentabi.defaultAgent": "claude_code" }),
});

step("Fix with agent sends the diagnostic and the code around it", async ({ code, world }) => {
  await world.script([
    { read: world.path("shop.json") },
    { edit: { path: world.path("shop.json"), old: '"shop"', new: '"shop",' }, hold: true },
    { shell: FORMAT },
    { text: "I added the missing comma and ran the formatter." },
  ]);
  await code.open("shop.json", 3, 5);
  await code.codeAction("Fix with agent");
  await becomes(code.panelText, /1 diagnostic in shop\.json[^]*Claude.*asks first/);
  await becomes(async () => (await world.turns()).length, 2);
  assert.match(
    (await world.turns())[0].prompt,
    /shop\.json:3: error: Expected comma[^]*"name": "shop"/,
  );
});

step("a request takes no keystroke, and saving answers nothing", async ({ code, world }) => {
  await code.open("notes.txt");
  await world.release();
  let typed = "";
  do {
    await code.type("1 y\n");
    typed += "1 y\n";
  } while (!/1 waiting/.test(await code.status()) && typed.length < 2000);
  await code.ask.waitFor();
  await code.type("1 y\n");
  await code.keys("Control+s");
  await becomes(() => world.read("notes.txt"), `${typed}1 y\n`);

  for (let opened = 0; opened < 2; opened++) {
    await code.button("Open in an editor").click();
    await becomes(code.editorText, /\+ {2}"name": "shop",/);
    await code.command("File: Save All Files");
    await code.command("View: Close Editor");
  }
  assert.match(await code.status(), /1 waiting/);
  assert.equal(world.read("shop.json"), crlf(BROKEN));
});

step("the request's row leads to its diff and choices", async ({ code }) => {
  await code.open("shop.json", 8, 3);
  await code.clickRow("Steps", "wants to edit");
  await code.panel.locator(".ask:focus").waitFor();
  await code.keys("Enter", "Space");
  assert.match(
    await code.askText(),
    /Claude wants to edit shop\.json[^]*- {2}"name": "shop"\s+\+ {2}"name": "shop",[^]*Allow once\s+Deny\s+Allow for this conversation/,
  );
  await code.screenshot("approval");
});

step("allowing it updates the buffer in place", async ({ code, world }) => {
  await code.button("Allow once").click();
  await becomes(code.editorText, FIXED);
  assert.equal(world.read("shop.json"), crlf(FIXED));
  assert.equal(await code.cursor(), "Ln 8, Col 3");
  assert.equal(await code.isDirty(), false);
  await code.command("View: Focus Active Editor Group");
  await code.keys("Control+z");
  await becomes(code.editorText, BROKEN);
  await code.keys("Control+y");
  await becomes(code.editorText, FIXED);
});

step("a command is shown whole, with its folder, and then its output", async ({ code }) => {
  const text = await becomes(code.askText, /Claude wants to run a command/);
  assert.ok(text.includes(FORMAT) && text.includes("/project"), text);
  await code.button("Allow once").click();
  await code.finished();
  await code.expandRow("Steps", /^sed -i/);
  await code.findRow("Steps", /^(Output)?formatted/);
});

step("the run lists every change, and says that the error is gone", async ({ code }) => {
  await becomes(code.panelText, /The problem is no longer reported[^]*3 files changed/);
  for (const file of [/^new\.txt/, /^old\.txt/, /^shop\.json/]) await code.findRow("Steps", file);
});

step("the review shows the run's hunks only, and is read-only", async ({ code, world }) => {
  await code.open("shop.json", 7, 99);
  await code.type('\n"mine": 0,');
  await code.keys("Control+s");
  await becomes(() => world.read("shop.json"), crlf(byHand(FIXED.replace("false", "true"))));

  await code.clickRow("Steps", /^shop\.json/);
  await becomes(() => code.editorText("modified"), FIXED.replace("false", "true"));
  await code.editor.locator(".editor.modified .monaco-editor.focused").waitFor();
  await code.type("x");
  await code.page.getByText("Cannot edit in read-only editor").first().waitFor();
});

step("keeping one hunk and undoing another leaves the typed line", async ({ code, world }) => {
  await code.keys("Alt+k", "Alt+n");
  await becomes(code.cursor, /^Ln 15,/);
  await code.keys("Alt+p");
  await becomes(code.cursor, /^Ln 2,/);
  await code.editor.getByRole("button", { name: /^Next Change \(Alt\+N/ }).click();
  await becomes(code.cursor, /^Ln 15,/);
  await code.editor.getByRole("button", { name: /^Undo Change/ }).click();
  await becomes(() => world.read("shop.json"), crlf(byHand(FIXED)));
  for (const row of [/shop\.json.*changed since/, /^kept/, /^undone/])
    await code.findRow("Changes", row);
  await code.screenshot("review");
});

step("an overlap changes nothing and shows both versions", async ({ code, world }) => {
  const overlapping = crlf(byHand(FIXED).replace('"shop"', '"store"'));
  world.write("shop.json", overlapping);
  await code.rowAction("Changes", /^kept/, "Undo Change");
  await code.notificationButton("shop.json", "Show Both Versions");
  await becomes(() => code.editorText("original"), /"store"/);
  assert.equal(world.read("shop.json"), overlapping);
  world.write("shop.json", crlf(byHand(FIXED)));
});

step("the rest is undone, and redone, exactly", async ({ code, world }) => {
  const state = () => [world.read("shop.json"), world.has("old.txt"), world.has("new.txt")];
  await code.command("Agent: Undo All Changes");
  await becomes(state, [crlf(byHand(BROKEN)), true, false]);
  await code.findRow("Changes", /^undone.*(new|deleted)/);
  await code.command("Agent: Reverse Last Undo or Apply");
  await becomes(state, [crlf(byHand(FIXED)), false, true]);
  await code.command("Agent: Close Review");
  await code.command("Notifications: Clear All Notifications");
});

step(
  "the next prompt says what was undone, and a denial gives its reason",
  async ({ code, world }) => {
    await world.script([{ shell: "touch unwanted.txt" }, { text: "Understood." }]);
    await code.prompt.fill("Go on");
    await becomes(() => code.panel.locator(".composer .chips").innerText(), /und(o|id)|revert/i);
    await code.send("Go on");
    await code.ask.getByPlaceholder(/^Reason/).fill("Not in this folder");
    await code.button("Deny").click();
    await code.finished(2);
    const turns = await world.turns();
    assert.match(turns[0].prompt, /Reverted.*shop\.json/);
    assert.match(JSON.stringify(turns[1].body), /Not in this folder/);
    assert.equal(world.has("unwanted.txt"), false);
  },
);

step("an agent's question is answered in the panel", async ({ code, world }) => {
  const options = ["Tabs", "Spaces"].map((label) => ({
    label,
    description: `Indent with ${label}`,
  }));
  const questions = [{ question: "Which indent?", header: "Style", options, multiSelect: false }];
  await world.script([
    { tools: [{ name: "AskUserQuestion", input: { questions } }] },
    { text: "Noted." },
  ]);
  await code.send("Ask me");
  await code.ask.getByRole("radio", { name: /Spaces/ }).check();
  await code.screenshot("question");
  await code.ask.getByRole("button", { name: "Answer", exact: true }).click();
  await code.finished(3);
  assert.match(JSON.stringify((await world.turns())[1].body), /Which indent\?\\"=\\"Spaces/);
});

step(
  "two requests wait with the panel closed; Answer reaches each; cancel denies both",
  async ({ code, world }) => {
    const request = (n) => ({
      type: "permission_request",
      request_id: `r${n}`,
      tool_name: "Bash",
      tool_input: { command: `echo request ${n}` },
    });
    world.replay([{ wait_for_file: world.path("go") }, request(1), request(2), "hang"]);
    await code.command("Agent: Ask…");
    await code.quick.getByRole("button", { name: "Choose the agent" }).click();
    await code.choose("Agent", /replay/i);
    await code.enter(/^Ask replay/i, "Ask twice");
    await becomes(code.panelText, /Ask twice/);
    await code.command("View: Toggle Secondary Side Bar Visibility");
    await code.page.locator(".part.auxiliarybar").waitFor({ state: "hidden" });
    world.write("go", "");
    await becomes(code.status, /2 waiting/);
    await code.command("Notifications: Show Notifications");
    await becomes(code.notifications, /wants to run a command/);
    await code.command("Notifications: Clear All Notifications");

    for (const n of [1, 2]) {
      await code.command("Agent: Answer");
      await code.panel.locator(".ask:focus", { hasText: `echo request ${n}` }).waitFor();
    }
    await code.command("Agent: Cancel");
    await becomes(code.status, /cancelled/);
    await becomes(() => code.ask.count(), 0);
  },
);
