"""Feeds one conversation's machine and carries out its actions: callbacks, the timer and the gate.

Everything happens under one lock, which no callback holds and nothing waits under. A caller that must
wait is given a future, so the same logic serves threads and asyncio.

Events go through one loop, `_drain`, which is never re-entered: an event that an observer sends joins
the queue. Only when the queue is empty does anything start, so nothing starts that is already called off.
"""

import asyncio
import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any
from weakref import WeakSet

import attrs

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import (
    CompactCallback,
    Compaction,
    Confirm,
    Listener,
    Notice,
    NotifyCallback,
    Question,
    answer_of,
    log,
    log_failure,
    outcome_of,
)
from idlecompact.adapters.driver.gate import Gate, Turn
from idlecompact.adapters.driver.jobs import Job, signal
from idlecompact.adapters.driver.telemetry import CompactionSpan
from idlecompact.adapters.driver.timers import Timer, timer

Observer = Callable[[fsm.Snapshot, fsm.Event, fsm.Snapshot, Sequence[fsm.Action]], object]

WIND_DOWN = 1.0  # seconds that an aborted callback gets to return, before turns go on without it


@attrs.define(eq=False)
class Engine:
    name: str
    snapshot: fsm.Snapshot
    compact: CompactCallback | None
    notify: NotifyCallback | None
    confirm: Confirm
    clock: Callable[[], float]
    observers: list[Observer]

    lock: threading.RLock = attrs.Factory(threading.RLock)
    gate: Gate = attrs.Factory(Gate)
    listeners: list[Listener] = attrs.Factory(list)
    compact_loop: asyncio.AbstractEventLoop | None = None
    model_notice: str | None = None
    compactions: int = 0  # that succeeded
    trims: int = 0

    _events: deque[fsm.Event] = attrs.Factory(deque)
    _draining: bool = False
    _loop: asyncio.AbstractEventLoop | None = None  # of the last `async with`, where coroutines run
    _skew: float = 0  # how far a restored snapshot's clock was ahead of ours
    _timer: Timer | None = None
    _timer_at: float | None = None
    _paused: Future[None] | None = None
    _until_quiet: Future[None] | None = None

    _to_compact: fsm.Compact | None = None  # waits for an aborted call to wind down
    _compacting: Job | None = None  # while it is set, the gate is shut
    _to_ask: Question | None = None
    _asking: Job | None = None
    _news: deque[Notice | Question] = attrs.Factory(deque)  # for the listeners
    _notices: deque[Notice] = attrs.Factory(deque)  # for `notify`
    _notifying: Job | None = None

    def __attrs_post_init__(self) -> None:
        _engines.add(self)

    def now(self) -> float:
        return self.clock() + self._skew

    def send(self, kind: Callable[..., fsm.Event], *fields: Any) -> None:
        """Stamp an event, run the machine on it and carry out the actions."""
        with self.lock:
            self._drain(kind(self.now(), *fields))

    def submit(self, event: fsm.Event) -> fsm.Snapshot:
        """Send an event whose sender wants a reply. Returns the snapshot that the event meets."""
        with self.lock:
            met = self.look()
            self._drain(event)
            return met

    def look(self) -> fsm.Snapshot:
        """The snapshot, as it will be after the events that are queued."""
        with self.lock:
            snapshot = self.snapshot
            for event in self._events:
                snapshot = fsm.step(snapshot, event)[0]
            return snapshot

    def tell(self, notice: Notice) -> None:
        with self.lock:
            self._news.append(notice)
            if self.notify:
                self._notices.append(notice)
            self._drain()

    def configure(self, settings: dict[str, Any]) -> None:
        with self.lock:
            self.send(fsm.Configure, self.look().policy.to_dict() | settings)

    def restore(self, snapshot: fsm.Snapshot) -> None:
        with self.lock:
            self.replace(attrs.evolve(snapshot, policy=self.snapshot.policy))
            self.send(fsm.TurnStarted if self.gate.started else fsm.Restarted)

    def replace(self, snapshot: fsm.Snapshot) -> None:
        """Take another snapshot, and call off what was under way for the old one."""
        self._abort()
        self._withdraw()
        self.snapshot, self._skew = snapshot, max(0, snapshot.now - self.clock())

    def close(self) -> None:
        with self.lock:
            self._notices.clear()
            if self._notifying:
                self._notifying.cancel()
            self._notifying = self.model_notice = None
            self._drain(fsm.Closed(self.now()))

    def exiting(self) -> None:
        """Daemon threads are about to be stopped: let a commit finish, and let no other begin."""
        if job := self._compacting:
            job.argument.seal(timeout=5 * WIND_DOWN)

    def forked(self) -> None:
        """Forget the work of threads that the child does not have. The parent goes on with it."""
        self.lock, self._draining, self.gate.queue = threading.RLock(), False, []
        self._to_compact = self._compacting = self._to_ask = self._asking = self._notifying = None
        self._paused = self._until_quiet = self._loop = self.compact_loop = None
        self._notices.clear()
        if (turn := self.gate.holder) and turn.owner is not threading.current_thread():
            self.gate.remove(turn)

    # The loop.

    def _drain(self, *events: fsm.Event) -> None:
        self._events.extend(events)
        if self._draining:
            return
        try:
            self._draining = True
            while self._events or self._advance():
                if self._events:
                    self._step(self._events.popleft())
        except KeyboardInterrupt:
            if self._compacting and not self._compacting.started:  # it would keep the gate shut
                self._abort()
            timer(0, partial(self.send, fsm.Tick))  # others may be waiting for what was cut short
            raise
        finally:
            self._draining = False

    def _step(self, event: fsm.Event) -> None:
        before = self.snapshot
        self.snapshot, actions = fsm.step(before, event)
        for action in actions:
            self._carry_out(action)
        if before.state == "awaiting-confirmation" != self.snapshot.state:
            self._withdraw()  # it may have been answered through `answer`
        if self.model_notice and self.snapshot.state == "normal":
            self.model_notice = None  # it was never taken, and is no longer true
        for observer in self.observers:
            _guarded("an observer", observer, before, event, self.snapshot, actions)

    def _carry_out(self, action: fsm.Action) -> None:
        """`pause` and `resume` show in the snapshot, and the sender works out a `reply`."""
        match action:
            case fsm.Warn() | fsm.Report():
                words = texts.words(action, self.snapshot.policy.language)
                self.model_notice = words.get("notice", self.model_notice)
                self.tell(Notice(words["text"], action, self.name))
            case fsm.Ask():
                self._to_ask = Question.of(action, self.snapshot.policy.language, self.name)
            case fsm.Withdraw():
                self._withdraw()
            case fsm.Compact():
                self._to_compact = action
            case fsm.Abort():
                self._abort()
            case fsm.Trim():
                self.trims += 1

    def _advance(self) -> bool:
        """Start the next thing, or return false if there is none. A compaction goes before a turn."""
        gate, free = self.gate, not self._compacting
        if self._news:
            news = self._news.popleft()
            for listener in list(self.listeners):
                _guarded("a listener", listener, news)
        elif free and self._to_compact:
            self._start_compaction(self._to_compact)
        elif free and self._paused and self.snapshot.turn != "paused":
            paused, self._paused = self._paused, None
            paused.set_result(None)
        elif free and gate.queue and not gate.holder and not self.saving:
            gate.pick()
            self._start_turn()
        elif self._to_ask:
            self._ask(self._to_ask)
        elif self._notices and not self._notifying:
            self._start_notice(self._notices.popleft())
        elif self._until_quiet and self.quiet:
            quiet, self._until_quiet = self._until_quiet, None
            quiet.set_result(None)
        else:
            if self.snapshot.wake_at != self._timer_at:
                self._set_timer(self.snapshot.wake_at)
            return False
        return True

    def _set_timer(self, at: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if at is None else timer(at - self.now(), self._wake)
        self._timer_at = at

    def _wake(self) -> None:
        with self.lock:
            self._set_timer(None)  # so that a tick that comes early sets it again
            self.send(fsm.Tick)

    # Turns.

    def enter(self, turn: Turn, loop: asyncio.AbstractEventLoop | None) -> None:
        """Queue a turn, and start it if nothing is in the way. Call `leave` whatever happens."""
        self.gate.join(turn)
        self._loop = loop
        if (job := self._compacting) and job.stranded and not job.argument.committing:
            self._abort()
            job.end("busy", None)
        if self.gate.holder or self._compacting:
            turn.behind = "turn" if self.gate.holder else "compaction"
        if self._can_give_way():
            self.send(fsm.Prompted)
        self._drain()

    def leave(self, turn: Turn, ended: bool) -> None:
        """Give up the running turn, or a place in the queue. A second call does nothing."""
        with self.lock:
            running = turn is self.gate.holder and self.gate.started
            self.gate.remove(turn)
            if running:
                self._end_turn(fsm.TurnEnded(self.now(), turn.stopped, turn.last) if ended else None)
            self._drain()

    def obstacle(self, turn: Turn) -> str:
        """What a waiting turn is waiting for, in words."""
        return str(self.gate.holder or "a compaction")

    def _start_turn(self) -> None:
        self.gate.start()
        self.send(fsm.TurnStarted)

    def _end_turn(self, event: fsm.TurnEnded | None) -> None:
        if event:
            self._drain(event)

    def _can_give_way(self) -> bool:
        job = self._compacting
        return bool(job and job.argument.stoppable and not job.argument.committing and not self.gate.holder)

    def pause(self, refused: bool, trimmable: int) -> Future[None]:
        """Stop the turn between steps. The future is done once it may go on."""
        with self.lock:
            paused = self._paused = self._paused or signal()
            self.send(fsm.Paused, refused, trimmable)
            return paused

    def must_pause(self) -> bool:
        return self._paused is not None or self.snapshot.turn == "pausing"

    def unpause(self) -> None:
        """The turn has stopped waiting. If that was early, it is busy again and the rescue must give way."""
        with self.lock:
            if self.snapshot.turn == "paused":
                self.send(fsm.TurnStarted)

    # Rest.

    @property
    def saving(self) -> bool:
        """Whether a store is being read or written."""
        return False

    def until_saved(self) -> Future[None] | None:
        return None

    @property
    def quiet(self) -> bool:
        return not (self._compacting or self._asking or self._notifying or self.saving)

    def until_quiet(self) -> Future[None]:
        """A future that is done once no callback is running."""
        with self.lock:
            future = self._until_quiet = self._until_quiet or signal()
            self._drain()
            return future

    # The callbacks.

    def _start_compaction(self, action: fsm.Compact) -> None:
        self._to_compact = None
        if self.compact is None:
            self.send(fsm.Finished, action.ticket, "unavailable")
            return
        for turn in () if self.gate.holder else self.gate.queue:
            turn.behind = "compaction"
        compaction = Compaction(action.reason, action.note)
        span = CompactionSpan(self.name, action.reason, self.snapshot.size)

        def ended(result: Any, error: BaseException | None) -> None:
            with self.lock:
                if job is self._compacting:
                    self._compacting = None
                    finished = fsm.Finished(self.now(), action.ticket, *outcome_of(compaction, result, error))
                    self._end_compaction(compaction, finished, partial(span.end, error=error))

        job = Job(self.compact, compaction, self.compact_loop or self._loop, ended, span.context)
        compaction.stoppable = job.asynchronous
        self._compacting = job
        job.start()

    def _end_compaction(
        self, compaction: Compaction, finished: fsm.Finished, count: Callable[[str, int | None], None]
    ) -> None:
        wanted = not compaction.aborted.is_set()
        self.compactions += finished.outcome == "compacted" and (wanted or compaction.committed)
        if wanted:
            count(finished.outcome, finished.tokens)
            self.send(fsm.Finished, finished.ticket, finished.outcome, finished.tokens, finished.detail)
        elif compaction.committed:  # called off, but too late
            count("compacted", finished.tokens)
            self.send(fsm.CompactedElsewhere)
        else:
            count("aborted", None)
            if self.snapshot.state == "compacting" and self.snapshot.ticket == finished.ticket:
                self.send(fsm.Finished, finished.ticket, "busy")  # the machine did not call it off; we did
            self._drain()

    def _abort(self) -> None:
        self._to_compact = None
        job = self._compacting
        if job is None or job.argument.aborted.is_set():
            return
        compaction: Compaction = job.argument

        def abandon() -> None:
            if compaction.seal(timeout=0) and not compaction.committing:
                job.cancel()
                job.end("failed", None)
            else:
                timer(0.01, abandon)

        compaction.aborted.set()
        timer(WIND_DOWN, abandon)
        job.cancel(unless=lambda: compaction.committing)

    def _ask(self, question: Question) -> None:
        self._to_ask, ticket = None, question.action.ticket
        if self.confirm is None:
            self.send(fsm.Answered, ticket, "nobody")
            return
        self._news.append(question)
        if self.confirm == "deferred":
            return

        def answered(answer: object, error: BaseException | None) -> None:
            with self.lock:
                if job is self._asking:
                    self._asking = None
                    self.send(fsm.Answered, ticket, answer_of(answer, error))

        job = self._asking = Job(self.confirm, question, self._loop, answered)
        job.start()

    def _withdraw(self) -> None:
        job, self._asking, self._to_ask = self._asking, None, None
        if job:
            job.argument.withdrawn.set()
            job.cancel()

    def _start_notice(self, notice: Notice) -> None:
        def shown(_: object, error: BaseException | None) -> None:
            log_failure("notify", error)
            with self.lock:
                if job is self._notifying:
                    self._notifying = None
                    self._drain()

        assert self.notify is not None
        job = self._notifying = Job(self.notify, notice, self._loop, shown)
        job.start()


def _guarded(what: str, callback: Callable[..., object], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:  # noqa: BLE001 - it must not fail the turn
        log.exception("%s failed", what)


_engines: WeakSet[Engine] = WeakSet()


@atexit.register
def _exiting() -> None:
    for engine in list(_engines):
        engine.exiting()


def _forked() -> None:
    for engine in list(_engines):
        engine.forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)
