// The page of the Comparison tab.
import type { ComparisonActions, ComparisonMessage } from "../src/messages";
import type { Comparison, ComparisonRow } from "../src/protocol";
import { button, el, region } from "./dom";
import { actions } from "./host";

const host = actions<ComparisonActions>();

function result({
  run,
  conversation,
  cells: [name = "", ...cells],
  check_output,
}: ComparisonRow): HTMLElement {
  const checked = check_output !== undefined;
  const buttons = el(
    "div",
    "buttons",
    button("primary", () => host.adopt(run), "Apply"),
    button("secondary", () => host.diff(run), "Diff"),
    button("secondary", () => host.diffAgainst(run), "Diff against…"),
    button("secondary", () => host.followUp(conversation), "Follow up"),
    checked && button("secondary", () => host.showCheck(run), "Test output"),
    checked && button("secondary", () => host.check(run), "Test again"),
  );
  const wide = (content?: HTMLElement | string) =>
    el("tr", "wide", Object.assign(el("td", "", content), { colSpan: cells.length }));
  // The last column holds the answer, which gets a line of its own.
  const figures = cells.slice(0, -1).map((cell) => el("td", "", cell));
  const body = el(
    "tbody",
    "",
    el("tr", "", el("th", "", name), ...figures),
    wide(cells.at(-1)),
    wide(buttons),
  );
  body.ariaLabel = name;
  return body;
}

const draw = region(
  document.body.appendChild(el("main")),
  ({ title, start, columns, rows }: Comparison) => [
    el("h1", "", title),
    el("p", "dim", start),
    el(
      "table",
      "",
      el(
        "thead",
        "",
        el("tr", "", ...columns.slice(0, -1).map((column) => el("th", "dim", column))),
      ),
      ...rows.map(result),
    ),
    el(
      "div",
      "buttons",
      button("secondary", () => host.discard(), "Close and discard the copies"),
    ),
  ],
);

window.addEventListener(
  "message",
  ({ data }: MessageEvent<ComparisonMessage | { type: "result" }>) => {
    if (data.type === "comparison") draw(data.comparison);
  },
);
void host.ready();
