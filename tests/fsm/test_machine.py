import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from idlecompact import fsm
from idlecompact.fsm import Snapshot, State, guards
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.rows import row
from tests import scenario
from tests.test_scenarios import FILES

NORMAL, WARNED = State.NORMAL, State.WARNED


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (("normal", fsm.Tick, (), WARNED, ()), "'sources'"),
        (((), fsm.Tick, (), WARNED, ()), "'sources'"),
        ((NORMAL, "tick", (), WARNED, ()), "'events'"),
        ((NORMAL, fsm.Tick, "idle", WARNED, ()), "'guards'"),
        ((NORMAL, fsm.Tick, (), "warned", ()), "'target'"),
        ((NORMAL, fsm.Tick, (), WARNED, "warn"), "'effects'"),
        ((NORMAL, (), (), WARNED, ()), "the row 'why' has no event and no guard"),
    ],
)
def test_a_bad_row_is_rejected_when_it_is_built(columns, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        row(*columns, "why")


@pytest.mark.parametrize("later_guards", [guards.idle, (guards.over, guards.idle)])
def test_a_row_that_can_never_fire_is_rejected(later_guards):
    table = [
        row(NORMAL, fsm.Tick, guards.idle, WARNED, (), "first"),
        row((WARNED, NORMAL), fsm.Tick, later_guards, None, (), "second"),
    ]
    with pytest.raises(ValueError, match="the row 'second' can never fire in normal"):
        Machine(table)


def test_a_table_that_loops_is_stopped():
    machine = Machine([row(NORMAL, (), guards.idle, None, (), "again")])
    with pytest.raises(RuntimeError, match="the table loops at 'again'"):
        machine.step(Snapshot(), fsm.Tick(0))


def test_a_trace_gives_the_rows_in_the_order_that_they_fired():
    event = fsm.Requested(0, "user")
    after, actions, rows = fsm.trace(Snapshot(), event)
    assert (after, actions) == fsm.step(Snapshot(), event)
    assert [(row.events, row.target) for row in rows] == [
        ((fsm.Requested,), State.SCHEDULED),
        ((), State.COMPACTING),
    ]


def test_a_stale_ticket_gives_back_the_very_same_snapshot():
    before = Snapshot()
    after, actions, rows = fsm.trace(before, fsm.Finished(5, 0, "compacted"))
    assert after is before
    assert actions == rows == ()


def test_threads_can_share_the_machine():
    texts = [path.read_text(encoding="utf-8") for path in FILES]
    alone = [scenario.play(text, monitored=False) for text in texts]
    start = threading.Barrier(4)

    def play_all(_):
        start.wait()
        return [scenario.play(text, monitored=False) for text in texts]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # so that threads change places inside a step
    try:
        with ThreadPoolExecutor(start.parties) as pool:
            assert list(pool.map(play_all, range(start.parties))) == [alone] * start.parties
    finally:
        sys.setswitchinterval(interval)


def test_nothing_is_logged_at_info(caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.INFO, "transitions.core")
    for path in FILES:
        scenario.play(path.read_text(encoding="utf-8"), monitored=False)
    assert caplog.messages == []
