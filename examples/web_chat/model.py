"""A scripted model with a small window. It reads one file for each message, and says what it was sent."""

import asyncio
import json

from pydantic_ai.messages import CompactionPart, ModelResponse, TextPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel


async def answer(messages, info):
    parts = [part for message in messages for part in message.parts]
    if not any(isinstance(part, ToolReturnPart) for part in messages[-1].parts):
        yield {0: DeltaToolCall("read", json.dumps({"name": "notes.txt"}))}
        return
    files = sum(isinstance(part, ToolReturnPart) for part in parts)
    summary = "a summary and " * any(isinstance(part, CompactionPart) for part in parts)
    for word in f"I read a file. My context holds {summary}{files} of them.".split():
        yield f"{word} "
        await asyncio.sleep(0.02)


async def summarise(messages, info):
    await asyncio.sleep(1)
    return ModelResponse([TextPart("The user had me read some notes.")])


model = FunctionModel(summarise, stream_function=answer, profile={"context_window": 20_000})
