"""What a host tells the machine. Every event carries its time, `at`, in seconds on any one clock."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, get_args

from attrs import asdict, field, frozen

from idlecompact.fsm import checks
from idlecompact.fsm.checks import as_tuple, count, flag, names, one_of, optional, seconds, text
from idlecompact.fsm.policy import Policy

Requester = Literal["model", "user"]
Answer = Literal["yes", "later", "nobody"]
Outcome = Literal["compacted", "nothing", "busy", "failed", "cancelled", "unavailable"]


@frozen
class Event:
    type: ClassVar[str]
    at: float = field(validator=seconds)

    def to_dict(self) -> dict[str, Any]:
        return {"type": self.type, **asdict(self)}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Event":
        values = dict(data)
        name = values.pop("type", None)
        if not isinstance(name, str) or name not in EVENTS:
            raise checks.unknown("event type", name, EVENTS)
        return checks.build(EVENTS[name], values, "field")


@frozen
class TurnStarted(Event):
    type = "turn_started"


@frozen
class TurnEnded(Event):
    """The final answer was given, or the turn failed or was cancelled."""

    type = "turn_ended"
    stopped: bool = field(default=False, validator=flag)  # the user cut it short
    last: bool = field(default=False, validator=flag)  # the host will not stay for a summary


@frozen
class Prompted(Event):
    """A prompt is waiting behind a compaction that the host can really stop."""

    type = "prompted"


@frozen
class Tick(Event):
    """Time has passed. Send one at `Snapshot.wake_at`."""

    type = "tick"


@frozen
class Usage(Event):
    """The size of the context. It replaces the last reading; 0 tokens or `None` keeps what was known."""

    type = "usage"
    tokens: int = field(validator=count)
    window: int | None = field(default=None, validator=optional(count))
    max_output: int | None = field(default=None, validator=optional(count))
    host_limit: int | None = field(default=None, validator=optional(count))
    projected: bool = field(default=False, validator=flag)  # the provider has yet to accept this request


@frozen
class Tasks(Event):
    """The names of all tasks that are open now."""

    type = "tasks"
    open: tuple[str, ...] = field(converter=as_tuple, validator=names)


@frozen
class Requested(Event):
    """Someone asks for a compaction. `available` says whether the host can compact, if it knows."""

    type = "requested"
    by: Requester = field(validator=one_of(*get_args(Requester)))
    available: bool | None = field(default=None, validator=optional(flag))
    note: str | None = field(default=None, validator=optional(text))  # what the summary must keep


@frozen
class Answered(Event):
    type = "answered"
    ticket: int = field(validator=count)
    answer: Answer = field(validator=one_of(*get_args(Answer)))


@frozen
class Paused(Event):
    """The turn has stopped between steps: on `Pause`, or because the provider `refused` it as too long."""

    type = "paused"
    refused: bool = field(default=False, validator=flag)
    trimmable: int = field(default=0, validator=count)  # tokens of earlier turns' tool output


@frozen
class Finished(Event):
    """A compaction has ended. `tokens` is the size that it left."""

    type = "finished"
    ticket: int = field(validator=count)
    outcome: Outcome = field(validator=one_of(*get_args(Outcome)))
    tokens: int | None = field(default=None, validator=optional(count))
    detail: str | None = field(default=None, validator=optional(text))


@frozen
class CompactedElsewhere(Event):
    """The host or the user compacted or cleared the history."""

    type = "compacted_elsewhere"


def _as_policy(settings: Policy | Mapping[str, Any]) -> Policy:
    return settings if isinstance(settings, Policy) else Policy.from_dict(settings)


@frozen
class Configure(Event):
    """New settings, which replace the old ones and are applied at once."""

    type = "configure"
    settings: Policy = field(converter=_as_policy)


@frozen
class Restarted(Event):
    """The host is back from a stored snapshot. Its turn, question and compaction did not survive."""

    type = "restarted"


@frozen
class Closed(Event):
    type = "closed"


EVENTS: dict[str, type[Event]] = {
    cls.type: cls
    for cls in (
        *(TurnStarted, TurnEnded, Tick, Usage, Tasks, Requested, Answered, Paused, Finished),
        *(Prompted, CompactedElsewhere, Configure, Restarted, Closed),
    )
}
