// A quick question on a selection, and how answers are displayed.
import assert from "node:assert/strict";
import { CART, numbered } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes, eventually } from "./support/wait.mjs";

const step = suite({
  files: {
    "cart.py": CART,
    "notes.txt": numbered(30, (n) => `note ${n}`),
    "__tests__/a.js": "// nothing yet\n",
  },
  settings: () => ({
    "agentabi.defaultAgent": "codex",
    "agentabi.actions": [{ title: "Find bugs", prompt: "Look for bugs." }],
  }),
});

const SNIPPET = 'def greet():\n\treturn "<b>é</b> & 😀"\n';
const MARKUP =
  "<b>bold?</b> <img src=x onerror=\"document.title='ran'\"> ![remote](https://example.invalid/a.png) [run](command:workbench.action.closeAllEditors) [js](javascript:alert(1))";
const viewport = (code) => code.panel.locator(".viewport");
const selectedText = (code) => viewport(code).evaluate(() => getSelection().toString());

async function askReplay({ code, world }, prompt, steps) {
  world.replay(steps);
  await code.command("Agent: New Conversation");
  await code.panel.getByTitle("Choose the agent").click();
  await code.choose("Agent", /replay/i);
  await becomes(code.panelText, /Ask replay/i);
  await code.send(prompt);
}

step("the status names the default agent, and no view opens by itself", async ({ code }) => {
  await becomes(code.status, /Codex/);
  assert.equal(await code.page.locator("iframe.webview").count(), 0);
});

step("a code action offers a read-only question on an unsaved selection", async ({ code }) => {
  await code.open("cart.py", 3, 13);
  await code.type("Él ");
  await code.keys("Home", ...Array(12).fill("ArrowRight"), ...Array(11).fill("Shift+ArrowRight"));
  await code.codeAction("Ask agent");
  await code.box(/Ask Codex.*read-only/);
  await becomes(code.quickText, /cart\.py:3/);

  await code.quick.getByRole("button", { name: "Show what will be sent" }).click();
  await becomes(code.editorText, /cart\.py:3:\n```\nÉl Café ☕ 😀\n```/);
  await code.screenshot("ask");
});

step("the answer streams while the cursor stays in the code", async ({ code, world }) => {
  const text = `It greets; see notes.txt:12 and missing.txt:3.\n\n${MARKUP}\n\n${numbered(25, (n) => `Point ${n}.\n`)}\`\`\`python\n${SNIPPET}\`\`\`\n\nSo far`;
  await world.script([
    { thinking: "The tests may say more.", shell: "cat __tests__/a.js" },
    { text, hold: true, rest: ` so good.\n\n${numbered(20, (n) => `Later ${n}.\n`)}` },
    { text: "Yes.\n\n```js\nlet unclosed = 1;" },
  ]);
  await code.enter(/Ask Codex/, "What does this say?");
  await becomes(code.status, /Codex: (starting|working)/);
  await becomes(code.panelText, /So far/);
  await becomes(code.status, /Codex: working.* \d+s/);
  await code.at("cart.py", 3);
  assert.ok(await code.isDirty());
  assert.equal(world.read("cart.py"), CART);
  assert.match((await world.turns())[0].prompt, /What does this say\?[^]*```\nÉl Café ☕ 😀\n```/);
});

step("thinking and tools are folded rows that open to their output", async ({ code }) => {
  for (const label of ["Thinking", "__tests__/a.js"]) {
    await becomes(() => code.row("Steps", label).first().getAttribute("aria-expanded"), "false");
  }
  await code.expandRow("Steps", "__tests__/a.js");
  await code.findRow("Steps", "// nothing yet");
});

step("markup in the answer loads and runs nothing", async ({ code }) => {
  const answer = code.lastRun.locator(".markdown");
  assert.match(await answer.textContent(), /<b>bold\?<\/b> <img src=x/);
  assert.equal(await answer.locator("img, b, script").count(), 0);
  const links = await answer.locator("[href]").evaluateAll((all) => all.map((link) => link.href));
  assert.deepEqual(links, ["https://example.invalid/a.png"]);
});

