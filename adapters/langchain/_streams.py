"""A graph runs only while its stream is read, so a stream that is left open would hold its turn for ever.

Such a run is closed when its reader starts another, or when it has kept another waiting for long. It is
never let go on beside the other: the two would fork the thread, and one turn would be lost.
"""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from attrs import define

from idlecompact.adapters.driver.jobs import running_loop
from idlecompact.adapters.driver.timers import timer

UNREAD = 60.0  # seconds

_context: ContextVar[object] = ContextVar("idlecompact_reader")


@define(eq=False)
class _Stream:
    chunks: Any
    end_turn: Callable[[], None]
    loop: asyncio.AbstractEventLoop | None
    reader: object = None  # who was given the last chunk
    since: float = 0
    stalled: bool = False

    def close(self, blocking: bool) -> None:
        """`blocking` is whether the caller is about to block its thread, and any loop in it."""
        if not self.loop:
            threading.Thread(target=self.chunks.close, name="idlecompact", daemon=True).start()
            return
        if self.loop.is_running():
            asyncio.run_coroutine_threadsafe(self.chunks.aclose(), self.loop)
        if not self.loop.is_running() or (blocking and self.loop is running_loop()):
            self.end_turn()


class Streams:
    """The runs of one conversation."""

    def __init__(self) -> None:
        self._open: set[_Stream] = set()
        self._unread: dict[_Stream, bool] = {}  # whoever pops one may run or close it

    def read(self, chunks: Generator[Any, None, None], end_turn: Callable[[], None]) -> Iterator[Any]:
        with self._opened(chunks, end_turn, None) as stream:
            for chunk in chunks:
                self._hand_over(stream)
                try:
                    yield chunk
                except BaseException:
                    if self._unread.pop(stream, False):
                        chunks.close()
                    raise
                if not self._take_back(stream):
                    return

    async def aread(
        self, chunks: AsyncGenerator[Any, None], end_turn: Callable[[], None]
    ) -> AsyncGenerator[Any, None]:
        with self._opened(chunks, end_turn, running_loop()) as stream:
            async for chunk in chunks:
                self._hand_over(stream)
                try:
                    yield chunk
                except BaseException:
                    if self._unread.pop(stream, False):
                        await chunks.aclose()
                    raise
                if not self._take_back(stream):
                    return

    @contextmanager
    def _opened(
        self, chunks: object, end_turn: Callable[[], None], loop: asyncio.AbstractEventLoop | None
    ) -> Iterator[_Stream]:
        self._open.add(stream := _Stream(chunks, end_turn, loop))
        try:
            for other in list(self._unread):
                if other.reader == _reader() and self._unread.pop(other, False):
                    other.close(blocking=not loop)
            self._wait(stream)
            yield stream
        finally:
            self._open.remove(stream)

    def _wait(self, stream: _Stream) -> None:
        if stream.reader or stream not in self._open or len(self._open) == 1:
            return
        for other in list(self._unread):
            if time.monotonic() - other.since >= UNREAD:
                other.stalled = True
                if self._unread.pop(other, False):
                    other.close(blocking=False)
        timer(UNREAD / 20, lambda: self._wait(stream))

    def _hand_over(self, stream: _Stream) -> None:
        stream.reader, stream.since, self._unread[stream] = _reader(), time.monotonic(), True

    def _take_back(self, stream: _Stream) -> bool:
        if not (mine := self._unread.pop(stream, False)) and stream.stalled:
            raise RuntimeError(f"this run was closed: nobody read it for {UNREAD:g} s while another waited")
        return mine


def _reader() -> object:
    """A task, or a thread in one context: a pool's thread serves many requests, each in its own."""
    if running_loop() and (task := asyncio.current_task()):
        return task
    _context.set(context := _context.get(object()))
    return threading.current_thread(), context
