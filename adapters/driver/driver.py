"""The driver: one conversation's machine, embedded in a Python host that uses threads or asyncio."""

import asyncio
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import TypedDict

from idlecompact import fsm
from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import CompactCallback, ConfirmCallback, NotifyCallback
from idlecompact.adapters.driver.engine import Engine, Observer
from idlecompact.adapters.driver.jobs import wait_for
from idlecompact.adapters.journal import open_journal
from idlecompact.fsm.checks import invalid
from idlecompact.fsm.events import Requester

_EPOCH = time.time() - time.monotonic()


def steady_time() -> float:
    """Unix time that does not jump when the system clock is set."""
    return _EPOCH + time.monotonic()


class Options(TypedDict, total=False):
    """The keywords of `Driver` that an adapter takes and passes on."""

    notify: NotifyCallback | None
    confirm: ConfirmCallback | None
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
    `observer(before, event, after, actions)` sees each step as it happens, and must be quick.
    """

    def __init__(
        self,
        compact: CompactCallback | None,
        *,
        notify: NotifyCallback | None = None,
        confirm: ConfirmCallback | None = None,
        policy: fsm.Policy | None = None,
        window: int | None = None,
        max_output: int | None = None,
        journal: str | os.PathLike[str] | None = None,
        name: str | None = None,
        clock: Callable[[], float] = steady_time,
        observer: Observer | None = None,
    ) -> None:
        for role, callback in {"compact": compact, "notify": notify, "confirm": confirm}.items():
            if callback is not None and not callable(callback):
                raise invalid(role, callback, "a function", "; settings go in policy=Policy(...)")
        if not isinstance(policy, fsm.Policy | None):
            raise invalid("policy", policy, "a Policy")
        fsm.Usage(0, 0, window, max_output)  # refuses a bad size now, not in a turn
        self._window, self._max_output = window, max_output
        name = name or uuid.uuid4().hex[:8]
        observers: list[Observer] = [observer] if observer else []
        if journal is not None:
            observers.append(partial(open_journal(journal).record, name))
        snapshot = fsm.Snapshot(policy or fsm.Policy(), window=window or 0, max_output=max_output or 0)
        self._engine = Engine(name, snapshot, compact, notify, confirm, clock, observers, bool(observers))
        self._owner: object = None  # the task or thread that is inside a turn

    def turn(self, owner: object = None) -> "Turn":
        """Wrap each turn in this, by `with` or `async with`.

        Entering waits for a running compaction and for earlier turns, in order of arrival.
        The turn ends however the block does. Nesting is refused; give an `owner` if the current
        thread or task does not tell one turn from another.
        """
        return Turn(self, owner)

    def usage(
        self,
        tokens: int,
        *,
        window: int | None = None,
        max_output: int | None = None,
        host_limit: int | None = None,
        projected: bool = False,
    ) -> None:
        """Report the size of the context after a model call. Sizes given to `Driver` override the model's."""
        self._engine.read(
            tokens, self._window or window, self._max_output or max_output, host_limit, projected
        )

    def make_room(self, tokens: int = 0, *, refused: bool = False) -> bool:
        """Call before each model call, with the size of the request if known. Waits for any rescue.

        Returns whether the history was compacted. Call it with `refused=True` when the provider says
        that the request is too long, and try again if it returns true.
        """
        before = self._engine.compactions
        if resumed := self._pause(tokens, refused):
            with self._paused():
                resumed.result()
        return self._engine.compactions > before

    async def amake_room(self, tokens: int = 0, *, refused: bool = False) -> bool:
        """`make_room` for asyncio."""
        before = self._engine.compactions
        if resumed := self._pause(tokens, refused):
            with self._paused():
                await wait_for(resumed)
        return self._engine.compactions > before

    def tasks(self, names: Iterable[str]) -> None:
        """Report all the tasks that are open now."""
        names = names if isinstance(names, str) else tuple(names)  # a string is refused, not split
        if names != self._engine.snapshot.tasks:
            self._engine.send(fsm.Tasks, names)

    def request(self, by: Requester = "user") -> dict[str, object]:
        """Ask for a compaction. Returns `{"ok": True, "status": ...}` or `{"ok": False, "reason": ...}`."""
        reply = self._engine.send(fsm.Requested, by, self._engine.compact is not None)[0].to_dict()
        del reply["type"]
        return reply

    def compact_now(self) -> dict[str, object]:
        """The body of the model's tool. Describe it to the model with `tool_description`."""
        return self.request("model")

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
        with self._engine.lock:
            self._engine.send(fsm.Configure, self.snapshot.policy.to_dict() | settings)

    def watch(self, observer: Observer) -> None:
        """Add an observer that may miss readings which decide nothing, such as one that stores snapshots."""
        self._engine.observers.append(observer)

    def tick(self) -> None:
        """Look at the clock now. Only a host that passes its own `clock` needs this."""
        self._engine.send(fsm.Tick)

    @property
    def snapshot(self) -> fsm.Snapshot:
        return self._engine.catch_up()

    def restore(self, snapshot: fsm.Snapshot) -> None:
        """Carry on from a stored snapshot, under this driver's settings. What it had under way is redone."""
        self._engine.restore(snapshot)

    def status(self) -> str:
        """The state, the usage, and the threshold in force and why, for the user."""
        return str(texts.status(self.snapshot)["text"])

    @property
    def at_rest(self) -> bool:
        """Whether no turn or callback is running or waiting."""
        return self._engine.at_rest

    def settle(self, timeout: float | None = None) -> bool:
        """Wait until no callback is running, such as before saving the history. False if time ran out."""
        return bool(wait([self._engine.until_quiet()], timeout).done)

    async def asettle(self) -> None:
        """`settle` for asyncio."""
        await wait_for(self._engine.until_quiet())

    def close(self) -> None:
        """End the conversation: call off the question, the compaction and the timer."""
        self._engine.close()

    def _pause(self, tokens: int, refused: bool) -> Future[None] | None:
        if tokens:
            self.usage(tokens, projected=True)
        return self._engine.pause(refused)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._engine.unpause()
            raise


class Turn:
    """The context manager of one turn."""

    def __init__(self, driver: Driver, owner: object) -> None:
        self._driver, self._owner = driver, owner

    def __enter__(self) -> None:
        if admitted := self._queue(threading.current_thread(), None):  # it would block a loop that runs here
            with self._waiting():
                admitted.result()
        self._driver._owner = self._here

    async def __aenter__(self) -> None:
        if admitted := self._queue(asyncio.current_task(), asyncio.get_running_loop()):
            with self._waiting():
                await wait_for(admitted)
        self._driver._owner = self._here

    def __exit__(self, *_: object) -> None:
        self._leave(ended=True)

    async def __aexit__(self, *_: object) -> None:
        self._leave(ended=True)

    def suspend(self) -> None:
        """Let the next `turn()` in to finish this turn, as after a wait for approval. It stays busy."""
        self._leave(ended=False)

    def _leave(self, ended: bool) -> None:
        with self._driver._engine.lock:
            if self._driver._owner is self._here:
                self._driver._owner = None
            self._driver._engine.leave(self, ended)

    def _queue(self, here: object, loop: asyncio.AbstractEventLoop | None) -> Future[None] | None:
        self._here = self._owner or here
        if self._driver._owner is self._here:
            raise RuntimeError(
                "this conversation's turn is already running here; a subagent needs its own Driver"
            )
        return self._driver._engine.enter(self, loop)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._leave(ended=True)
            raise
