// Several agents on one prompt, compared, and the best applied.
import assert from "node:assert/strict";
import { numbered } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes } from "./support/wait.mjs";

const COMMITTED = numbered(20, (n) => `line ${n}`);
const PRESENT = COMMITTED.replace("line 1\n", "uncommitted\n");
const step = suite({
  files: { "work.txt": COMMITTED, ".gitignore": "secret.env\n", "secret.env": "A=1\n" },
  settings(world) {
    world.git("init");
    world.git("add", "-A");
    world.git("commit", "-m", "Start");
    world.write("work.txt", PRESENT);
    return {};
  },
});

const table = (code) => code.editorPage;
const result = (code, agent) =>
  table(code).locator("tbody", { has: table(code).locator("th", { hasText: agent }) });
const resultText = (code, agent) => () => result(code, agent).innerText();
const press = (code, agent, name) =>
  result(code, agent).getByRole("button", { name, exact: true }).click();

async function allow(code, agent) {
  await code.panel.getByRole("tab", { name: agent }).click();
  assert.match(
    await becomes(code.askText, new RegExp(`${agent} wants to run a command`)),
    /sed -i/,
  );
  await code.button("Allow once").click();
}

step("three agents start, each in a copy of the present files", async ({ code, world }) => {
  await world.script([
    { agent: "codex", shell: "sed -i 's/line 10/codex 10/' work.txt", escalate: true },
    { agent: "codex", text: "Codex changed line 10." },
    { agent: "claude_code", shell: "sed -i 's/line 14/claude 14/; s/line 19/claude 19/' work.txt" },
    { agent: "claude_code", text: "Claude changed two lines." },
    { agent: "claude_code", when: "Add a note", text: "Nothing to add." },
  ]);
  world.replay([
    { type: "message_delta", text: "Half done." },
    { shell: "echo partial > partial.txt" },
    { stderr: "out of ideas" },
    { exit: 1 },
  ]);
  await code.open("work.txt", 3);
  await code.type("unsaved ");
  await code.command("Agent: Compare");
  await code.enter("the prompt", "Improve work.txt");
  await becomes(code.quickText, /Claude.*API key/);
  for (const agent of ["Claude", "Codex", /replay/i]) await code.choose("the agents", agent);
  await code.quick.getByRole("button", { name: "OK" }).click();
  await becomes(code.quickText, /uncommitted and unsaved work/);
  await code.enter(
    "a test command",
    "grep -q 'unsaved line 3' work.txt && test -f ready && grep codex work.txt",
  );
  await code.enter("a set-up command", "touch ready");
  await becomes(() => table(code).locator("tbody").count(), 3);
  await becomes(() => table(code).locator("main > p").innerText(), /secret\.env/);
  for (const agent of [/Claude/, /Codex/, /replay/i]) await code.findRow("Steps", agent);
});

step(
  "each approval is its own agent's, and one failure stops no other",
  async ({ code, world }) => {
    await becomes(code.status, /2 waiting/);
    await becomes(resultText(code, /replay/i), /failed/);
    await allow(code, "Codex");
    await becomes(resultText(code, "Codex"), /Codex changed line 10\./);
    await becomes(code.status, /Claude: 1 waiting/);
    await allow(code, "Claude");
    await code.finished();
    await code.panel.getByRole("tab", { name: /replay/i }).click();
    await becomes(code.panelText, /Half done\.[^]*out of ideas/);
    assert.equal(world.read("work.txt"), PRESENT);
    assert.equal(world.git("status", "--porcelain"), " M work.txt\n");
  },
);

step("the table has each answer, its changes, test result, time and cost", async ({ code }) => {
  assert.doesNotMatch(await becomes(resultText(code, "Codex"), /passed/), /\$0/);
  await becomes(
    resultText(code, "Claude"),
    /^(?=[^]*two lines)(?=[^]*\+2)(?=[^]*failed)(?=[^]*\$\d)/,
  );
  await code.findRow("Steps", "Claude: done");
  await code.screenshot("comparison");
  await press(code, "Codex", "Test output");
  await becomes(code.editorText, /codex 10/);
});

step("a result is diffed against the start and against another", async ({ code }) => {
  await code.command("Agent: Show Comparison");
  await press(code, "Codex", "Diff");
  await becomes(
    () => code.editorText("modified"),
    /^uncommitted\nline 2\nunsaved line 3[^]*codex 10/,
  );
  assert.match(await code.activeTab(), /work\.txt \(.*↔.*Codex/);

  await code.command("Agent: Show Comparison");
  await press(code, "Codex", "Diff against…");
  await code.choose("Diff against", "Claude");
  await becomes(code.activeTab, /Claude.*↔.*Codex/);
  await becomes(() => code.editorText("original"), /claude 14/);
});

step("a follow-up makes one result's test stale until it is run again", async ({ code, world }) => {
  await world.script([
    { shell: "sed -i 's/line 19/codex/; s/claude 19/as codex 19/' work.txt" },
    { text: "Mentioned it." },
  ]);
  await code.command("Agent: Show Comparison");
  await press(code, "Claude", "Follow up");
  await becomes(code.panelText, /Claude changed two lines/);
  await code.send("Mention the other");
  await code.button("Allow once").click();
  await becomes(resultText(code, "Claude"), /stale[^]*Mentioned it\./);
  assert.doesNotMatch(await resultText(code, "Codex")(), /stale/);
  await press(code, "Claude", "Test again");
  await becomes(resultText(code, "Claude"), /^(?![^]*stale)[^]*passed/);
});

step(
  "the best result and one hunk of another are merged with the work done meanwhile",
  async ({ code, world }) => {
    await code.open("work.txt", 6);
    await code.type("meanwhile ");
    await code.keys("Control+s");
    const saved = await becomes(() => world.read("work.txt"), /meanwhile/);
    await code.command("Agent: Show Comparison");
    await press(code, "Codex", "Apply");
    await becomes(code.dialog, /work\.txt/);
    await code.dialogButton("Apply");
    const applied = saved.replace("line 10", "codex 10");
    await becomes(() => world.read("work.txt"), applied);

    await press(code, "Claude", "Diff");
    await code.rowAction("Changes", "claude 14", "Apply Change");
    const both = applied.replace("line 14", "claude 14");
    await becomes(() => world.read("work.txt"), both);
    await code.findRow("Changes", /^applied/);
    assert.equal(world.git("rev-list", "--count", "HEAD"), "1\n");

    await code.command("Agent: Reverse Last Undo or Apply");
    await becomes(() => world.read("work.txt"), applied);
    await becomes(() => code.row("Changes", /^applied/).count(), 0);
    await code.command("Agent: Reverse Last Undo or Apply");
    await becomes(() => world.read("work.txt"), both);
  },
);

step("closing warns of unapplied work, and the transcripts stay", async ({ code }) => {
  await code.command("Notifications: Clear All Notifications");
  await code.command("Agent: Show Comparison");
  await table(code)
    .getByRole("button", { name: /^Close and discard/ })
    .click();
  await becomes(code.dialog, /Claude/);
  await code.dialogButton("Discard");
  await becomes(() => code.page.getByRole("tab", { name: "Comparison" }).count(), 0);
  await code.command("Agent: Show Comparison");
  await becomes(code.notifications, /There is no comparison/);
  await code.command("Agent: History");
  await code.box("Conversations");
  await becomes(
    () => code.quick.locator(".monaco-list-row", { hasText: "Improve work.txt" }).count(),
    3,
  );
});
