"""Runs a host's callbacks, plain or async, without blocking the caller."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

Done = Callable[[Any, BaseException | None], None]


class Job:
    """One call of `callback(argument)`. `done(result, error)` follows exactly once if it ever ends.

    A plain function gets a daemon thread. A coroutine runs on `loop`, or on a loop of its own if that
    one is not running. Neither sees the caller's context variables, which belong to the turn.
    """

    def __init__(
        self,
        callback: Callable[[Any], Any],
        argument: Any,
        loop: asyncio.AbstractEventLoop | None,
        done: Done,
    ) -> None:
        self.argument = argument
        self._callback, self._loop, self._done = callback, loop, done
        self._task: asyncio.Future[Any] | None = None
        self._cancelled = False

    def start(self) -> None:
        try:
            if inspect.iscoroutinefunction(self._callback):
                self._hand_to_loop(self._callback(self.argument))
            else:
                self._in_thread(self._call)
        except Exception as error:  # noqa: BLE001 - a wrong signature, or no thread to be had
            self._done(None, error)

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
            result = self._callback(self.argument)
        except BaseException as error:  # noqa: BLE001 - handed to `done`
            self._done(None, error)
            return
        if inspect.isawaitable(result):
            self._hand_to_loop(result)
        else:
            self._done(result, None)

    def _hand_to_loop(self, awaitable: Awaitable[Any]) -> None:
        loop = self._loop
        if loop is None or not loop.is_running():
            self._in_thread(lambda: asyncio.run(self._on_own_loop(awaitable)))
        elif loop is running_loop():
            contextvars.Context().run(self._spawn, awaitable)
        else:
            loop.call_soon_threadsafe(self._spawn, awaitable, context=contextvars.Context())

    async def _on_own_loop(self, awaitable: Awaitable[Any]) -> None:
        await asyncio.wait([self._spawn(awaitable)])

    def _spawn(self, awaitable: Awaitable[Any]) -> "asyncio.Future[Any]":
        task = self._task = asyncio.ensure_future(awaitable)
        task.add_done_callback(self._task_done)
        if self._cancelled:
            task.cancel()
        return task

    def _task_done(self, task: "asyncio.Future[Any]") -> None:
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        self._done(None if error else task.result(), error)

    @staticmethod
    def _in_thread(work: Callable[[], object]) -> None:
        threading.Thread(target=work, name="idlecompact", daemon=True).start()


def timer(delay: float, work: Callable[[], object]) -> threading.Timer:
    thread = threading.Timer(min(delay, threading.TIMEOUT_MAX), work)
    thread.name, thread.daemon = "idlecompact-timer", True
    with suppress(RuntimeError):  # the interpreter is shutting down; the next event would catch up anyway
        thread.start()
    return thread


def signal() -> "Future[None]":
    """A future that threads and tasks can both wait for, and that a waiter's cancellation leaves alone."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


async def wait_for(future: "Future[None]") -> None:
    if not future.done():
        await asyncio.wrap_future(future)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
