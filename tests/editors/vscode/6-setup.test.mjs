// Workspace trust, who pays, themes, several roots, and a server that is missing or too old.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { CART } from "./support/project.mjs";
import { suite } from "./support/suite.mjs";
import { becomes, eventually } from "./support/wait.mjs";

const HOOKS = {
  hooks: { SessionStart: [{ hooks: [{ type: "command", command: "touch hooked" }] }] },
};
const step = suite({
  trusted: false,
  files: {
    "cart.py": CART,
    "check.py":
      "from cart import Item, total\n\nassert total([Item('tea', 4, 3)]) == 12\nprint('ok')\n",
    ".claude/settings.json": JSON.stringify(HOOKS),
    ".vscode/settings.json": JSON.stringify({ "agentabi.serverPath": "/set/by/the/repository" }),
  },
  settings(world) {
    world.env.CLAUDE_CODE_OAUTH_TOKEN = "dummy";
    return { "agentabi.defaultAgent": "claude_code" };
  },
});

const ANSWER = `\`total\` ignored each item's **quantity**, so three teas cost as much as one. I fixed it in cart.py:14:

\`\`\`python
sum(item.price * item.quantity
    for item in items)
\`\`\`

\`receipt\` does not show quantities either. Shall I add them?`;

step(
  "a key that would override a subscription is asked about before anything is sent",
  async ({ code, world }) => {
    await world.script([{ text: "Hello." }]);
    await code.askAgent("Claude", "Who pays?");
    await becomes(code.notifications, /ANTHROPIC_API_KEY.*Which should pay\?/);
    assert.deepEqual(await world.turns(), []);
    await code.notificationButton("Which should pay", "The subscription");
    assert.match(await code.finished(), /Hello\.[^]*subscription/);
  },
);

step("a repository's hooks run only once VS Code trusts it", async ({ code, world }) => {
  assert.equal(world.has("hooked"), false);
  await code.command("Workspaces: Manage Workspace Trust");
  await code.page
    .locator(".workspace-trust-editor")
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await code.page.locator('[id="status.workspaceTrust"]').waitFor({ state: "hidden" });
  await eventually(async () => {
    await code.askAgent("Claude", `Trusted at ${Date.now()}?`);
    await code.finished();
    assert.ok(world.has("hooked"));
  });
  fs.rmSync(world.path("hooked"));
  await code.command("View: Close All Editors");
});

step("the panel follows dark, light and high contrast themes", async ({ code, world }) => {
  const line = "    subtotal = sum(item.price for item in items)";
  await world.script([
    { thinking: "Check how items are summed.", shell: "grep -n quantity cart.py" },
    { edit: { path: "cart.py", old: line, new: line.replace("price", "price * item.quantity") } },
    { text: ANSWER },
  ]);
  await code.command("View: Toggle Primary Side Bar Visibility");
  const { x } = await code.page.locator(".part.auxiliarybar").boundingBox();
  await code.drag([x, 400], [760, 400]);
  await code.open("cart.py", 13);
  await code.keys("Shift+ArrowDown", "Shift+ArrowDown", "Shift+End");
  await code.askAgent("Codex", "Why is the total too low? Fix it.", "edits allowed");
  await code.finished();
  await becomes(code.editorText, /item\.quantity for/);
  await code.findRow("Steps", "1 file changed");

  const brightness = (element) =>
    Math.max(...getComputedStyle(element).color.match(/\d+/g).slice(0, 3));
  for (const [theme, kind, dark] of [
    ["Dark Modern", "dark", true],
    ["Dark High Contrast", "high-contrast", true],
    ["Light Modern", "light", false],
  ]) {
    await code.command("Preferences: Color Theme");
    await code.input.fill(theme);
    await code.quick.locator(".monaco-list-row.focused", { hasText: theme }).waitFor();
    await code.keys("Enter");
    await code.panel.locator(`body.vscode-${kind}`).waitFor();
    for (const part of [".prompt-text", ".markdown p", ".hljs-built_in", "footer"]) {
      await becomes(
        async () => (await code.lastRun.locator(part).first().evaluate(brightness)) > 140,
        dark,
      );
    }
    await code.screenshot(`theme-${kind}`);
  }
  await code.drag([760, 400], [x, 400]);
  await code.button("Review changes").click();
  await becomes(() => code.editorText("modified"), /item\.quantity for/);
  await code.findRow("Changes", "quantity");
  await code.screenshot("theme-review");
});

step("with several roots, a prompt is about the root being worked in", async ({ code, world }) => {
  const second = join(world.root, "second");
  const workspace = join(world.root, "both.code-workspace");
  fs.mkdirSync(second);
  fs.writeFileSync(join(second, "only-here.txt"), "text\n");
  fs.writeFileSync(
    workspace,
    JSON.stringify({ folders: [{ path: world.project }, { path: second }] }),
  );
  await world.script([{ shell: "ls" }, { text: "Listed." }]);
  await code.openWindow({ workspace });
  await code.open("only-here.txt");
  await code.askAgent("Codex", "What is here?", "read-only");
  await code.finished();
  await code.expandRow("Steps", /^ls/);
  await code.findRow("Steps", /Output.*only-here\.txt/);
});

step(
  "a missing server says what to run, and the prompt is kept",
  async ({ code, world, configure }) => {
    configure({ "agentabi.serverPath": join(world.root, "absent") });
    await becomes(code.status, /no server/);
    await code.prompt.fill("Anyone there?");
    await code.prompt.press("Enter");
    await becomes(code.notifications, /Could not start.*absent.*cargo install.*prompt is back/);
    await becomes(() => code.prompt.inputValue(), "Anyone there?");
  },
);

step("a server of another version says what to run", async ({ code, world, configure }) => {
  const reply = JSON.stringify({
    jsonrpc: "2.0",
    id: 0,
    result: { capabilities: {}, serverInfo: { name: "agentabi", version: "0.0.1" } },
  });
  const old = join(world.root, "old");
  const script = `#!/bin/sh\nread header\nprintf 'Content-Length: ${reply.length}\\r\\n\\r\\n%s' '${reply}'\ncat >/dev/null\n`;
  fs.writeFileSync(old, script, { mode: 0o755 });
  configure({ "agentabi.serverPath": old });
  await becomes(code.notifications, /version 0\.0\.1, but this extension needs \d.*cargo install/);
});
