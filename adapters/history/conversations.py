"""What every many-conversation adapter offers the app, written once."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic

from idlecompact.adapters.driver.callbacks import Listener, log
from idlecompact.adapters.driver.driver import Driver
from idlecompact.adapters.history.pool import C, Pool
from idlecompact.adapters.history.store.driver import Options, StoredDriver
from idlecompact.adapters.history.store.interface import open_store


class _Contained:
    """Wrap an adapter's own work in `contained`: our failure must not fail the host's turn."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if failed := isinstance(error, Exception):
            log.error("the adapter failed; the turn goes on without it", exc_info=error)
        return failed


contained = _Contained()


class Conversations(Generic[C]):
    """A base for an adapter. `make(id)` builds its record of one conversation, which has a `driver`.

    With a store, any worker may call any method. The plain ones wait for the store, so on an event loop
    use those that start with `a`.
    """

    def __init__(self, make: Callable[[str], C], options: Options) -> None:
        rest: dict[str, Any] = dict(options)
        if (store := rest.pop("store", None)) is not None:
            open_store(store)
        Driver(None, **rest)  # a bad option is refused now, not in a turn
        self._make = make
        self._pool: Pool[C] = Pool(make)

    def status(self, conversation: str) -> str:
        """The state, the usage, and the threshold in force and why, for the user."""
        return self._driver(conversation).status()

    def status_data(self, conversation: str) -> dict[str, Any]:
        """The same as data for JSON, with the open question and the last saving."""
        return self._driver(conversation).status_data()

    def answer(self, conversation: str, ticket: int, yes: bool) -> bool:
        """Answer the question with this ticket. Returns false, and does nothing, if it is not open."""
        return self._driver(conversation).answer(ticket, yes)

    def request(self, conversation: str, note: str | None = None) -> dict[str, object]:
        """The user's own request: compact at the next idle moment, with no question, and keep `note`."""
        return self._driver(conversation).request(note=note)

    def configure(self, conversation: str, **settings: object) -> None:
        """Change some of one conversation's settings, such as `enabled=False`."""
        self._driver(conversation).configure(**settings)

    def forget(self, conversation: str) -> None:
        """`close` the conversation and delete its record. Raises the store's error if that fails."""
        driver = self._driver(conversation)
        self.close(conversation)
        driver.delete()

    async def astatus_data(self, conversation: str) -> dict[str, Any]:
        return await asyncio.to_thread(self.status_data, conversation)

    async def aanswer(self, conversation: str, ticket: int, yes: bool) -> bool:
        return await asyncio.to_thread(self.answer, conversation, ticket, yes)

    async def arequest(self, conversation: str, note: str | None = None) -> dict[str, object]:
        return await asyncio.to_thread(self.request, conversation, note)

    async def aconfigure(self, conversation: str, **settings: object) -> None:
        await asyncio.to_thread(self.configure, conversation, **settings)

    async def aforget(self, conversation: str) -> None:
        await asyncio.to_thread(self.forget, conversation)

    def listen(self, conversation: str, listener: Listener) -> AbstractContextManager[None]:
        """Inside this block, give `listener` each `Notice` and `Question` that arises on this worker."""
        return self._driver(conversation).listen(listener)

    def settle(self, conversation: str | None = None, timeout: float | None = None) -> bool:
        """Wait until no compaction, callback or write runs, for one id or all. False if time ran out."""
        start = time.monotonic()
        return all(
            each.driver.settle(None if timeout is None else max(0, start + timeout - time.monotonic()))
            for each in self._held(conversation)
        )

    async def asettle(self, conversation: str | None = None) -> None:
        """`settle` for asyncio."""
        for each in self._held(conversation):
            await each.driver.asettle()

    def close(self, conversation: str | None = None) -> None:
        """Call off the work of one conversation or all, and free it. A store keeps its record."""
        held = self._held(conversation)
        if conversation is None:
            self._pool = Pool(self._make)
        else:
            self._pool.pop(str(conversation))
        for each in held:
            each.driver.close()

    def _driver(self, conversation: str) -> StoredDriver:
        return self._pool.get(str(conversation)).driver

    def _held(self, conversation: str | None) -> list[C]:
        if conversation is None:
            return self._pool.values()
        return [held] if (held := self._pool.peek(str(conversation))) else []
