"""Everything the machine knows about one conversation: a small value that goes to JSON and back."""

import json
from enum import StrEnum
from operator import attrgetter
from typing import Any, Literal, get_args

import attrs

from idlecompact.fsm import checks
from idlecompact.fsm.checks import Check, InvalidInput, count, flag, names, one_of, optional, seconds, text
from idlecompact.fsm.events import Requester
from idlecompact.fsm.marks import Marks, marks
from idlecompact.fsm.policy import Policy

FORMAT = 2  # it only adds facts to format 1, where their defaults are right


class State(StrEnum):
    NORMAL = "normal"  # under the threshold; nothing is wanted
    WARNED = "warned"  # over it with nothing planned: declined, backing off, or nothing to gain
    PENDING_TASK = "pending-task"  # wanted; waiting for the task and the turn to end, to ask
    AWAITING_CONFIRMATION = "awaiting-confirmation"  # the question is open
    SCHEDULED = "scheduled"  # decided; runs at the next idle moment
    COMPACTING = "compacting"  # running, under a ticket and a deadline


Turn = Literal["idle", "busy", "pausing", "paused"]  # "pausing" is busy, and told to pause
Reading = Literal["live", "void", "awaited"]  # void after a compaction, then awaited once a turn runs
Ending = Literal["stopped", "last"]
Consent = Literal["yes", "nobody"]
Hold = Literal["later", "floor", "nothing", "unavailable", "failures"]


def _moment(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
    """A back-off may end later than the last time that an event can carry."""
    if not checks.is_number(value) or not 0 <= value <= 2 * checks.MAX_SECONDS:
        raise checks.invalid(field.name, value, "a time in seconds")


def _fact(default: object, check: Check) -> Any:
    """A field that is checked when it is loaded, not at each step."""
    return attrs.field(default=default, metadata={"check": check})


@attrs.define(weakref_slot=False)
class Facts:
    """The fields of a `Snapshot`, shared with the cursor that a step works on."""

    policy: Policy = Policy()
    state: State = _fact(State.NORMAL, one_of(*map(str, State)))
    now: float = _fact(0, seconds)  # the latest time seen, so it never steps back

    # What the host has said.
    turn: Turn = _fact("idle", one_of(*get_args(Turn)))
    tasks: tuple[str, ...] = _fact((), names)
    tokens: int = _fact(0, count)  # the last reading
    reading: Reading = _fact("live", one_of(*get_args(Reading)))  # whether `tokens` still holds
    window: int = _fact(0, count)
    max_output: int = _fact(0, count)
    host_limit: int = _fact(0, count)
    left: int = _fact(0, count)  # the size that the last compaction left
    ending: Ending | None = _fact(None, optional(one_of(*get_args(Ending))))  # of the turn before this idle

    # The plan.
    request: Requester | None = _fact(None, optional(one_of(*get_args(Requester))))
    user_note: str = _fact("", text)
    model_note: str = _fact("", text)
    trimmed: bool = _fact(False, flag)  # since the last compaction, so one is owed
    consent: Consent | None = _fact(None, optional(one_of(*get_args(Consent))))
    declined: bool = _fact(False, flag)  # "later" was said, so the next plan needs a question
    ticket: int = _fact(0, count)  # the last one issued: open while asking or compacting
    ticket_at: float = _fact(0, seconds)

    # What holds it back.
    hold: Hold | None = _fact(None, optional(one_of(*get_args(Hold))))  # until growth beyond hold_tokens
    hold_tokens: int = _fact(0, count)
    retry_at: float = _fact(0, _moment)
    failures: int = _fact(0, count)  # in a row
    busy_tries: int = _fact(0, count)  # since the last turn ended
    rescues: int = _fact(0, count)  # since the last step that fitted
    just_trimmed: bool = _fact(False, flag)  # likewise
    gave_way: int = _fact(0, count)  # in this episode
    prompt_by: float = _fact(0, _moment)  # when it stops waiting for the turn that it gave way to
    cut_short: bool = _fact(False, flag)  # by a restart, and none has finished since

    # What the user has been told.
    warned_at: float | None = _fact(None, optional(seconds))
    warned_tokens: int = _fact(0, count)  # 0 if not in this episode
    told_no_window: bool = _fact(False, flag)
    saved_from: int = _fact(0, count)  # the sizes in the last report of a saving
    saved_to: int = _fact(0, count)
    told_failure: bool = _fact(False, flag)  # of the requested compaction

    @property
    def marks(self) -> Marks:
        ratio, tokens = self.policy.threshold_ratio, self.policy.threshold_tokens
        return marks(ratio, tokens, self.window, self.max_output, self.host_limit)

    @property
    def size(self) -> int:
        """The size of the context, or 0 if that is not known."""
        return self.tokens if self.reading == "live" else 0

    @property
    def wake_at(self) -> float | None:
        """When the host should send a `Tick`, if nothing else happens first."""
        if self.state == "compacting":
            return self.ticket_at + self.policy.compaction_timeout
        if self.state == "awaiting-confirmation":
            timeout = self.policy.confirm_timeout
            return None if timeout is None else self.ticket_at + timeout
        until = max(self.retry_at, self.prompt_by)
        return until if until > self.now else None


FACTS = tuple(attrs.fields_dict(Facts))
facts_of = attrgetter(*FACTS)


@attrs.frozen(weakref_slot=False)
class Snapshot(Facts):
    """Start with `Snapshot()` or `Snapshot(policy)`; `step` makes the rest."""

    def to_dict(self) -> dict[str, Any]:
        data = {"format": FORMAT, **dict(zip(FACTS, facts_of(self), strict=True))}
        return data | {"policy": self.policy.to_dict(), "state": str(self.state), "tasks": list(self.tasks)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @classmethod
    def from_dict(cls, data: object) -> "Snapshot":
        if not isinstance(data, dict):
            raise checks.invalid("a snapshot", data, "an object")
        facts = dict(data)
        if (version := facts.pop("format", None)) not in (1, FORMAT):
            raise checks.invalid("a snapshot's format", version, f"1 or {FORMAT}")
        facts["policy"] = Policy.from_dict(facts.get("policy", {}))
        facts["tasks"] = checks.as_tuple(facts.get("tasks", ()))
        snapshot = checks.build(cls, facts, "snapshot field")
        for field in attrs.fields(cls)[1:]:
            field.metadata["check"](snapshot, field, getattr(snapshot, field.name))
        if snapshot.turn not in _TURNS_IN.get(snapshot.state, ("idle", "busy", "pausing")):
            raise InvalidInput(f"a snapshot cannot be {snapshot.state} while its turn is {snapshot.turn}")
        return attrs.evolve(snapshot, state=State(snapshot.state))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Snapshot":
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"a snapshot must be JSON: {error}") from None
        return cls.from_dict(data)


_TURNS_IN = {State.COMPACTING: ("idle", "paused"), State.AWAITING_CONFIRMATION: ("idle",)}
