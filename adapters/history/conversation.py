"""One conversation of a host that shows us its messages.

    with conversation.turn():
        response = conversation.call(Request(messages), send, read)  # for each step

A host with separate hooks uses the parts of `call`: `prepare`, then `answered` or `recover`.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from attrs import evolve, frozen

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Compacted, Compaction
from idlecompact.adapters.driver.gate import Turn
from idlecompact.adapters.history.compaction import Compactor
from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.history.dialect import Dialect, M
from idlecompact.adapters.history.ledger import Ledger, estimate
from idlecompact.adapters.history.memory import Memory, Summary
from idlecompact.adapters.history.meter import Meter, input_limit
from idlecompact.adapters.history.refusals import judge, stated_limit
from idlecompact.adapters.history.steps import Call, Steps, arun, run
from idlecompact.adapters.history.store.driver import Options, StoredDriver
from idlecompact.adapters.history.summariser import Declined, Summariser
from idlecompact.adapters.history.view import View
from idlecompact.fsm.policy import Language

R = TypeVar("R")  # a host's response

PAGE = 8000  # the characters of a trimmed result that are read back at once, in a window that has the room


@frozen
class Request(Generic[M]):
    """A model call that is about to be made."""

    history: Sequence[M]  # as the host keeps it
    shown: Sequence[M] | None = None  # as other middleware would have it sent, if that may differ
    overhead: int = 0  # `estimate_tokens` of the tools, and of instructions that are not in the messages
    model: str = ""
    window: int | None = None
    max_output: int | None = None
    can_read_back: bool = True  # the model has the tool that reads a trimmed result
    remote: bool = False  # the provider keeps the history, so no summary of ours could shrink it


class Reply(NamedTuple, Generic[M]):
    """What a call brought. Give no `input_tokens` if the provider summed them over passes of its own."""

    messages: Sequence[M] = ()
    input_tokens: int | None = None  # cached ones included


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
        self._dialect, self._summariser, self._keep, self._fetch = dialect, summariser, keep, fetch
        self._memory = Memory()
        self._history, self._shown = Ledger(dialect), Ledger(dialect)
        self._view: View[M] | None = None
        self._request: Request[M] = Request(())  # the last one
        self._added: Sequence[M] = ()  # what has come after it
        self._estimate = 0  # of it
        self._arrival: str | None = None  # the history's end at this turn's first request
        self._first = True  # the next request is its turn's first
        self._refused = False
        self._guessed: set[str] = set()  # the doubtful cures that this step has had
        self._unavailable = False  # it was said that a remote history cannot be compacted
        compact = self._acompact if inspect.iscoroutinefunction(summariser.write) else self._compact
        self._observer = options.get("observer")
        watched = options | Options(observer=self._observe)
        self.driver = StoredDriver(compact, content=self, name=name, trim=self._trim, **watched)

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
        self._added, self._refused = reply.messages, False
        self._guessed.clear()
        with contained:
            meter, window = self._memory.meter, self.driver.snapshot.window
            if self._request.remote:
                if reply.input_tokens and not self._unavailable:
                    self._report(reply.input_tokens, projected=False)
                return
            if reply.input_tokens and self._view:
                meter.take(self._estimate, reply.input_tokens, window, self._view.opaque)
            self._report(meter.size(self._estimate + self._size(reply.messages)), projected=False)

    def recover(self, error: BaseException) -> bool:
        """The request failed. Returns whether to `prepare` and send it again; otherwise raise the error."""
        return run(self._recover(error))

    async def arecover(self, error: BaseException) -> bool:
        return await arun(self._recover(error))

    def ended(self, history: Sequence[M]) -> None:
        """Before leaving a turn, give the history as it leaves it, if more than a reply was added."""
        with contained:
            if self._view and not self._request.remote:
                count = len(self._history.messages)
                if self._dialect.stamps(history[:count]) == self._dialect.stamps(self._history.messages):
                    self._added = history[count:]
                    tokens = self._estimate + self._size(self._added)
                else:
                    tokens = self._measure(evolve(self._request, history=history, shown=None))
                self._report(self._memory.meter.size(tokens), projected=True)

    # The summary and the stubs.

    @property
    def summary(self) -> Summary | None:
        """The summary in the request that was last prepared, if the host's own history lacks it."""
        cover = self._view and self._view.cover
        return cover.summary if cover and cover.at is None else None

    @property
    def replaced(self) -> int:
        """How many messages at the start of that request's `shown` the summary stands for, or splits."""
        return self._view.replaced if self._view else 0

    def compacted(self, history: Sequence[M]) -> list[M]:
        """`history` with its summary in place, for a host to keep. The messages that stay are its own."""
        if self._memory.summaries:
            with contained:
                ledger = Ledger(self._dialect, history)
                return View(ledger, ledger, self._memory, self._language).compacted()
        return list(history)

    def adopt(self, covered: Sequence[M], text: str) -> None:
        """Take a summary of `covered`, the start of the history, that was stored in another form."""
        body = texts.say(self._language, "summary", summary=text)
        self._memory.summaries = [Summary(body, Ledger(self._dialect, covered).digests[-1])]
        self._view = None

    def read_back(self, id: str, page: int = 1) -> str:
        """The body of the tool that reads a trimmed result."""
        view, language = self._view, self._language
        if not view and (history := self._fetch and self._fetch()):  # the turn was resumed at a tool call
            view = View(ledger := Ledger(self._dialect, history), ledger, self._memory, language)
        results = dict(view.results(len(view.history.entries))) if view else {}
        if id not in results:
            return texts.say(language, "no_such_output", id=id)
        text, size = results[id].entry.read.text, min(PAGE, self.driver.snapshot.window // 4 or PAGE)
        pages = -(-len(text) // size)
        if not 1 <= page <= pages:
            return texts.say(language, "no_such_page", pages=pages)
        return texts.say(language, "page", text=text[(page - 1) * size : page * size], page=page, pages=pages)

    def branch(self) -> "Conversation[M]":
        """A stand-in for a run that overlaps another. It has the summaries so far, and is only rescued."""
        snapshot = self.driver.snapshot
        options = Options(policy=evolve(snapshot.policy, enabled=False), window=snapshot.window or None)
        branch = Conversation(self.name, self._dialect, self._summariser, options, keep=self._keep)
        branch._memory = deepcopy(self._memory)
        return branch

    # The record.

    def dump(self) -> dict[str, Any]:
        return self._memory.dump()

    def load(self, record: dict[str, Any] | None) -> None:
        self._memory, self._view = Memory.load(record) if record else Memory(), None
        self._first, self._arrival = True, None
        if self.portable:
            self.release()

    def release(self) -> None:
        """Free the messages that are held. `fetch` serves until the next turn reads them all again."""
        self._history, self._shown = Ledger(self._dialect), Ledger(self._dialect)
        self._request, self._added, self._view = evolve(self._request, history=(), shown=None), (), None

    # Inside a turn.

    def _observe(
        self, before: fsm.Snapshot, event: fsm.Event, after: fsm.Snapshot, actions: Sequence[fsm.Action]
    ) -> None:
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
                self._request = request
            else:
                self._weigh(request)
                while (yield self._make_room(refused=False)):
                    self._weigh(request)
                return self._outgoing()
        return list(request.history if request.shown is None else request.shown)

    def _weigh(self, request: Request[M]) -> None:
        """Report the size. An edit in place is looked for before anything is done on the strength of it."""
        memory, first = self._memory, self._first
        if request.model != memory.meter.model:
            memory.meter = Meter(request.model)
        size = memory.meter.size(self._measure(request, afresh=first and bool(memory.summaries)))
        if size > self.driver.snapshot.marks.limit:
            size = memory.meter.size(self._measure(request, afresh=True))
        if first:
            self._first, self._arrival = False, self._history.digests[-1]
            self._guessed.clear()
        self._report(size, projected=True)

    def _measure(self, request: Request[M], afresh: bool = False) -> int:
        history = shown = self._history
        grown = history.update(request.history, afresh)
        stamps = self._dialect.stamps
        if request.shown is not None and stamps(request.shown) != stamps(request.history):
            (shown := self._shown).update(request.shown, afresh)
        view = self._view
        if not (view and grown and shown is view.shown is history) or self._first:
            view = self._view = View(history, shown, self._memory, self._language)
        self._request, self._added = request, ()
        self._estimate = request.overhead + view.estimate()
        return self._estimate

    def _outgoing(self) -> list[M]:
        """Note what this request is built on, and give it any notice that is waiting."""
        memory, view, history = self._memory, self._view, self._history
        assert view
        summary = view.cover and view.cover.summary
        if memory.unused:
            memory.unused = False
            if not summary or summary.text != memory.summaries[-1].text:
                self.driver.tell(texts.say(self._language, "summary_dropped"))
        basis = (f"{summary.end}{len(summary.body)}" if summary else "") + memory.trimmed * bool(view.trimmed)
        if basis != memory.basis:
            memory.basis = basis
            self._past_changed()
        last = history.entries[-1].read.role if history.entries else "reply"
        if last != "reply" and (notice := self.driver.take_notice()):
            found = {name: text for name, text in memory.notices.items() if history.find(name)}
            memory.notices, self._view = found | {history.digests[-1]: notice}, None
        if not self._view:
            self._measure(self._request)
        assert self._view
        return self._view.messages()

    def _past_changed(self) -> None:
        """The replies so far were written after another past than the one that is sent from now on."""
        entries, end = self._history.entries, self._view.end if self._view else 0
        last = next(
            (i + 1 for i in reversed(range(end, len(entries))) if entries[i].read.role == "reply"), end
        )
        self._memory.changed, self._view = self._history.digests[last], None

    def _recover(self, error: BaseException) -> Steps[bool]:
        with contained:
            verdict, memory, snapshot = judge(error), self._memory, self.driver.snapshot
            if not verdict or verdict in self._guessed or not self._view or self._request.remote:
                return False
            if verdict == "thinking":
                self._guessed.add(verdict)
                memory.binds = True
                self._past_changed()
                return any(entry.read.thinking for entry in self._history.entries)
            if verdict == "too-long":
                memory.meter.limit = stated_limit(error) or memory.meter.limit
                self._report(memory.meter.size(self._estimate), projected=True)
            elif memory.meter.size(self._estimate) <= snapshot.marks.threshold:
                return False
            self._refused = True
            cured: bool = yield self._make_room(refused=True)
            if (
                verdict == "unknown" and self._memory is not memory
            ):  # one summary is all that a guess is worth
                self._guessed.add(verdict)
            return cured
        return False

    def _make_room(self, refused: bool) -> Call:
        given: dict[str, Any] = {"refused": refused, "trimmable": self._trimmable}
        return Call(partial(self.driver.make_room, **given), partial(self.driver.amake_room, **given))

    def _trimmable(self) -> int:
        view, meter = self._view, self._memory.meter
        if not (view and self._request.can_read_back):
            return 0
        results = view.results(self._turn_start(view.history))
        saving = sum(view.saving(name, row.entry) for name, row in results if row.place >= view.trimmed)
        return meter.size(self._estimate) - meter.size(self._estimate - saving)

    def _trim(self) -> None:
        self._memory.trimmed, self._view = self._history.digests[self._turn_start(self._history)], None

    def _turn_start(self, history: Ledger[M]) -> int:
        """Prompts that came in the middle of the turn do not start another."""
        place = history.find(self._arrival or "")
        if place is None:
            kept = history.opening > history.start + 1 and self.driver.snapshot.turn != "idle"
            place = history.opening if kept else len(history.entries)
        return history.prompts_before(place)

    def _report(self, tokens: int, projected: bool) -> None:
        request, limit = self._request, self._memory.meter.limit
        window = input_limit(request.model, request.window)
        self.driver.usage(
            tokens, window=window, max_output=request.max_output, limit=limit, projected=projected
        )

    def _size(self, messages: Sequence[M]) -> int:
        dialect = self._dialect
        return sum(estimate(dialect.read(part)) for message in messages for part in dialect.split(message))

    @property
    def _language(self) -> Language:
        return self.driver.snapshot.policy.language

    # A compaction, which the driver never runs beside a turn's step.

    def _compact(self, job: Compaction) -> Compacted:
        job.stoppable = self._summariser.stoppable
        return run(self._compaction(job))

    async def _acompact(self, job: Compaction) -> Compacted:
        return await arun(self._compaction(job))

    def _compaction(self, job: Compaction) -> Steps[Compacted]:
        request, snapshot, added = self._request, self.driver.snapshot, self._added
        if request.remote:
            self._unavailable = True
            return "unavailable"
        messages = [*self._history.messages, *added]
        if self._fetch and (
            not messages or job.reason in ("user", "confirmed")
        ):  # they may have changed since
            messages = (yield Call(self._fetch, partial(asyncio.to_thread, self._fetch))) or messages
        if not messages:
            return "busy"  # the next turn brings them
        history = shown = Ledger(self._dialect, messages)
        if self._view and self._view.shown is self._shown:
            shown = Ledger(self._dialect, [*self._shown.messages, *added])
        view = View(history, shown, self._memory, self._language)
        turn = self._turn_start(history)
        compactor = Compactor(view, self._memory, snapshot, turn, request.overhead, self._keep, self._refused)
        try:
            memory, size = yield from compactor.run(self._summariser, job)
        except Declined as declined:
            return declined.args[0]  # type: ignore[no-any-return]
        with job.commit():
            self._memory, self._view = memory, None
        return size
