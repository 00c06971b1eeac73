"""The store on SQLite or PostgreSQL: one table, and one statement for each call.

No transaction spans two statements, so a worker that freezes between them holds no lock.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from idlecompact.fsm.checks import InvalidInput

SWEEP_EVERY = 600  # seconds between deletions of expired rows
TIMEOUT = 5  # seconds to connect, or to wait for SQLite's lock
POSTGRES = {
    "connect_timeout": TIMEOUT,
    "keepalives_idle": TIMEOUT,  # with the next, so that a server that has vanished frees our threads
    "tcp_user_timeout": 2000 * TIMEOUT,
    "prepare_threshold": None,  # PgBouncer may be between
}

TABLE = sa.Table(
    "idlecompact",
    sa.MetaData(),
    sa.Column("id", sa.String(64), primary_key=True),  # a hash: a name may be any text, of any length
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
)
_NAMED = TABLE.c.id == sa.bindparam("key")
_READ = sa.select(TABLE.c.version, TABLE.c.text, TABLE.c.expires).where(_NAMED)
_INSERT = TABLE.insert()
_UPDATE = TABLE.update().where(_NAMED, TABLE.c.version == sa.bindparam("old"))
_DELETE = TABLE.delete().where(_NAMED)
_SWEEP = TABLE.delete().where(TABLE.c.expires <= sa.bindparam("now"))


class SqlStore:
    def __init__(self, url: str) -> None:
        self._ready, self._sweep_at = False, 0.0
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise InvalidInput("store must look like sqlite:///state.db or postgresql://host/db") from None
        options: dict[str, Any]
        if parsed.get_backend_name() == "sqlite":
            parsed, options = _private_file(parsed), {"timeout": TIMEOUT}
        else:
            parsed, options = parsed.set(drivername="postgresql+psycopg"), POSTGRES
        self._engine = sa.create_engine(
            parsed,
            connect_args=options,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_reset_on_return=None,
        )
        if self._engine.name == "sqlite":
            sa.event.listen(self._engine, "connect", lambda new, _: new.execute("PRAGMA synchronous=NORMAL"))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: self._engine.dispose(close=False))

    def read(self, name: str) -> tuple[int, str] | None:
        try:
            row = self._select(name)
        except sa.exc.DBAPIError:  # the connection was stale, or another worker was making the table
            self._ready = False
            row = self._select(name)
        if row and row.expires <= time.time():
            self._sweep()
            return None
        return (row.version, row.text) if row else None

    def write(self, name: str, text: str, version: int, expires: float) -> bool:
        if time.time() >= self._sweep_at:
            self._sweep()
        values = {"version": version + 1, "text": text, "expires": expires}
        if version:
            return self._change(_UPDATE, key=_key(name), old=version, **values) == 1
        try:
            self._change(_INSERT, id=_key(name), **values)
        except sa.exc.IntegrityError:
            return False
        return True

    def delete(self, name: str) -> None:
        self._change(_DELETE, key=_key(name))

    def _sweep(self) -> None:
        self._change(_SWEEP, now=time.time())
        self._sweep_at = time.time() + SWEEP_EVERY

    def _select(self, name: str) -> Any:
        with self._connect() as connection:
            return connection.execute(_READ, {"key": _key(name)}).first()

    def _change(self, statement: sa.Executable, **values: object) -> int:
        with self._connect() as connection:
            return connection.execute(statement, values).rowcount

    def _connect(self) -> sa.Connection:
        if not self._ready:
            with self._engine.connect() as connection:
                if self._engine.name == "sqlite":
                    with suppress(sa.exc.OperationalError):  # another worker is doing the same
                        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                TABLE.create(connection, checkfirst=True)
            self._ready = True
        return self._engine.connect()


def _key(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()


def _private_file(url: sa.URL) -> sa.URL:
    """Make the file its owner's alone. SQLite gives its side files the same mode."""
    if url.database in (None, "", ":memory:"):
        raise InvalidInput("a SQLite store needs a file, as in sqlite:///state.db; memory is the default")
    path = Path(str(url.database)).expanduser().absolute()
    try:
        with suppress(FileExistsError):  # closing a file that SQLite has open would drop its locks
            path.touch(0o600, exist_ok=False)
        if path.is_file():
            path.chmod(0o600)
        else:
            raise InvalidInput(f"the store {path} is not a file")
    except OSError as error:
        raise InvalidInput(f"the store {path} cannot be used: {error.strerror}") from None
    return url.set(drivername="sqlite", database=str(path))
