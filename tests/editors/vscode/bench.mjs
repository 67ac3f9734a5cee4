// Measures the longest task of the panel and of the extension host under heavy streams, in CPU time,
// which other programs do not inflate. The panel shares its thread with VS Code's own window.
// The last line of output is a JSON list of figures.
import fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { launch } from "./support/launch.mjs";
import { becomes, LIMIT_MS } from "./support/wait.mjs";

const TASK_TARGET_MS = 50;
const delta = (text) => ({ type: "message_delta", text });
const repeat = (times, events, every_ms = 0) => ({
  repeat: { times, every_ms, steps: events.map((line) => ({ line })) },
});
const LINES = repeat(50_000, [delta("line {{i}} of the answer\n")]);
const PACED = repeat(2500, [delta("word {{i}}, and **more** of `it`.\n")], 2);
const STEPS = repeat(5000, [
  {
    type: "tool_use",
    tool_use_id: "t{{i}}",
    tool_name: "Bash",
    tool_input: { command: "echo {{i}}" },
  },
  { type: "tool_result", tool_use_id: "t{{i}}", content: "{{i}}" },
]);

const { code, world, close } = await launch({
  files: { "a.txt": "" },
  settings: () => ({ "agentabi.defaultAgent": "replay" }),
  extension: join(import.meta.dirname, "support/probe"),
});
const browser = code.page.context().browser();
const figures = [];
const gate = join(world.root, "gate");

/** The CPU time of each traced task of the window, in milliseconds. */
function tasksOf(trace) {
  const { traceEvents } = JSON.parse(trace);
  const thread = ({ pid, tid }) => `${pid} ${tid}`;
  const main = new Set(
    traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(thread),
  );
  return traceEvents
    .filter((event) => event.name === "RunTask" && main.has(thread(event)))
    .map(({ tdur = 0 }) => tdur / 1000);
}

/** Resolves when the answer's last chunk has the text. A locator would search the whole page. */
function drawn(text) {
  const watch = async (run, [text, deadline]) => {
    const answer = run.querySelector(".markdown");
    while (!answer.lastChild.lastChild.textContent.includes(text)) {
      if (Date.now() > deadline)
        throw new Error(`"${text}" was not drawn: ${run.lastChild.textContent}`);
      await new Promise((wake) => setTimeout(wake, 50));
    }
  };
  return code.lastRun.evaluate(watch, [text, Date.now() + LIMIT_MS]);
}

/** Plays `load` after `before`, in a new conversation, and returns the page's CPU time for it. */
async function measure(name, load, before = []) {
  fs.rmSync(gate, { force: true });
  world.replay([
    ...before,
    delta("\n\nReady.\n\n"),
    { wait_for_file: gate },
    load,
    delta("\n\nFinished."),
  ]);
  await code.askAgent("", name);
  await drawn("Ready.");
  await sleep(1000);

  await browser.startTracing(code.page, { categories: ["disabled-by-default-devtools.timeline"] });
  const start = Date.now();
  fs.writeFileSync(gate, "");
  await drawn("Finished.");
  // The tree is drawn after the answer.
  await sleep(800);
  const tasks = tasksOf(await browser.stopTracing());
  const logged = fs
    .readFileSync(join(world.env.HOME, "tasks.log"), "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map(Number));
  const host = Math.max(1, ...logged.filter(([time]) => time >= start).map(([, ms]) => ms));
  const panel = tasks.reduce((longest, ms) => Math.max(longest, ms));
  for (const [where, value] of [
    ["panel", panel],
    ["extension host", host],
  ]) {
    figures.push({
      name: `VS Code, ${name}: longest task of the ${where}`,
      value: Math.round(value),
      unit: "ms",
      target: TASK_TARGET_MS,
    });
  }
  await becomes(code.status, /done/);
  return tasks.reduce((sum, ms) => sum + ms);
}

try {
  await becomes(code.status, /replay/i);
  await measure("50,000 deltas at once, as lines", LINES);
  await measure("50,000 deltas at once, as one line", repeat(50_000, [delta("word{{i}} ")]));
  const fresh = await measure("500 deltas a second", PACED);
  const late = await measure("500 deltas a second, after 50,000 lines", PACED, [LINES]);
  await measure("5,000 steps", STEPS);
  figures.push({
    name: "VS Code, CPU for a delta after 50,000 lines, against the first ones",
    value: Number((late / fresh).toFixed(2)),
    unit: "x",
    target: 1.5,
  });
} finally {
  await close();
}
console.log(JSON.stringify(figures));
