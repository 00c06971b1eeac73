"""Tables with a fault in them, to show that the checks can fail."""

import attrs

from idlecompact.fsm import State, Tick, effects, guards
from idlecompact.fsm.rows import row
from idlecompact.fsm.table import TABLE


def changed(part, **columns):
    """The table, with these columns replaced in the first row that has this guard, effect or reason."""
    index = _first_with(part)
    return (*TABLE[:index], attrs.evolve(TABLE[index], **columns), *TABLE[index + 1 :])


def without(part):
    index = _first_with(part)
    return TABLE[:index] + TABLE[index + 1 :]


def _first_with(part):
    return [part in (*each.guards, *each.effects, each.why) for each in TABLE].index(True)


def _confirmed_and_failed_twice(c):
    no_short_cut = min(c.policy.compaction_timeout, c.policy.confirm_timeout or 1) >= 1  # as 1e-9 s would be
    return c.consent == "yes" and c.failures == 2 and no_short_cut


# The third try of a confirmed compaction does not look whether a turn runs. It takes seven events to show:
# usage, yes, failed, tick, failed, turn_started, tick.
SEVEN_EVENT_BUG = (
    row(
        State.SCHEDULED,
        Tick,
        (_confirmed_and_failed_twice, guards.rested),
        State.COMPACTING,
        effects.compact,
        "planted",
    ),
    *TABLE,
)
