"""Carries out the machine's actions for one conversation: callbacks, the timer and the turn gate.

Everything happens under one lock, which no callback holds and nothing waits under. A caller that must
wait is given a future, so the same logic serves threads and asyncio.
"""

import asyncio
import atexit
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any
from weakref import WeakSet

import attrs

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import (
    CompactCallback,
    Compaction,
    ConfirmCallback,
    Notice,
    NotifyCallback,
    Question,
)
from idlecompact.adapters.driver.jobs import Job, signal, timer
from idlecompact.adapters.driver.results import answer_of, log, log_failure, outcome_of
from idlecompact.fsm.quiet import quiet_readings

Observer = Callable[[fsm.Snapshot, fsm.Event, fsm.Snapshot, Sequence[fsm.Action]], object]

WIND_DOWN = 1.0  # seconds that an aborted callback gets to return, before turns go on without it

_compactions: WeakSet[Compaction] = WeakSet()


@atexit.register
def _seal_all() -> None:
    """Daemon threads are about to be stopped: let a commit finish, and let no other begin."""
    for compaction in list(_compactions):
        compaction.seal(timeout=5 * WIND_DOWN)


@attrs.define(eq=False)
class Engine:
    name: str
    snapshot: fsm.Snapshot
    compact: CompactCallback | None
    notify: NotifyCallback | None
    confirm: ConfirmCallback | None
    clock: Callable[[], float]
    observers: list[Observer]
    every_reading: bool  # whether they must see even the readings that decide nothing

    lock: threading.RLock = attrs.Factory(threading.RLock)
    model_notice: str | None = None
    compactions: int = 0  # that succeeded

    _loop: asyncio.AbstractEventLoop | None = None  # of the last `async with`, where coroutines run
    _skew: float = 0  # how far a restored snapshot's clock was ahead of ours
    _quiet: range = range(0)  # readings that may be held
    _unsent: int = 0  # the last of them
    _timer: threading.Timer | None = None
    _timer_at: float | None = None

    _turn: object = None  # the one that is running
    _queued: dict[object, Future[None]] = attrs.Factory(dict)  # in order of arrival
    _paused: Future[None] | None = None
    _until_quiet: Future[None] | None = None

    _to_compact: fsm.Compact | None = None  # waits for an aborted call to wind down
    _compacting: Job | None = None  # while it is set, the gate is shut
    _wind_down: threading.Timer | None = None
    _asking: Job | None = None
    _notifying: Job | None = None
    _notices: deque[Notice] = attrs.Factory(deque)

    def send(self, kind: Callable[..., fsm.Event], *fields: Any) -> tuple[fsm.Action, ...]:
        """Stamp an event, run the machine on it and carry out the actions."""
        with self.lock:
            self.catch_up()
            actions = self._step(kind, *fields)
            for action in actions:
                self._carry_out(action)
            if self.model_notice and self.snapshot.state == "normal":
                self.model_notice = None  # it was never taken, and is no longer true
            self._advance()
            return actions

    def read(
        self, tokens: int, window: int | None, max_output: int | None, host_limit: int | None, projected: bool
    ) -> None:
        """Send a `Usage`, or hold it until the next event if it decides nothing."""
        with self.lock:
            known = self.snapshot
            if (
                type(tokens) is int
                and tokens in self._quiet
                and window in (None, known.window)
                and max_output in (None, known.max_output)
                and host_limit in (None, known.host_limit)
            ):
                self._unsent = tokens
            else:
                self.send(fsm.Usage, tokens, window, max_output, host_limit, projected)

    def catch_up(self) -> fsm.Snapshot:
        """The snapshot, with any reading that was held."""
        with self.lock:
            if tokens := self._unsent:
                self._unsent = 0
                self._step(fsm.Usage, tokens)  # no actions, and the gate must not move
            return self.snapshot

    def _step(self, kind: Callable[..., fsm.Event], *fields: Any) -> tuple[fsm.Action, ...]:
        before, event = self.snapshot, kind(self.clock() + self._skew, *fields)
        self.snapshot, actions = fsm.step(before, event)
        self._quiet = range(0) if self.every_reading else quiet_readings(self.snapshot)
        for observer in self.observers:
            try:
                observer(before, event, self.snapshot, actions)
            except Exception:  # noqa: BLE001 - it must not fail the turn
                log.exception("an observer failed")
        return actions

    def restore(self, snapshot: fsm.Snapshot) -> None:
        with self.lock:
            self._unsent = 0
            self._abort()
            self._withdraw()
            self.snapshot = attrs.evolve(snapshot, policy=self.snapshot.policy)
            self._skew = max(0, snapshot.now - self.clock())
            self.send(fsm.TurnStarted if self._turn else fsm.Restarted)

    def close(self) -> None:
        with self.lock:
            self._notices.clear()
            if self._notifying:
                self._notifying.cancel()
            self._notifying = self.model_notice = None
            self.send(fsm.Closed)

    # The gate.

    def enter(self, turn: object, loop: asyncio.AbstractEventLoop | None) -> Future[None] | None:
        """Start a turn, or queue it and give a future to wait for. Call `leave` whatever happens."""
        with self.lock:
            self._loop = loop
            if (job := self._compacting) and job.stranded and not job.argument.committing:
                self._abort()
                self._compaction_ended(job, self.snapshot.ticket, "busy", None)
            if self._compacting or self._turn or self._queued:
                return self._queued.setdefault(turn, signal())
            self._start_turn(turn)
            return None

    def leave(self, turn: object, ended: bool) -> None:
        """Give up the running turn, or a place in the queue."""
        with self.lock:
            if turn is not self._turn:
                self._queued.pop(turn, None)
                return
            self._turn = None
            if ended:
                self.send(fsm.TurnEnded)
            else:
                self._advance()

    def _start_turn(self, turn: object) -> None:
        self._turn = turn
        self.send(fsm.TurnStarted)

    def pause(self, refused: bool) -> Future[None] | None:
        """Stop the turn if it was told to pause or was refused. The future is done once it may go on."""
        with self.lock:
            if self._paused is None and not refused and self.snapshot.turn != "pausing":
                return None
            paused = self._paused = self._paused or signal()
            self.send(fsm.Paused, refused)
            return paused

    def unpause(self) -> None:
        """The turn has stopped waiting. If that was early, it is busy again and the rescue must give way."""
        with self.lock:
            if self.snapshot.turn == "paused":
                self.send(fsm.TurnStarted)

    def until_quiet(self) -> Future[None]:
        """A future that is done once no callback is running."""
        with self.lock:
            future = self._until_quiet = self._until_quiet or signal()
            self._advance()
            return future

    @property
    def at_rest(self) -> bool:
        return not (self._turn or self._queued or self._compacting or self._asking or self._notifying)

    def _advance(self) -> None:
        """Start whatever is next: a compaction goes before a waiting turn."""
        if not self._compacting and self._to_compact:
            self._start_compaction(self._to_compact)
        if not self._compacting and self._paused and self.snapshot.turn != "paused":
            paused, self._paused = self._paused, None
            paused.set_result(None)
        if not self._compacting and self._queued and not self._turn:
            admitted = self._queued.pop(turn := next(iter(self._queued)))
            self._start_turn(turn)
            admitted.set_result(None)
        if self._notices and not self._notifying:
            self._start_notice(self._notices.popleft())
        if self._until_quiet and not (self._compacting or self._asking or self._notifying):
            quiet, self._until_quiet = self._until_quiet, None
            quiet.set_result(None)
        if self.snapshot.wake_at != self._timer_at:
            self._set_timer(self.snapshot.wake_at)

    def _set_timer(self, at: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_at = at
        self._timer = None if at is None else timer(at - self.clock() - self._skew, self._wake)

    def _wake(self) -> None:
        with self.lock:
            self._set_timer(None)  # so that a tick that comes early sets it again
            self.send(fsm.Tick)

    # The actions. `pause` and `resume` show in the snapshot, and `reply` goes back to the caller.

    def _carry_out(self, action: fsm.Action) -> None:
        match action:
            case fsm.Warn() | fsm.Report():
                words = texts.words(action, self.snapshot.policy.language)
                self.model_notice = words.get("notice", self.model_notice)
                if self.notify:
                    self._notices.append(Notice(words["text"], action, self.name))
            case fsm.Ask():
                self._ask(action)
            case fsm.Withdraw():
                self._withdraw()
            case fsm.Compact():
                self._to_compact = action
            case fsm.Abort():
                self._abort()

    def _start_compaction(self, action: fsm.Compact) -> None:
        self._to_compact = None
        if self.compact is None:
            self.send(fsm.Finished, action.ticket, "unavailable")
            return
        _compactions.add(compaction := Compaction(action.reason))
        job = self._compacting = Job(
            self.compact,
            compaction,
            self._loop,
            lambda *end: self._compaction_ended(job, action.ticket, *end),
        )
        job.start()

    def _compaction_ended(self, job: Job, ticket: int, result: Any, error: BaseException | None) -> None:
        with self.lock:
            if job is not self._compacting:
                return
            self._compacting = None
            if self._wind_down:
                self._wind_down.cancel()
            compaction: Compaction = job.argument
            finished = outcome_of(compaction, result, error)
            self.compactions += finished[0] == "compacted"
            if self.snapshot.state == "compacting" and not self._to_compact:
                self.send(fsm.Finished, ticket, *finished)
            elif compaction.committed:  # called off, but too late
                self.send(fsm.CompactedElsewhere)
            else:
                self._advance()

    def _abort(self) -> None:
        self._to_compact = None
        job = self._compacting
        if job is None or job.argument.aborted.is_set():
            return
        compaction: Compaction = job.argument
        compaction.aborted.set()
        job.cancel(unless=lambda: compaction.committing)

        def abandon() -> None:
            compaction.seal()
            job.cancel()
            self._compaction_ended(job, 0, "failed", None)

        self._wind_down = timer(WIND_DOWN, abandon)

    def _ask(self, ask: fsm.Ask) -> None:
        if self.confirm is None:
            self.send(fsm.Answered, ask.ticket, "nobody")
            return

        def answered(answer: object, error: BaseException | None) -> None:
            with self.lock:
                if job is self._asking:
                    self._asking = None
                    self.send(fsm.Answered, ask.ticket, answer_of(answer, error))

        words = texts.words(ask, self.snapshot.policy.language)
        question = Question(f"{words['detail']} {words['text']}".strip(), ask, self.name)
        job = self._asking = Job(self.confirm, question, self._loop, answered)
        job.start()

    def _withdraw(self) -> None:
        job, self._asking = self._asking, None
        if job:
            job.argument.withdrawn.set()
            job.cancel()

    def _start_notice(self, notice: Notice) -> None:
        def shown(_: object, error: BaseException | None) -> None:
            log_failure("notify", error)
            with self.lock:
                if job is self._notifying:
                    self._notifying = None
                    self._advance()

        assert self.notify is not None
        job = self._notifying = Job(self.notify, notice, self._loop, shown)
        job.start()
