"""The stores themselves, and the stored format."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from idlecompact import InvalidInput, MemoryStore, Policy
from idlecompact.adapters.history.store.interface import open_store
from idlecompact.adapters.history.store.sql import SqlStore
from tests.store.rig import App

LATER = time.time() + 3600


def keeps_the_contract(store):
    name = f"{uuid.uuid4()}'; --\0\ud800" + "é" * 9_000
    assert (store.read(name), store.write(name, "one", 1, LATER)) == (None, False)
    assert [store.write(name, text, 0, LATER) for text in ("one", "two")] == [True, False]
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(lambda _: store.write(name, "two", 1, LATER), range(8))) == 1
    assert store.read(name) == (2, "two")
    assert store.write(name, "expired", 2, time.time() - 1)
    assert (store.read(name), store.write(name, "new", 0, LATER)) == (None, True)
    store.delete(name)
    store.delete(name)
    assert store.read(name) is None


def test_a_database_keeps_the_contract(url):
    keeps_the_contract(open_store(url))


def test_memory_keeps_the_contract_and_its_limit():
    keeps_the_contract(MemoryStore())
    store = MemoryStore(limit=10)
    for name in "abc":
        store.write(name, "12345", 0, LATER)
    assert [bool(store.read(name)) for name in "abc"] == [False, True, True]


def test_workers_that_start_together_make_one_table(url):
    name = uuid.uuid4().hex
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda _: SqlStore(url).read(name), range(6))) == [None] * 6


@pytest.mark.parametrize("exists", [False, True])
def test_a_sqlite_file_is_its_owners_alone(tmp_path, exists):
    if exists:
        (tmp_path / "state.db").touch(0o644)
    open_store(f"sqlite:///{tmp_path}/state.db").write("a", "secret", 0, LATER)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("state.db", "starts with sqlite:///"),
        ("redis://user:secret@127.0.0.1", "starts with sqlite:///"),
        ("postgresql://user:secret@127.0.0.1:port/db", "must look like"),
        ("sqlite://", "needs a file"),
        ("sqlite:///{folder}", "is not a file"),
        ("sqlite:///{folder}/missing/state.db", "No such file or directory"),
        (Path("state.db"), "must be a URL or have read, write and delete"),
    ],
)
def test_a_bad_store_is_refused_at_once_and_no_password_is_shown(tmp_path, store, cause):
    with pytest.raises(InvalidInput, match=cause) as error:
        App("a", store=store.format(folder=tmp_path) if isinstance(store, str) else store)
    assert "secret" not in str(error.value)


def test_a_record_of_format_2_opens_whole():
    """It has a summary, a setting, an open question, and a yes that no worker has acted on."""
    store = MemoryStore()
    store.write("c", Path(__file__).with_name("format-2.json").read_text(encoding="utf-8"), 0, LATER)
    app = App("b", store=store, policy=Policy(confirm="always"), confirm="deferred")
    status = app.status_data("c")
    assert (status["language"], status["state"], status["tokens"]) == ("zh", "scheduled", 85)
    assert [app.turn(86), app.turn(20)] == ["by a", "by b"]
    assert [job.reason for job in app.jobs] == ["confirmed"]
