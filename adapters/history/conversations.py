"""What every many-conversation adapter offers the app, written once."""

import time
from collections.abc import Callable
from typing import Generic

from idlecompact.adapters.driver.driver import Driver, Options
from idlecompact.adapters.driver.results import log
from idlecompact.adapters.history.pool import C, Pool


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
    """A base for an adapter. `make(id)` builds its record of one conversation, which has a `driver`."""

    def __init__(self, make: Callable[[str], C], options: Options) -> None:
        checked = Driver(None, **options)  # refuses a bad option now, not in a turn
        self._tool_description = checked.tool_description
        self._make = make
        self._pool: Pool[str, C] = Pool(make)

    def status(self, conversation: str) -> str:
        """The state, the usage, and the threshold in force and why, for the user."""
        return self._pool.get(conversation).driver.status()

    def request(self, conversation: str) -> dict[str, object]:
        """The user's own request: compact at the next idle moment, with no question."""
        return self._pool.get(conversation).driver.request()

    def configure(self, conversation: str, **settings: object) -> None:
        """Change some of one conversation's settings, such as `enabled=False`."""
        self._pool.get(conversation).driver.configure(**settings)

    def settle(self, conversation: str | None = None, timeout: float | None = None) -> bool:
        """Wait until no compaction or callback runs, in one conversation or all. False if time ran out."""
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
        """Forget one conversation or all, and call off any question, compaction and timer."""
        held = self._held(conversation)
        if conversation is None:
            self._pool = Pool(self._make)
        else:
            self._pool.pop(conversation)
        for each in held:
            each.driver.close()

    def _held(self, conversation: str | None) -> list[C]:
        if conversation is None:
            return self._pool.values()
        return [held] if (held := self._pool.peek(conversation)) else []
