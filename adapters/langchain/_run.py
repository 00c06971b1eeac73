"""One run of a graph as a turn.

Middleware alone cannot do this: the checkpoint is loaded before its first hook, and none of its hooks runs
when a run fails, is cancelled or is abandoned. Every way of running a graph goes through `stream` or
`astream`, so those two are wrapped.
"""

import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import ExitStack, aclosing, closing, contextmanager
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
from langgraph.config import get_stream_writer
from langgraph.errors import GraphDrained, GraphInterrupt

from idlecompact.adapters.driver.callbacks import Notice, Question
from idlecompact.adapters.history.conversation import Conversation
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.langchain._host import Graph, path
from idlecompact.adapters.langchain._thread import Binding, Thread

R = TypeVar("R")
Send = Callable[[list[BaseMessage]], R]


class Run(GraphCallbackHandler):
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = True

    def __init__(
        self,
        thread: Thread,
        binding: Binding,
        place: list[str],
        parent: "Run | None",
        last: bool,
        tells: bool,
    ) -> None:
        self.thread = thread
        self.parent = parent  # the run that this one was started from
        self.last = last  # no summary starts after it
        self.active = False  # it holds the turn
        self._binding, self._place, self._tells = binding, place, tells
        self._turn = thread.turn(self, last=last)
        self._interrupted = False
        self._calling = threading.Lock()
        self._errands: dict[str, Conversation[BaseMessage]] = {}  # by namespace
        self._news: deque[Notice | Question] = deque()

    # The turn.

    def stream(self, chunks: Generator[Any, None, None]) -> Generator[Any, None, None]:
        self.thread.bind(self._binding)
        with ExitStack() as listening, self._turn, self._running(listening), closing(chunks):
            yield from chunks

    async def astream(self, chunks: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        self.thread.bind(self._binding)
        with ExitStack() as listening:
            async with self._turn:
                with self._running(listening):
                    async with aclosing(chunks):
                        async for chunk in chunks:
                            yield chunk

    @contextmanager
    def _running(self, listening: ExitStack) -> Iterator[None]:
        """A question comes as the turn is left, so `listening` lasts longer than the turn."""
        self.thread.bind(self._binding)  # again, as another run may have come and gone while this one waited
        if self._tells:
            listening.enter_context(self.thread.driver.listen(self._news.append))
        self.active = True
        try:
            yield
        finally:
            self._finish()

    def _finish(self) -> None:
        self.active = False
        if self._interrupted:  # the run that resumes it belongs to the same turn
            self._turn.suspend()

    def end(self) -> None:
        """Leave the turn without waiting for the stream to close."""
        self._finish()
        self._turn.leave(GeneratorExit)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        self._interrupted = True

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        """A reader may stop at the chunk that shows an interrupt, which comes before `on_interrupt`."""
        self._interrupted |= isinstance(error, GraphInterrupt | GraphDrained)

    # Model calls.

    def conversation(self, namespace: str) -> Conversation[BaseMessage]:
        """The run's own, or that of a subagent which has the middleware and is not attached itself."""
        if path(namespace) == self._place:
            return self.thread
        if namespace not in self._errands:
            self._errands[namespace] = self.thread.branch()
        return self._errands[namespace]

    @contextmanager
    def calling(self, namespace: str, todos: object = None) -> Iterator[Conversation[BaseMessage]]:
        """The conversation for a model call. Of parallel calls, only the first is the run's own."""
        self._interrupted = False
        conversation = self.conversation(namespace)
        if conversation is self.thread and self.active and self._calling.acquire(blocking=False):
            try:
                with contained:
                    conversation.driver.tasks(_open(todos))
                yield conversation
            finally:
                self._calling.release()
                self._tell()
        else:
            if conversation is self.thread or conversation.driver.in_turn:
                conversation = conversation.branch()
            with conversation.turn(object(), last=True):
                yield conversation

    # The custom stream.

    def telling(self, send: Send[R]) -> Send[R]:
        """`send`, after what has come up so far has gone into the stream."""

        def told(messages: list[BaseMessage]) -> R:
            self._tell()
            return send(messages)

        return told

    def last_chunks(self, graph: Graph, options: dict[str, Any]) -> Iterator[object]:
        """What came up after the last model call, in the shape that `graph.stream(**options)` gives."""
        mode = options.get("stream_mode") or graph.stream_mode
        for news in self._drained() if "custom" in mode else ():
            if options.get("version") == "v2":
                yield {"type": "custom", "ns": (), "data": news}
            else:
                head = [()] * bool(options.get("subgraphs")) + ["custom"] * isinstance(mode, list)
                yield (*head, news) if head else news

    def _tell(self) -> None:
        for news in self._drained():
            get_stream_writer()(news)

    def _drained(self) -> Iterator[dict[str, Any]]:
        while self._news:
            yield {"idlecompact": self._news.popleft().to_dict()}


def _open(todos: object) -> list[str]:
    return [
        str(todo.get("content"))
        for todo in (todos if isinstance(todos, list) else ())
        if isinstance(todo, dict) and todo.get("status") in ("pending", "in_progress")
    ]
