// An extension that logs the CPU time which the extension host spends between two timer ticks.
import { appendFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";

function cpuMs() {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

export function activate() {
  let last = cpuMs();
  setInterval(() => {
    const now = cpuMs();
    if (now - last > 1)
      void appendFile(join(homedir(), "tasks.log"), `${Date.now()} ${now - last}\n`);
    last = now;
  }, 4);
}
