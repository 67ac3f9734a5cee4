// Starts real VS Code (code-server) with the packaged extension, and a browser on it.
import { execFile, execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { becomes, LIMIT_MS } from "./wait.mjs";
import { Workbench } from "./workbench.mjs";
import { required, World } from "./world.mjs";

const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.autoClosingBrackets": "never",
  "editor.autoClosingQuotes": "never",
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off", comments: "off", strings: "off" },
  "editor.suggestOnTriggerCharacters": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.startupPrompt": "never",
  "workbench.colorTheme": "Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.hover.delay": 600_000,
  "workbench.startupEditor": "none",
  "workbench.tree.enableStickyScroll": false,
};

const onPath = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();

/**
 * Opens a project that holds `files`. `settings` gets the world, which it may prepare, and returns
 * user settings. `extension` is the folder of one more extension. Call `close` on the result.
 */
export async function launch({ files = {}, settings = () => ({}), trusted = true, extension }) {
  const world = await World.create(files);
  // Sockets go in here, and their paths must be short.
  const data = fs.mkdtempSync(join(tmpdir(), "code-"));
  let server, browser;
  const cleanUp = () => {
    // The extension host, and so the language server, are in code-server's process group.
    if (server?.exitCode === null) process.kill(-server.pid, "SIGKILL");
    fs.rmSync(data, { recursive: true, force: true, maxRetries: 10 });
    world.remove();
  };
  const interrupt = () => process.exit(1);
  process.once("exit", cleanUp).once("SIGINT", interrupt).once("SIGTERM", interrupt);
  const close = async () => {
    await browser?.close();
    process.off("exit", cleanUp);
    cleanUp();
  };

  try {
    // VS Code notices a change to the machine's settings, but not to the user's.
    const configure = (values, scope = "Machine") => {
      fs.mkdirSync(join(data, scope), { recursive: true });
      fs.writeFileSync(join(data, scope, "settings.json"), JSON.stringify(values));
    };
    world.replay([]);
    const agents = { replay: world.replayAgent };
    configure({ ...SETTINGS, "agentabi.agents": agents, ...settings(world) }, "User");
    configure({});
    fs.copyFileSync(required("AGENTABI_VSIX"), join(data, "agentabi.vsix"));
    if (extension) fs.cpSync(extension, join(data, "extensions/extra"), { recursive: true });

    const program = onPath("code-server");
    const env = { ...world.env, TMPDIR: data, EXTENSIONS_GALLERY: "{}" };
    const folders = ["--user-data-dir", data, "--extensions-dir", join(data, "extensions")];
    await promisify(execFile)(
      program,
      [...folders, "--install-extension", join(data, "agentabi.vsix")],
      { env },
    );
    const flags =
      "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-proxy".split(
        " ",
      );
    if (trusted) flags.push("--disable-workspace-trust");
    server = spawn(program, [...folders, ...flags], { env, detached: true });
    let output = "";
    for (const pipe of [server.stdout, server.stderr]) pipe.on("data", (text) => (output += text));

    const { chromium } = createRequire(join(required("AGENTABI_TOOLS"), "npm/"))("playwright-core");
    browser = await chromium.launch({ executablePath: onPath("chromium"), env });
    const context = await browser.newContext({
      viewport: { width: 1280, height: 800 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    context.setDefaultTimeout(LIMIT_MS);
    const address = /http:\/\/127\.0\.0\.1:\d+\//;
    const [url] = address.exec(await becomes(() => output, address));
    const code = new Workbench(await context.newPage(), url);
    await code.openWindow({ folder: world.project });
    return { world, code, configure, close };
  } catch (error) {
    await close();
    throw error;
  }
}
