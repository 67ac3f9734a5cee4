import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Generous, as the machine may be busy. No test waits this long unless it fails. */
export const LIMIT_MS = Number(process.env.AGENTABI_WAIT_MS ?? 120_000);

/** Repeats `attempt` until it does not throw, and returns its result. */
export async function eventually(attempt) {
  const deadline = Date.now() + LIMIT_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(60);
    }
  }
}

/** Waits until what `read` gives matches a pattern or equals a value, and returns it. */
export function becomes(read, expected) {
  return eventually(async () => {
    const actual = await read();
    if (expected instanceof RegExp) assert.match(actual, expected);
    else assert.deepEqual(actual, expected);
    return actual;
  });
}
