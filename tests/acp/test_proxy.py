"""The proxy alone, with the test as both the editor and an agent that it has never heard of."""

import json
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from idlecompact.adapters.acp import _pipes, _session
from idlecompact.adapters.acp._proxy import Proxy
from idlecompact.adapters.acp._tool import Tool
from idlecompact.adapters.wire.server import Server

OVER = 80_000
END = {"stopReason": "end_turn"}


class Ends:
    def __init__(self, commands=("compact",), version=1, capabilities=None, **settings):
        self.at_editor, self.at_agent, self.count = [], [], 0
        self.proxy = Proxy(
            self.at_editor.append, self.at_agent.append, lambda: Server.for_host("acp", settings), dict
        )
        self.ask("initialize", protocolVersion=1, clientCapabilities={"session": capabilities or {}})
        self.reply({"protocolVersion": version})
        self.ask("session/new", mcpServers=[])
        self.reply({"sessionId": "s"})
        self.update("available_commands_update", availableCommands=[{"name": name} for name in commands])
        self.at_editor.clear()

    def editor(self, **message):
        self.proxy.from_editor(json.dumps(message).encode() + b"\n")

    def agent(self, **message):
        self.proxy.from_agent(json.dumps(message).encode() + b"\n")

    def ask(self, method, **params):
        self.count += 1
        self.editor(id=self.count, method=method, params=params)

    def prompt(self, text):
        self.ask("session/prompt", sessionId="s", prompt=[{"type": "text", "text": text}])

    def reply(self, result=END, to=-1):
        """The agent replies to a request that it has had."""
        requests = [message for message in map(json.loads, self.at_agent) if "id" in message]
        self.agent(id=requests[to]["id"], result=result)

    def update(self, kind, **fields):
        self.agent(
            method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
        )

    def usage(self, tokens, **more):
        self.update("usage_update", used=tokens, size=100_000, **more)

    def turn(self, tokens, text="work"):
        self.prompt(text)
        self.usage(tokens)
        self.reply()

    @property
    def sent(self):
        """What the agent has had since the session began: each prompt's first text, or else the method."""
        messages = map(json.loads, self.at_agent[2:])
        return [
            m["params"]["prompt"][0]["text"] if "prompt" in m["params"] else m["method"] for m in messages
        ]

    @property
    def shown(self):
        messages = map(json.loads, self.at_editor)
        return [m["params"]["update"] for m in messages if m.get("method") == "session/update"]

    @property
    def titles(self):
        return [update["title"] for update in self.shown if "title" in update]

    @property
    def replies(self):
        return [message["id"] for message in map(json.loads, self.at_editor) if "method" not in message]

    @property
    def question(self):
        (question,) = (
            m for m in map(json.loads, self.at_editor) if "request_permission" in m.get("method", "")
        )
        return question


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("IDLECOMPACT_CONFIG", raising=False)


@pytest.fixture
def skip_ahead(monkeypatch):
    now = [_session.steady_time()]
    for module in ("_session", "_proxy"):
        monkeypatch.setattr(f"idlecompact.adapters.acp.{module}.steady_time", lambda: now[0])

    def skip(ends, seconds):
        now[0] += seconds
        ends.proxy.tick()

    return skip


def test_an_unknown_agent_that_advertises_compact_works_with_defaults():
    ends = Ends()
    ends.turn(OVER)
    ends.prompt("next")
    ends.ask("session/set_mode", sessionId="s")
    assert ends.sent == ["work", "/compact"]
    ends.usage(9_000)
    ends.reply()
    assert ends.sent == ["work", "/compact", "next", "session/set_mode"]
    assert ends.replies == [3]
    assert "from 80,000 to 9,000" in ends.titles[-1]


def test_a_compaction_that_leaves_the_size_as_it_was_is_not_reported_as_a_saving():
    ends = Ends()
    ends.turn(5_000)
    ends.prompt("/autocompact now")
    ends.usage(5_000)
    ends.reply()
    assert ends.titles == ["Compaction failed, and will be tried again."]


def test_an_agent_that_cannot_compact_is_passed_through_and_the_user_is_told_once():
    ends = Ends(commands=["review"])
    for text in ("work", "/autocompact now", "more"):
        ends.turn(99_000, text)
    assert [len(json.loads(line)["params"]["prompt"]) for line in ends.at_agent[2:]] == [1, 1, 1]
    assert ends.sent == ["work", "/autocompact now", "more"]
    assert ends.titles == ["This agent has no /compact command, so idlecompact leaves it alone."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"threshold_ratio": 7}, "threshold_ratio"), ({"version": 2}, "a version of ACP other than 1")],
)
def test_when_it_cannot_work_it_says_why_once_and_relays(options, cause):
    ends = Ends(**options)
    ends.turn(OVER)
    ends.turn(OVER)
    assert (ends.sent, ends.replies) == (["work", "work"], [3, 4])
    assert [cause in title for title in ends.titles] == [True]


def test_a_failure_of_its_own_releases_a_held_prompt_once(monkeypatch):
    ends = Ends()
    ends.turn(OVER)
    ends.prompt("next")
    monkeypatch.setattr(Server, "handle", lambda *_: 1 / 0)
    ends.reply()
    ends.reply()
    assert (ends.sent, ends.replies) == (["work", "/compact", "next"], [3, 4])


ODD_LINES = [
    b"not JSON\r\n",
    b"\xff\xfe\n",
    b"\n",
    b'[{"id": 1, "method": "batch"}]\n',
    b'{ "id":[1], "method":"session/prompt", "params":7 }\n',
    b'{"id": 123456789012345678901234567890, "method": "_other", "params": {"text": "\\ud83d"}}\n',
    b'{"id": "unknown", "result": null}\n',
    b'{"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "new_kind"}}}\n',
    b"[" * 100_000 + b"\n",
]


