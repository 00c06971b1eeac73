"""Real DSH with the plugin installed by `idlecompact dsh install`, against the scripted model.

with Dsh(tmp_path, row={"confirm": "always"}) as dsh:
    chat = dsh.chat(attended=True)
    chat.summaries.append(Reply(error="down"))     # or Reply(text=SUMMARY, hold=Hold())
    chat.turn("hello", work(OVER), Reply(OVER))    # send() does not wait
    chat.answer("Compact")
    assert chat.kinds == ["step", "step", "summary"]
"""

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections import defaultdict
from concurrent.futures import Future
from pathlib import Path

from deepseek_harness import DeepSeekHarness
from ruamel.yaml import YAML

from tests.dsh.model import SUMMARY, Hold, Model, Reply, Script

# DSH's shipped sizes, and readings that mean the same on both tested versions.
WINDOW, MAX_OUTPUT = 1_000_000, 256_000
SMALL, OVER, URGENT = 50_000, 600_000, 675_000

STEP, SUMMARISE = "step", "summary"
TIMEOUT = 90
DSH = Path(sys.executable).with_name("dsh")
FILLER = " Some detail." * 200  # DSH refuses a summary that is not smaller than what it replaces
# Every row that could talk to anything but the scripted model.
NETWORKED = """session-telemetry-otel session-log-deepseek plugin-package-inventory-deepseek session-title-llm
    web-search-deepseek web-deepseek-api web-fetch-http tool-web llm-deepseek-account product-analytics
    desktop-product-telemetry"""


def until(condition, what="a condition"):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def work(tokens, **more):
    """A step with a harmless tool call, so that the turn goes on."""
    return Reply(tokens, "glob", {"pattern": uuid.uuid4().hex}, **more)


def todos(tokens, status, name="Write the parser"):
    return Reply(tokens, "todo_write", {"todos": [{"content": name, "status": status}]})


def compacting(chat, summary=None):
    """Take a conversation over the threshold, and hold its summary back."""
    summary = summary or Reply(text=SUMMARY)
    summary.hold = Hold()
    chat.summaries.append(summary)
    chat.send("the first prompt", Reply(OVER))
    summary.hold.reached()
    return summary.hold


def asked(dsh):
    """A conversation with the question open."""
    chat = dsh.chat(attended=True)
    chat.turn("one", todos(OVER, "in_progress"), todos(OVER, "completed"), Reply(OVER))
    assert (chat.kinds, len(chat.questions)) == ([STEP] * 3, 1)
    return chat


class _Peer:
    """JSON-RPC in lines: DSH's own on its standard streams, or the probe's."""

    def __init__(self, reader, writer, notified=lambda message: None):
        self._writer, self._calls, self._ids, self._lock = writer, {}, itertools.count(1), threading.Lock()
        self.reading = threading.Thread(target=self._read, args=(reader, notified), daemon=True)
        self.reading.start()

    def _read(self, reader, notified):
        try:
            for line in reader:
                message = json.loads(line)
                if "id" in message and "method" not in message:
                    self._calls.pop(message["id"]).set_result(message)
                else:
                    notified(message)
        except ConnectionError:
            pass
        for call in list(self._calls.values()):
            call.set_result({"error": "DSH has exited"})

    def call(self, method, params):
        with self._lock:
            request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
            call = self._calls[request["id"]] = Future()
            self._writer.write(json.dumps(request).encode() + b"\n")
            self._writer.flush()
        reply = call.result(TIMEOUT)
        assert "error" not in reply, reply["error"]
        return reply["result"]


