"""What is stored of one conversation, and how a message from another worker becomes an event."""

import json
from collections.abc import Iterable
from typing import Any

import attrs

from idlecompact import fsm
from idlecompact.fsm.checks import invalid

FORMAT = 2  # format 1 was kept in LangGraph checkpoints only, and is converted there
EXPIRY = 30 * 24 * 3600  # seconds after its last write for which a record is kept

Message = dict[str, Any]  # an event's `to_dict()`, but `configure` holds only the settings that change


@attrs.frozen
class Record:
    snapshot: fsm.Snapshot = attrs.Factory(fsm.Snapshot)
    settings: dict[str, Any] = attrs.Factory(dict)  # those that were set for this conversation alone
    content: Any = None  # the history layer's: the summary, and what goes with it
    owner: str = ""  # who wrote the snapshot, and alone may change it without taking it over
    until: float = 0  # the Unix time at which the owner's lease runs out; 0 if it holds none
    inbox: list[Message] = attrs.Factory(list)  # from other workers, for the owner or whoever comes next

    @classmethod
    def of(cls, snapshot: fsm.Snapshot, defaults: fsm.Policy, content: Any, **rest: Any) -> "Record":
        own = (
            {}
            if snapshot.policy == defaults
            else snapshot.policy.to_dict().items() - defaults.to_dict().items()
        )
        return cls(snapshot, dict(own), content, **rest)

    def under(self, defaults: fsm.Policy) -> fsm.Snapshot:
        """The snapshot under this worker's settings, with the conversation's own on top."""
        return attrs.evolve(self.snapshot, policy=attrs.evolve(defaults, **self.settings))

    def to_json(self) -> str:
        fields = attrs.asdict(self, recurse=False) | {"snapshot": self.snapshot.to_dict()}
        return json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Record":
        fields = json.loads(text)
        if (version := fields.pop("format", None)) != FORMAT:
            raise invalid("the record's format", version, str(FORMAT))
        return cls(**fields | {"snapshot": fsm.Snapshot.from_dict(fields["snapshot"])})


@attrs.frozen
class Step:
    message: Message
    before: fsm.Snapshot
    event: fsm.Event


def rehearse(
    snapshot: fsm.Snapshot, messages: Iterable[Message], now: float
) -> tuple[list[Step], fsm.Snapshot]:
    """What the machine would make of these messages. It is pure, so nothing has happened yet."""
    steps = []
    for message in messages:
        fields = message | {"at": now}
        if message["type"] == "configure":
            fields["settings"] = snapshot.policy.to_dict() | message["settings"]
        steps.append(Step(message, snapshot, event := fsm.Event.from_dict(fields)))
        snapshot = fsm.step(snapshot, event)[0]
    return steps, snapshot
