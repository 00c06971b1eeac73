"""The driver: one conversation's machine, embedded in a Python host that uses threads or asyncio."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypedDict

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver import telemetry
from idlecompact.adapters.driver.callbacks import (
    CompactCallback,
    Confirm,
    Listener,
    Notice,
    NotifyCallback,
    log_failure,
)
from idlecompact.adapters.driver.engine import Engine, Observer
from idlecompact.adapters.driver.gate import Turn
from idlecompact.adapters.driver.jobs import wait_for
from idlecompact.adapters.journal import open_journal
from idlecompact.fsm.checks import invalid
from idlecompact.fsm.events import Requester

Trim = Callable[[], object]
Trimmable = int | Callable[[], int]

_EPOCH = time.time() - time.monotonic()


def steady_time() -> float:
    """Unix time that does not jump when the system clock is set."""
    return _EPOCH + time.monotonic()


class Options(TypedDict, total=False):
    """The keywords of `Driver` that an adapter takes and passes on."""

    notify: NotifyCallback | None
    confirm: Confirm
    policy: fsm.Policy | None
    window: int | None
    max_output: int | None
    journal: str | os.PathLike[str] | None
    clock: Callable[[], float]
    observer: Observer | None


class Driver:
    """Runs one conversation's machine. Any method may be called from any thread or task.

    `compact` summarises the history; `None` means that the host cannot. `notify` shows the user a
    `Notice`. `confirm` puts a `Question` to them; `None` means that there is nobody to ask. Each may be
    a plain function, which runs in a thread, or an async one, which runs on the loop of the last turn.
    With `confirm="deferred"` a question stays open until `answer` is called. `trim()` leaves out the
    tool output of earlier turns, and is called by `make_room`.
    `observer(before, event, after, actions)` sees each step as it happens, and must be quick.
    """

    def __init__(
        self,
        compact: CompactCallback | None,
        *,
        trim: Trim | None = None,
        notify: NotifyCallback | None = None,
        confirm: Confirm = None,
        policy: fsm.Policy | None = None,
        window: int | None = None,
        max_output: int | None = None,
        journal: str | os.PathLike[str] | None = None,
        name: str | None = None,
        clock: Callable[[], float] = steady_time,
        observer: Observer | None = None,
    ) -> None:
        asks = None if confirm == "deferred" else confirm
        for role, callback in {"compact": compact, "trim": trim, "notify": notify, "confirm": asks}.items():
            if callback is not None and not callable(callback):
                raise invalid(role, callback, "a function", "; settings go in policy=Policy(...)")
        if not isinstance(policy, fsm.Policy | None):
            raise invalid("policy", policy, "a Policy")
        fsm.Usage(0, 0, window, max_output)  # refuses a bad size now, not in a turn
        self._trim, self._window, self._max_output = trim, window, max_output
        name = name or uuid.uuid4().hex[:8]
        observers: list[Observer] = [observer] if observer else []
        if journal is not None:
            observers.append(partial(open_journal(journal).record, name))
        snapshot = fsm.Snapshot(policy or fsm.Policy(), window=window or 0, max_output=max_output or 0)
        self._engine = self._make_engine(name, snapshot, compact, notify, confirm, clock, observers)

    def _make_engine(self, *arguments: Any) -> Engine:
        return Engine(*arguments)

    def turn(self, owner: object = None, *, timeout: float | None = None, last: bool = False) -> Turn:
        """Wrap each turn in this, by `with` or `async with`.

        Entering waits for a running compaction and for earlier turns, in order of arrival, and raises
        `TimeoutError` after `timeout` seconds. The turn ends however the block does, and no summary
        follows the `last`. Nesting is refused; give an `owner` if the current thread or task does not
        tell one turn from another.
        """
        return Turn(self._engine, owner, timeout, last)

    @property
    def in_turn(self) -> bool:
        """Whether a turn is open in this process."""
        return self._engine.gate.holder is not None

    def usage(
        self,
        tokens: int,
        *,
        window: int | None = None,
        max_output: int | None = None,
        host_limit: int | None = None,
        projected: bool = False,
        limit: int | None = None,
    ) -> None:
        """Report the size of the context after a model call. Sizes given to `Driver` override the model's.

        `limit` is a size that the provider has been seen to refuse beyond. It caps any window.
        """
        window = self._window or window
        if limit:
            window = min(window or limit, limit)
        self._engine.send(fsm.Usage, tokens, window, self._max_output or max_output, host_limit, projected)

    def make_room(self, tokens: int = 0, *, refused: bool = False, trimmable: Trimmable = 0) -> bool:
        """Call before each model call, with the size of the request if known. Waits for any rescue.

        Returns whether the history was compacted or trimmed. Call it with `refused=True` when the
        provider says that the request is too long, and try again if it returns true. `trimmable` is
        the tokens that `trim` would leave out, or a function that counts them when they are needed.
        """
        if not (pause := self._room(tokens, refused, trimmable)):
            return False
        with pause:
            pause.resumed.result()
        return pause.made_room

    async def amake_room(self, tokens: int = 0, *, refused: bool = False, trimmable: Trimmable = 0) -> bool:
        """`make_room` for asyncio."""
        if not (pause := self._room(tokens, refused, trimmable)):
            return False
        with pause:
            await wait_for(pause.resumed)
        return pause.made_room

    def tasks(self, names: Iterable[str]) -> None:
        """Report all the tasks that are open now."""
        names = names if isinstance(names, str) else tuple(names)  # a string is refused, not split
        if names != self._engine.snapshot.tasks:
            self._engine.send(fsm.Tasks, names)

    def request(self, by: Requester = "user", note: str | None = None) -> dict[str, object]:
        """Ask for a compaction. Returns `{"ok": True, "status": ...}` or `{"ok": False, "reason": ...}`.

        `note` says what the summary must keep, and reaches `compact` as `job.note`.
        """
        event = fsm.Requested(self._engine.now(), by, self._engine.compact is not None, note)
        _, actions = fsm.step(self._engine.submit(event), event)
        reply = next(action for action in actions if isinstance(action, fsm.Reply)).to_dict()
        del reply["type"]
        return reply

    def compact_now(self, note: str | None = None) -> dict[str, object]:
        """The body of the model's tool. Describe it to the model with `tool_description`."""
        return self.request("model", note)

    def answer(self, ticket: int, yes: bool) -> bool:
        """Answer the question with this ticket. Returns false, and does nothing, if it is not open."""
        if not isinstance(yes, bool):
            raise invalid("yes", yes, "true or false")
        met = self._engine.submit(fsm.Answered(self._engine.now(), ticket, "yes" if yes else "later"))
        return met.state == "awaiting-confirmation" and met.ticket == ticket

    def tell(self, text: str) -> None:
        """Give the user a report of the adapter's own, through `notify` and the listeners."""
        self._engine.tell(Notice(text, fsm.Report("nothing"), self._engine.name))

    @property
    def compact_loop(self) -> asyncio.AbstractEventLoop | None:
        """Set this to run an async `compact` on that loop, in place of the last turn's."""
        return self._engine.compact_loop

    @compact_loop.setter
    def compact_loop(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._engine.compact_loop = loop

    @contextmanager
    def listen(self, listener: Listener) -> Iterator[None]:
        """Give `listener` each `Notice` and `Question` as it arises, in any thread. It must be quick."""
        self._engine.listeners.append(listener)
        try:
            yield
        finally:
            self._engine.listeners.remove(listener)

    @property
    def tool_description(self) -> str:
        return texts.say(self.snapshot.policy.language, "tool_description")

    def take_notice(self) -> str | None:
        """The line about a warning that is waiting for the model, once. Add it to the next request."""
        with self._engine.lock:
            notice, self._engine.model_notice = self._engine.model_notice, None
            return notice

    def compacted_elsewhere(self) -> None:
        """Call before compacting, clearing or replacing the history yourself. It calls ours off."""
        self._engine.send(fsm.CompactedElsewhere)

    def configure(self, **settings: object) -> None:
        """Change some settings, such as `enabled=False`."""
        self._engine.configure(settings)

    def watch(self, observer: Observer) -> None:
        """Add an observer, such as one that stores snapshots."""
        self._engine.observers.append(observer)

    def tick(self) -> None:
        """Look at the clock now. Only a host that passes its own `clock` needs this."""
        self._engine.send(fsm.Tick)

    @property
    def snapshot(self) -> fsm.Snapshot:
        return self._engine.snapshot

    def restore(self, snapshot: fsm.Snapshot) -> None:
        """Carry on from a stored snapshot, under this driver's settings. What it had under way is redone."""
        self._engine.restore(snapshot)

    def status(self) -> str:
        """The state, the usage, and the threshold in force and why, for the user."""
        return str(self.status_data()["text"])

    def status_data(self) -> dict[str, Any]:
        """The same as data for JSON, with the open question and the last saving."""
        snapshot = self._engine.look()
        return texts.status(snapshot) | {"busy": snapshot.turn != "idle"}

    @property
    def at_rest(self) -> bool:
        """Whether no turn, callback or listener is running or waiting."""
        return self._engine.quiet and not (self.in_turn or self._engine.gate.queue or self._engine.listeners)

    def settle(self, timeout: float | None = None) -> bool:
        """Wait until no callback is running, such as before saving the history. False if time ran out."""
        return bool(wait([self._engine.until_quiet()], timeout).done)

    async def asettle(self) -> None:
        """`settle` for asyncio."""
        await wait_for(self._engine.until_quiet())

    def close(self) -> None:
        """End the conversation: call off the question, the compaction and the timer."""
        self._engine.close()

    def _room(self, tokens: int, refused: bool, trimmable: Trimmable) -> "_Pause | None":
        if tokens:
            self.usage(tokens, projected=True)
        if not (refused or self._engine.must_pause()):
            return None
        if not self._trim:
            trimmable = 0
        return _Pause(self._engine, refused, trimmable() if callable(trimmable) else trimmable, self._trim)


class _Pause:
    """One stop of a turn between steps. Wait for `resumed` inside `with`; then `made_room` is known."""

    def __init__(self, engine: Engine, refused: bool, trimmable: int, trim: Trim | None) -> None:
        self._engine, self._trimmable, self._trim = engine, trimmable, trim
        self._start, self._compactions, self._trims = time.monotonic(), engine.compactions, engine.trims
        self.resumed = engine.pause(refused, trimmable)
        self._rescued = not self.resumed.done()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        self.made_room = self._engine.compactions > self._compactions
        if self._rescued or self.made_room:
            telemetry.waited(self._engine.name, "rescue", time.monotonic() - self._start)
        if kind:
            self._engine.unpause()
        elif self._trim and self._engine.trims > self._trims:
            try:
                self._trim()
            except Exception as error:  # noqa: BLE001 - no callback can fail a turn
                log_failure("trim", error)
            else:
                self.made_room = True
                telemetry.trimmed(self._trimmable)