step(
  "scrolling up holds the view and a selection, and a copy is exact",
  async ({ code, world }) => {
    const scrollTop = () => viewport(code).evaluate((view) => view.scrollTop);
    await code.lastRun.getByText("So far").hover();
    await code.page.mouse.wheel(0, -20);
    await code.button("Go to the end").waitFor();
    await code.button("Copy").click();
    await becomes(code.clipboard, SNIPPET);
    assert.ok(await code.lastRun.locator(".hljs-keyword").count());
    await code.lastRun.getByText("So far").dblclick({ position: { x: 5, y: 5 } });
    const held = [await scrollTop(), await selectedText(code)];
    assert.equal(held[1].trim(), "So");

    await world.release();
    await code.finished();
    await code.lastRun.getByText("Later 20.").waitFor({ state: "attached" });
    assert.deepEqual([await scrollTop(), await selectedText(code)], held);
  },
);

step("only references to real files are links, and they open at their line", async ({ code }) => {
  await becomes(() => code.lastRun.locator("[role=link]").allTextContents(), ["notes.txt:12"]);
  await code.lastRun.locator("[role=link]").click();
  await code.at("notes.txt", 12);
  assert.ok(await code.prompt.isVisible());
});

step(
  "a follow-up continues the session, with a file and an image attached",
  async ({ code, world }) => {
    await code.prompt.click();
    await code.type("Sure? @nts");
    await code.panel.getByRole("option", { name: /notes\.txt/ }).waitFor();
    await code.keys("Enter");
    await becomes(() => code.prompt.inputValue(), "Sure? @notes.txt ");
    await code.keys("Shift+Enter");
    await code.type("Second line");
    await code.prompt.evaluate(async (box) => {
      const canvas = new OffscreenCanvas(8, 8);
      canvas.getContext("2d");
      const clipboardData = new DataTransfer();
      clipboardData.items.add(
        new File([await canvas.convertToBlob()], "a.png", { type: "image/png" }),
      );
      box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    });
    await becomes(
      () => code.panel.locator(".composer .chip").allInnerTexts(),
      ["pasted image", "notes.txt"],
    );
    await code.keys("Enter");

    assert.match(await code.finished(2), /\d m?s · \d+ tokens.* · no files changed/);
    const { body } = (await world.turns()).at(-1);
    for (const sent of [/What does this say/, /Second line/, /note 30/, /data:image\/png/])
      assert.match(JSON.stringify(body), sent);
    await becomes(() => code.lastRun.locator("pre").allTextContents(), ["let unclosed = 1;"]);
  },
);

step("code from an answer is inserted at the cursor", async ({ code }) => {
  await code.lastRun.getByRole("button", { name: "Insert at the cursor" }).click();
  await becomes(code.editorText, /\nlet unclosed = 1;note 12\n/);
  await code.command("File: Revert File");
});

step(
  "Claude answers the user's own code action on an untitled document",
  async ({ code, world }) => {
    await world.script([{ thinking: "Nothing odd.", text: "No bugs here." }]);
    // The first untitled document after a read-only one gets no code actions from VS Code.
    await code.command("File: New Untitled Text File");
    await code.command("View: Close Editor");
    await code.command("File: New Untitled Text File");
    await code.page.locator('.monaco-editor.focused[data-uri^="untitled:"]').waitFor();
    await code.type("never saved");
    await code.keys("Shift+Home");
    await code.codeAction("Find bugs");
    await becomes(code.panelText, /Look for bugs\.[^]*Codex.*read-only[^]*No bugs here\./);

    await code.askAgent("Claude", "And you?");
    assert.match(await code.finished(), /Claude[^]*No bugs here\.[^]*\$[\d.]+.*API key/);
    const turn = (await world.turns()).find(({ agent }) => agent === "claude_code");
    for (const sent of [/And you\?/, /never saved/]) assert.match(turn.prompt, sent);
    await code.findRow("Steps", "Thinking");
    await code.command("View: Revert and Close Editor");
  },
);

