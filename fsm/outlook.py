"""What the facts mean for the user. Actions and the status both say it from here, so they agree."""

from idlecompact.fsm import guards as is_
from idlecompact.fsm.actions import Ask, Plan
from idlecompact.fsm.snapshot import Facts


def plan(c: Facts) -> Plan | None:
    """What the next compaction comes after, if one is planned."""
    if c.turn == "pausing":
        return "room"
    if c.state in ("pending-task", "awaiting-confirmation"):
        return "question" if is_.time_to_ask(c) else "tasks"
    if c.state != "scheduled":
        return "now" if c.state == "compacting" else None
    if c.turn != "idle":
        return "turn"
    if not is_.at_a_break(c) or c.busy_tries > is_.BUSY_RETRIES:
        return "next-turn"
    return "now" if is_.rested(c) else "retry"


def question(c: Facts) -> Ask:
    """The question under the last ticket. Until a compaction is measured, expect one to leave a third."""
    return Ask(c.ticket, c.size, min(c.left or c.size // 3, c.size), c.tasks)
