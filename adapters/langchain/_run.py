"""One run of the graph as a turn.

Middleware alone cannot do this: the checkpoint is loaded before its first hook, and none of its hooks runs
when a run fails, is cancelled or is abandoned. Every way of running a graph goes through `stream` or
`astream`, so those two are wrapped.
"""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, closing
from typing import Any

from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphDrained, GraphInterrupt

from idlecompact.adapters.driver.jobs import running_loop, timer, wait_for
from idlecompact.adapters.langchain._conversation import Conversation, Graph, tolerated
from idlecompact.adapters.langchain._store import Store

UNREAD = 5.0  # seconds after which a stream that nobody reads no longer holds a waiting run back


class Run(GraphCallbackHandler):
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = True

    def __init__(
        self,
        conversation: Conversation,
        graph: Graph,
        saver: BaseCheckpointSaver[Any] | None,
        *,
        depth: int,
        last: bool,
        parent: "Run | None",
    ) -> None:
        self.conversation = conversation
        self.depth = depth  # of graphs around it; if any, its messages may be theirs and are not rewritten
        self.last = last  # no later run can be told to continue this conversation
        self.parent = parent  # the run that this one was started from
        self.active = False  # it holds the turn
        self.interrupted = False
        self._graph, self._saver = graph, saver
        self._turn = conversation.driver.turn(self)
        self._unread: tuple[object, float] | None = None  # who was last given a chunk, and when
        self._watch: threading.Timer | None = None

    def stream(self, chunks: Generator[Any, None, None]) -> Iterator[Any]:
        try:
            self._queue()
            self._turn.__enter__()
            if store := self._begin():
                with tolerated():
                    self.conversation.take(store.read())
            with closing(chunks):
                for chunk in chunks:
                    self._unread = _reader(), time.monotonic()
                    yield chunk
                    self._unread = None
        finally:
            store = self._end()
        if store:
            store.written.result()

    async def astream(self, chunks: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        try:
            self._queue()
            await self._turn.__aenter__()
            if store := self._begin():
                with tolerated():
                    self.conversation.take(await store.aread())
            async with aclosing(chunks):
                async for chunk in chunks:
                    self._unread = _reader(), time.monotonic()
                    yield chunk
                    self._unread = None
        finally:
            store = self._end()
        if store:
            await wait_for(store.written)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        self.interrupted = True

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        """A reader may stop at the chunk that shows an interrupt, which comes before `on_interrupt`."""
        self.interrupted |= isinstance(error, GraphInterrupt | GraphDrained)

    def _queue(self) -> None:
        self.conversation.runs.append(self)
        if len(self.conversation.runs) > 1:
            self._dislodge(_reader())

    def _dislodge(self, reader: object = None) -> None:
        """End a run whose stream is open but abandoned: its reader is starting this one, or has gone."""
        runs = self.conversation.runs
        if self.active or self not in runs:
            return
        for run in list(runs):
            if (unread := run._unread) and (unread[0] is reader or time.monotonic() - unread[1] >= UNREAD):
                run._end()
        self._watch = timer(UNREAD / 5, self._dislodge)

    def _begin(self) -> Store | None:
        """Returns the store if it should be read: while a write is under way, this process knows best."""
        self.active = True
        if self._watch:
            self._watch.cancel()
        conversation = self.conversation
        conversation.loop = running_loop()
        store = conversation.bind(self._graph, self._saver) if self._saver else None
        conversation.begin()
        return store if store and store.written.done() else None

    def _end(self) -> Store | None:
        conversation = self.conversation
        try:
            conversation.runs.remove(self)
        except ValueError:  # it was dislodged
            return None
        active, self.active = self.active, False
        if not active:  # it was cancelled while it waited, and has left the queue
            return None
        if self.last:
            conversation.driver.close()
        if self.interrupted:  # the run that resumes it belongs to the same turn
            conversation.save()
            self._turn.suspend()
        else:
            self._turn.__exit__()
        conversation.release()
        return conversation.store


def _reader() -> object:
    return (running_loop() and asyncio.current_task()) or threading.current_thread()
