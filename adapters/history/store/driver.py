"""The driver of a conversation that can be stored."""

from typing import Any, Unpack

from idlecompact.adapters.driver import driver
from idlecompact.adapters.driver.callbacks import CompactCallback
from idlecompact.adapters.driver.engine import Engine
from idlecompact.adapters.history.store.engine import Content, SharedEngine
from idlecompact.adapters.history.store.interface import Store, open_store
from idlecompact.adapters.history.store.record import Record
from idlecompact.adapters.history.store.worker import worker_of


class Options(driver.Options, total=False):
    """The keywords that a message adapter takes and passes on."""

    store: str | Store | None


class StoredDriver(driver.Driver):
    """A `Driver` that keeps its snapshot and `content` in `store`. With none, it does no I/O."""

    def __init__(
        self,
        compact: CompactCallback | None,
        *,
        content: Content,
        name: str,
        trim: driver.Trim | None = None,
        **options: Unpack[Options],
    ) -> None:
        rest: dict[str, Any] = dict(options)
        store = rest.pop("store", None)
        self._content, self._store = content, None if store is None else open_store(store)
        super().__init__(compact, name=name, trim=trim, **rest)
        self._defaults = self.snapshot.policy

    def _make_engine(self, *arguments: Any) -> Engine:
        if self._store is None:
            return Engine(*arguments)
        return SharedEngine(worker_of(self._store), self._content, *arguments)

    def delete(self) -> None:
        """Remove the record from the store."""
        if self._store is not None:
            self._store.delete(self._engine.name)

    def park(self) -> str | None:
        """With no store: the record of a conversation that is being released, if it is worth keeping."""
        snapshot = self.snapshot
        eventful = snapshot.ticket or snapshot.state != "normal" or snapshot.warned_at is not None
        if self._store is None and (eventful or snapshot.turn != "idle" or snapshot.policy != self._defaults):
            return Record.of(snapshot, self._defaults, self._content.dump()).to_json()
        return None

    def unpark(self, text: str) -> None:
        record = Record.from_json(text)
        self._engine.replace(record.under(self._defaults))
        self._content.load(record.content)
