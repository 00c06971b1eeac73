"""A conversation, and the graph and checkpointer that hold its messages."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from idlecompact.adapters.history.conversation import Conversation
from idlecompact.adapters.history.store.driver import Options
from idlecompact.adapters.langchain._dialect import Messages
from idlecompact.adapters.langchain._host import CHECKPOINTER, Graph
from idlecompact.adapters.langchain._streams import Streams
from idlecompact.adapters.langchain._summariser import Writer, blocking


class Binding(NamedTuple):
    """Each run brings its own: an app may build the graph and open the checkpointer for every request."""

    graph: Graph
    saver: BaseCheckpointSaver[Any] | None
    loop: asyncio.AbstractEventLoop | None = None

    @classmethod
    def of(cls, graph: Graph, saver: object, loop: asyncio.AbstractEventLoop | None = None) -> "Binding":
        return cls(graph, saver if isinstance(saver, BaseCheckpointSaver) else None, loop)


class Thread(Conversation[BaseMessage]):
    def __init__(self, name: str, writer: Writer, options: Options) -> None:
        self.binding: Binding | None = None
        self.streams = Streams()
        summariser = writer.summariser(lambda: self.binding.loop if self.binding else None)
        super().__init__(name, Messages(), summariser, options, fetch=self.stored_messages)

    def bind(self, binding: Binding) -> None:
        self.binding, self.portable = binding, binding.saver is not None

    def stored_messages(self) -> list[BaseMessage]:
        if not (self.binding and self.binding.saver):
            return []
        graph, saver, loop = self.binding
        config: RunnableConfig = {"configurable": {"thread_id": self.name, CHECKPOINTER: saver}}
        state = blocking(partial(graph.get_state, config), partial(graph.aget_state, config), loop)
        return list(state.values.get("messages", ()))

    def update(self, history: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The change to the graph's `messages` that puts the summary in place.

        It goes by id, so any other message stays. A new id could only go at the end, so the summary takes
        that of the first message after the system's; if that one is kept, it takes the next one's in turn.
        """
        compacted = self.compacted(history)
        if len(compacted) == len(history) and compacted == list(history):
            return []
        places = {id(message): place for place, message in enumerate(history)}
        changes, used, free = [], set(), 0
        for message in compacted:
            place = max(places.get(id(message), free), free)
            if place == len(history):  # a summary of less than one message has no place of its own
                return []
            if message is not history[place]:
                changes.append(message.model_copy(update={"id": history[place].id}))
            used.add(place)
            free = place + 1
        gone = (message.id for place, message in enumerate(history) if place not in used)
        return [*changes, *map(RemoveMessage, filter(None, gone))]
