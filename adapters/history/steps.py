"""Logic that must be both plain and async is written once, as a generator of the calls that it waits for."""

from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Call(NamedTuple):
    """One call in both forms. The generator gets its result or its error."""

    plain: Callable[[], Any]
    awaited: Callable[[], Awaitable[Any]]


Steps = Generator[Call, Any, T]


def run(steps: Steps[T]) -> T:
    resume: Callable[[Any], Call] = steps.send
    value: Any = None
    while True:
        try:
            call = resume(value)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        try:
            resume, value = steps.send, call.plain()
        except Exception as error:  # noqa: BLE001 - handed to the generator
            resume, value = steps.throw, error


async def arun(steps: Steps[T]) -> T:
    resume: Callable[[Any], Call] = steps.send
    value: Any = None
    while True:
        try:
            call = resume(value)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        try:
            resume, value = steps.send, await call.awaited()
        except Exception as error:  # noqa: BLE001 - handed to the generator
            resume, value = steps.throw, error
