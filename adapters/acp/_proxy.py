"""Routes each line between the editor and the agent. It does no I/O but through the two `Write`s."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from idlecompact.adapters import texts
from idlecompact.adapters.acp._agents import Agent, identify
from idlecompact.adapters.acp._editor import Editor
from idlecompact.adapters.acp._rpc import Json, Write, line_of, objects, parse, part, replies_to_us
from idlecompact.adapters.acp._session import CANCEL, PROMPT, Session
from idlecompact.adapters.driver.driver import steady_time
from idlecompact.adapters.wire.config import state_folder
from idlecompact.adapters.wire.server import Server
from idlecompact.fsm import InvalidInput

HOST = "acp"
VERSION = 1  # of the protocol
OPENING = ("session/new", "session/fork", "session/load", "session/resume")
REOPENING = OPENING[2:]
CLOSING = ("session/close", "session/delete")

log = logging.getLogger("idlecompact")


class Proxy:
    """`offer(key)` describes the MCP server that has `compact_now` for the session with that secret key.

    After a failure of its own it passes everything through, and tells the user once.
    """

    def __init__(
        self, to_editor: Write, to_agent: Write, server: Callable[[], Server], offer: Callable[[str], Json]
    ) -> None:
        self.editor, self._to_agent, self._offer = Editor(to_editor), to_agent, offer
        self._agent, self._takes_tools = Agent(), False
        self._sessions: dict[str, Session] = {}
        self._keys: dict[str, str] = {}  # by session
        self._asked: dict[object, tuple[str, str | None, str]] = {}  # the editor's: method, session, key
        self._trouble: str | None = None
        with self._contained():
            self._server = server()
            self.editor.language = self._server.handle({"type": "host"})["language"]

    def from_editor(self, line: bytes) -> None:
        message = parse(line)
        method, name = message.get("method"), _session_of(message)
        if replies_to_us(message):
            return self._replied(message)
        if self._trouble:
            if name and method == PROMPT:
                self.editor.tell_once(name, self._trouble)
        elif method and isinstance(message.get("id"), str | int):
            held = False
            with self._contained():
                line = self._request(message, name) or line
                if name and (method == PROMPT or (name in self._sessions and self._sessions[name].held)):
                    session = self._session(name)
                    held = True  # from here on the session sends it, or `_contained` does
                    session.receive(message, line)
            if held:
                return None
        elif method in (CANCEL, "$/cancel_request"):
            with self._contained():
                self._cancel(name, part(message, "params").get("requestId"))
        self._to_agent(line)
        return None

    def from_agent(self, line: bytes) -> None:
        message = parse(line)
        name, update = _session_of(message), part(message, "params", "update")
        if replies_to_us(message):
            self._replied(message)
        elif name and update and message.get("method") == "session/update":
            self._update(name, update, message, line)
        else:
            self.editor.write(line)
            if "method" not in message and isinstance(message.get("id"), str | int):
                with self._contained():
                    self._result(message)

    def call_tool(self, key: str, note: object) -> str:
        with self._contained():
            for name, session in self._sessions.items():
                if self._keys.get(name) == key:
                    return session.request(note)
        return self.editor.say("no-compaction-service")

    def tick(self) -> float | None:
        """Do what is due. Returns the seconds until more is."""
        with self._contained():
            for session in self._sessions.values():
                if session.wake_at is not None and session.wake_at <= steady_time():
                    session.tick()
        times = [at for session in self._sessions.values() if (at := session.wake_at) is not None]
        return max(min(times) - steady_time(), 0) if times else None

    def _request(self, request: Json, name: str | None) -> bytes | None:
        """Note a request of the editor's. Returns its line, if something has been added to it."""
        method, params, key = request["method"], part(request, "params"), ""
        added: Json = {}
        if method == "initialize":
            given = part(params, "clientCapabilities")
            self.editor.capabilities = ours = part(given, "session")
            if ours.get("compaction") is None and (given or params.get("protocolVersion") == VERSION):
                added = {"clientCapabilities": given | {"session": ours | {"compaction": {}}}}
        elif method in OPENING:
            if name and method in REOPENING:
                self._session(name).replaying = True
                key = self._keys.get(name, "")  # an agent restarts a live session if its servers change
            if self._takes_tools:
                key = key or secrets.token_urlsafe()
                added = {"mcpServers": [*objects(params.get("mcpServers")), self._offer(key)]}
        elif method in CLOSING and name in self._sessions:
            self._sessions[name].close()
            del self._sessions[name]
        self._asked[request["id"]] = method, name, key
        return line_of(**request | {"params": params | added}) if added else None

    def _cancel(self, name: str | None, request: object) -> None:
        for session in self._sessions.values():
            if request is not None or session.name == name:
                session.cancel(request)

    def _result(self, reply: Json) -> None:
        """The agent's reply to a request of the editor's."""
        if self._trouble or reply["id"] not in self._asked:
            return
        method, name, key = self._asked.pop(reply["id"])
        result = part(reply, "result")
        if method == "initialize" and result:
            if result.get("protocolVersion") != VERSION:
                raise InvalidInput(f"the agent speaks a version of ACP other than {VERSION}")
            self._agent = identify(part(result, "agentInfo"))
            self._takes_tools = part(result, "agentCapabilities", "mcpCapabilities").get("http") is True
        elif method in OPENING:
            name = name if method in REOPENING else result.get("sessionId")
            if isinstance(name, str):
                self._session(name).replaying = False
                self._keys[name] = key
        if name and (session := self._sessions.get(name)):
            session.facts.hear(result)
            if method == PROMPT:
                session.prompt_ended(reply)

    def _update(self, name: str, update: Json, message: Json, line: bytes) -> None:
        session = self._sessions.get(name)
        if "availableCommands" in update and not self._trouble:
            with self._contained():
                session = self._session(name)  # it may come before the reply to `session/new`
                session.hear(update)
                if session.facts.can_compact:
                    update["availableCommands"] = self._with_our_command(update["availableCommands"])
                    line = line_of(**message)
            self.editor.write(line)
            return
        if self.editor.cannot_read(update):
            self.editor.show_as_row(name, update)
        elif not (session and session.hides(update)):
            self.editor.write(line)
        if session:
            with self._contained():
                session.hear(update)

    def _with_our_command(self, commands: object) -> list[Json]:
        hint = {"hint": "status | now [note] | stop | off | on"}
        ours = {"name": "autocompact", "description": self.editor.say("command"), "input": hint}
        return [*(each for each in objects(commands) if each.get("name") != ours["name"]), ours]

    def _replied(self, reply: Json) -> None:
        with self._contained():
            for session in self._sessions.values():
                session.replied(reply)

    def _session(self, name: str) -> Session:
        if name not in self._sessions:
            folder = state_folder() / HOST
            self._sessions[name] = Session(
                name, self._agent, self._server, self.editor, self._to_agent, folder
            )
        return self._sessions[name]

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._trouble = self.editor.say("acp_trouble", cause=texts.plain(str(error), 500))
            log.error("%s", self._trouble, exc_info=not isinstance(error, InvalidInput | OSError))
            sessions, self._sessions = self._sessions, {}
            for session in sessions.values():
                session.release()


def _session_of(message: Json) -> str | None:
    name = part(message, "params").get("sessionId")
    return name if isinstance(name, str) else None
