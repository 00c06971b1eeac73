"""Which conversation a run belongs to, and the app's controls over a thread that may live elsewhere."""

import asyncio
import re
import time
import uuid
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config, merge_configs  # langchain_core's inherit differently
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from idlecompact.adapters.driver.driver import Options
from idlecompact.adapters.driver.jobs import wait_for
from idlecompact.adapters.history.conversations import Conversations
from idlecompact.adapters.langchain._conversation import Conversation, Graph, tolerated
from idlecompact.adapters.langchain._run import Run
from idlecompact.adapters.langchain._store import Store
from idlecompact.adapters.langchain._summariser import Summariser
from idlecompact.adapters.langchain._summary import first_turn, is_summary


class Threads(Conversations[Conversation]):
    def __init__(self, summariser: Summariser, options: Options) -> None:
        Conversations.__init__(self, lambda name: Conversation(name, summariser, options), options)
        self._key = f"__pregel_idlecompact_{id(self)}"  # of the run in its config; streams hide this prefix
        self._graph: Graph | None = None

    def status(self, conversation: str) -> str:
        held, store = self._stored(conversation)
        if store:
            with tolerated(), suppress(asyncio.InvalidStateError):
                return held.status(store.read())
        return held.driver.status()

    def request(self, conversation: str) -> dict[str, object]:
        return self._fresh(conversation).driver.request()

    def configure(self, conversation: str, **settings: object) -> None:
        self._fresh(conversation).driver.configure(**settings)

    def settle(self, conversation: str | None = None, timeout: float | None = None) -> bool:
        end = time.monotonic() + (timeout or 0)
        if not super().settle(conversation, timeout):
            return False
        writes = [each.store.written for each in self._held(conversation) if each.store]
        return not wait(writes, None if timeout is None else end - time.monotonic()).not_done

    async def asettle(self, conversation: str | None = None) -> None:
        await super().asettle(conversation)
        for each in self._held(conversation):
            if each.store:
                await wait_for(each.store.written)

    def _held(self, conversation: str | None) -> list[Conversation]:
        return super()._held(None if conversation is None else str(conversation))

    def _stored(self, thread: str) -> tuple[Conversation, Store | None]:
        """A conversation, and its store if another process may know more than this one."""
        held = self._pool.get(str(thread))
        if not held.store and self._graph and isinstance(self._graph.checkpointer, BaseCheckpointSaver):
            held.bind(self._graph, self._graph.checkpointer)
        return held, held.store if held.store and held.store.written.done() and held.driver.at_rest else None

    def _fresh(self, thread: str) -> Conversation:
        held, store = self._stored(thread)
        if store:
            with tolerated(), suppress(asyncio.InvalidStateError):  # an async saver, on its own loop
                held.take(store.read())
        return held

    def _start(
        self, graph: Graph, input: Any, config: RunnableConfig | None
    ) -> tuple[Run, Any, RunnableConfig]:
        """The run, and the input and config to give the graph."""
        configurable = ensure_config(graph.config, config)["configurable"]
        namespace, thread = configurable.get("checkpoint_ns", ""), configurable.get("thread_id")
        saver = None
        if thread is None or namespace:
            scope = f"{thread}/{re.sub(r':[^|]*', '', namespace)}/" if namespace else ""
            held, input = self._recognise(input, scope)
        else:
            held = self._pool.get(str(thread))
            saver = configurable.get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer)

        parent = outer = ensure_config()["configurable"].get(self._key)
        while outer and held:
            if outer.active and outer.conversation is held:  # it would wait for itself
                held = None
            outer = outer.parent
        run = Run(
            held or self._make(uuid.uuid4().hex),
            graph,
            saver if held and isinstance(saver, BaseCheckpointSaver) else None,
            depth=namespace.count("|") + 1 if namespace else 0,
            last=held is None,
            parent=parent,
        )
        if run.last:
            run.conversation.driver.configure(enabled=False)  # which leaves the rescue
        return run, input, merge_configs(config, {"configurable": {self._key: run}, "callbacks": [run]})

    def _recognise(self, input: Any, scope: str) -> tuple[Conversation | None, Any]:
        """With no thread of its own, a conversation goes by the id of its first message."""
        given = input.get("messages", []) if isinstance(input, dict) else []
        messages, opening = list(given) if isinstance(given, list) else [given], True
        for index, each in enumerate(messages):  # only as far as needed: the history may be long
            [messages[index]] = convert_to_messages([each])
            if isinstance(messages[index], AIMessage) or is_summary(messages[index]):
                opening = False
                break
        if (index := first_turn(messages)) == len(messages):
            return None, input
        first = messages[index]
        if not first.id:
            if scope or not opening:  # a subagent's errand, or a history that is made anew for each turn
                return None, input
            first.id = str(uuid.uuid4())
        if opening and (earlier := self._pool.pop(scope + first.id)) and earlier.driver.at_rest:
            earlier.driver.close()  # the same message object opens another conversation
        return self._pool.get(scope + first.id), {**input, "messages": messages}
