// A long task while the user types: merging, the queue, steering and cancelling.
import assert from "node:assert/strict";
import { numbered } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes } from "./support/wait.mjs";

const LINES = numbered(20, (n) => `line ${n}`);
const step = suite({
  files: { "work.txt": LINES, "other.txt": "other\n" },
  settings: () => ({ "agentabi.defaultAgent": "codex" }),
});

const edit = (n, text) => ({ path: "work.txt", old: `line ${n}`, new: text });
const queue = (code) => code.panel.locator(".queued");
const turnsBecome = (world, count) => becomes(async () => (await world.turns()).length, count);
const SLEEP = /^sleep 987$/;

step("a refactor with edits allowed offers to save unsaved files", async ({ code, world }) => {
  await world.script([
    { text: "Starting.", hold: true, edit: edit(18, "agent 18") },
    { hold: true, edit: edit(14, "agent 14, a longer one") },
    { hold: true, edit: edit(5, "agent 5") },
    { shell: "seq 1 200000", escalate: true },
    { when: "Use tabs", text: "Partial answer.", shell: "sleep 987" },
    { when: "Use tabs", hold: true },
    { when: "Then the docs", write: { path: "docs.txt", content: "docs\n" } },
    { when: "Then the docs", text: "Docs written." },
  ]);
  await code.open("other.txt");
  await code.type("an");
  await code.command("Agent: Ask…");
  await becomes(code.quickText, /cannot read your unsaved changes in other\.txt/);
  await code.quick.getByRole("button", { name: "Save the unsaved files" }).click();
  await becomes(() => world.read("other.txt"), "another\n");
  await code.askAgent("", "Refactor it", "edits allowed");
  await becomes(code.panelText, /Codex.*edits allowed[^]*Starting\./);
});

step(
  "with the panel hidden, typing and the agent's edit are merged and saved",
  async ({ code, world }) => {
    await code.command("View: Toggle Secondary Side Bar Visibility");
    await code.open("work.txt", 2);
    await code.type("typed ");
    await becomes(code.status, /Codex: working · \w+.* · \d+/);
    await world.release();
    const merged = LINES.replace("line 2\n", "typed line 2\n").replace("line 18", "agent 18");
    await becomes(code.editorText, merged);
    assert.equal(await code.cursor(), "Ln 2, Col 7");
    await code.editor.locator(".view-overlays [class*=TextEditorDecorationType]").first().waitFor();
    assert.doesNotMatch(world.read("work.txt"), /typed/);
    await code.screenshot("merged");
    await code.keys("Control+s");
    await becomes(() => world.read("work.txt"), merged);
    assert.equal(await code.page.locator(".part.auxiliarybar").isVisible(), false);
  },
);

step("Save All works for a merged file that is out of sight", async ({ code, world }) => {
  await code.type("more ");
  await code.open("other.txt");
  await turnsBecome(world, 2);
  await world.release();
  await turnsBecome(world, 3);
  await code.open("work.txt", 2);
  await becomes(code.editorText, /agent 14/);
  await code.open("other.txt");
  await code.command("File: Save All Files");
  await becomes(() => world.read("work.txt"), /typed more line 2[^]*agent 14/);
});

