"""The wire: one JSON request a line in, exactly one reply a line out, for many conversations."""

import sys
from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs
import orjson

from idlecompact.adapters import texts
from idlecompact.adapters.wire.config import Config, overlay, state_folder
from idlecompact.adapters.wire.memory import Conversation, Memory
from idlecompact.fsm import (
    Abort,
    Closed,
    Configure,
    Event,
    Finished,
    InvalidInput,
    Requested,
    Restarted,
    Snapshot,
    Tasks,
    TurnStarted,
    Usage,
    checks,
    step,
)
from idlecompact.fsm.events import EVENTS
from idlecompact.fsm.policy import SETTINGS

if TYPE_CHECKING:
    from idlecompact.adapters.journal import Journal

MAX_LINE = 2**20  # bytes
MAX_NAME = 1000  # characters in the name of a conversation or a model
REQUESTS = frozenset({*EVENTS, "status", "restore", "opened", "command", "host"})

Json = dict[str, Any]


class Server:
    """Holds each conversation from its first event until `closed`. A bad request changes nothing."""

    def __init__(
        self, config: Config | None = None, journal: "Journal | None" = None, memory: Memory | None = None
    ) -> None:
        self._config = config or Config()
        if journal is None and self._config.journal:
            from idlecompact.adapters.journal import open_journal  # start-up time

            journal = open_journal(self._config.journal)
        self._journal = journal
        self._memory = memory
        self._conversations: dict[str, Conversation] = {}

    @classmethod
    def for_host(
        cls, host: str, overrides: Mapping[str, Any] | None = None, file: str | None = None
    ) -> "Server":
        """A server for a coding agent: it reads the user's settings, and remembers between runs."""
        return cls(Config.for_hosts(file, overrides), memory=Memory(state_folder() / host))

    def serve(self, requests: BinaryIO, replies: BinaryIO) -> None:
        """Answer each line until the input ends. At most `MAX_LINE` bytes of a line are held at once."""
        while line := requests.readline(MAX_LINE + 1):
            rest = line
            while len(rest) > MAX_LINE and not rest.endswith(b"\n"):
                rest = requests.readline(MAX_LINE + 1)
            replies.write(self.reply(line))
            replies.flush()

    def reply(self, line: bytes) -> bytes:
        """The reply line for one request line."""
        echo = {}
        try:
            request = _parse(line)
            if "id" in request:
                echo["id"] = _id(request.pop("id"))
            reply = self.handle(request)
        except InvalidInput as error:
            reply = {"error": str(error)}
        return orjson.dumps(reply | echo, option=orjson.OPT_APPEND_NEWLINE)

    def handle(self, request: Json) -> Json:
        """The reply to one request, which is used up. A bad one raises `InvalidInput`."""
        kind = request.pop("type", None)
        if kind == "host":
            return self._set_language(request.get("language"))
        name = _name("conversation", request.pop("conversation", None))
        if not isinstance(kind, str) or kind not in REQUESTS:
            raise checks.unknown("type", kind, REQUESTS)
        held = self._conversations.get(name) or Conversation(Snapshot(self._config.default))
        stored = request.pop("snapshot", False)
        if kind != "restore" and not isinstance(stored, bool):
            raise checks.invalid("snapshot", stored, "true or false")

        actions: list[Json] = []
        more: Json = {}
        if kind == Configure.type:
            actions = self._apply(name, held, self._configure(held, request))
        elif kind in EVENTS:
            actions = self._apply(name, held, self._event(held, kind, request))
        elif kind == "status":
            more = _status(held.snapshot)
        elif kind == "command":
            actions, more = self._command(name, held, checks.build(_Command, request, "field"))
        elif kind == "restore":
            self._restore(held, Snapshot.from_dict(stored), request.get("model"))
        elif name not in self._conversations:
            held = self._open(name, held, request.get("subagent") is True)

        if kind == Closed.type:
            self._conversations.pop(name, None)
        elif kind != "status":
            self._conversations[name] = held
            if self._memory:
                self._memory.save(name, held)
        if stored is True:
            more["snapshot"] = held.snapshot.to_dict()
        return {"conversation": name, "actions": actions, **_standing(held.snapshot), **more}

    def _set_language(self, tag: object) -> Json:
        """The host's own language counts where the user has set none."""
        if tag is not None:
            self._config.prefer("zh" if _name("language", tag).lower().startswith("zh") else "en")
            for held in self._conversations.values():
                self._refresh(held)
        return {"language": self._config.default.language}

    def _open(self, name: str, blank: Conversation, subagent: bool) -> Conversation:
        if subagent:  # its idle moment is no break: its parent is waiting for the result
            blank.settings = {"enabled": False}
            self._refresh(blank)
            return blank
        held = (self._memory and self._memory.load(name)) or blank
        self._refresh(held)
        held.kept = held.essence()
        return held

    def _command(self, name: str, held: Conversation, command: "_Command") -> tuple[list[Json], Json]:
        """`/autocompact`. Looking changes nothing, so the readings are kept only for `now` and `on`."""
        word, _, note = " ".join(command.text.split()).partition(" ")
        word, at, language = word.lower(), command.at, held.snapshot.policy.language
        if word not in ("", "status", "now", "stop", "off", "on") or (note and word != "now"):
            return [], {"ok": False, "text": texts.say(language, "usage")}
        seen = attrs.evolve(held)
        readings = [self._reading(seen, fields, at) for fields in command.readings]
        request = Requested(at, "user", command.available, note or None)
        held.model = seen.model
        self._refresh(held)

        actions: list[Json] = []
        running = held.snapshot.state == "compacting" and not held.interrupted
        if word in ("stop", "off") and running:
            abort = Abort(held.snapshot.ticket)
            actions = [abort.to_dict(), *self._apply(name, held, Finished(at, abort.ticket, "cancelled"))]
        if word == "stop":
            return actions, {
                "ok": running,
                "text": texts.say(language, "halted" if running else "not_running"),
            }
        if word in ("on", "off"):
            change = self._configure(held, {"at": at, "settings": {"enabled": word == "on"}})
            actions += self._apply(name, held, change)
        if word in ("on", "now"):
            for event in readings:
                actions += self._apply(name, held, event)
        if word == "now":
            actions += self._apply(name, held, request)
            reply = next(action for action in actions if action["type"] == "reply")
            return actions, {"ok": reply["ok"], "text": reply["text"]}
        shown = held.snapshot
        for event in readings:
            shown = attrs.evolve(step(shown, event)[0], state=held.snapshot.state)
        return actions, {"ok": True, **_status(shown)}

    def _reading(self, held: Conversation, fields: object, at: float) -> Event:
        if not isinstance(fields, dict) or fields.get("type") not in (Usage.type, Tasks.type):
            raise checks.invalid("a reading", fields, "a `usage` or `tasks` event")
        return self._event(held, fields.pop("type"), fields | {"at": at})

    def _event(self, held: Conversation, kind: str, fields: Json) -> Event:
        model = fields.pop("model", None) if kind == Usage.type else None
        event = checks.build(EVENTS[kind], fields, "field")
        if model is not None and model != held.model:
            held.model = sys.intern(_name("model", model))
            self._refresh(held)
        return event

    def _configure(self, held: Conversation, fields: Json) -> Configure:
        """Lay the request's settings over the conversation's own; a null takes one away."""
        if not isinstance(changes := fields.get("settings"), dict):
            raise checks.invalid("settings", changes, "an object")
        merged = overlay(held.settings or {}, changes)
        own = {key: value for key, value in merged.items() if value is not None or key not in SETTINGS}
        event = checks.build(Configure, {**fields, "settings": self._config.policy(held.model, own)}, "field")
        held.settings = own
        return event

    def _refresh(self, held: Conversation) -> None:
        """Not a `Configure` event, which would judge a new model's threshold by the old one's window."""
        policy = self._config.policy(held.model, held.settings or {})
        if policy != held.snapshot.policy:
            held.snapshot = attrs.evolve(held.snapshot, policy=policy)

    def _restore(self, held: Conversation, snapshot: Snapshot, model: object) -> None:
        """Where the snapshot's settings differ from the config, they count as the conversation's own."""
        held.model = None if model is None else _name("model", model)
        held.snapshot = snapshot
        given = self._config.policy(held.model, {}).to_dict()
        held.settings = {
            key: value for key, value in snapshot.policy.to_dict().items() if value != given[key]
        }

    def _apply(self, name: str, held: Conversation, event: Event) -> list[Json]:
        """A remembered conversation hears of the restart with its first event, so opening starts nothing."""
        if not held.interrupted:
            return self._step(name, held, event)
        held.interrupted = False
        if not isinstance(event, TurnStarted):
            return self._step(name, held, event) + self._step(name, held, Restarted(event.at))
        if held.snapshot.state == "compacting":
            self._step(name, held, Restarted(event.at))  # to be counted; the turn calls its retry off
        return [action for action in self._step(name, held, event) if "ticket" not in action]

    def _step(self, name: str, held: Conversation, event: Event) -> list[Json]:
        before = held.snapshot
        held.snapshot, actions = step(before, event)
        if self._journal:
            self._journal.record(name, before, event, held.snapshot, actions)
        language = held.snapshot.policy.language
        return [{**action.to_dict(), **texts.words(action, language)} for action in actions]


