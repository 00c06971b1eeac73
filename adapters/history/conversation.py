"""One conversation of a host that shows us its messages.

    with conversation.turn():
        response = conversation.call(Request(messages), send, read)  # for each step

A host with separate hooks uses the parts of `call`: `prepare`, then `answered` or `recover`.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from attrs import evolve

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Compacted, Compaction
from idlecompact.adapters.driver.gate import Turn
from idlecompact.adapters.history.compaction import Compactor
from idlecompact.adapters.history.context import Context, Reply, Request
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.history.dialect import Dialect, M
from idlecompact.adapters.history.ledger import Ledger
from idlecompact.adapters.history.memory import Memory, Summary
from idlecompact.adapters.history.meter import input_limit
from idlecompact.adapters.history.refusals import judge, stated_limit
from idlecompact.adapters.history.steps import Call, Steps, arun, run
from idlecompact.adapters.history.store.driver import Options, StoredDriver
from idlecompact.adapters.history.summariser import Declined, Summariser
from idlecompact.adapters.history.view import View

__all__ = ["Conversation", "Reply", "Request"]

R = TypeVar("R")  # a host's response

PAGE = 8000  # the characters of a trimmed result that are read back at once, in a window that has the room


class Conversation(Generic[M]):
    """`keep` is how many tokens of the newest turns outlive a summary. `fetch` gets a stored history."""

    def __init__(
        self,
        name: str,
        dialect: Dialect[M],
        summariser: Summariser,
        options: Options,
        *,
        keep: int | None = None,
        fetch: Callable[[], Sequence[M] | None] | None = None,
    ) -> None:
        self.name, self.portable = name, fetch is not None
        self._context, self._summariser, self._keep, self._fetch = Context(dialect), summariser, keep, fetch
        self._first = True  # the next request is its turn's first
        self._refusals: set[str] = (
            set()
        )  # the verdicts on this step's, and "guess" once one has been paid for
        self._unavailable = False  # it was said that a remote history cannot be compacted
        compact = self._acompact if inspect.iscoroutinefunction(summariser.write) else self._compact
        self._observer = options.get("observer")
        watched = options | Options(observer=self._observe)
        self.driver = StoredDriver(compact, content=self, name=name, trim=self._context.trim, **watched)
        self._context.language = self.driver.snapshot.policy.language

    def turn(self, owner: object = None, *, timeout: float | None = None, last: bool = False) -> Turn:
        """Wrap each turn in this. It is `Driver.turn`."""
        return self.driver.turn(owner, timeout=timeout, last=last)

    # A model call.

    def call(self, request: Request[M], send: Callable[[list[M]], R], read: Callable[[R], Reply[M]]) -> R:
        """Measure, make room, add any notice, `send`, and try again if a refusal can be cured."""
        return run(self._call(request, send, read))  # type: ignore[no-any-return]

    async def acall(
        self, request: Request[M], send: Callable[[list[M]], Awaitable[R]], read: Callable[[R], Reply[M]]
    ) -> R:
        return await arun(self._call(request, send, read))  # type: ignore[no-any-return]

    def prepare(self, request: Request[M]) -> list[M]:
        """The messages to send, in a new list. Waits for a rescue if they would not fit."""
        return run(self._prepare(request))

    async def aprepare(self, request: Request[M]) -> list[M]:
        return await arun(self._prepare(request))

    def answered(self, reply: Reply[M]) -> None:
        """The provider accepted the request that was prepared."""
        context, snapshot = self._context, self.driver.snapshot
        self._refusals.clear()
        with contained:
            if context.request.remote:
                if reply.input_tokens and not self._unavailable:
                    self._report(reply.input_tokens, projected=False)
                return
            if reply.input_tokens:
                context.count(reply.input_tokens, snapshot.window)
            size, reads = context.add(reply.messages)
            # After a tool call the next request brings a reading of its own, so a calm one can wait.
            calm = size <= snapshot.marks.threshold and not (snapshot.rescues or snapshot.just_trimmed)
            if not (calm and any(read.calls for read in reads)):
                self._report(size, projected=False)

    def recover(self, error: BaseException) -> bool:
        """The request failed. Returns whether to `prepare` and send it again; otherwise raise the error."""
        return run(self._recover(error))

    async def arecover(self, error: BaseException) -> bool:
        return await arun(self._recover(error))

    def ended(self, history: Sequence[M]) -> None:
        """Before leaving a turn, give the history as it leaves it, if more than a reply was added."""
        with contained:
            if self._context.history.messages and not self._context.request.remote:
                size = self._context.end_turn(history)
                if size != self.driver.snapshot.size:
                    self._report(size, projected=True)

    # The summary and the stubs.

    @property
    def summary(self) -> Summary | None:
        """The summary in the request that was last prepared, if the host's own history lacks it."""
        cover = self._context.view.cover
        return cover.summary if cover and cover.at is None else None

    @property
    def replaced(self) -> int:
        """How many messages at the start of that request's `shown` the summary stands for, or splits."""
        return self._context.view.replaced

    def compacted(self, history: Sequence[M]) -> list[M]:
        """`history` with its summary in place, for a host to keep. The messages that stay are its own."""
        context = self._context
        with contained:
            if context.awaits_summary(history):
                ledger = Ledger(context.dialect, history)
                return View(ledger, ledger, context.memory, context.language).compacted()
        return list(history)

    def adopt(self, covered: Sequence[M], text: str) -> None:
        """Take a summary of `covered`, the start of the history, that was stored in another form."""
        context = self._context
        body = texts.say(context.language, "summary", summary=text)
        summary = Summary(body, Ledger(context.dialect, covered).digests[-1])
        context.remember(evolve(context.memory, summaries=[summary]))

    def read_back(self, id: str, page: int = 1) -> str:
        """The body of the tool that reads a trimmed result."""
        context = self._context
        if self._fetch and not context.history.messages:  # the turn was resumed at a tool call
            context.take(Request(self._fetch() or (), model=context.memory.meter.model))
        return context.read_back(id, page, min(PAGE, self.driver.snapshot.window // 4 or PAGE))

    def branch(self) -> "Conversation[M]":
        """A stand-in for a run that overlaps another. It has the summaries so far, and is only rescued."""
        snapshot = self.driver.snapshot
        options = Options(policy=evolve(snapshot.policy, enabled=False), window=snapshot.window or None)
        branch = Conversation(self.name, self._context.dialect, self._summariser, options, keep=self._keep)
        branch.load(self.dump())
        return branch

    # The record.

    def dump(self) -> dict[str, Any]:
        return self._context.memory.dump()

    def load(self, record: dict[str, Any] | None) -> None:
        self._context.remember(Memory.load(record) if record else Memory())
        self._context.forget_turn()
        self._first = True
        if self.portable:
            self.release()

    def release(self) -> None:
        """Free the messages that are held. `fetch` serves until the next turn reads them all again."""
        self._context.release()

    # Inside a turn.

    def _observe(
        self, before: fsm.Snapshot, event: fsm.Event, after: fsm.Snapshot, actions: Sequence[fsm.Action]
    ) -> None:
        self._context.language = after.policy.language
        if before.turn == "idle" != after.turn:
            self._first = True
        if self._observer:
            self._observer(before, event, after, actions)

    def _call(
        self, request: Request[M], send: Callable[[list[M]], Any], read: Callable[[Any], Reply[M]]
    ) -> Steps[Any]:
        while True:
            sending = partial(send, (yield from self._prepare(request)))
            try:
                response = yield Call(sending, sending)
            except Exception as error:
                if (yield from self._recover(error)):
                    continue
                raise
            with contained:
                self.answered(read(response))
            return response

    def _prepare(self, request: Request[M]) -> Steps[list[M]]:
        with contained:
            if request.remote:
                self._context.request = request
            else:
                self._weigh(request)
                while (yield self._make_room(refused=False)):
                    self._report(self._context.size(), projected=True)
                return self._outgoing()
        return list(request.history if request.shown is None else request.shown)

    def _weigh(self, request: Request[M]) -> None:
        """Report the size. Before a mark is passed, look for an edit in place."""
        context, snapshot = self._context, self.driver.snapshot
        if self._first:
            self._first = False
            self._refusals.clear()
            context.begin_turn(request)
        else:
            context.take(request)
        size, marks = context.size(), snapshot.marks
        if size > marks.limit or size > marks.threshold >= snapshot.size:
            context.reread()
            size = context.size()
        self._report(size, projected=True)

    def _outgoing(self) -> list[M]:
        context, memory = self._context, self._context.memory
        if memory.unused:
            memory.unused = False
            if not ((cover := context.view.cover) and cover.summary.seal == memory.summaries[-1].seal):
                self.driver.tell(texts.say(context.language, "summary_dropped"))
        takes_notice = any(entry.read.role != "reply" for entry in context.history.entries[-1:])
        return context.outgoing(self.driver.take_notice() if takes_notice else None)

    def _recover(self, error: BaseException) -> Steps[bool]:
        with contained:
            context, verdict, earlier = self._context, judge(error), self._refusals
            memory = context.memory
            if not verdict or context.request.remote or not context.history.entries:
                return False
            if verdict == "thinking":
                if verdict in earlier or not any(entry.read.thinking for entry in context.history.entries):
                    return False
                earlier.add(verdict)
                memory.binds = True
                context.past_changed()
                return True
            if verdict == "too-long":
                context.reread()
                memory.meter.refused(
                    context.size(), stated_limit(error), self.driver.snapshot.marks.threshold
                )
                self._report(context.size(), projected=True)
            elif "guess" in earlier or context.size() <= self.driver.snapshot.marks.threshold:
                return False
            earlier.add("too-long")
            cured: bool = yield self._make_room(refused=True)
            if verdict == "unknown" and context.memory is not memory:  # a summary, where a trim is free
                earlier.add("guess")
            return cured
        return False

    def _make_room(self, refused: bool) -> Call:
        given: dict[str, Any] = {"refused": refused, "trimmable": self._context.trimmable}
        return Call(partial(self.driver.make_room, **given), partial(self.driver.amake_room, **given))

    def _report(self, tokens: int, projected: bool) -> None:
        request, limit = self._context.request, self._context.memory.meter.limit
        window = input_limit(request.model, request.window)
        self.driver.usage(
            tokens, window=window, max_output=request.max_output, limit=limit, projected=projected
        )

    # A compaction, which the driver never runs beside a turn's step.

    def _compact(self, job: Compaction) -> Compacted:
        job.stoppable = self._summariser.stoppable
        return run(self._compaction(job))

    async def _acompact(self, job: Compaction) -> Compacted:
        return await arun(self._compaction(job))

    def _compaction(self, job: Compaction) -> Steps[Compacted]:
        context, stored = self._context, None
        if context.request.remote:
            self._unavailable = True
            return "unavailable"
        late = job.reason in ("user", "confirmed")  # so the history may have been changed since its turn
        if self._fetch and (late or not context.history.messages):
            stored = yield Call(self._fetch, partial(asyncio.to_thread, self._fetch))
        view = context.detached_view(stored)
        if not view.history.entries:
            return "busy"  # the next turn brings the messages
        turn, refused = context.turn_start(view.history), "too-long" in self._refusals
        compactor = Compactor(view, self.driver.snapshot, turn, context.request.overhead, self._keep, refused)
        try:
            memory, size = yield from compactor.run(self._summariser, job)
        except Declined as declined:
            return declined.outcome
        with job.commit():
            context.remember(memory)
        return size