step(
  "typing wins a conflict, and the agent's version is one action away",
  async ({ code, world }) => {
    await code.open("work.txt", 5);
    await code.type("mine ");
    await world.release();
    await code.editor.locator(".squiggly-warning, .squiggly-error").first().waitFor();
    assert.match(await code.editorText(), /\nmine line 5\n/);
    await code.codeAction(/agent's version/);
    await becomes(code.editorText, /\nagent 5\n/);
    await code.keys("Control+s");
    await becomes(code.isDirty, false);
  },
);

step("queued prompts can be edited and removed", async ({ code }) => {
  await code.command("Agent: Write a Follow-up");
  await code.send("Then the tests");
  await code.send("Never mind this");
  await becomes(
    () => queue(code).allInnerTexts(),
    ["Queued, not sent yet\nThen the tests", "Queued, not sent yet\nNever mind this"],
  );
  await code.screenshot("queue");
  await queue(code).last().getByRole("button", { name: "Remove" }).click();
  await becomes(() => queue(code).count(), 1);
  await queue(code).getByRole("button", { name: "Edit" }).click();
  await queue(code).getByRole("textbox").fill("Then the docs");
  await code.keys("Enter");
  await becomes(() => queue(code).allInnerTexts(), ["Queued, not sent yet\nThen the docs"]);
});

step("a correction joins the running turn", async ({ code }) => {
  await becomes(code.askText, /seq 1 200000/);
  await code.send("Use tabs", "Control+Enter");
  await becomes(code.panelText, /Use tabs\s+pending/);
  await code.button("Allow once").click();
  await becomes(code.panelText, /Partial answer[^]*Use tabs\s+delivered/);
});

step("a long silence shows what the run is doing, and for how long", async ({ code, world }) => {
  await becomes(code.status, /running sleep 987 · \d+/);
  await becomes(code.panelText, /running sleep 987\s+\d+s/);
  await becomes(() => world.processes(SLEEP).length, 1);
});

step("cancelling ends every process and pauses the queue", async ({ code, world }) => {
  await code.button("Stop").click();
  await becomes(code.status, /Codex: cancelled/);
  await becomes(() => world.processes(SLEEP), []);
  assert.match(await code.finished(), /Partial answer\.[^]*Review changes/);
  await becomes(() => queue(code).allInnerTexts(), ["Paused, not sent\nThen the docs"]);
  assert.ok((await world.turns()).every(({ prompt }) => !prompt.includes("Then the docs")));
});

step("a huge output has a short preview, and its full text on request", async ({ code }) => {
  await code.expandRow("Steps", /^seq 1 200000/);
  await code.clickRow("Steps", "Show all");
  await becomes(code.editorText, /^1\n2\n/);
  await code.command("View: Focus Active Editor Group");
  await code.keys("Control+End");
  await becomes(code.editorText, /\n200000\n/);
});

step(
  "the released prompt goes on in the same conversation, as its own run",
  async ({ code, world }) => {
    await queue(code).getByRole("button", { name: "Send now" }).click();
    assert.match(await code.finished(2), /Docs written\.[^]*1 file changed/);
    assert.match(JSON.stringify((await world.turns()).at(-1).body), /Refactor it/);
    await code.findRow("Steps", /^docs\.txt/);
  },
);

step("a correction is pending until the agent takes it", async ({ code, world }) => {
  await world.script([
    { text: "Reading.", hold: true, read: world.path("other.txt") },
    { text: "Corrected." },
  ]);
  await code.askAgent("Claude", "Read on");
  await becomes(code.panelText, /Reading\./);
  await code.send("Only the top", "Control+Enter");
  await becomes(code.panelText, /Only the top\s+pending/);
  await world.release();
  assert.match(await code.finished(), /Corrected\.[^]*Only the top\s+delivered/);
});

step("an agent that cannot be steered offers to stop and resend", async ({ code, world }) => {
  world.replay([
    { wait_for: "prompt" },
    {
      if_input: {
        text: "Take for ever",
        steps: [
          {
            if_input: { text: "Instead", steps: [{ line: { type: "session_end" } }, { exit: 0 }] },
          },
          "hang",
        ],
      },
    },
  ]);
  await code.command("Agent: New Conversation");
  await code.command("Agent: Choose Agent…");
  await code.choose("Agent", /replay/i);
  await becomes(code.panelText, /Ask replay/i);
  await code.send("Take for ever");
  await becomes(code.status, /working/);
  await code.prompt.fill("Instead, be quick");
  await code.button("Steer").click();
  await code.choose("cannot be steered", "Stop and resend");
  assert.match(await code.finished(2), /Instead, be quick/);
  await becomes(code.status, /done/);
});

step(
  "two conversations run at once, and the hidden one says when it ends",
  async ({ code, world }) => {
    await world.script([
      { when: "Slow one", text: "Slow", hold: true, rest: " and done." },
      { when: "Quick one", text: "Quick and done." },
    ]);
    await code.askAgent("Codex", "Slow one");
    await code.lastRun.locator(".markdown").getByText("Slow").waitFor();
    await code.askAgent("Codex", "Quick one");
    assert.match(await code.finished(), /Quick and done\./);
    await becomes(() => code.panel.getByRole("tab").allInnerTexts(), ["Slow one", "Quick one"]);
    await world.release();
    await code.notificationButton("Codex: done · Slow one", "Show");
    await becomes(code.panelText, /Slow and done\./);
  },
);
