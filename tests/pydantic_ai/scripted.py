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
        calls = {
            None: [],
            "work": [ToolCallPart("work", json.dumps({"key": said.key}))],
            "todos": [ToolCallPart("write_plan", {"items": plan})],
            "compact_now": [ToolCallPart("compact_now", {})],
        }
        usage = RequestUsage(
            input_tokens=said.input_tokens,
            cache_read_tokens=said.cached_tokens,
            output_tokens=said.output_tokens,
        )
        return ModelResponse([TextPart(said.text), *calls[said.tool]], usage=usage)

    return Scripted(reply, lambda: world.window)


def summarizer(world, window=None, **settings):
    async def reply(messages):
        summary = await asyncio.to_thread(world.summarise, list(texts(messages)))
        return ModelResponse([TextPart(summary)], usage=RequestUsage(input_tokens=700, output_tokens=7))

    return SummarizingCompaction(Scripted(reply, lambda: window), **settings)


def build(world, *others, using=None, observed=True, **agent_options):
    options = world.options if observed else world.options | {"observer": None}
    idle = IdleCompact(using or summarizer(world), **options)
    agent = Agent(model(world), capabilities=[*others, idle], **agent_options)

    @agent.tool_plain
    async def work(key: str) -> str:
        return world.work(key)

    return agent, idle
