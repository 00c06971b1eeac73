"""One conversation on the wire: its snapshot, its own settings, and the requests that change them."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from idlecompact.adapters import texts
from idlecompact.adapters.wire.cap import make_room
from idlecompact.adapters.wire.config import Config, overlay
from idlecompact.fsm import Configure, Event, Restarted, Snapshot, Tasks, TurnStarted, Usage, checks, step
from idlecompact.fsm.events import EVENTS
from idlecompact.fsm.policy import SETTINGS

if TYPE_CHECKING:
    from idlecompact.adapters.journal import Journal

MAX_NAME = 1000  # characters in the name of a conversation or a model

Json = dict[str, Any]


@attrs.define
class Conversation:
    name: str
    config: Config
    journal: "Journal | None"
    snapshot: Snapshot
    model: str | None = None
    settings: Mapping[str, Any] | None = None  # its own, from `configure`
    cap: dict[str, int] | None = None  # on the model's output, which makes room for the threshold
    kept: object = None  # what `Memory` last saw of it; None if it is not remembered
    interrupted: bool = False  # remembered, and yet to hear that its turn, question or compaction is gone

    def event(self, kind: str, fields: Json) -> Event:
        """Check a request. It is the one step that can refuse it, and it then changes nothing."""
        if kind == Configure.type:
            return self._configure(fields)
        if kind != Usage.type:
            return checks.build(EVENTS[kind], fields, "field")
        model, highest = fields.pop("model", None), fields.pop("host_limit_max", None)
        usage = checks.build(Usage, fields, "field")
        if highest is not None and type(highest) is not int:
            raise checks.invalid("host_limit_max", highest, "a whole number")
        if model is not None and model != self.model:
            self.model = sys.intern(name_in("model", model))
            self.refresh()
        if highest is not None:
            usage, self.cap = make_room(self.snapshot.policy, usage, highest)
        return usage

    def readings(self, readings: object, at: object) -> list[Event]:
        if not isinstance(readings, list):
            raise checks.invalid("readings", readings, "a list")
        for fields in readings:
            if not isinstance(fields, dict) or fields.get("type") not in (Usage.type, Tasks.type):
                raise checks.invalid("a reading", fields, "a `usage` or `tasks` event")
        copies = [{**fields, "at": at} for fields in readings]
        return [self.event(fields.pop("type"), fields) for fields in copies]

    def apply(self, event: Event) -> list[Json]:
        """A remembered conversation hears of the restart with its first event, so opening starts nothing."""
        if not self.interrupted:
            return self._step(event)
        self.interrupted = False
        if not isinstance(event, TurnStarted):
            return self._step(event) + self._step(Restarted(event.at))
        if self.snapshot.state == "compacting":
            self._step(Restarted(event.at))  # to be counted; the turn calls its retry off
        return [action for action in self._step(event) if "ticket" not in action]

    def status(self, readings: object, at: object) -> Json:
        """Looking changes nothing: the readings go into a copy, for its figures alone."""
        copy = attrs.evolve(self)
        events = copy.readings(readings, at)
        shown = copy.snapshot
        for event in events:
            shown = step(shown, event)[0]
        figures = {name: getattr(shown, name) for name in _READINGS}
        if self.interrupted and self.snapshot.state in _OPEN:  # its question or compaction is gone
            figures["state"] = "scheduled"
        if shown.state == "normal":
            figures["state"] = shown.state
        status = texts.status(attrs.evolve(copy.snapshot, **figures))
        return {"status": status, "text": status.pop("text")}

    def standing(self) -> Json:
        """What every reply says, so that no host has to know the states."""
        snapshot = self.snapshot
        return {
            "state": snapshot.state,
            "wake_at": snapshot.wake_at,
            "over": snapshot.state != "normal",
            "due": snapshot.state in ("scheduled", "pending-task"),
            "veto": snapshot.policy.enabled and 0 < snapshot.size <= snapshot.marks.limit,
        }

    def refresh(self) -> None:
        """Not a `Configure` event, which would judge a new model's threshold by the old one's window."""
        policy = self.config.policy(self.model, self.settings or {})
        if policy != self.snapshot.policy:
            self.snapshot = attrs.evolve(self.snapshot, policy=policy)

    def restore(self, snapshot: Snapshot, model: object) -> None:
        """Where the snapshot's settings differ from the config, they count as the conversation's own."""
        self.model = None if model is None else name_in("model", model)
        self.snapshot, self.interrupted = snapshot, False
        given = self.config.policy(self.model, {}).to_dict()
        self.settings = {
            key: value for key, value in snapshot.policy.to_dict().items() if value != given[key]
        }

    def _configure(self, fields: Json) -> Configure:
        """Lay the request's settings over the conversation's own; a null takes one away."""
        if not isinstance(changes := fields.get("settings"), dict):
            raise checks.invalid("settings", changes, "an object")
        merged = overlay(self.settings or {}, changes)
        own = {key: value for key, value in merged.items() if value is not None or key not in SETTINGS}
        event = checks.build(Configure, {**fields, "settings": self.config.policy(self.model, own)}, "field")
        self.settings = own
        return event

    def _step(self, event: Event) -> list[Json]:
        before = self.snapshot
        self.snapshot, actions = step(before, event)
        if self.journal:
            self.journal.record(self.name, before, event, self.snapshot, actions)
        language = self.snapshot.policy.language
        worded = [{**action.to_dict(), **texts.words(action, language)} for action in actions]
        if self.kept is not None and (marks := self.snapshot.marks).ignored and not before.marks.ignored:
            text = texts.say(language, "ignored", ignored=marks.ignored, ceiling=marks.ceiling)
            worded.insert(0, {"type": "report", "kind": "ignored", "text": text})
        return worded


_READINGS = ("tasks", "tokens", "reading", "window", "max_output", "host_limit")
_OPEN = ("compacting", "awaiting-confirmation")


def name_in(field: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME:
        raise checks.invalid(field, value, f"a string of 1 to {MAX_NAME:,} characters")
    return value