step(
  "the model picker is filled by the agent, whose commands are completed",
  async ({ code, world }) => {
    await code.button("Choose the model").click();
    await code.choose("Model", /haiku/i);
    await becomes(() => code.panel.getByTitle("Choose the agent").innerText(), /haiku/i);
    await code.prompt.fill("/compa");
    await code.panel.getByRole("option", { name: /\/compact/ }).waitFor();
    await code.send("Once more");
    await code.finished(2);
    assert.match((await world.turns()).at(-1).body.model, /haiku/);
  },
);

step("long blocks are drawn whole, however they are cut", async (session) => {
  const { code } = session;
  const long = `${numbered(700, (n) => `    call(${n})  # \`${n}\``)}${"x😀".repeat(4000)}\n`;
  const nested = numbered(400, (n) => `step(${n})`);
  const text = [
    `\`\`\`python\n${long}\`\`\``,
    `1. First\n\n   \`\`\`sh\n${nested.replace(/^(?=.)/gm, "   ")}   \`\`\``,
    `| n | square |\n|---|--:|\n${numbered(400, (n) => `| ${n} | ${n * n} |`)}`,
    numbered(400, (n) => `${n}. item ${n}`),
    "The end",
  ].join("\n\n");
  await askReplay(
    session,
    "Write a lot",
    text.match(/[^]{1,97}/gu).map((text) => ({ type: "message_delta", text })),
  );
  await code.lastRun.getByText("The end").waitFor();

  const answer = code.lastRun.locator(".markdown");
  assert.ok((await answer.locator(".chunk").count()) > 10);
  for (const [language, expected] of [
    ["python", long],
    ["sh", nested],
  ]) {
    await answer
      .locator(".code-bar", { hasText: language })
      .first()
      .getByTitle("Copy")
      .dispatchEvent("click");
    await becomes(code.clipboard, expected);
  }
  assert.equal(await answer.locator("tbody tr").count(), 400);
  const items = await answer
    .locator("ol")
    .evaluateAll((lists) =>
      lists.flatMap((list) =>
        [...list.children].map((item, index) => `${list.start + index} ${item.textContent}`),
      ),
    );
  assert.deepEqual(
    items.slice(-400),
    numbered(400, (n) => `${n} item ${n}`)
      .trim()
      .split("\n"),
  );
});

step("the tree nests subagents, keeps titles literal and folds many steps", async (session) => {
  const { code, world } = session;
  const tool = (id, tool_name, tool_input, parent_id) => ({
    type: "tool_use",
    tool_use_id: id,
    tool_name,
    tool_input,
    parent_id,
  });
  const result = (id) => ({ type: "tool_result", tool_use_id: id, content: "ok" });
  await askReplay(session, "Work a lot", [
    {
      repeat: {
        times: 147,
        steps: [
          { line: tool("t{{i}}", "Bash", { command: "echo {{i}}" }) },
          { line: result("t{{i}}") },
        ],
      },
    },
    { type: "notice", text: "A quiet $(bug) word" },
    { type: "plan", entries: [{ text: "Read it", status: "completed" }] },
    tool("task", "Task", { description: "Explore" }),
    tool("read", "Read", { file_path: world.path("__tests__/a.js") }, "task"),
    result("read"),
    result("task"),
  ]);
  await code.finished();
  await code.findRow("Steps", "1–100");
  await code.findRow("Steps", /Plan.*1 of 1 done/);
  assert.equal(
    await (await code.findRow("Steps", "A quiet $(bug) word")).locator(".codicon-info").count(),
    1,
  );
  await code.expandRow("Steps", "Explore");
  await code.clickRow("Steps", "Read __tests__/a.js");
  await eventually(async () => assert.match(await code.activeTab(), /a\.js/));
});
