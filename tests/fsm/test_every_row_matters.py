"""Damage the table, and a scenario must notice."""

import attrs
import pytest

from idlecompact.fsm import State, effects, guards
from idlecompact.fsm.machine import Machine
from idlecompact.fsm.table import TABLE
from tests import scenario
from tests.proof.monitor import Broken
from tests.test_scenarios import FILES

TEXTS = [path.read_text(encoding="utf-8") for path in FILES]


def changed(row, **columns):
    return [attrs.evolve(row, **columns) if each is row else each for each in TABLE]


def without(row, column, entry):
    return changed(row, **{column: tuple(each for each in getattr(row, column) if each is not entry)})


def always(_):
    return True


def noticed(table):
    """Whether a scenario comes out differently. The monitor is off, so that the text alone must tell."""
    machine = Machine(table)
    try:
        return any(scenario.play(text, machine.trace, monitored=False) != text for text in TEXTS)
    except (RuntimeError, IndexError, AttributeError):  # the damaged table loops, or an effect cannot run
        return True


def each(column):
    return [
        pytest.param(row, entry, id=f"{row.why}: {getattr(entry, '__name__', entry)}")
        for row in TABLE
        for entry in getattr(row, column)
    ]


def test_the_whole_table_passes():
    assert not noticed(TABLE)


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.why)
def test_a_missing_row(row):
    assert noticed([each for each in TABLE if each is not row])


@pytest.mark.parametrize(("row", "guard"), each("guards"))
def test_a_missing_guard(row, guard):
    # Dropping it outright would often be rejected when the table is built, and no scenario would run.
    assert noticed(changed(row, guards=tuple(always if each is guard else each for each in row.guards)))


@pytest.mark.parametrize(("row", "effect"), each("effects"))
def test_a_missing_effect(row, effect):
    assert noticed(without(row, "effects", effect))


def row_with(effect):
    return next(row for row in TABLE if row.effects == (effect,))


WHILE_BUSY = {
    "it does not wait for idle": without(row_with(effects.compact), "guards", guards.idle),
    "a rescue does not wait for the pause": changed(
        row_with(effects.pause), target=State.COMPACTING, effects=(effects.rescue,)
    ),
    "a new turn does not abort it": [row for row in TABLE if row is not row_with(effects.abort)],
}


@pytest.mark.parametrize("damage", WHILE_BUSY)
def test_compacting_while_busy_fails_a_scenario_and_the_first_promise(damage):
    assert noticed(WHILE_BUSY[damage])
    trace = Machine(WHILE_BUSY[damage]).trace
    broken = set()
    for text in TEXTS:
        try:
            scenario.play(text, trace)
        except Broken as error:
            broken.add(error.promise)
    assert 1 in broken
