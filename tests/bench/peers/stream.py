"""Streams one Claude Code run through Python agentabi and prints the answer's length."""

import asyncio

from agentabi import Session


async def main() -> None:
    length = 0
    async for event in Session(agent="claude_code", prefer="native").stream("go"):
        if event["type"] == "message_delta":
            length += len(event["text"])
    print(length)


asyncio.run(main())
