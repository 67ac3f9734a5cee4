// The page's line to the extension.
import type { Call, CallResult } from "../src/messages";

export const vscode = acquireVsCodeApi<{ prompt: string }>();
const pending = new Map<number, (value: unknown) => void>();
let calls = 0;

type Results<Actions> = {
  [Name in keyof Actions]: Actions[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result> | undefined>
    : never;
};

/** The extension's actions, as functions. One that fails is reported there, and gives `undefined`. */
export function actions<Actions>(): Results<Actions> {
  const call = (action: string, args: unknown[]) =>
    new Promise((resolve) => {
      pending.set(++calls, resolve);
      vscode.postMessage({ id: calls, action, args } satisfies Call);
    });
  return new Proxy(
    {},
    {
      get:
        (_, action: string) =>
        (...args: unknown[]) =>
          call(action, args),
    },
  ) as Results<Actions>;
}

window.addEventListener("message", ({ data }: MessageEvent<CallResult | { type: "other" }>) => {
  if (data.type !== "result") return;
  pending.get(data.id)?.(data.value);
  pending.delete(data.id);
});
