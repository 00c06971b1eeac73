"""Passes an SDK's stream on to the caller, and listens to it on the way."""

from collections import deque
from collections.abc import Callable
from typing import Any, Self

from idlecompact.adapters.history.conversations import contained
from idlecompact.adapters.messages._shape import Heard, Shape, get


class _Listener:
    """`begin` reads up to the first event of an answer, since a refusal may come in its place."""

    def __init__(self, stream: Any, shape: Shape, heard: Heard) -> None:
        self._stream, self._shape, self._heard = stream, shape, heard
        self._early: deque[Any] = deque()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _hear(self, event: Any) -> Any:
        with contained:
            self._shape.hear(event, self._heard)
        return event

    def _begun(self, event: Any) -> bool:
        self._early.append(self._hear(event))
        return get(event, "type") not in self._shape.preamble


class Stream(_Listener):
    def begin(self) -> Self:
        self._events = iter(self._stream)
        any(map(self._begun, self._events))
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._early.popleft() if self._early else self._hear(next(self._events))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def drain(self, stop: Callable[[], bool]) -> None:
        with self:
            any(stop() for _ in self)

    def close(self) -> None:
        if close := getattr(self._stream, "close", None):
            close()


class AsyncStream(_Listener):
    async def begin(self) -> Self:
        self._events = aiter(self._stream)
        async for event in self._events:
            if self._begun(event):
                break
        return self

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return self._early.popleft() if self._early else self._hear(await anext(self._events))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def drain(self, stop: Callable[[], bool]) -> None:
        async with self:
            async for _ in self:
                if stop():
                    break

    async def close(self) -> None:
        if close := getattr(self._stream, "aclose", None) or getattr(self._stream, "close", None):
            await close()
