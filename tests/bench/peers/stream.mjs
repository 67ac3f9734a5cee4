// Streams one run of the given Claude Code program through its SDK and prints the answer's length.
import { argv, stdout } from "node:process";
import { query } from "@anthropic-ai/claude-agent-sdk";

const options = { pathToClaudeCodeExecutable: argv[2], includePartialMessages: true };
let length = 0;
for await (const message of query({ prompt: "go", options })) {
  length += message.event?.delta?.text?.length ?? 0;
  if (message.type === "result") break;
}
stdout.write(`${length}\n`);
