"""An editor made of the official ACP client library, driven from a plain test."""

import asyncio
import sys
import threading
from collections import defaultdict
from concurrent.futures import Future

import acp
from acp import schema

from tests import hosts
from tests.acp.agents import AGENTS

PATIENCE = 120


class Editor:
    """Starts `command`, behind the proxy unless `proxy` is None. `proxy` is a list of its options."""

    def __init__(self, command, env, cwd, proxy=(), capabilities=None):
        self.cwd = cwd
        self.updates = defaultdict(list)  # by session, as the library has parsed them
        self.questions = []  # ours, each with a future for the option to choose
        self.strays = []  # replies to requests that the editor did not make
        self._open, self._changed = set(), threading.Condition()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        if proxy is not None:
            command = [sys.executable, "-m", "idlecompact", "acp", *proxy, "--", *command]
        self._spawned = acp.spawn_agent_process(
            self, *command, env=env, cwd=cwd, observers=[self._see], transport_kwargs={"stderr": None}
        )
        self.agent, self.process = self.start(self._spawned.__aenter__()).result(PATIENCE)
        capabilities = schema.ClientCapabilities.model_validate({"session": capabilities})
        self.call(self.agent.initialize(protocol_version=1, client_capabilities=capabilities))

    @classmethod
    def real(cls, name, home, model, **options):
        env = hosts.environment(home)
        command, more = AGENTS[name](home, model.url)
        (home / "work").mkdir(exist_ok=True)
        return cls(command, env | more, home / "work", **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call(self._spawned.__aexit__(None, None, None))
        self._loop.call_soon_threadsafe(self._loop.stop)
        assert self.strays == []

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def call(self, coroutine):
        return self.start(coroutine).result(PATIENCE)

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, PATIENCE), dict(self.updates)

    def chat(self, name=None):
        """A new session, or the stored one of that name."""
        if name:
            self.call(self.agent.load_session(cwd=str(self.cwd), session_id=name, mcp_servers=[]))
        return Chat(self, name or self.call(self.agent.new_session(str(self.cwd), mcp_servers=[])).session_id)

    def _see(self, event):
        if event.direction == "outgoing" and "method" in event.message:
            self._open.add(event.message.get("id"))
        elif event.direction == "incoming" and "method" not in event.message:
            if event.message["id"] not in self._open:
                self.strays.append(event.message)
            self._open.discard(event.message["id"])

    def _note(self, where, what):
        with self._changed:
            where.append(what)
            self._changed.notify_all()

    # The library calls these.

    async def session_update(self, session_id, update, **_):
        self._note(self.updates[session_id], update.model_dump(by_alias=True, exclude_none=True))

    async def request_permission(self, session_id, tool_call, options, **_):
        choice = Future()
        if tool_call.tool_call_id.startswith("idlecompact-"):
            self._note(self.questions, (tool_call, choice))
        else:
            choice.set_result(next(option.option_id for option in options if option.kind == "allow_once"))
        chosen = schema.AllowedOutcome(outcome="selected", option_id=await asyncio.wrap_future(choice))
        return schema.RequestPermissionResponse(outcome=chosen)

    async def ext_notification(self, method, params):
        pass


class Chat:
    def __init__(self, editor, name):
        self.editor, self.name, self.updates = editor, name, editor.updates[name]

    def send(self, text):
        """Returns a future for the reply."""
        return self.editor.start(
            self.editor.agent.prompt(self.name, [schema.TextContentBlock(type="text", text=text)])
        )

    def say(self, text):
        """Returns the answer's text."""
        start = len(self.updates)
        assert self.send(text).result(PATIENCE).stop_reason == "end_turn"
        return self.answer(start)

    def stop(self):
        self.editor.call(self.editor.agent.cancel(self.name))

    def answer(self, start=0):
        return "".join(update["content"]["text"] for update in self.of("agent_message_chunk", start))

    def of(self, kind, start=0):
        return [update for update in self.updates[start:] if update["sessionUpdate"] == kind]

    @property
    def rows(self):
        """The titles of the proxy's own rows."""
        return [row["title"] for row in self.of("tool_call") if row["toolCallId"].startswith("idlecompact-")]

    def shows(self, words):
        self.editor.until(lambda: any(words in row for row in self.rows))

    def question(self):
        """The next question's row, and a future for its answer."""
        self.editor.until(lambda: self.editor.questions)
        return self.editor.questions.pop(0)
