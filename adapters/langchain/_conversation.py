"""One conversation: its driver, its model calls, its compaction, and what is stored of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.pregel import Pregel

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Compacted, Compaction
from idlecompact.adapters.driver.driver import Driver, Options
from idlecompact.adapters.driver.results import log
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.langchain._meter import Meter, output_cap, size, window_of
from idlecompact.adapters.langchain._store import Record, Store
from idlecompact.adapters.langchain._summariser import Loop, Summariser, blocking, evicted
from idlecompact.adapters.langchain._summary import Cover, Summary, first_turn, is_summary, summary_message

Graph = Pregel[Any, Any, Any, Any]


@contextmanager
def tolerated() -> Iterator[None]:
    """A record that cannot be read must not fail the turn. The history does not depend on it."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - each checkpointer has errors of its own
        log.warning("the compaction state could not be read: %r", error)


class Conversation:
    def __init__(self, name: str, summariser: Summariser, options: Options) -> None:
        self.name = name
        self.store: Store | None = None
        self.loop: Loop = None  # of the last run
        self.runs: list[Any] = []  # the one that is running, and those that wait
        self._summariser = summariser
        self.driver = Driver(self._compact, name=name, **options)
        self.driver.watch(self._observe)
        self._defaults = self.driver.snapshot.policy
        self._graph: Graph | None = None
        self._closed = False
        self._meter = Meter()
        self._summary: Summary | None = None
        self._cover: Cover | None = None  # where the summary lies in this run's history, once looked for
        self._history: Sequence[AnyMessage] | None = None  # as of the last model call, without its result
        self._result: Sequence[Any] = ()

    # The checkpoint.

    def bind(self, graph: Graph, saver: BaseCheckpointSaver[Any]) -> Store:
        if self.store is None or self.store.saver is not saver:
            self.store = Store(saver, self.name)
        self._graph, self.store.loop = graph, self.loop
        return self.store

    def take(self, saved: CheckpointTuple | None) -> None:
        """Carry on from what another process stored."""
        assert self.store
        if record := self.store.news(saved):
            self.store.seen = saved.checkpoint["id"] if saved else None
            self._meter, self._summary, self._cover, self._history = record.meter, record.summary, None, None
            policy = self._policy(record)
            if changed := policy != self.driver.snapshot.policy:
                self.driver.configure(**policy.to_dict())
            self.driver.restore(record.snapshot)
            if changed:  # that saved the old snapshot
                self.save()

    def status(self, saved: CheckpointTuple | None) -> str:
        """Looking must not start what another process has under way, so this takes nothing over."""
        assert self.store
        if record := self.store.news(saved):
            return str(texts.status(attrs.evolve(record.snapshot, policy=self._policy(record)))["text"])
        return self.driver.status()

    def save(self) -> None:
        if self.store and not self._closed:
            snapshot = self.driver.snapshot
            settings = {}
            if snapshot.policy is not self._defaults:
                settings = dict(snapshot.policy.to_dict().items() - self._defaults.to_dict().items())
            self.store.save(Record(snapshot, settings, self._meter, self._summary))

    def _policy(self, record: Record) -> fsm.Policy:
        return fsm.Policy.from_dict(self._defaults.to_dict() | record.settings)

    def _observe(
        self, before: fsm.Snapshot, event: fsm.Event, after: fsm.Snapshot, actions: Sequence[fsm.Action]
    ) -> None:
        if isinstance(event, fsm.Closed):
            self._closed = True
        elif after.turn == "idle" or isinstance(event, fsm.Finished | fsm.Configure | fsm.Requested):
            self.save()

    # A run.

    def begin(self) -> None:
        self._cover = None
        if self.store:
            self._history = None

    def release(self) -> None:
        """The checkpoint has the history, so only a compaction that is starting now needs it in memory."""
        if self.store and not self.runs and self.driver.snapshot.state != "compacting":
            self._history = None

    def update(self, history: Sequence[AnyMessage]) -> dict[str, Any] | None:
        """The change that puts the summary into the graph's state."""
        cover = None
        with contained:
            cover = self._find(history)
        self._cover = None
        return {"messages": cover.update()} if cover and cover.ids else None

    def measure(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], int]:
        """Report a request that is about to go out. Returns it with any summary in place, and its size."""
        self._history, self._result, tokens = request.state["messages"], (), 0
        with contained:
            if (cover := self._find(self._history)) and cover.ids:
                request = request.override(messages=cover.over(request.messages))
            tokens = self._meter.before(request)
            self.driver.tasks(_open_todos(request.state.get("todos")))
            window = window_of(request.model)
            self.driver.usage(tokens, window=window, max_output=output_cap(request), projected=True)
        return request, tokens

    def with_notice(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """The notice joins a copy of the last message: some providers refuse a user's after a tool's."""
        messages = request.messages
        if not messages or isinstance(messages[-1], AIMessage) or not (notice := self.driver.take_notice()):
            return request
        old = messages[-1].content
        new = f"{old}\n\n{notice}" if isinstance(old, str) else [*old, {"type": "text", "text": notice}]
        return request.override(messages=[*messages[:-1], messages[-1].model_copy(update={"content": new})])

    def answered(self, request: ModelRequest[Any], tokens: int, result: Sequence[BaseMessage]) -> None:
        if result:
            self._result = result
            with contained:
                self.driver.usage(self._meter.after(request.messages, tokens, result))

    def _find(self, history: Sequence[AnyMessage]) -> Cover | None:
        if self._summary and not self._cover:
            self._cover = self._summary.find(history)
            if not self._cover:
                self._summary = None
        return self._cover

    # The compaction, in a thread of its own. It leaves the graph alone: the next run takes the summary.

    def _compact(self, job: Compaction) -> Compacted:
        history = self._read_history()
        if self._summary and (cover := self._summary.find(history)):
            history = cover.over(history)
        turns = history[first_turn(history) :]
        old = evicted(turns, self._room_for_last_step(job, sum(map(size, turns))))
        if all(map(is_summary, old)):
            return "nothing"
        text = self._summariser.summarise(old, job, self.loop)
        saving = sum(map(size, old)) - size(summary_message(text))
        if saving <= 0:
            return "nothing"
        with job.commit():
            self._summary, self._cover = Summary.of(old, text), None
            self._meter = Meter(overhead=self._meter.overhead)
        return self._meter.overhead + sum(map(size, history)) - saving

    def _read_history(self) -> list[AnyMessage]:
        if (history := self._history) is not None:
            if self.store and self.driver.snapshot.turn == "idle":
                self._history = None
            return [*history, *self._result]
        if not (self.store and self._graph):
            return []
        config: RunnableConfig = {
            "configurable": {"thread_id": self.name, CONFIG_KEY_CHECKPOINTER: self.store.saver}
        }
        calls = partial(self._graph.get_state, config), partial(self._graph.aget_state, config)
        return list(blocking(*calls, self.loop).values.get("messages", ()))

    def _room_for_last_step(self, job: Compaction, total: int) -> float:
        """A rescue tries to keep what the model has yet to read. The second in a row does not."""
        snapshot = self.driver.snapshot
        if job.reason != "rescue":
            return total / 2
        return min(total * 0.75, snapshot.marks.threshold) if snapshot.rescues == 1 else 0


def _open_todos(todos: object) -> list[str]:
    items = todos if isinstance(todos, list) else []
    return [
        str(todo.get("content"))
        for todo in items
        if isinstance(todo, dict) and todo.get("status") in ("pending", "in_progress")
    ]
