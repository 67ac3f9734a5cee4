// Cuts growing Markdown into chunks that render alone, so that only the last is ever drawn again.
import type { Token } from "markdown-it";
import { parse } from "./render";

/** Past this size, a chunk ends where a block begins. */
const SOFT_CHARS = 1500;
/** At either of these, it ends inside a block. */
export const HARD_CHARS = 5000;
const HARD_LINES = 100;

export interface Split {
  /** Where the next chunk begins. */
  at: number;
  /** The lines that reopen the list, fence or table which is cut. */
  reopen: string;
  /** What the next chunk continues. */
  continues?: "code" | "item" | "text";
}

/**
 * Where to end a chunk, if it should end. `drawn` characters are on screen already: their lines
 * stay in this chunk, where the user may have selected them.
 */
export function findSplit(source: string, drawn: number): Split | undefined {
  const lines = source.split("\n", HARD_LINES + 1);
  const full = source.length >= HARD_CHARS || lines.length > HARD_LINES;
  if (!full && source.length < SOFT_CHARS) return undefined;

  const last = lines.length - 1;
  const offset = (line: number) =>
    lines.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
  // An unfinished line can still turn out to belong to the block before it.
  const finished = source.slice(0, offset(last));
  const tokens = parse(finished);
  const block = tokens.findLast(
    ({ level, map, type }) => map && (level === 0 || (level === 1 && type === "list_item_open")),
  );
  const start = block?.map?.[0] ?? 0;
  if (start > 0 && offset(start + 1) > drawn) return { at: offset(start), reopen: "" };
  if (!full) return undefined;

  const cutsLine = lines.length <= HARD_LINES && source.length - finished.length > HARD_CHARS / 2;
  const at = cutsLine ? wordBreak(source) : finished.length;
  const open = tokens.filter(({ map }) => map && map[0] < last && map[1] >= last);
  const split = { at, ...reopening(open, lines, last, cutsLine) };
  return split.reopen.length < at / 2 ? split : { at, reopen: "", continues: "text" };
}

function wordBreak(source: string): number {
  const space = source.lastIndexOf(" ") + 1;
  if (space > source.length - 200) return space;
  // Never between the halves of a surrogate pair.
  return source.length - (/[\ud800-\udbff]$/.test(source) ? 1 : 0);
}

function reopening(
  open: Token[],
  lines: string[],
  last: number,
  cutsLine: boolean,
): Omit<Split, "at"> {
  const firstLine = (token: Token) => token.map?.[0] ?? 0;
  const fence = open.find((token) => token.type === "fence" && isUnclosed(token, last));
  const table = cutsLine ? undefined : open.find(({ type }) => type === "table_open");
  const items = fence || table ? open.filter(({ type }) => type === "list_item_open") : [];
  const leaf = fence ?? table;
  if (!leaf) return { reopen: "", continues: "text" };

  const start = firstLine(leaf);
  const markers = items
    .filter((item) => firstLine(item) < start)
    .map(
      (item) =>
        `${/^[\s>]*(?:[-+*]|\d+[.)])\s*/.exec(lines[firstLine(item)] ?? "")?.[0] ?? ""}&#8203;`,
    );
  const head = lines.slice(start, start + (fence ? 1 : 2));
  const indent = cutsLine ? (/^[\s>]*/.exec(head[0] ?? "")?.[0] ?? "") : "";
  return {
    reopen: `${[...markers, ...head].join("\n")}\n${indent}`,
    continues: fence ? "code" : "item",
  };
}

/** An unclosed fence holds every line after its first; a closed one has one more of its own. */
function isUnclosed(fence: Token, last: number): boolean {
  return fence.content.split("\n").length === last - (fence.map?.[0] ?? 0);
}
