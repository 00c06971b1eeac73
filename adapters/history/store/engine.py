"""The engine of a conversation that other workers share.

A record has one *owner*, the engine that last wrote its snapshot. While the owner runs a turn or a
compaction it also holds a *lease*, and nobody may take the record over until that has run out.

Inside a turn, events go straight to the machine and cost no I/O. Any other event waits in the outbox for
a *round*: read the record, rehearse the events on it, write the result by compare-and-swap, and only then
let them happen. So no compaction starts, and no saving is reported, that the store has not agreed to.
An engine that may not write the snapshot puts its events in the record's inbox, and rings for the owner.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Protocol

import attrs

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Compaction, Notice, log
from idlecompact.adapters.driver.engine import Engine
from idlecompact.adapters.driver.gate import Turn
from idlecompact.adapters.driver.jobs import running_loop, signal
from idlecompact.adapters.driver.timers import Timer, timer
from idlecompact.adapters.history.store.record import EXPIRY, Message, Record, Step, rehearse
from idlecompact.adapters.history.store.worker import PATIENCE, Worker

LEASE = 30.0  # seconds; it is renewed after a third of that
WAIT = 0.1  # seconds between looks at a lease that a turn is waiting for
RETRY = (0.5, 1, 2, 5, 10)  # seconds before each further try at a store that fails

# What the app says holds for whoever owns the record. Other events are about this engine's own work.
KEPT = ("requested", "answered", "configure")  # while the store is down
PASSED_ON = (*KEPT, "compacted_elsewhere")
RESTARTED: Message = {"type": "restarted"}
STARTED: Message = {"type": "turn_started"}


class Content(Protocol):
    """The history layer's part of a record."""

    @property
    def portable(self) -> bool:
        """Whether any worker can fetch the messages to compact, and not only that of the last turn."""

    def dump(self) -> Any:
        """A new JSON value."""

    def load(self, value: Any, /) -> None:
        """Replace all that `dump` covers. `None` means a new conversation."""


@attrs.frozen
class Plan:
    """What a round is to write and for whom to ring, and what to do afterwards."""

    then: Callable[[], None]
    record: Record | None = None
    ring: str = ""


