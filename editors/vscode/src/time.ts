// Shared by the extension and its pages, so it imports nothing.

/** The time since `start`, as in "7s" or "2m 05s". */
export function elapsed(start: number): string {
  const seconds = Math.max(0, Math.floor((Date.now() - start) / 1000));
  if (seconds < 60) return `${seconds}s`;
  return `${Math.floor(seconds / 60)}m ${String(seconds % 60).padStart(2, "0")}s`;
}

/** A function that makes `action` run in `ms`, however often it is called meanwhile. */
export function coalesced(ms: number, action: () => void): () => void {
  let pending = false;
  return () => {
    if (pending) return;
    pending = true;
    setTimeout(() => {
      pending = false;
      action();
    }, ms);
  };
}

/** A function that runs lookups and gives `undefined` for any that a later one has overtaken. */
export function latestOnly(): <T>(lookup: Promise<T>) => Promise<T | undefined> {
  let latest: unknown;
  return async (lookup) => {
    latest = lookup;
    const result = await lookup;
    return latest === lookup ? result : undefined;
  };
}
