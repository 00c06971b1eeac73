"""A real LangChain agent, with the adapter, whose models are played by a `World`."""

import asyncio
import uuid
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition

from idlecompact import testing
from idlecompact.adapters.langchain import IdleCompact
from idlecompact.testing import Message, Step
from idlecompact.testing.suite import climb
from idlecompact.testing.world import PATIENCE, SUMMARY
from tests.conformance.loop import Loop
from tests.providers import Server

RULES = SystemMessage("Be brief.")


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


class Streamed(Played):
    def _stream(self, messages, *_, **__):
        reply = self._generate(messages).generations[0].message
        fields = {name: getattr(reply, name) for name in ("content", "response_metadata", "usage_metadata")}
        yield ChatGenerationChunk(message=AIMessageChunk(**fields))


def call(name, **args):
    return {"name": name, "args": args, "id": uuid.uuid4().hex}


def thread(name="a"):
    return {"configurable": {"thread_id": name}}


def compacted(rig, *steps):
    rig.send(*(steps or climb(80)))
    rig.settle()
    return rig


def summarised(rig):
    """Whether the next request has a summary."""
    rig.settle()
    rig.send()
    return SUMMARY in rig.world.requests[-1]


def write_todos(open):
    return "write_todos", {"todos": [{"content": each, "status": "pending"} for each in open]}


def seen(message):
    """A message as the world takes it."""
    blocks = [] if isinstance(message.content, str) else message.content
    return Message(
        {"human": "user", "ai": "assistant"}.get(message.type, message.type),
        message.text,
        calls=[call["id"] for call in getattr(message, "tool_calls", ())],
        answers=getattr(message, "tool_call_id", None),
        thinking=[block["signature"] for block in blocks if block["type"] == "thinking"],
        images=[block["image_url"]["url"] for block in blocks if block["type"] == "image_url"],
    )


def said(response):
    """The world's response as a message."""
    calls = [(each.name, each.arguments) for each in response.calls]
    calls = [write_todos(response.todos)] if response.tool == "todos" else calls
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": response.thinking}] * bool(
        response.thinking
    )
    blocks += [{"type": "server_tool_call", "id": "s", "name": "search", "args": {}}] * response.searches
    usage = {
        "input_tokens": response.input_tokens,
        "output_tokens": response.output_tokens,
        "total_tokens": response.input_tokens + response.output_tokens,
        "input_token_details": {"cache_read": response.cached_tokens},
    }
    return AIMessage(
        [*blocks, {"type": "text", "text": response.text}] if blocks else response.text,
        tool_calls=[
            {"name": name, "args": args, "id": each.id}
            for each, (name, args) in zip(response.calls, calls, strict=True)
        ],
        usage_metadata=usage if response.input_tokens else None,
        response_metadata={"finish_reason": response.finish},
    )


class Rig:
    """Also a `Host` for the conformance suite."""

    writer = Played  # its summaries cannot give way, so no test depends on how soon a prompt comes

    def __init__(self, world, saver="memory", middleware=(), tools=(), **options):
        @tool
        def work(key: str) -> str:
            """Do some work."""
            return world.work(key)

        self.world, self.middleware, self.tools, self._options = world, middleware, [work, *tools], options
        self.saver = InMemorySaver() if saver == "memory" else saver
        self.model, self.summariser = self.models()
        self._build()

    def models(self):
        return (
            Played(play=lambda messages: said(self.world.respond(map(seen, messages)))),
            self.writer(play=lambda messages: said(self.world.summary(map(seen, messages)))),
        )

    def graph(self):
        todos = TodoListMiddleware(system_prompt="Plan.", tool_description="Write todos.")
        middleware = [todos, *self.middleware, self.compact]
        return create_agent(self.model, self.tools, middleware=middleware, checkpointer=self.saver)

    def _build(self):
        self.compact = IdleCompact(self.summariser, **self.world.options | self._options)
        self.agent = self.compact.attach(self.graph())

    def input(self, *steps, conversation="a", **more):
        return self._input(self.world.prompt(conversation, steps or [Step()], **more))

    def _input(self, prompt):
        self.model.profile = {"max_input_tokens": self.world.window}
        images = [{"type": "image_url", "image_url": {"url": url}} for url in self.world.images(prompt)]
        return {"messages": [HumanMessage([{"type": "text", "text": prompt}, *images] if images else prompt)]}

    def send(self, *steps, conversation="a", **more):
        return self.run(self.input(*steps, conversation=conversation, **more), thread(conversation))

    def messages(self, conversation="a"):
        return self.agent.get_state(thread(conversation)).values["messages"]

    def state(self):
        return self.compact.status_data("a")["state"]

    def turn(self, conversation, prompt):
        return self.run(self._input(prompt), thread(conversation))

    def run(self, input, config):
        return self.agent.invoke(input, config)

    def settle(self):
        assert self.compact.settle(timeout=PATIENCE)

    def clear(self, conversation):
        update = {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]}
        self.agent.update_state(thread(conversation), update, as_node="tools")

    def restart(self):
        self.compact.close()
        self.world.restarted()
        self._build()

    def close(self):
        self.compact.close()


class AsyncRig(Rig):
    """A new event loop for each turn, which is gone by the time that the compaction runs."""

    def run(self, input, config):
        return asyncio.run(gather(self.agent.astream(input, config, stream_mode="messages")))


async def gather(chunks):
    return [chunk async for chunk in chunks]


class DeepRig(Rig):
    def graph(self):
        from deepagents import create_deep_agent

        middleware = [TodoListMiddleware(), *self.middleware, self.compact]
        return create_deep_agent(self.model, self.tools, middleware=middleware, checkpointer=self.saver)


class Planning(MessagesState):
    todos: list


class GraphRig(Rig):
    def graph(self):
        tools = [*self.tools, *TodoListMiddleware().tools, *self.compact.tools]
        model = self.compact.wrap(self.model.bind(tools=[each.name for each in tools]))

        def agent(state):
            return {"messages": model.invoke([RULES, *state["messages"]], todos=state.get("todos"))}

        builder = StateGraph(Planning).add_node(agent).add_node("tools", ToolNode(tools))
        builder.add_edge(START, "agent").add_conditional_edges("agent", tools_condition)
        return builder.add_edge("tools", "agent").compile(self.saver)


class WireRig(Rig):
    """A provider's real client, on loopback."""

    def __init__(self, world, protocol, client=None, **options):
        self.server, self._protocol, self._client = Server(world, write_todos), protocol, client or {}
        super().__init__(world, **options)

    def models(self):
        return self.connect(self.server.model), self.connect("summariser")

    def connect(self, model):
        url, shared = self.server.url, {"model": model, "api_key": "unused", "max_retries": 0} | self._client
        if self._protocol == "ollama":
            from langchain_ollama import ChatOllama

            return ChatOllama(model=model, base_url=url, **self._client)
        if self._protocol == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(base_url=url, max_tokens=1000, **shared)
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(base_url=f"{url}/v1", use_responses_api=self._protocol == "responses", **shared)

    def close(self):
        super().close()
        self.server.close()


class AnthropicRig(WireRig):
    """Streamed, on one event loop, so that a turn can be stopped."""

    def __init__(self, world):
        self.loop = Loop()
        self.stop = self.loop.stop
        super().__init__(world, "anthropic")

    def run(self, input, config):
        chunks = self.agent.astream(input, config, stream_mode="messages")
        return self.loop.run(config["configurable"]["thread_id"], gather(chunks))

    def close(self):
        super().close()
        self.loop.close()