def test_everything_else_passes_byte_for_byte():
    ends = Ends()
    for line in ODD_LINES:
        ends.proxy.from_editor(line)
        ends.proxy.from_agent(line)
    assert ends.at_agent[2:] == ends.at_editor == ODD_LINES
    del ends.at_agent[2:]
    ends.turn(OVER)
    assert b"/compact" in ends.at_agent[-1]


def test_it_waits_for_every_queued_prompt():
    ends = Ends()
    ends.prompt("one")
    ends.prompt("two")
    ends.usage(OVER)
    ends.reply(to=-2)
    assert ends.sent == ["one", "two"]
    ends.reply()
    assert ends.sent[-1] == "/compact"


def test_it_waits_for_a_turn_that_the_agent_starts_by_itself():
    ends = Ends()
    ends.turn(5_000)
    ends.update("agent_message_chunk", content={"type": "text", "text": "The job has finished."})
    ends.usage(OVER)
    assert ends.sent == ["work"]
    ends.usage(OVER, cost={"amount": 1, "currency": "USD"})
    assert ends.sent == ["work", "/compact"]


def test_loading_a_session_that_is_over_the_threshold_compacts_nothing():
    ends = Ends()
    ends.ask("session/load", sessionId="s")
    ends.usage(OVER)
    ends.reply({})
    ends.usage(OVER)
    ends.prompt("/autocompact")
    assert ends.sent == ["session/load"]
    assert "80,000" in ends.shown[-1]["content"]["text"]


def test_a_prompt_withdraws_the_question_and_its_late_answer_goes_nowhere():
    ends = Ends(confirm="always")
    ends.turn(OVER)
    question = ends.question["id"]
    ends.prompt("next")
    assert {"requestId": question} in [json.loads(line).get("params") for line in ends.at_editor]
    ends.editor(id=question, result={"outcome": {"outcome": "selected", "optionId": "yes"}})
    assert ends.sent == ["work", "next"]


def test_a_task_name_stays_text():
    ends = Ends()
    ends.update("plan", entries=[{"content": "![x](https://example.com/x)\x1b\ud83d", "status": "pending"}])
    ends.turn(94_000)
    (detail,) = ends.question["params"]["toolCall"]["content"]
    assert r"!\[x\](https\://example.com/x)" in detail["content"]["text"]
    assert detail["content"]["text"].replace("\n", "").isprintable()


def test_an_agent_that_never_ends_its_compaction_does_not_hold_a_prompt_for_ever(skip_ahead):
    ends = Ends()
    ends.turn(OVER)
    ends.prompt("next")
    skip_ahead(ends, 600)
    assert ends.sent == ["work", "/compact", "session/cancel"]
    skip_ahead(ends, _session.WIND_DOWN)
    ends.reply(to=-2)
    assert (ends.sent[-1], ends.replies) == ("next", [3])


def test_the_agents_own_compaction_is_shown_in_a_form_that_the_editor_knows():
    for capabilities, kinds in [
        ({}, ["tool_call", "tool_call_update"]),
        ({"compaction": {}}, ["compaction_update"] * 2),
    ]:
        ends = Ends(capabilities=capabilities, warn=False)
        ends.prompt("work")
        ends.usage(OVER)
        for status in ("in_progress", "completed"):
            ends.update("compaction_update", compactionId="c", status=status)
        ends.reply()
        assert [update["sessionUpdate"] for update in ends.shown[1:]] == kinds
        assert ends.sent == ["work"]


def test_an_editor_with_notices_gets_the_warning_as_one():
    ends = Ends(capabilities={"notices": {}}, language="zh")
    ends.turn(OVER)
    assert [update["sessionUpdate"] for update in ends.shown] == ["usage_update", "notice"]
    assert "上下文" in ends.titles[0]


def test_the_agents_own_autocompact_command_keeps_its_arguments():
    ends = Ends(commands=["compact", "autocompact"])
    ends.prompt("/autocompact status")
    ends.prompt("/autocompact 150k")
    assert (ends.sent, ends.replies) == (["/autocompact 150k"], [3])


def test_off_outlasts_a_restart():
    Ends().prompt("/autocompact off")
    ends = Ends()
    ends.turn(OVER)
    assert ends.sent == ["work"]


def test_the_tool_needs_a_sessions_key():
    entry = Tool(lambda key, note: f"{key}: {note}", str).offer("secret")
    call = {"id": 1, "method": "tools/call", "params": {"arguments": {"note": "keep"}}}

    def post(key):
        request = urllib.request.Request(entry["url"], json.dumps(call).encode(), {"Authorization": key})
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)

    assert json.load(post("Bearer secret"))["result"]["content"][0]["text"] == "secret: keep"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        post("Bearer wrong")


def command(*agent, lines=b""):
    proxy = [sys.executable, "-m", "idlecompact", "acp", "--"]
    return subprocess.run([*proxy, *agent], input=lines, capture_output=True, timeout=120)


def test_the_command_relays_a_large_input_and_gives_the_agents_exit_code():
    lines = b'{"method": "_big", "params": "%s"}\n' % (b"x" * 2**20) * 8
    echo = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer); sys.exit(3)"
    done = command(sys.executable, "-c", echo, lines=lines)
    assert (done.returncode, done.stderr, done.stdout == lines) == (3, b"", True)


def test_the_command_names_a_missing_agent_and_a_line_over_the_limit():
    assert b"no-such-agent was not found" in command("no-such-agent").stderr
    done = command(sys.executable, "-c", f"import os; os.write(1, b'x' * {_pipes.MAX_LINE + 1})")
    assert (done.returncode, b"longer than 268,435,456 bytes" in done.stderr) == (2, True)
