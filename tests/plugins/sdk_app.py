"""An ordinary Agent SDK application, driven over JSON lines. It runs under the SDK's own Python."""

import asyncio
import dataclasses
import json
import sys

import claude_agent_sdk as sdk


def emit(**fields):
    print(json.dumps(fields, default=str), flush=True)


async def main(options):
    answers = asyncio.Queue()

    async def can_use_tool(name, arguments, _):
        if name == "AskUserQuestion":
            [question] = arguments["questions"]
            emit(type="question", text=question["question"])
            arguments = {**arguments, "answers": {question["question"]: await answers.get()}}
        return sdk.PermissionResultAllow(updated_input=arguments)

    async def relay(messages):
        async for message in messages:
            emit(**dataclasses.asdict(message), type=type(message).__name__)

    plain = options.pop("plain", False)  # nobody to ask, and `receive_response()` after each prompt
    options = sdk.ClaudeAgentOptions(**options, can_use_tool=None if plain else can_use_tool)
    async with sdk.ClaudeSDKClient(options) as client:
        reader = None if plain else asyncio.create_task(relay(client.receive_messages()))
        emit(type="ready")
        while line := await asyncio.to_thread(sys.stdin.readline):
            request = json.loads(line)
            if "answer" in request:
                answers.put_nowait(request["answer"])
            elif "stop" in request:
                await client.interrupt()
            else:
                await client.query(request["prompt"])
                if not reader:
                    await relay(client.receive_response())
                    emit(type="returned")


asyncio.run(main(json.loads(sys.argv[1])))
