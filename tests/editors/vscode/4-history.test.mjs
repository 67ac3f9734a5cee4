// The next morning: history, resuming and handing off; and a server that dies.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { numbered } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes } from "./support/wait.mjs";

const LINES = numbered(20, (n) => `line ${n}`);
const step = suite({ files: { "work.txt": LINES } });
const AGENT_OR_SERVER = /codex|claude|agentabi lsp/;

async function reopen(code, query, title) {
  await code.command("Agent: History");
  await code.box("Conversations");
  await code.input.fill(query);
  await becomes(() => code.quick.locator(".monaco-list-row").count(), 1);
  await code.choose("Conversations", title);
  await code.panel.locator(".prompt-text").getByText(title).first().waitFor();
}

step("quitting in the middle of a run leaves no process", async ({ code, world }) => {
  await world.script([
    { when: "Plan the café", text: "A plan, in 日本語." },
    {
      when: "Evening work",
      thinking: "First the edit.",
      text: "Editing.",
      edit: { path: "work.txt", old: "line 18", new: "agent 18" },
    },
    { when: "Evening work", shell: "touch never.txt", escalate: true },
  ]);
  await code.askAgent("Claude", "Plan the café", "read-only");
  await code.finished();
  await code.askAgent("Codex", "Evening work", "edits allowed");
  await becomes(code.askText, /touch never\.txt/);
  const evening = world.processes(AGENT_OR_SERVER);
  assert.ok(evening.length > 1);
  // This ends the extension host as quitting does. A closed browser tab would leave it waiting.
  await Promise.all([code.page.waitForEvent("load"), code.command("Workspaces: Close Workspace")]);
  await becomes(() => world.processes(AGENT_OR_SERVER).filter((pid) => evening.includes(pid)), []);
});

step(
  "reopened under another spelling, the history lists both and nothing restarts",
  async ({ code, world }) => {
    await world.script([{ text: "Resumed." }]);
    fs.symlinkSync(world.project, join(world.root, "link"));
    await code.openWindow({ folder: join(world.root, "link") });
    await code.command("Agent: History");
    await becomes(
      code.quickText,
      /Evening work\nCodex · .*interrupted.*unreviewed changes\nPlan the café\nClaude · .*done/,
    );
    await code.screenshot("history");
    assert.deepEqual(await world.turns(), []);
  },
);

step(
  "last night's run is as it was, and its approval was never granted",
  async ({ code, world }) => {
    await code.choose("Conversations", "Evening work");
    assert.match(await code.finished(), /Editing\.[^]*interrupted/);
    await code.findRow("Steps", "Thinking");
    await code.findRow("Steps", /wants to run.*(not answered|denied)/);
    assert.equal(await code.ask.count(), 0);
    assert.equal(world.has("never.txt"), false);
  },
);

step(
  "its changes can still be undone, and later edits are flagged and kept",
  async ({ code, world }) => {
    world.write("work.txt", `morning\n${world.read("work.txt")}`);
    await code.button("Review changes").click();
    await code.findRow("Changes", /work\.txt.*changed since/);
    await code.rowAction("Changes", "agent 18", "Undo Change");
    await becomes(() => world.read("work.txt"), `morning\n${LINES}`);
    await code.command("Agent: Close Review");
    await code.command("Notifications: Clear All Notifications");
  },
);

step(
  "an older conversation is found by its text, and resumes as it was set",
  async ({ code, world }) => {
    await reopen(code, "本語", "Plan the café");
    await code.send("Carry on");
    assert.match(await code.finished(2), /Claude.*read-only\s+Resumed\./);
    assert.match(JSON.stringify((await world.turns())[0].body), /A plan, in 日本語/);
  },
);

step("a dead server is restarted, and the prompt is kept", async ({ code, world }) => {
  await world.script([{ text: "Half an answer", hold: true }]);
  await code.send("Do not lose me");
  await becomes(code.panelText, /Half an answer/);
  // The guards of agents look like the server, but are not children of the extension host.
  const hosts = world.processes(/type=extensionHost/);
  const parentOf = (pid) =>
    Number(/PPid:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  process.kill(
    world.processes(/agentabi lsp$/).find((pid) => hosts.includes(parentOf(pid))),
    "SIGKILL",
  );
  await becomes(() => code.prompt.inputValue(), "Do not lose me");
  await becomes(() => code.finished(3), /interrupted/);
  await code.command("Notifications: Clear All Notifications");
});

step("a lost session offers to go on from the transcript", async ({ code, world }) => {
  await world.script([{ text: "Picked up." }]);
  await code.prompt.fill("");
  fs.rmSync(join(world.env.HOME, ".claude/projects"), { recursive: true });
  await code.command("Agent: Restart Server");
  await code.send("Still there?");
  await code.button("Go on from the transcript").click();
  await becomes(() => code.prompt.inputValue(), /Goal[^]*Plan the café/);
  await code.prompt.press("Enter");
  assert.match(await code.finished(5), /Continued from the transcript[^]*Picked up\./);
});

step("a usage limit keeps the prompt and offers a hand-off", async ({ code, world }) => {
  const resets_at = Math.floor(Date.now() / 1000) + 3600;
  await world.script([
    {
      agent: "codex",
      status: 429,
      error_body: { error: { type: "usage_limit_reached", plan_type: "plus", resets_at } },
    },
    { agent: "claude_code", text: "Taking over." },
  ]);
  await reopen(code, "Evening", "Evening work");
  await code.send("Finish it");
  assert.match(await code.finished(2), /usage limit[^]*Hand off/);
  await becomes(code.status, /limit reached/);
  await code.screenshot("limit");
  await code.button("Edit and send again").click();
  await becomes(() => code.prompt.inputValue(), "Finish it");
  await code.prompt.fill("");
});

step("the brief is edited, and the timeline marks the switch", async ({ code, world }) => {
  await code.button(/^Hand off/).click();
  await becomes(code.quickText, /Claude.*API key/);
  await code.choose("Hand off to", "Claude");
  const brief = await becomes(
    () => code.prompt.inputValue(),
    /Goal[^]*Evening work[^]*work\.txt, by Codex[^]*Work left[^]*Left out/,
  );
  assert.match(brief, /undid 1 change/);
  await code.send(`${brief}\nKeep it short.`);
  assert.match(
    await code.finished(3),
    /Handed off from Codex to Claude[^]*Claude.*edits allowed\s+Taking over\./,
  );
  assert.match((await world.turns()).at(-1).prompt, /Evening work[^]*Keep it short\./);
  await code.screenshot("handoff");
});

step("a conversation is renamed, exported and deleted", async ({ code }) => {
  await code.command("Agent: Rename Conversation…");
  await code.enter("Rename", "The $(bug) refactor");
  await code.command("Agent: Export Conversation…");
  await code.choose("Export as", "Markdown");
  await becomes(code.editorText, /The \$\(bug\) refactor[^]*Evening work/);
  await code.command("View: Revert and Close Editor");
  await code.command("Agent: Show Usage");
  await becomes(() => code.editorPage.locator("table").innerText(), /claude/i);
  await code.command("Agent: Write a Follow-up");
  await code.prompt.and(code.panel.locator(":focus")).waitFor();

  await code.command("Agent: History");
  await becomes(code.quickText, /The \$\(bug\) refactor/);
  await code.command("Agent: Delete Conversation");
  await code.dialogButton("Delete");
  await becomes(() => code.panel.locator(".run").count(), 0);
  await code.command("Agent: History");
  assert.doesNotMatch(await becomes(code.quickText, /Plan the café/), /refactor/);
});
