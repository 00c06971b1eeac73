"""The twelve promises, stated once.

    monitor = Monitor(policy)
    monitor.observe(event, after, actions)  # for each step, in order; or
    after, actions = monitor.step(event)    # which takes the step too, and checks that it is pure

Both raise `Broken`. What is true of the conversation (busy, paused, tasks, consent, marks) comes from a
`Record` of the events and actions. The snapshot is only ever the thing checked.
"""

from itertools import zip_longest
from operator import attrgetter

import attrs

from idlecompact import fsm
from idlecompact.fsm import Snapshot, State
from tests.proof.record import Record

PROMISES = {
    1: "no compaction while busy",
    2: "inside a turn only a rescue, and each pause resumed once",
    3: "one ticket at a time, and a stale one changes nothing",
    4: "an open task is respected",
    5: "silence is not a yes, and later means later",
    6: "no loop",
    7: "no two warnings within the cooldown",
    8: "progress",
    9: "step is total and pure",
    10: "a trim goes before a rescue",
    11: "the user does not wait for a compaction that can",
    12: "what it says is true",
}
CAUSES = {"prompted": "prompt", "turn_started": "turn", "restarted": "restart"}
CAUSES |= dict.fromkeys(("compacted_elsewhere", "closed"), "gone")
_fields = attrgetter(*attrs.fields_dict(Record))


class Broken(AssertionError):
    def __init__(self, promise, what):
        super().__init__(promise, what)
        self.promise = promise

    def __str__(self):
        return f"promise {self.promise} ({PROMISES[self.promise]}) is broken: {self.args[1]}"


def require(promise, kept, otherwise):
    if not kept:
        raise Broken(promise, otherwise)


class Monitor:
    """Follows one conversation from its start."""

    def __init__(self, policy):
        self.seen = Record(policy)
        self.snapshot = Snapshot(policy)

    def copy(self):
        twin = object.__new__(type(self))
        twin.seen, twin.snapshot = Record(*_fields(self.seen)), self.snapshot
        return twin

    def step(self, event, step=fsm.step):
        """Take the step twice, to see that it is pure, and observe it."""
        after, actions = total(step, self.snapshot, event)
        require(9, total(step, self.snapshot, event) == (after, actions), "the same step gave two results")
        self.observe(event, after, actions)
        return after, actions

    def observe(self, event, after, actions):
        """Check one step: the event, and the snapshot and actions that came of it."""
        seen, before, self.snapshot = self.seen, self.snapshot, after
        if seen.is_stale(event):
            require(3, after == before and not actions, f"stale ticket {event.ticket} changed something")
            return
        seen.note_event(event, actions)
        _check_answer(seen, event, actions)
        untrue = []  # raised last, since a broken decision makes the words about it wrong too
        for action, following in zip_longest(actions, actions[1:]):
            _check_action(seen, action)
            untrue += [action] * (not _is_true(seen, event, action, following))
            seen.note_action(action, event)
        _check_result(seen, after)
        require(12, not untrue, f"it said {untrue}")


def total(step, snapshot, event):
    try:
        return step(snapshot, event)
    except Exception as error:
        raise Broken(9, f"step raised {error!r}") from error


def _check_answer(seen, event, actions):
    """What an event must be answered with, and nothing else may be."""
    kinds = [action.type for action in actions]
    if event.type == "paused" and seen.trim_suffices(event):
        require(10, kinds[:2] == ["trim", "resume"], "a trim would make room, but none was made")
    else:
        require(10, "trim" not in kinds, "a trim that is not needed, is too small, or was just made")
    gave_way = any(action.type == "abort" and action.cause == "prompt" for action in actions)
    must = event.type == "prompted" and seen.must_give_way
    require(11, gave_way == must, "a prompt was kept waiting" if must else "it gave way out of turn")


