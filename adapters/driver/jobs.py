"""Runs a host's callbacks, plain or async, without blocking the caller."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

End = Callable[[Any, BaseException | None], None]


class Job:
    """One call of `callback(argument)`. `end(result, error)` follows exactly once if it ever ends.

    A plain function gets a daemon thread. A coroutine runs on `loop`, or on a loop of its own if that
    one is not running. Both run in `context`, never in the caller's, which belongs to the turn.
    """

    def __init__(
        self,
        callback: Callable[[Any], Any],
        argument: Any,
        loop: asyncio.AbstractEventLoop | None,
        end: End,
        context: contextvars.Context | None = None,
    ) -> None:
        self.argument, self.end = argument, end
        self.asynchronous = inspect.iscoroutinefunction(callback)
        self.started = False
        self._callback, self._loop, self._context = callback, loop, context or contextvars.Context()
        self._task: asyncio.Future[Any] | None = None
        self._cancelled = False

    def start(self) -> None:
        try:
            if self.asynchronous:
                self._hand_to_loop(self._callback(self.argument))
            else:
                self._in_thread(self._call)
        except Exception as error:  # noqa: BLE001 - a wrong signature, or no thread to be had
            self.end(None, error)
        self.started = True

    def cancel(self, unless: Callable[[], bool] = lambda: False) -> None:
        """Cancel a coroutine; `unless` is asked on its loop. A thread cannot be stopped."""
        self._cancelled = True
        if task := self._task:
            with suppress(RuntimeError):  # its loop has closed
                task.get_loop().call_soon_threadsafe(lambda: unless() or task.cancel())

    @property
    def stranded(self) -> bool:
        """Whether it sits on a loop that has stopped."""
        return self._task is not None and not self._task.get_loop().is_running()

    def _call(self) -> None:
        try:
            result = self._context.run(self._callback, self.argument)
        except BaseException as error:  # noqa: BLE001 - handed to `end`
            self.end(None, error)
            return
        if inspect.isawaitable(result):
            self._hand_to_loop(result)
        else:
            self.end(result, None)

    def _hand_to_loop(self, awaitable: Awaitable[Any]) -> None:
        loop = self._loop
        if loop is None or not loop.is_running():
            self._in_thread(lambda: asyncio.run(self._on_own_loop(awaitable)))
        elif loop is running_loop():
            self._spawn(awaitable)
        else:
            loop.call_soon_threadsafe(self._spawn, awaitable)

    async def _on_own_loop(self, awaitable: Awaitable[Any]) -> None:
        await asyncio.wait([self._spawn(awaitable)])

    def _spawn(self, awaitable: Awaitable[Any]) -> "asyncio.Future[Any]":
        task = self._task = self._context.run(asyncio.ensure_future, awaitable)
        task.add_done_callback(self._task_done, context=contextvars.Context())
        if self._cancelled:
            task.cancel()
        return task

    def _task_done(self, task: "asyncio.Future[Any]") -> None:
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        self.end(None if error else task.result(), error)

    @staticmethod
    def _in_thread(work: Callable[[], object]) -> None:
        threading.Thread(target=work, name="idlecompact", daemon=True).start()


def signal() -> "Future[None]":
    """A future that threads and tasks can both wait for, and that a waiter's cancellation leaves alone."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


async def wait_for(future: "Future[None] | None") -> None:
    if future and not future.done():
        await asyncio.wrap_future(future)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
