"""For each promise, a machine that breaks it is caught, and the right promise is named."""

from itertools import count

import attrs
import pytest

from idlecompact import fsm
from idlecompact.fsm import Policy, State
from idlecompact.fsm import effects as do
from idlecompact.fsm import guards as is_
from idlecompact.fsm.machine import Machine
from tests.proof.monitor import Broken, Monitor
from tests.proof.search import Graph
from tests.proof.slices import SLICES
from tests.proof.tables import changed, without
from tests.proof.traces import Counterexample


def caught(table, slice_name, **settings):
    with pytest.raises(Counterexample) as found:
        Graph(SLICES[slice_name], Policy(**settings), table)
    return str(found.value).splitlines()[0]


def test_1_compacting_while_busy():
    assert "promise 1" in caught(changed(do.compact, guards=(is_.rested,)), "consent")


def test_1_a_turn_that_does_not_stop_the_compaction():
    assert "promise 1" in caught(without("a turn cut the compaction short"), "consent")


def test_1_is_judged_by_the_events_and_not_by_the_snapshot():
    monitor = Monitor(Policy())
    monitor.step(fsm.TurnStarted(0), lambda snapshot, _: (snapshot, ()))  # the machine misses it
    with pytest.raises(Broken, match="promise 1"):
        monitor.step(fsm.Requested(1, "user"))


def test_2_a_rescue_with_rescue_off():
    assert "promise 2" in caught(changed(do.rescue, guards=(is_.paused,)), "rescue", rescue=False)


def test_2_a_pause_that_is_never_resumed():
    assert "promise 2" in caught(without(do.resume), "rescue")


def test_2_a_pause_that_is_resumed_twice():
    assert "promise 2" in caught(changed(do.resume, effects=(do.resume, do.resume)), "rescue")


def test_3_two_compactions_at_once():
    assert "promise 3" in caught(changed(do.compact, effects=(do.compact, do.compact)), "consent")


def test_3_a_question_that_is_left_open():
    assert "promise 3" in caught(changed(do.withdraw, effects=()), "consent")


def test_3_a_stale_ticket_that_counts():
    def any_ticket(snapshot, event):
        return fsm.step(snapshot, attrs.evolve(event, ticket=snapshot.ticket))

    monitor = Monitor(Policy())
    monitor.step(fsm.Requested(0, "user"))
    with pytest.raises(Broken, match="promise 3"):
        monitor.step(fsm.Finished(1, 7, "compacted"), any_ticket)


def test_4_compacting_past_an_open_task():
    table = changed(is_.needs_no_answer, guards=(lambda c: bool(c.tasks),), effects=(do.take_yes,))
    assert "promise 4" in caught(table, "marks", warn=False)


def test_5_a_withdrawn_question_taken_for_a_yes():
    assert "promise 5" in caught(changed(do.withdraw, target=State.SCHEDULED), "marks")


def test_5_a_later_that_is_forgotten_after_growth():
    def forget(c):
        c.declined = False

    assert "promise 5" in caught(changed(is_.cancelled, effects=(do.decline, forget)), "consent", warn=False)


def test_6_trying_again_when_there_was_nothing_to_gain():
    assert "promise 6" in caught(changed(do.no_gain, effects=()), "growth")


def test_6_rescues_without_end():
    assert "promise 6" in caught(changed(do.rescue, guards=(is_.paused, is_.overfull)), "rescue")


def test_7_a_warning_that_ignores_the_cooldown():
    table = changed(do.warn, guards=(lambda c: is_.over(c) and c.size > c.warned_tokens,))
    assert "promise 7" in caught(table, "growth")


@pytest.mark.parametrize("missing", [do.compact, do.ask])
def test_8_a_plan_that_is_never_carried_out(missing):
    assert "promise 8" in caught(without(missing), "consent")


def test_9_a_step_that_raises():
    assert "promise 9" in caught(changed(do.warn, effects=(lambda c: 1 / 0,)), "consent")


def test_9_a_step_that_reads_a_clock():
    clock = count()

    def stamp(c):
        c.ticket_at = next(clock)

    machine = Machine(changed(do.compact, effects=(do.compact, stamp)))
    with pytest.raises(Broken, match="promise 9"):
        Monitor(Policy()).step(fsm.Requested(0, "user"), machine.step)


@pytest.mark.parametrize(
    "table",
    [without(do.trim), changed(do.trim, guards=(is_.paused, is_.overfull))],
    ids=["a rescue where a trim would do", "a trim that is too small"],
)
def test_10_trims(table):
    assert "promise 10" in caught(table, "trims")


def test_10_a_compaction_that_is_forgotten_after_a_trim():
    def forget(c):
        c.trimmed = False

    assert "promise 8" in caught(changed(do.trim, effects=(do.trim, forget)), "trims")


@pytest.mark.parametrize(
    ("table", "slice_name"),
    [
        (without(do.give_way), "giving way"),
        (changed(do.give_way, guards=(is_.idle,)), "giving way"),
        (changed(do.compact, guards=(is_.idle, is_.rested)), "endings"),
    ],
    ids=["it never gives way", "it always does", "it ignores a stop"],
)
def test_11_giving_way(table, slice_name):
    assert "promise 11" in caught(table, slice_name)


def test_12_a_warning_that_always_says_after_this_turn():
    def after_this_turn(c):
        c.actions[-1] = attrs.evolve(c.actions[-1], plan="turn")

    assert "promise 12" in caught(changed(do.warn, effects=(do.warn, after_this_turn)), "consent")


def test_12_a_note_that_is_lost():
    def lose(c):
        c.model_note = ""

    assert "promise 12" in caught(changed(do.compact, effects=(lose, do.compact)), "notes")
