"""What the machine tells a host to do, in order."""

from typing import Any, ClassVar, Literal

from attrs import asdict, field, frozen

Reason = Literal["threshold", "confirmed", "model", "user", "rescue"]
Refusal = Literal["no-compaction-service", "no-new-usage", "stopped-by-failures", "note-too-long"]
ReportKind = Literal["compacted", "nothing", "unavailable", "failed", "stopped", "no_window"]
Plan = Literal["now", "turn", "next-turn", "retry", "tasks", "question", "room"]
Cause = Literal["prompt", "turn", "restart", "timeout", "gone", "note"]


@frozen
class Action:
    type: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return {"type": self.type, **asdict(self, filter=lambda _, value: value is not None)}


@frozen
class Warn(Action):
    """Tell the user and the model that the context is filling, and the plan. `window` is 0 if unknown."""

    type = "warn"
    tokens: int
    window: int
    plan: Plan | None = field(default=None, eq=False)  # it explains the action, and does not change it


@frozen
class Ask(Action):
    """Ask the user whether to compact, and send `Answered`."""

    type = "ask"
    ticket: int
    tokens: int
    estimated_after: int
    tasks: tuple[str, ...]


@frozen
class Withdraw(Action):
    """Take the question away."""

    type = "withdraw"
    ticket: int


@frozen
class Compact(Action):
    """Compact now, and send `Finished`. Hold new turns back until then. Give the summariser the `note`."""

    type = "compact"
    ticket: int
    reason: Reason
    note: str | None = None


@frozen
class Abort(Action):
    """Stop the compaction and discard its result."""

    type = "abort"
    ticket: int
    cause: Cause | None = field(default=None, eq=False)  # it explains the action, and does not change it


@frozen
class Pause(Action):
    """Stop the turn before its next model call, and send `Paused`."""

    type = "pause"


@frozen
class Trim(Action):
    """Leave the tool output of earlier turns out of requests, until the next compaction."""

    type = "trim"


@frozen
class Resume(Action):
    """Let the paused turn go on."""

    type = "resume"


@frozen
class Reply(Action):
    """The answer to `Requested`: a `status` if it is `ok`, else a `reason`."""

    type = "reply"
    ok: bool
    status: Literal["scheduled", "already-scheduled"] | None = None
    reason: Refusal | None = None


@frozen
class Report(Action):
    """Tell the user what happened. Sizes are left out where unknown."""

    type = "report"
    kind: ReportKind
    tokens: int | None = None
    after: int | None = None
    detail: str | None = None
