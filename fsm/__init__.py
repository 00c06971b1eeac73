"""The pure core: events in, actions out. Read `table` first; it holds every decision."""

from idlecompact.fsm.actions import (
    Abort,
    Action,
    Ask,
    Compact,
    Pause,
    Reply,
    Report,
    Resume,
    Trim,
    Warn,
    Withdraw,
)
from idlecompact.fsm.checks import InvalidInput
from idlecompact.fsm.events import (
    Answered,
    Closed,
    CompactedElsewhere,
    Configure,
    Event,
    Finished,
    Paused,
    Prompted,
    Requested,
    Restarted,
    Tasks,
    Tick,
    TurnEnded,
    TurnStarted,
    Usage,
)
from idlecompact.fsm.machine import step, trace
from idlecompact.fsm.policy import Policy
from idlecompact.fsm.snapshot import Snapshot, State

__all__ = [
    "Abort", "Action", "Answered", "Ask", "Closed", "Compact", "CompactedElsewhere", "Configure", "Event",
    "Finished", "InvalidInput", "Pause", "Paused", "Policy", "Prompted", "Reply", "Report", "Requested",
    "Restarted", "Resume", "Snapshot", "State", "Tasks", "Tick", "Trim", "TurnEnded", "TurnStarted", "Usage",
    "Warn", "Withdraw", "step", "trace",
]  # fmt: skip
