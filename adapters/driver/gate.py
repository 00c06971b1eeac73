"""The gate lets one turn in at a time, in order of arrival, and none while a compaction runs."""

import asyncio
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from idlecompact.adapters.driver import telemetry
from idlecompact.adapters.driver.callbacks import log
from idlecompact.adapters.driver.jobs import running_loop, signal, wait_for
from idlecompact.adapters.driver.timers import timer

if TYPE_CHECKING:
    from idlecompact.adapters.driver.engine import Engine

R = TypeVar("R")

LONG_WAIT = 30.0  # seconds behind another turn, after which the log says whose it is
STOPS = (KeyboardInterrupt, asyncio.CancelledError, GeneratorExit)


class Gate:
    """Who has the turn and who waits for it. The engine uses it under its lock."""

    def __init__(self) -> None:
        self.holder: Turn | None = None
        self.started = False  # whether the holder was let go on; a store may keep it waiting
        self.queue: list[Turn] = []

    def join(self, turn: "Turn") -> None:
        if self.started and self.holder and self.holder.owner is turn.owner:
            raise RuntimeError(
                "this conversation's turn is already running here; a subagent needs its own Driver"
            )
        self.queue.append(turn)

    def pick(self) -> None:
        self.holder, self.started = self.queue[0], False
        del self.queue[0]

    def start(self) -> None:
        self.started = True
        if self.holder and (admitted := self.holder.admitted) and not admitted.done():
            admitted.set_result(None)

    def remove(self, turn: "Turn") -> None:
        if turn in self.queue:
            self.queue.remove(turn)
        if turn is self.holder:
            self.holder, self.started = None, False


class Exit(Generic[R]):
    """An exit method that ends the turn even if Ctrl-C lands before the method's first line.

    `with` looks its exit method up before entering, and drops it when the block is left in any way. So
    each lookup makes a new object, and the turn ends at the latest when that object is freed. The method
    must not be `async def`. A context manager that wraps a turn gives `turn_of`, to find it.
    """

    def __init__(
        self, method: Callable[..., R], turn_of: Callable[[Any], "Turn"] = lambda turn: turn
    ) -> None:
        self._method, self._turn_of = method, turn_of

    def __get__(self, manager: object, _: type) -> Callable[..., R]:
        if manager is None:
            return self._method
        bound, turn = partial(self._method, manager), self._turn_of(manager)
        if not turn.entered:
            turn.watch = weakref.ref(bound, lambda _: turn.leave(KeyboardInterrupt))
        return bound


class Turn:
    """The context manager of one turn. Set `stopped` or `last` at any time before it is left."""

    def __init__(self, engine: "Engine", owner: object, timeout: float | None, last: bool) -> None:
        self.stopped = False  # the user cut it short; set for you on Ctrl-C and on cancellation
        self.last = last  # no summary starts after it
        self.owner = owner
        self.entered = False
        self.admitted: Future[None] | None = None  # only a turn that must wait has one
        self.behind: telemetry.Cause | None = None  # what it last waited for
        self.watch: object = None  # see `Exit`
        self._engine, self._timeout = engine, timeout

    def __enter__(self) -> Self:
        if admitted := self._join(threading.current_thread(), None):  # it would block a loop that runs here
            with self._waiting():
                admitted.result(self._timeout)
        return self

    async def __aenter__(self) -> Self:
        if admitted := self._join(asyncio.current_task(), asyncio.get_running_loop()):
            with self._waiting():
                async with asyncio.timeout(self._timeout):
                    await wait_for(admitted)
        return self

    @Exit
    def __exit__(self, kind: type[BaseException] | None = None, *_: Any) -> None:
        self.leave(kind)
        if (saved := self._engine.until_saved()) and not running_loop():
            saved.result()

    @Exit
    def __aexit__(self, kind: type[BaseException] | None = None, *_: Any) -> Awaitable[None]:
        self.leave(kind)
        return wait_for(self._engine.until_saved())

    def leave(self, kind: type[BaseException] | None = None) -> None:
        """End the turn, or give up its place in the queue, from any thread and without waiting."""
        if self.entered:
            self.stopped |= bool(kind and issubclass(kind, STOPS))
            self._engine.leave(self, ended=True)
        self.watch = None

    def suspend(self) -> None:
        """Let the next `turn()` in to finish this turn, as after a wait for approval. It stays busy."""
        self._engine.leave(self, ended=False)

    def _join(self, here: object, loop: asyncio.AbstractEventLoop | None) -> Future[None] | None:
        self.owner, self.entered = self.owner or here, True
        with self._engine.lock:
            self._engine.enter(self, loop)
            gate = self._engine.gate
            self.admitted = None if gate.holder is self and gate.started else signal()
            return self.admitted

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        start, alarm = time.monotonic(), timer(LONG_WAIT, self._complain)
        try:
            yield
        except BaseException as error:
            why = self._why()
            self.leave(type(error))
            if isinstance(error, TimeoutError):
                raise TimeoutError(why) from None
            raise
        finally:
            alarm.cancel()
            if self.behind:
                telemetry.waited(self._engine.name, self.behind, time.monotonic() - start)

    def _complain(self) -> None:
        if self.behind == "turn" and self._engine.snapshot.state != "compacting":
            log.warning("%s. If that turn waits for this one, neither will end.", self._why())

    def _why(self) -> str:
        return f"a turn of conversation {self._engine.name!r} is waiting for {self._engine.obstacle(self)}"

    def __str__(self) -> str:
        match self.owner:
            case asyncio.Task():
                return f"the turn in task {self.owner.get_name()!r}"
            case threading.Thread():
                return f"the turn in thread {self.owner.name!r}"
        return f"the turn of {self.owner!r}"