@attrs.frozen
class _Command:
    at: float = attrs.field(validator=checks.seconds)
    text: str = attrs.field(validator=checks.text)
    readings: list[object] = attrs.field(factory=list)
    available: bool | None = None

    @readings.validator
    def _is_list(self, _: object, value: object) -> None:
        if not isinstance(value, list):
            raise checks.invalid("readings", value, "a list")


def _standing(snapshot: Snapshot) -> Json:
    """What every reply says, so that no host has to know the states."""
    state = snapshot.state
    return {
        "state": state,
        "wake_at": snapshot.wake_at,
        "over": state != "normal",
        "due": state in ("scheduled", "pending-task"),
        "veto": snapshot.policy.enabled and 0 < snapshot.size <= snapshot.marks.limit,
    }


def _status(snapshot: Snapshot) -> Json:
    status = texts.status(snapshot)
    return {"status": status, "text": status.pop("text")}


def _parse(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_LINE and len(line.removesuffix(b"\n")) > MAX_LINE:
        raise InvalidInput(f"the line is longer than {MAX_LINE:,} bytes")
    try:
        request = orjson.loads(line.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"the line is not JSON in UTF-8: {error}") from None
    if not isinstance(request, dict):
        raise checks.invalid("a request", request, "an object")
    return request


def _name(field: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME:
        raise checks.invalid(field, value, f"a string of 1 to {MAX_NAME:,} characters")
    return value


def _id(value: object) -> object:
    if isinstance(value, (dict, list)):
        raise checks.invalid("id", value, "a string or a number")
    return value
