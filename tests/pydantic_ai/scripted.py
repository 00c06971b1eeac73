"""A real Pydantic AI agent whose model and summariser are a conformance `World`."""

import asyncio
import json
from contextlib import asynccontextmanager

from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelContextWindowExceededError, ModelHTTPError
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models import CompletedStreamedResponse
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from pydantic_ai_harness.compaction import SummarizingCompaction

from idlecompact.adapters.pydantic_ai import IdleCompact
from idlecompact.testing import ModelError, TooLong


def texts(messages):
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolReturnPart):
            yield part.model_response_str()
        elif content := getattr(part, "content", None):
            yield content if isinstance(content, str) else str(content)


class Scripted(FunctionModel):
    """Reports exactly the usage that `reply` gives, streamed or not, and a window that may change."""

    def __init__(self, reply, window=lambda: None):
        super().__init__(reply, stream_function=reply)
        self.reply, self.window = reply, window

    @property
    def context_window(self):
        return self.window()

    async def request(self, messages, model_settings, model_request_parameters):
        try:
            return await self.reply(messages)
        except TooLong as error:
            raise ModelContextWindowExceededError(model_name="scripted", message=str(error)) from None
        except ModelError as error:
            raise ModelHTTPError(500, "scripted", str(error)) from None

    @asynccontextmanager
    async def request_stream(self, messages, model_settings, model_request_parameters, run_context=None):
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )


def model(world):
    async def reply(messages):
        said = world.respond(texts(messages))
        plan = [{"content": todo} for todo in said.todos]
        calls = [ToolCallPart(call.name, json.dumps(call.arguments), call.id) for call in said.calls]
        if said.tool == "todos":
            calls = [ToolCallPart("write_plan", {"items": plan})]
        usage = RequestUsage(
            input_tokens=said.input_tokens,
            cache_read_tokens=said.cached_tokens,
            output_tokens=said.output_tokens,
        )
        return ModelResponse([TextPart(said.text), *calls], usage=usage)

    return Scripted(reply, lambda: world.window)


def summarizer(world, window=None, **settings):
    async def reply(messages):
        said = await asyncio.to_thread(world.summary, list(texts(messages)))
        usage = RequestUsage(input_tokens=said.input_tokens, output_tokens=said.output_tokens)
        return ModelResponse([TextPart(said.text)], usage=usage)

    return SummarizingCompaction(Scripted(reply, lambda: window), **settings)


def build(world, *others, using=None, options=(), **agent_options):
    idle = IdleCompact(using or summarizer(world), **world.options | dict(options))
    agent = Agent(model(world), capabilities=[*others, idle], **agent_options)

    @agent.tool_plain
    async def work(key: str) -> str:
        return world.work(key)

    return agent, idle
