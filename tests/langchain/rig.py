"""A real LangChain agent, with the adapter, whose models are played by a `World`."""

import asyncio
import html
import uuid
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from idlecompact import testing
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.testing import Step
from idlecompact.testing.world import PATIENCE


class Played(BaseChatModel):
    """A chat model that is a function from messages to a reply."""

    play: Any

    @property
    def _llm_type(self):
        return "played"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        try:
            reply = self.play(messages)
        except testing.TooLong as error:
            raise ContextOverflowError(str(error)) from error
        except testing.ModelError as error:
            raise ModelError(str(error)) from error
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=reply)])


def call(name, **args):
    return {"name": name, "args": args, "id": uuid.uuid4().hex}


def thread(name="a"):
    return {"configurable": {"thread_id": name}}


def parted(messages):
    """The ids of tool calls without a result, and of results without a call."""
    calls = {call["id"] for message in messages for call in getattr(message, "tool_calls", ())}
    return calls ^ {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}


class Rig:
    """Also a `Host` for the conformance suite."""

    def __init__(self, world, saver="memory", middleware=(), tools=(), **options):
        self.world, self._middleware, self._tools, self._options = world, middleware, tools, options
        self.saver = InMemorySaver() if saver == "memory" else saver
        self.model, self.summariser = Played(play=self._respond), Played(play=self._summarise)
        self._build()

    def _build(self):
        @tool
        def work(key: str) -> str:
            """Do some work."""
            return self.world.work(key)

        self.compact = IdleCompact(self.summariser, **self.world.options | self._options)
        todos = TodoListMiddleware(system_prompt="Plan.", tool_description="Write todos.")
        middleware = [todos, *self._middleware, self.compact]
        agent = create_agent(self.model, [work, *self._tools], middleware=middleware, checkpointer=self.saver)
        self.agent = self.compact.attach(agent)

    def _respond(self, messages):
        self.world.faults += [f"the tool call {id} was parted from its result" for id in parted(messages)]
        response = self.world.respond(message.text for message in messages)
        calls = {
            None: [],
            "work": [call("work", key=response.key)],
            "compact_now": [call("compact_now")],
            "todos": [
                call("write_todos", todos=[{"content": t, "status": "pending"} for t in response.todos])
            ],
        }
        usage = {
            "input_tokens": response.input_tokens,
            "output_tokens": response.output_tokens,
            "total_tokens": response.input_tokens + response.output_tokens,
            "input_token_details": {"cache_read": response.cached_tokens},
        }
        usage = usage if response.input_tokens else None
        return AIMessage(response.text, tool_calls=calls[response.tool], usage_metadata=usage)

    def _summarise(self, messages):
        return self.world.summarise(html.unescape(html.unescape(message.text)) for message in messages)

    def input(self, *steps, conversation="a"):
        self.model.profile = {"max_input_tokens": self.world.window}
        return {"messages": [("user", self.world.prompt(conversation, steps or [Step()]))]}

    def send(self, *steps, conversation="a"):
        return self.agent.invoke(self.input(*steps, conversation=conversation), thread(conversation))

    def messages(self, conversation="a"):
        return self.agent.get_state(thread(conversation)).values["messages"]

    def turn(self, conversation, prompt):
        self.model.profile = {"max_input_tokens": self.world.window}
        return self.run({"messages": [("user", prompt)]}, thread(conversation))

    def run(self, input, config):
        return self.agent.invoke(input, config)

    def settle(self):
        assert self.compact.settle(timeout=PATIENCE)

    def clear(self, conversation):
        self.agent.update_state(thread(conversation), {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]})

    def restart(self):
        self.compact.close()
        self._build()

    def close(self):
        self.compact.close()


class AsyncRig(Rig):
    """A new event loop for each turn, which is gone by the time that the compaction runs."""

    def run(self, input, config):
        async def read():
            return [chunk async for chunk in self.agent.astream(input, config, stream_mode="messages")]

        return asyncio.run(read())