class SharedEngine(Engine):
    def __init__(self, worker: Worker, content: Content, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._worker, self._content = worker, content
        self._blank = self.snapshot
        self._dumped: Any = None  # the content as the last turn, or the last summary that counts, left it
        self._last: tuple[str, Record] = "", Record(self._blank)  # saves parsing a text again
        self._closed = False
        self._disconnect()

    def _disconnect(self) -> None:
        self._id = ""  # our name as an owner
        self._version = 0  # of the record that our snapshot continues
        self._until = 0.0  # of our lease
        self._outbox: list[Message] = []
        self._met: dict[int, fsm.Snapshot | None] = {}  # by each message whose sender is waiting
        self._round: object = None  # the one that is running
        self._again = False
        self._saved: Future[None] | None = None
        self._next: Timer | None = None
        self._failures = self._prompted = 0

    # Where events go.

    def send(self, kind: Callable[..., fsm.Event], *fields: Any) -> None:
        with self.lock:
            event = kind(self.now(), *fields)
            if self.gate.started and not isinstance(event, fsm.Answered):
                self._drain(event)
            else:
                self._queue(event.to_dict())

    def submit(self, event: fsm.Event) -> fsm.Snapshot:
        with self.lock:
            if self.gate.started:
                return super().submit(event)
        return self._deliver(event.to_dict())

    def configure(self, settings: dict[str, Any]) -> None:
        fsm.Policy.from_dict(self._blank.policy.to_dict() | settings)  # refuses a bad one here
        self._deliver({"type": "configure", "at": self.now(), "settings": settings})

    def _deliver(self, message: Message) -> fsm.Snapshot:
        """Queue a message, and wait for its round unless that would block an event loop or the engine."""
        guess = self.look() if running_loop() else None
        with self.lock:
            self._met[id(message)] = None
            self._queue(message)
            saved = None if guess or self._draining else self.until_saved()
        if saved:
            saved.result()
        with self.lock:
            return self._met.pop(id(message), None) or guess or self.snapshot

    def _queue(self, message: Message) -> None:
        self._outbox.append(message)
        self.sync()

    def look(self) -> fsm.Snapshot:
        version, record = self._version, None
        if not (self._engaged or self._worker.hung):
            try:
                version, record = self._read()
            except Exception as error:  # noqa: BLE001 - what is known here will have to do
                self._worker.report(error)
        with self.lock:
            if not record:
                return rehearse(self.snapshot, self._outbox, self.now())[1]
            base = self.snapshot if self._continues(version, record) else record.under(self._blank.policy)
            snapshot = rehearse(base, record.inbox + self._outbox, self.now())[1]
        if snapshot.state == "compacting" and self._worker.leases and record.until < time.time():
            return attrs.evolve(snapshot, state=fsm.State.SCHEDULED)  # nobody is at work on it
        return snapshot

    # Turns and compactions.

    @property
    def _engaged(self) -> bool:
        return self.gate.started or self._compacting is not None

    @property
    def _waiting_turn(self) -> Turn | None:
        return None if self.gate.started else self.gate.holder

    def obstacle(self, turn: Turn) -> str:
        if turn is not self.gate.holder:
            return super().obstacle(turn)
        return f"a {turn.behind} on another worker" if turn.behind else "the store"

    def _start_turn(self) -> None:
        if self._closed:  # what we knew is gone, so take the record over like a stranger
            self._closed, self._id, self._version = False, "", 0
        self.sync()

    def _end_turn(self, event: fsm.TurnEnded | None) -> None:
        self._dump()
        self._outbox += [event.to_dict()] if event else []
        self.sync()

    def _start_compaction(self, action: fsm.Compact) -> None:
        if self._failures and self._worker.leases and not self.gate.started:  # a rescue needs no store
            self._to_compact = None
            self._drain(fsm.Finished(self.now(), action.ticket, "busy"))
        else:
            super()._start_compaction(action)

    def _end_compaction(self, compaction: Compaction, *rest: Any) -> None:
        if compaction.committed and compaction.aborted.is_set() and not self.gate.started:
            self._load(self._dumped)  # it was called off, and here that is never too late
            compaction.committed = False
        self.sync()
        super()._end_compaction(compaction, *rest)

    def close(self) -> None:
        """The record stays as it is for other workers. Only the lease is given back."""
        with self.lock:
            self._closed = True
            self._worker.owners.pop(self._id, None)
            super().close()
            if self._until or self._outbox:
                self.sync()

    def exiting(self) -> None:
        """Give the lease back, so that the next process need not wait for it to run out."""
        super().exiting()
        if self._until or self.saving:
            self._wait_until_saved()
            with self.lock:
                self.close()
                self._compacting, self.gate.started = None, False
            self._wait_until_saved()

    def _wait_until_saved(self) -> None:
        if saved := self.until_saved():
            wait([saved], 2 * PATIENCE)

    def forked(self) -> None:
        super().forked()
        self._disconnect()

    def _dump(self) -> None:
        try:
            self._dumped = self._content.dump()
        except Exception:  # noqa: BLE001 - it must not fail the turn
            log.exception("the summary could not be stored")

    def _load(self, content: Any) -> None:
        self._dumped = content
        try:
            self._content.load(content)
        except Exception:  # noqa: BLE001 - it must not fail the turn
            log.exception("the stored summary could not be read")

    # Rounds.

    @property
    def saving(self) -> bool:
        return self._round is not None or self._again

    def until_saved(self) -> Future[None] | None:
        with self.lock:
            self._saved = (self._saved or signal()) if self.saving else None
            return self._saved

    def sync(self) -> None:
        """Start a round, or another after the one that is running."""
        with self.lock:
            if self._round:
                self._again = True
            else:
                this = object()  # it is noted last, so that Ctrl-C cannot leave a round that never runs
                self._worker.run(lambda: self._run(this), lambda: self._fail(this))
                self._round = this

    def _run(self, this: object) -> None:
        """One round, in a thread of the worker's. It stops if it was given up meanwhile."""
        while True:
            version, record = self._read()
            with self.lock:
                if self._round is not this:
                    return
                self._again = False
                plan = self._plan(version, record)
            text = plan.record.to_json() if plan.record else ""
            if not plan.record or self._worker.write(self.name, text, version, EXPIRY):
                break
        if plan.ring and self._worker.leases:
            self._worker.ring(plan.ring)
        with self.lock:
            if self._round is this:
                self._last = (text, plan.record) if plan.record else self._last
                self._round, self._failures = None, 0
                plan.then()
                self._finish()

    def _read(self) -> tuple[int, Record]:
        version, text = self._worker.store.read(self.name) or (0, "")
        known, record = self._last
        if text != known:
            record = Record.from_json(text) if text else Record(self._blank)
            self._last = text, record
        return version, record

    def _continues(self, version: int, record: Record) -> bool:
        """Whether our snapshot is the record's or a later one."""
        if self._worker.leases and version:
            return bool(self._id) and record.owner == self._id
        return version == self._version

    def _plan(self, version: int, record: Record) -> Plan:
        ours = self._continues(version, record)
        if self._closed or not ours:
            self._stand_down()
        if self._closed:
            return self._pass_on(record, release=ours and not self._engaged)
        if ours:
            return self._lead(version, record, take_over=False)
        able = self._waiting_turn or (self._outbox and (self._content.portable or not record.owner))
        if able and record.until < time.time() and not self._engaged:
            return self._lead(version, record, take_over=True)
        return self._pass_on(record, release=False)

    def _lead(self, version: int, record: Record, take_over: bool) -> Plan:
        """Apply the events ourselves. A compaction that is found on taking over has lost its worker."""
        base = record.under(self._blank.policy) if take_over else self.snapshot
        turn, sent = self._waiting_turn, list(self._outbox)
        inbox = [each for each in record.inbox if each["type"] != "prompted" or self._can_give_way()]
        messages = _joined(inbox, sent)
        messages.sort(key=lambda each: each["type"] != "finished")  # nothing calls off what is done
        messages = [RESTARTED] * (take_over and base.state == "compacting") + messages
        steps, after = rehearse(base, messages + [STARTED] * bool(turn), self.now())
        summary = self._content.dump() if self._summarised else None
        content = record.content if take_over else summary or self._dumped

        self._id = self._id or self._worker.new_owner()
        leases = self._worker.leases
        until = (
            time.time() + LEASE if leases and (turn or self._engaged or after.state == "compacting") else 0
        )
        new = Record.of(after, self._blank.policy, content, owner=self._id, until=until)
        written = bool(leases or sent or inbox or not turn)  # a turn's start is written only for the lease

        def then() -> None:
            self._version, self._until, self._dumped = version + written, until, summary or self._dumped
            self._sent(sent, steps)
            if self._closed:
                self._again = True
                return
            if leases:
                self._worker.attend(self._id, self)
            if take_over:
                self.replace(base)
                self._load(content)
            if turn and turn is self.gate.holder:
                self.gate.start()
            elif turn:  # it has given up, so the lease must go back
                del steps[-1]
                self._again = True
            self._drain(*(step.event for step in steps))

        withdraws = take_over and turn and base.state == "awaiting-confirmation"
        return Plan(then, new if written else None, record.owner if withdraws else "")

    def _pass_on(self, record: Record, release: bool) -> Plan:
        """Leave the events for the owner. A turn that is waiting says so, once for each compaction."""
        turn, sent, stored = self._waiting_turn, list(self._outbox), record.under(self._blank.policy)
        steps, _ = rehearse(stored, _joined(record.inbox, sent), self.now())
        new = [step.message for step in steps[len(record.inbox) :] if not _stale(step)]
        if turn:
            turn.behind = "compaction" if stored.state == "compacting" and stored.turn == "idle" else "turn"
        if prompts := turn and turn.behind == "compaction" and stored.ticket != self._prompted:
            new.append({"type": "prompted"})

        def then() -> None:
            self._sent(sent, steps)
            self._prompted = stored.ticket if prompts else self._prompted
            self._until = 0 if release else self._until

        changed = attrs.evolve(record, inbox=record.inbox + new, until=0 if release else record.until)
        return Plan(then, changed if changed != record else None, record.owner if new else "")

    def _sent(self, messages: list[Message], steps: list[Step]) -> None:
        del self._outbox[: len(messages)]
        for step in steps:
            if id(step.message) in self._met:
                self._met[id(step.message)] = step.before

    @property
    def _summarised(self) -> bool:
        """Whether the content holds a summary that the store has yet to accept."""
        return any(each.get("outcome") == "compacted" for each in self._outbox)

    def _stand_down(self) -> None:
        """Another worker has the record, so our own work no longer counts. A running turn goes on."""
        writing = self._compacting and not (self._compacting.argument.aborted.is_set() or self.gate.started)
        if written := self._summarised:
            self._load(self._dumped)
        self._outbox = [each for each in self._outbox if each["type"] in PASSED_ON]
        if not self._closed:
            self._until = 0
        if not self.gate.started:
            self.replace(attrs.evolve(self._blank, policy=self.snapshot.policy))
        if written or writing:
            text = texts.say(self.snapshot.policy.language, "summary_refused")
            self.tell(Notice(text, fsm.Report("nothing"), self.name))

    def _fail(self, this: object) -> None:
        """Go on without the store. What the app said stays in the outbox until the store is back."""
        with self.lock:
            if self._round is not this:
                return
            self._round, self._again = None, False
            self._failures += 1
            messages = [each for each in self._outbox if each["type"] not in ("requested", "answered")]
            if self._summarised and self._worker.leases:
                self._load(self._dumped)
                lost = {"outcome": "failed", "tokens": None, "detail": "the store could not be reached"}
                messages = [each | lost if each["type"] == "finished" else each for each in messages]
            elif self._summarised:
                self._dump()
            self._outbox = [each for each in self._outbox if each["type"] in KEPT]
            if self._worker.leases and not self.gate.started and self._until < time.time() + LEASE / 3:
                self._abort()  # another worker's turn may soon begin
            if self._waiting_turn:
                self.gate.start()
                messages.append(STARTED)
            self._drain(*(step.event for step in rehearse(self.snapshot, messages, self.now())[0]))
            self._finish()

    def _finish(self) -> None:
        """Wake whoever waited for the round, and see to the next."""
        if self._next:
            self._next.cancel()
        if self._round:  # what has just happened started the next
            return
        if self._again:
            self.sync()
        elif self._failures and (self._outbox or self._until > time.time()) and not self._closed:
            self._next = timer(RETRY[min(self._failures, len(RETRY)) - 1], self.sync)
        elif self._waiting_turn:
            self._next = timer(WAIT, self.sync)
        elif self._worker.leases and self._engaged:
            self._next = timer(LEASE / 3, self.sync)
        if self._saved and not self.saving:
            saved, self._saved = self._saved, None
            saved.set_result(None)
        self._drain()


def _joined(inbox: list[Message], outbox: list[Message]) -> list[Message]:
    """A message is in both if its write arrived though it seemed to fail."""
    return inbox + [each for each in outbox if each not in inbox]


def _stale(step: Step) -> bool:
    """Whether it answers a question that is not open."""
    return isinstance(step.event, fsm.Answered) and fsm.step(step.before, step.event)[0] == step.before