def _is_true(seen, event, action, following):
    """A warning names what comes next, an abort names its cause, and a compaction carries every note."""
    if action.type == "warn":
        return action.plan == _plan(seen) and (action.plan == "now") == isinstance(following, fsm.Compact)
    if action.type == "abort":
        cause = "note" if getattr(event, "note", None) else CAUSES.get(event.type)
        return seen.overdue if action.cause == "timeout" else action.cause == cause
    if action.type == "compact":
        return action.note == ("\n".join(note for _, note in sorted(seen.notes, reverse=True)) or None)
    return True


def _plan(seen):
    if seen.told_to_pause:
        return "room"
    if seen.waiting:
        return "tasks" if seen.tasks and not (seen.urgent or seen.request) else "question"
    if not seen.idle:
        return "turn"
    if seen.mid_work or seen.busy_outcomes > 3:
        return "next-turn"
    return "retry" if seen.backing_off else "now"


def _check_action(seen, action):
    """What must be so at the moment of each action."""
    if action.type == "compact":
        _check_compaction(seen, action)
    if action.type in ("compact", "ask"):
        require(3, not (seen.compaction or seen.question), f"`{action.type}` while a ticket is open")
        require(3, action.ticket > seen.last_ticket, f"ticket {action.ticket} is not new")
        require(11, not seen.mid_work, f"`{action.type}` after a stop, a last turn or giving way")
    elif action.type in ("abort", "withdraw"):
        ticket = seen.compaction if action.type == "abort" else seen.question
        require(3, action.ticket == ticket, f"`{action.type}` of a ticket that is not open")
    elif action.type == "pause":
        require(2, seen.policy.rescue, "`pause` with rescue off")
        require(2, seen.busy and not seen.told_to_pause, "`pause` with no running turn to stop")
    elif action.type == "resume":
        require(2, seen.paused, "`resume` with no paused turn")
        require(1, not seen.compaction, "`resume` while a compaction runs")
    elif action.type == "warn":
        cooled = seen.warned_at is None or seen.now >= seen.warned_at + seen.policy.warn_cooldown
        require(7, cooled, "a second warning came too soon")
        require(7, seen.policy.warn, "a warning with warnings off")


def _check_compaction(seen, action):
    require(1, not seen.busy, "`compact` while a turn runs")
    require(2, seen.paused == (action.reason == "rescue"), "a rescue and a paused turn must go together")
    if seen.paused:
        require(2, seen.policy.rescue, "`compact` inside a turn with rescue off")
        require(6, seen.rescues < 2, "a third rescue with no step that fits in between")
        return
    require(4, not seen.task_in_the_way, "`compact` with a task open and no leave to")
    require(5, not seen.needs_an_answer, "`compact` without the answer that it needs")
    # Success voids the size. Four `busy` wait for a turn, and the third failure, like any other outcome,
    # waits for growth. So these two bound the number of compactions.
    require(6, seen.wanted, "`compact` with no request and no new usage that calls for it")
    require(6, not seen.backing_off, "`compact` during a back-off")


def _check_result(seen, after):
    """What must be so between steps."""
    compacting, asking = after.state == State.COMPACTING, after.state == State.AWAITING_CONFIRMATION
    require(1, not (seen.busy and (compacting or seen.compaction)), "a compaction and a turn both run")
    require(2, seen.compaction or not seen.paused, "a paused turn was left with nothing to wait for")
    require(3, compacting == bool(seen.compaction), "the state and the open compaction disagree")
    require(3, asking == bool(seen.question), "the state and the open question disagree")

    require(8, not seen.overdue, "a ticket is open past its deadline")
    if seen.deadline is not None:
        require(8, after.wake_at == seen.deadline, "the host is not told to wake it at the deadline")
    elif seen.now < (until := max(seen.rest_until, seen.expects_turn_until)) and not asking:
        require(8, after.wake_at == until, "the host is not told to wake it after the wait")
    if seen.idle and seen.wanted and not (compacting or seen.mid_work):
        if seen.waiting:
            require(8, asking or not seen.may_ask, "it is time to ask, and it has not")
        else:
            require(8, seen.backing_off, "nothing is in the way, and it has not compacted")
