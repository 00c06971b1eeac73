"""Journals of format 1 were written by a machine that remembered and said less than today's."""

from collections.abc import Sequence

from attrs import evolve

from idlecompact.fsm import Abort, Action, Report, Snapshot, Warn, Withdraw

_NOT_REMEMBERED = {"cut_short": False, "told_failure": False, "saved_from": 0, "saved_to": 0}


def step(
    after: Snapshot, actions: Sequence[Action], recorded: list[object]
) -> tuple[Snapshot, tuple[Action, ...]]:
    """A step's result as that machine gave it, so that a replay shows nothing that did not happen."""
    said = [_bare(each) for each in actions if not (isinstance(each, Report) and each.kind == "failed")]
    warned_first = recorded and isinstance(recorded[0], dict) and recorded[0].get("type") == "warn"
    if warned_first and [type(each) for each in said[:2]] == [Withdraw, Warn]:
        said[:2] = said[1], said[0]  # it warned before it changed its plan
    return evolve(after, **_NOT_REMEMBERED), tuple(said)  # type: ignore[arg-type]  # values of two types


def _bare(action: Action) -> Action:
    if isinstance(action, Warn):
        return evolve(action, plan=None)
    return evolve(action, cause=None) if isinstance(action, Abort) else action
