"""Which conversation a run belongs to."""

import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, TypeVar, cast

from attrs import evolve
from langchain_core.messages import AIMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config

from idlecompact.adapters.driver.jobs import running_loop
from idlecompact.adapters.history.conversations import Conversations
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.langchain import _host
from idlecompact.adapters.langchain._checkpoints import Checkpoints
from idlecompact.adapters.langchain._dialect import SUMMARY_SOURCE
from idlecompact.adapters.langchain._host import Graph
from idlecompact.adapters.langchain._run import Run
from idlecompact.adapters.langchain._summariser import Writer
from idlecompact.adapters.langchain._thread import Binding, Thread
from idlecompact.fsm import InvalidInput, Policy

G = TypeVar("G", bound=Graph)

LAST_TURN = "idlecompact_last_turn"  # in the metadata of a run after which no summary is to start
UNTHREADED = "idlecompact/first-message/"  # begins the name of a conversation that has no thread


class Threads(Conversations[Thread]):
    def __init__(self, writer: Writer, stream_notices: bool, options: Options) -> None:
        Conversations.__init__(self, self._thread, options)
        self._writer, self._stream_notices, self._options = writer, stream_notices, options
        self._key = f"{_host.HIDDEN}idlecompact_{id(self)}"  # of the run in its config
        self._checkpoints = Checkpoints()

    def _thread(self, name: str) -> Thread:
        if name.startswith(UNTHREADED):
            return Thread(name, self._writer, self._options)
        store = self._checkpoints if (given := self._options.get("store")) is None else given
        thread = Thread(name, self._writer, self._options | {"store": store})
        self._checkpoints.threads[name] = thread
        if latest := self._checkpoints.latest:
            thread.bind(latest)
        return thread

    def _attached(self, graph: G) -> G:
        start, base = self._start, cast(Any, type(graph))

        class Attached(base):  # type: ignore[misc, valid-type]  # a subclass, so that its copies stay attached
            idlecompact = self

            def stream(
                self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
            ) -> Iterator[Any]:
                run, input, config = start(self, input, config)
                chunks = run.stream(super().stream(input, config, **kwargs))
                yield from run.thread.streams.read(chunks, run.end)
                yield from run.last_chunks(self, kwargs)

            async def astream(
                self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
            ) -> AsyncIterator[Any]:
                run, input, config = start(self, input, config)
                chunks = run.astream(super().astream(input, config, **kwargs))
                async with aclosing(run.thread.streams.aread(chunks, run.end)) as read:
                    async for chunk in read:
                        yield chunk
                for chunk in run.last_chunks(self, kwargs):
                    yield chunk

        attached = graph.copy()
        attached.__class__ = Attached
        self._checkpoints.latest = Binding.of(attached, attached.checkpointer)
        return attached

    def _start(
        self, graph: Graph, input: Any, config: RunnableConfig | None
    ) -> tuple[Run, Any, RunnableConfig]:
        """The run, and the input and config to give the graph."""
        whole = _host.ensure_config(graph.config, config)
        configurable = whole["configurable"]
        place, name = _host.path(configurable.get("checkpoint_ns", "")), configurable.get("thread_id")
        saver = None
        if name is None or place:
            thread, input = self._recognise(input, f"{name}/{'/'.join(place)}/" if place else "")
        else:
            thread = self._pool.get(str(name))
            saver = configurable.get(_host.CHECKPOINTER, graph.checkpointer)

        parent = outer = _host.ensure_config()["configurable"].get(self._key)
        while outer and thread:
            if outer.active and outer.thread is thread:  # it would wait for itself
                thread = saver = None
            outer = outer.parent
        binding = Binding.of(graph, saver, running_loop())
        last = not thread or bool(whole["metadata"].get(LAST_TURN))
        run = Run(thread or self._passing(), binding, place, parent, last, self._stream_notices)
        return run, input, _host.merge_configs(config, {"configurable": {self._key: run}, "callbacks": [run]})

    def _passing(self) -> Thread:
        """A conversation that no later run can be told to continue. It is only ever rescued."""
        policy = evolve(self._options.get("policy") or Policy(), enabled=False)
        return Thread(uuid.uuid4().hex, self._writer, self._options | {"policy": policy, "store": None})

    def _recognise(self, input: Any, scope: str) -> tuple[Thread | None, Any]:
        """With no thread of its own, a conversation goes by the id of its first message."""
        given = input.get("messages", []) if isinstance(input, dict) else []
        messages, opening = list(given) if isinstance(given, list) else [given], True
        for index, each in enumerate(messages):  # only as far as needed: the history may be long
            [message] = [messages[index]] = convert_to_messages([each])
            if isinstance(message, AIMessage) or SUMMARY_SOURCE.items() <= message.additional_kwargs.items():
                opening = False
                break
        first = next((message for message in messages if not isinstance(message, SystemMessage)), None)
        if not first:
            return None, input
        if not first.id:
            if scope or not opening:  # a subagent's errand, or a history that is made anew for each turn
                return None, input
            first.id = str(uuid.uuid4())
        name = UNTHREADED + scope + first.id
        if opening and (earlier := self._pool.pop(name)) and earlier.driver.at_rest:
            earlier.driver.close()  # the same message object opens another conversation
        return self._pool.get(name), {**input, "messages": messages}

    def _run(self) -> tuple[Run, str]:
        """From inside a node: its run, and the namespace of its graph."""
        try:
            configurable = get_config()["configurable"]
            return configurable[self._key], _host.namespace_of_graph(configurable["checkpoint_ns"])
        except (KeyError, RuntimeError):
            raise InvalidInput(
                "this graph is not attached: run the result of compact.attach(agent)"
            ) from None
