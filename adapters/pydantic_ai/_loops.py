"""Finds the summariser an event loop.

`run_sync` stops its loop between turns, and `asyncio.run` closes it. An HTTP client cannot be shared
with another loop, so the summariser gets a twin of the model with a client of its own. A model that
has no twin stays on the loop of the turns, and works while that runs.
"""

import asyncio
import contextvars
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from copy import copy
from typing import Any, TypeVar

from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel

from idlecompact.adapters.driver.callbacks import Aborted, Compaction

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop

POLL = 0.2  # seconds between looks at a loop or an abort, neither of which can wake us


class NoLoop(Exception):
    """The loop of the turns has not run for too long."""


async def twin(model: Model | str, clients: AsyncExitStack) -> Model | None:
    """The same model for use on this loop, or `None`. A new client is closed with `clients`."""
    if isinstance(model, str):
        return await clients.enter_async_context(infer_model(model))
    if isinstance(model, FunctionModel | TestModel):
        return model
    double: Any
    if isinstance(model, FallbackModel):
        double = copy(model)
        double.models = [await twin(each, clients) for each in model.models]
        return double if all(double.models) else None
    # The host has no public way to copy a model. Where these names are missing, there is no twin.
    provider: Any = copy(vars(model).get("_provider"))
    new_client = getattr(provider, "_http_client_factory", None)  # unset if the user brought the client
    if not new_client or "client" in vars(model) or not hasattr(provider.client, "with_options"):
        return None
    http_client = await clients.enter_async_context(new_client())
    provider._client = provider.client.with_options(http_client=http_client)
    provider._own_http_client = None
    double = copy(model)
    double._provider = provider
    return double if provider.client is provider._client else None


async def run_on(
    loop: Callable[[], Loop], work: Callable[[], Coroutine[Any, Any, T]], job: Compaction, patience: float
) -> T:
    """Run `work` on `loop()` until the job is aborted. If that loop stops and another comes, start again."""
    give_up = time.monotonic() + patience
    used: Loop | None = None
    future: asyncio.Future[T] = asyncio.Future()
    try:
        while not job.aborted.is_set():
            if future.done() and not future.cancelled():
                return future.result()
            if (current := loop()).is_running():
                if not used or (current is not used and (future.done() or not used.is_running())):
                    future.cancel()
                    used, future = current, _submit(work(), current)
            elif time.monotonic() > give_up:
                raise NoLoop
            await (asyncio.sleep(POLL) if future.done() else asyncio.wait([future], timeout=POLL))
        raise Aborted
    finally:
        future.cancel()


def _submit(work: Coroutine[Any, Any, T], loop: Loop) -> "asyncio.Future[T]":
    with suppress(RuntimeError):  # it has closed this instant
        return asyncio.wrap_future(contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, loop))
    work.close()
    return asyncio.Future()
