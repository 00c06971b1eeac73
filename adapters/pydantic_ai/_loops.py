"""Finds the summariser an event loop.

`run_sync` stops its loop between turns, and `asyncio.run` closes it, so summaries are written on a loop
of ours. An HTTP client cannot be shared with another loop, so the summariser gets a twin of the model with
a client of its own. A model that has no twin stays on the loop of the turns, and works while that runs.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from copy import copy
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel

from idlecompact.adapters.pydantic_ai._private import with_new_client

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop

POLL = 0.2  # seconds between looks at a loop, which cannot tell us that it has stopped


@cache
def own_loop(process: int) -> Loop:
    """One for each process, because a fork leaves its thread behind."""
    loop, running = asyncio.new_event_loop(), threading.Event()
    loop.call_soon(running.set, context=contextvars.Context())
    threading.Thread(target=loop.run_forever, name="idlecompact-summaries", daemon=True).start()
    running.wait()
    return loop


async def twin(model: Model | str, clients: AsyncExitStack) -> Model | None:
    """The same model for use on this loop, or `None`. A new client is closed with `clients`."""
    if isinstance(model, str):
        return await clients.enter_async_context(infer_model(model))
    if isinstance(model, FunctionModel | TestModel):
        return model
    if isinstance(model, FallbackModel):
        double: Any = copy(model)
        double.models = [await twin(each, clients) for each in model.models]
        return double if all(double.models) else None
    return await with_new_client(model, clients)


async def run_on(
    loop: Callable[[], Loop], work: Callable[[], Coroutine[Any, Any, T]], patience: float
) -> T | Literal["busy"]:
    """Run `work` on `loop()`. If that stops and another comes, start again; if none comes, give up."""
    give_up = time.monotonic() + patience
    used: Loop | None = None
    future: asyncio.Future[T] = asyncio.Future()
    try:
        while not future.done() or future.cancelled():
            if (current := loop()).is_running():
                if not used or (current is not used and (future.done() or not used.is_running())):
                    future.cancel()
                    used, future = current, _submit(work(), current)
            elif time.monotonic() > give_up:
                return "busy"
            await (asyncio.sleep(POLL) if future.done() else asyncio.wait([future], timeout=POLL))
        return future.result()
    finally:
        future.cancel()


def _submit(work: Coroutine[Any, Any, T], loop: Loop) -> "asyncio.Future[T]":
    with suppress(RuntimeError):  # it has closed this instant
        return asyncio.wrap_future(contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, loop))
    work.close()
    return asyncio.Future()