class Dsh:
    """One DSH home and process. `row` is the plugin's config; `patch` is more rows for DSH itself."""

    def __init__(
        self,
        folder,
        *,
        row=None,
        patch=(),
        profile="sdk",
        program=DSH,
        plugin=True,
        arguments=(),
        home=None,
        **sizes,
    ):
        self.folder, self.profile, self.program = Path(folder), profile, program
        self.arguments = arguments
        self.home, self.project = home or self.folder / "home", self.folder / "project"
        self.project.mkdir(parents=True)
        self.model, self.events = Model(), defaultdict(list)
        self.process = self._connection = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(TIMEOUT)
        self.env = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "DSH_HOME": str(self.home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_PERMISSION_MODE": "danger-full-access",  # the tests' own commands need no sandbox
            "DEEPSEEK_BASE_URL": self.model.url,
            "DEEPSEEK_API_KEY": "mock",
        }
        self._write_patch(patch, **sizes)
        if plugin:
            self._install(row)

    def _write_patch(self, more, window=WINDOW, max_output=MAX_OUTPUT):
        models = [{"id": "mock", "contextWindow": window}, {"id": "half", "contextWindow": window // 2}]
        probe = {"id": "probe", "name": str(Path(__file__).with_name("probe.mjs"))}
        shim = self.home / "idlecompact" / "engine.mjs"
        rows = [
            *({"id": name, "disabled": True} for name in NETWORKED.split()),
            {"id": "llm-deepseek", "config": {"maxTokens": max_output, "models": models}},
            {"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": "mock"}},
            {"insert": [{**probe, "config": {"port": self._listener.getsockname()[1], "shim": str(shim)}}]},
            *more,
        ]
        (self.folder / "test.patch.yml").write_text(json.dumps(rows))

    def _install(self, row):
        command = [sys.executable, "-m", "idlecompact", "dsh", "install"]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if row:
            self.configure(row)

    def configure(self, row):
        """Edit the installed row's config, as a user would."""
        yaml, path = YAML(), self.home / "cordis.patch.yml"
        rows = yaml.load(path)
        rows[-1]["insert"][0]["config"] = row
        yaml.dump(rows, path)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error):
        self.close()

    def start(self):
        """Start DSH, or start it again on the same home."""
        command = [self.program, "--profile", self.profile, "--patch", self.folder / "test.patch.yml"]
        with (self.folder / "stderr").open("ab") as stderr:
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
            self.process = subprocess.Popen(
                [*command, *self.arguments], cwd=self.project, env=self.env, **streams
            )
        self._connection, _ = self._listener.accept()
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._probe = _Peer(self._connection.makefile("rb"), self._connection.makefile("wb", 0), self._record)
        if self.profile not in ("headless", "web"):
            self.call = _Peer(self.process.stdout, self.process.stdin).call
        if self.profile.startswith("sdk"):
            self.call(
                "initialize", {"cwd": str(self.project), "provider": "deepseek-official", "model": "mock"}
            )
        return self

    def sdk(self):
        """In place of `start`: the same DSH behind its own Python SDK."""
        return DeepSeekHarness(
            dsh_bin=str(self.program),
            dsh_home=str(self.home),
            cwd=str(self.project),
            profile=self.profile,
            model="mock",
            patches=(str(self.folder / "test.patch.yml"),),
            env=self.env,
            initialize_timeout_seconds=TIMEOUT,
        )

    def restart(self, *chats, how=signal.SIGTERM):
        """Stop DSH with a signal, start it again, and resume these conversations."""
        self.stop(how)
        self.start()
        for chat in chats:
            self.call("session/resume", {"sessionId": chat.id})

    def _record(self, event):
        self.events[event["session"]].append(event)

    def probe(self, method, *params):
        return self._probe.call(method, params)

    def chat(self, attended=False):
        """A new conversation. Unless it is `attended`, there is nobody to ask."""
        chat = Chat(self, uuid.uuid4().hex)
        if attended:
            self.probe("attend", chat.id)
        return chat

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def engines(self):
        """The process ids of DSH's `idlecompact serve` children."""
        listing = subprocess.run(["ps", "-ww", "-eo", "ppid=,pid=,args="], capture_output=True, text=True)
        rows = (line.split(None, 2) for line in listing.stdout.splitlines() if "--dsh-row" in line)
        return [int(pid) for parent, pid, _ in rows if int(parent) == self.process.pid]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdin.close()
            if self._connection:
                self._probe.reading.join(30)
                self._connection.close()

    def close(self):
        if self.process:
            self.stop()
            print(self.stderr, end="", file=sys.stderr)  # shown when a test fails
        self._listener.close()
        self.model.close()


class Chat(Script):
    """One conversation: what the user does, what the model was sent (`requests`), what the user saw."""

    def __init__(self, dsh, session):
        super().__init__()
        self.dsh, self.id = dsh, session
        if earlier := dsh.model.scripts.get(session):
            self.steps, self.summaries, self.requests = earlier.steps, earlier.summaries, earlier.requests
        dsh.model.scripts[session] = self

    def send(self, text, *steps):
        """Send a prompt, whose turn will get these replies from the model."""
        self.steps.extend(steps or [Reply()])
        blocks = [{"type": "text", "text": text + FILLER}]
        self.dsh.call("session/prompt", {"sessionId": self.id, "contentBlocks": blocks})

    def turn(self, text, *steps):
        self.send(text, *steps)
        self.settle()

    def settle(self):
        """Wait until no turn, decision or compaction is running. A question may be open."""
        self.dsh.probe("settle", self.id)

    def command(self, line):
        """Run a slash command; gives its `kind` and `text`."""
        return self.dsh.probe("command", self.id, line)

    def answer(self, label=None, typed=None):
        """Answer the open question, and wait for what follows."""
        answer = {"selected": [label] if label else []} | ({"custom": typed} if typed else {})
        self.dsh.probe("answer", self.id, answer)
        self.settle()

    def cancel(self):
        self.dsh.probe("cancel", self.id)

    def seen(self, kind):
        """The data of each event of one type: DSH's `turn/*`, `command/*`, `compaction/*`; `withdrawn`."""
        return [event["data"] for event in self.dsh.events[self.id] if event["type"] == kind]

    @property
    def questions(self):
        return self.seen("asked")

    @property
    def turns(self):
        """The numbers of the turns that took a step, which the plugin's own do not."""
        return {step["turn"] for step in self.seen("step/start")}

    @property
    def endings(self):
        """How each of those turns ended."""
        return [end["reason"]["kind"] for end in self.seen("turn/end") if end["turn"] in self.turns]

    @property
    def interruptions(self):
        """How many compactions began after a turn's first step."""
        count, stepped = 0, False
        for event in list(self.dsh.events[self.id]):
            stepped = event["type"] == "step/start" or (stepped and event["type"] != "turn/end")
            count += stepped and event["type"] == "compaction/start"
        return count

    @property
    def rows(self):
        """The plugin's own rows that stay in Chat: those made between turns, and not by a command."""
        rows, ours, in_turn = [], set(), False
        for event in list(self.dsh.events[self.id]):
            kind, data = event["type"], event["data"]
            if kind.startswith("turn/"):
                in_turn = kind == "turn/start"
            elif kind == "command/run" and data["name"] == "autocompact" and not (data["args"] or in_turn):
                ours.add(data["commandId"])
            elif kind == "command/done" and data["commandId"] in ours:
                rows.append(data["text"])
        return rows

    @property
    def status(self):
        return self.command("/autocompact status")["text"]

    @property
    def state(self):
        """The machine's state, or nothing while the engine is down."""
        return self.dsh.probe("state", self.id)
