"""The wire: one JSON request a line in, exactly one reply a line out, for many conversations."""

import sys
from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs
import orjson

from idlecompact.adapters import texts
from idlecompact.adapters.wire.config import Config, overlay
from idlecompact.fsm import Action, Closed, Configure, Event, InvalidInput, Policy, Snapshot, checks, step
from idlecompact.fsm.events import EVENTS
from idlecompact.fsm.policy import SETTINGS

if TYPE_CHECKING:
    from idlecompact.adapters.journal import Journal

MAX_LINE = 2**20  # bytes
MAX_NAME = 1000  # characters in the name of a conversation or a model
REQUESTS = frozenset({*EVENTS, "status", "restore"})


@attrs.define
class _Conversation:
    snapshot: Snapshot
    model: str | None = None
    settings: Mapping[str, Any] | None = None  # from `configure`


class Server:
    """Holds each conversation from its first event until `closed`. A bad request changes nothing."""

    def __init__(self, config: Config | None = None, journal: "Journal | None" = None) -> None:
        self._config = config or Config()
        self._journal = journal
        self._blank = Snapshot(self._config.default)
        self._conversations: dict[str, _Conversation] = {}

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
            reply = self._handle(request)
        except InvalidInput as error:
            reply = {"error": str(error)}
        return orjson.dumps(reply | echo, option=orjson.OPT_APPEND_NEWLINE)

    def _handle(self, request: dict[str, Any]) -> dict[str, Any]:
        name = _name("conversation", request.pop("conversation", None))
        kind = request.pop("type", None)
        if not isinstance(kind, str) or kind not in REQUESTS:
            raise checks.unknown("type", kind, REQUESTS)
        held = self._conversations.get(name) or _Conversation(self._blank)
        stored = request.pop("snapshot", False)
        if kind != "restore" and not isinstance(stored, bool):
            raise checks.invalid("snapshot", stored, "true or false")

        actions = []
        if kind == "restore":
            self._restore(held, Snapshot.from_dict(stored), request.get("model"))
        elif kind == Configure.type:
            actions = self._apply(name, held, self._configure(held, request))
        elif kind != "status":
            model = request.pop("model", None) if kind == "usage" else None
            event = checks.build(EVENTS[kind], request, "field")
            if model is not None and model != held.model:
                self._switch_model(held, _name("model", model))
            actions = self._apply(name, held, event)
        if kind == Closed.type:
            self._conversations.pop(name, None)
        elif kind != "status":
            self._conversations[name] = held

        snapshot = held.snapshot
        reply: dict[str, Any] = {
            "conversation": name,
            "state": snapshot.state,
            "actions": actions,
            "wake_at": snapshot.wake_at,
        }
        if kind == "status":
            reply["status"] = status = texts.status(snapshot)
            reply["text"] = status.pop("text")
        if stored is True:
            reply["snapshot"] = snapshot.to_dict()
        return reply

    def _configure(self, held: _Conversation, fields: dict[str, Any]) -> Configure:
        """Lay the request's settings over the conversation's own; a null takes one away."""
        if not isinstance(changes := fields.get("settings"), dict):
            raise checks.invalid("settings", changes, "an object")
        merged = overlay(held.settings or {}, changes)
        own = {key: value for key, value in merged.items() if value is not None or key not in SETTINGS}
        event = checks.build(Configure, {**fields, "settings": self._config.policy(held.model, own)}, "field")
        held.settings = own
        return event

    def _switch_model(self, held: _Conversation, model: str) -> None:
        """Not a `Configure` event, which would judge the new model's threshold by the old one's window."""
        held.model = sys.intern(model)
        policy = self._config.policy(model, held.settings or {})
        if policy != held.snapshot.policy:
            held.snapshot = attrs.evolve(held.snapshot, policy=policy)

    def _restore(self, held: _Conversation, snapshot: Snapshot, model: object) -> None:
        """Where the snapshot's settings differ from the config, they count as the conversation's own."""
        held.model = None if model is None else _name("model", model)
        held.snapshot = snapshot
        given = self._config.policy(held.model, {}).to_dict()
        held.settings = {
            key: value for key, value in snapshot.policy.to_dict().items() if value != given[key]
        }

    def _apply(self, name: str, held: _Conversation, event: Event) -> list[dict[str, Any]]:
        before = held.snapshot
        held.snapshot, actions = step(before, event)
        if self._journal:
            self._journal.record(name, before, event, held.snapshot, actions)
        return [_with_words(action, held.snapshot.policy) for action in actions]


def _with_words(action: Action, policy: Policy) -> dict[str, Any]:
    return {**action.to_dict(), **texts.words(action, policy.language)}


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
