// A throwaway home and project, in which every agent talks to the scripted model.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

export function required(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run these tests with "cargo xtask test".`);
  return value;
}

export const binary = (name) => join(required("AGENTABI_BIN_DIR"), name);

export class World {
  /** `files` are the project's, by path. */
  static async create(files) {
    const scratch = join(import.meta.dirname, "../../../../target/tmp");
    fs.mkdirSync(scratch, { recursive: true });
    const root = fs.mkdtempSync(join(scratch, "vscode-"));
    const model = spawn(binary("scripted-model"), ["--home", join(root, "home")], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [line] = await once(createInterface(model.stdout), "line");
    const world = Object.assign(new World(), JSON.parse(line), { root, model });
    for (const [path, text] of Object.entries(files)) world.write(path, text);
    return world;
  }

  path(name) {
    return join(this.project, name);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  has(name) {
    return fs.existsSync(this.path(name));
  }

  write(name, text) {
    fs.mkdirSync(dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
  }

  git(...args) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    return execFileSync("git", [...identity, ...args], {
      cwd: this.project,
      env: this.env,
      encoding: "utf8",
    });
  }

  /** Sets the model's replies, and clears its log. */
  async script(replies) {
    const response = await fetch(`${this.url}/script`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(replies),
    });
    if (!response.ok) throw new Error(await response.text());
  }

  /** Lets held replies finish. */
  async release() {
    await fetch(`${this.url}/release`, { method: "POST" });
  }

  /** The turns that the model has been asked for since the last script. */
  async turns() {
    return (await (await fetch(`${this.url}/requests`)).json()).filter(({ turn }) => turn);
  }

  /** The settings of an agent that plays whatever `replay` was last given. */
  get replayAgent() {
    return { protocol: "ir", command: [binary("replay-agent"), join(this.root, "replay.json")] };
  }

  /** Events are printed as they are; anything else is a step of the replaying agent. */
  replay(steps) {
    const events = [
      { type: "session_start", session_id: "s", agent: "replay" },
      ...steps,
      { type: "session_end" },
    ];
    fs.writeFileSync(
      join(this.root, "replay.json"),
      JSON.stringify(events.map((step) => (step.type ? { line: step } : step))),
    );
  }

  /** The ids of this world's processes whose command line matches. */
  processes(pattern) {
    return fs
      .readdirSync("/proc")
      .filter((pid) => {
        try {
          const read = (file) => fs.readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
          return (
            pattern.test(read("cmdline").join(" ").trim()) &&
            read("environ").includes(`HOME=${this.env.HOME}`)
          );
        } catch {
          return false;
        }
      })
      .map(Number);
  }

  remove() {
    this.model.kill();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}
