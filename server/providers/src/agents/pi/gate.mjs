// Pi has no approvals of its own. This extension stops each call that could change something, and
// asks agentabi, or in one-shot mode, where nobody can be asked, follows settings.json.
import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { URL } from "node:url";

const settings = JSON.parse(readFileSync(new URL("settings.json", import.meta.url), "utf8"));
// The last two only call or find other tools, which pass through here in turn.
const harmless = ["read", "grep", "find", "ls", "codemode", "tool_search"];

/** The file as it is and as the call would leave it. */
function proposal({ toolName, input }, cwd) {
  if (toolName !== "write" && toolName !== "edit") return {};
  const file = resolve(cwd, input.path);
  const before = existsSync(file) ? readFileSync(file, "utf8") : undefined;
  if (toolName === "write") return { before, after: input.content };
  if (input.edits.every(({ oldText }) => before?.includes(oldText))) {
    const apply = (text, { oldText, newText }) => text.replace(oldText, () => newText);
    return { before, after: input.edits.reduce(apply, before) };
  }
  // Pi also accepts near matches, which only it can place.
  const joined = (side) => input.edits.map((edit) => `${edit[side]}\n`).join("");
  return { before: joined("oldText"), after: joined("newText") };
}

function followLinks(path) {
  if (lstatSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  return join(followLinks(dirname(path)), relative(dirname(path), path));
}

function isOrdinaryFile(path, cwd) {
  // Pi expands these prefixes.
  if (/^(~|@|file:)/.test(path)) return false;
  const file = followLinks(resolve(cwd, path));
  const isOff = (part) => part === ".." || settings.protected.includes(part.toLowerCase());
  return settings.folders
    .map((folder) => relative(folder, file))
    .some((inside) => !isAbsolute(inside) && !inside.split(sep).some(isOff));
}

function isAllowed({ toolName, input }, cwd) {
  if (settings.allowed.includes("*")) return true;
  const isEdit = toolName === "write" || toolName === "edit";
  return settings.allowed.includes(toolName) && (!isEdit || isOrdinaryFile(input.path, cwd));
}

export default function gate(pi) {
  for (const [name, server] of Object.entries(settings.servers)) {
    pi.registerMcpServer(name, { exposure: "direct", ...server });
  }
  pi.on("tool_call", async (call, context) => {
    if (harmless.includes(call.toolName)) return undefined;
    let reason = settings.refusal;
    if (context.mode === "rpc") {
      const { toolCallId, toolName, input } = call;
      const request = { toolCallId, toolName, input, ...proposal(call, context.cwd) };
      const answer = await context.ui.input(settings.title, JSON.stringify(request));
      if (answer === "") return undefined;
      reason = answer ?? reason;
    } else if (isAllowed(call, context.cwd)) {
      return undefined;
    }
    return { block: true, reason };
  });
}
