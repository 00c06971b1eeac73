"""The wire: one JSON request a line in, exactly one reply a line out, for many conversations."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import orjson

from idlecompact.adapters.wire.command import Command
from idlecompact.adapters.wire.config import Config, state_folder
from idlecompact.adapters.wire.conversation import Conversation, Json, name_in
from idlecompact.fsm import Closed, InvalidInput, Snapshot, Usage, checks
from idlecompact.fsm.events import EVENTS

if TYPE_CHECKING:
    from idlecompact.adapters.journal import Journal
    from idlecompact.adapters.wire.memory import Memory

MAX_LINE = 2**20  # bytes
REQUESTS = frozenset({*EVENTS, "status", "restore", "opened", "command", "host"})


class Server:
    """Holds each conversation from its first event until `closed`. A bad request changes nothing."""

    def __init__(
        self, config: Config | None = None, journal: "Journal | None" = None, memory: "Memory | None" = None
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
        cls,
        host: str,
        overrides: Mapping[str, Any] | None = None,
        file: str | None = None,
        state: Path | None = None,
    ) -> "Server":
        """A server for a coding agent: it reads the user's settings, and remembers between runs."""
        from idlecompact.adapters.wire.memory import Memory  # start-up time

        return cls(Config.for_hosts(file, overrides), memory=Memory(state or state_folder() / host))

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
        name = name_in("conversation", request.pop("conversation", None))
        if not isinstance(kind, str) or kind not in REQUESTS:
            raise checks.unknown("type", kind, REQUESTS)
        held = self._conversations.get(name) or Conversation(
            name, self._config, self._journal, Snapshot(self._config.default)
        )
        stored = request.pop("snapshot", False)
        if kind != "restore" and not isinstance(stored, bool):
            raise checks.invalid("snapshot", stored, "true or false")

        reply: Json = {"conversation": name, "actions": []}
        if kind in EVENTS:
            reply["actions"] = held.apply(held.event(kind, request))
        elif kind == "status":
            reply |= held.status(request.get("readings", []), request.get("at"))
        elif kind == "command":
            reply |= checks.build(Command, request, "field").run(held)
        elif kind == "restore":
            held.restore(Snapshot.from_dict(stored), request.get("model"))
        elif name not in self._conversations:
            self._open(held, request.get("parent"), request.get("subagent") is True)

        if kind == Closed.type:
            self._conversations.pop(name, None)
        elif kind != "status":
            self._conversations[name] = held
            if self._memory:
                self._memory.save(held)
        reply |= held.standing()
        if kind == Usage.type:
            threshold = held.snapshot.marks.threshold
            reply |= {"threshold": threshold if threshold < inf else None, "cap": held.cap}
        if stored is True:
            reply["snapshot"] = held.snapshot.to_dict()
        return reply

    def _open(self, held: Conversation, parent: object, subagent: bool) -> None:
        if subagent:  # its idle moment is no break: its parent is waiting for the result
            held.settings = {"enabled": False}
        elif self._memory:
            self._memory.load(held, None if parent is None else name_in("parent", parent))
        held.refresh()

    def _set_language(self, tag: object) -> Json:
        """The host's own language counts where the user has set none."""
        if tag is not None:
            self._config.prefer("zh" if name_in("language", tag).lower().startswith("zh") else "en")
            for held in self._conversations.values():
                held.refresh()
        return {"language": self._config.default.language}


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


def _id(value: object) -> object:
    if isinstance(value, (dict, list)):
        raise checks.invalid("id", value, "a string or a number")
    return value
