"""Real pi and Claude Code, each in a fresh home, behind one small interface."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests import hosts

WINDOW = 200_000
OVER = 149_000  # over the threshold (146,892 in pi, 133,600 in Claude Code), and under the urgent mark


def history(script):
    """The kinds of request so far. pi writes a summary in one or two requests."""
    kinds = script.kinds
    return [
        kind for kind, last in zip(kinds, [None, *kinds], strict=False) if (kind, last) != ("summary",) * 2
    ]


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, f"{what() if callable(what) else what} never came"
        time.sleep(0.002)
    return found


class Host:
    """`events` is all that the host has written."""

    def __init__(self, home, model):
        self.home, self.model, self.process = home, model, None
        self.env = hosts.environment(home)

    @property
    def script(self):
        return self.model.script

    def idlecompact(self, *args):
        command = [sys.executable, "-m", "idlecompact", *map(str, args)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)

    def install(self, settings=""):
        file = self.home / ".config/idlecompact/settings.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(settings)
        done = self.idlecompact("install", self.name)
        assert done.returncode == 0, done.stderr
        return self

    def _run(self, command):
        self.events = events = []
        self.process = process = subprocess.Popen(
            command, env=self.env, cwd=self.home, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True,
        )  # fmt: skip
        self._reader = threading.Thread(
            target=lambda: events.extend(map(json.loads, process.stdout)), daemon=True
        )
        self._reader.start()

    def write(self, **request):
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()

    def close(self):
        if process := self.process:
            self.process = None
            process.stdin.close()
            try:
                process.wait(20)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                self._reader.join(20)
                process.stdout.close()

    def of(self, kind):
        return [event for event in list(self.events) if event["type"] == kind]

    def until(self, condition):
        return wait_for(condition, lambda: f"after {json.dumps(self.events[-8:])[-3000:]}, the next")

    def say(self, text):
        """Send a prompt, wait for the end of its turn, and give the answer."""
        before = len(self.answers())
        self.send(text)
        return self.until(lambda: self.answers()[before:])[0]

    def ready(self):
        """Wait for the engine, which the host does not do for long."""
        self.until(lambda: "Threshold" in self.command("status"))
        self.events.clear()
        return self

    def told(self, words):
        return self.until(lambda: [text for text in self.shown() if words in text])

    def compacted(self, count=1):
        self.until(lambda: self.compactions() >= count)

    def engine(self):
        """The id of the `idlecompact serve` that runs under this host."""
        table = subprocess.check_output(["ps", "-eo", "pid=,ppid=,args=", "-ww"], text=True)
        rows = [line.split(None, 2) for line in table.splitlines()]
        family = {str(self.process.pid)}
        for _ in range(3):
            family |= {pid for pid, parent, _ in rows if parent in family}
        return next(
            (int(pid) for pid, _, args in rows if pid in family and "idlecompact serve" in args), None
        )


class Pi(Host):
    name, tool, work = "pi", "compact_now", ("read", {"path": "notes.txt"})
    plugin = ".pi/agent/extensions/idlecompact"

    def __init__(self, home, model):
        super().__init__(home, model)
        self.program = [hosts.folder() / "node_modules/.bin/pi"]
        self.options = ["--provider", "mock", "--model", "mock"]
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "none"}
        provider["models"] = [{"id": "mock", "contextWindow": WINDOW}]
        folder = home / ".pi/agent"
        folder.mkdir(parents=True)
        (folder / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        (folder / "settings.json").write_text('{"compaction": {"keepRecentTokens": 1}}')
        (home / "notes.txt").write_text("Some notes.")

    def start(self, resume=False):
        self._run([*self.program, *self.options, "--mode", "rpc", *["--continue"] * resume])
        self.write(type="get_state")
        self.until(lambda: self.of("response"))
        return self

    def send(self, text):
        self.write(type="prompt", message=text)

    def stop(self):
        self.write(type="abort")

    def answers(self):
        answers, last = [], ""
        for event in list(self.events):
            if event["type"] == "message_end" and event["message"]["role"] == "assistant":
                last = "".join(part.get("text", "") for part in event["message"]["content"])
            elif event["type"] == "agent_settled":
                answers.append(last)
        return answers

    def _ui(self, method):
        return [event for event in self.of("extension_ui_request") if event["method"] == method]

    def shown(self):
        return [event["message"] for event in self._ui("notify")]

    def questions(self):
        return [event["title"] for event in self._ui("select")]

    def answer(self, label):
        self.write(type="extension_ui_response", id=self._ui("select")[-1]["id"], value=label)

    def command(self, words):
        self.write(type="prompt", message=f"/autocompact {words}", id=(name := str(len(self.events))))
        self.until(lambda: any(response.get("id") == name for response in self.of("response")))
        return self.shown()[-1]

    def compactions(self):
        return sum("result" in event for event in self.of("compaction_end"))


class Claude(Host):
    name, tool = "claude-code", "mcp__idlecompact__compact_now"
    plugin = ".claude/skills/idlecompact"

    def __init__(self, home, model):
        super().__init__(home, model)
        self.program = [
            next(hosts.folder().glob("claude/lib/*/site-packages/claude_agent_sdk/_bundled/claude"))
        ]
        self.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "none", "TMPDIR": str(home)}
        self.env["PATH"] = f"{self.program[0].parent}:{self.env['PATH']}"
        self.env["IDLECOMPACT_SDK"] = "1"
        self.work = "Bash", {"command": "true"}

    def start(self, resume=False, **options):
        options = {"model": "claude-sonnet-4-5", "continue_conversation": resume, **options}
        app = Path(__file__).with_name("sdk_app.py")
        self._run([hosts.folder() / "claude/bin/python", "-P", app, json.dumps(options)])
        self.until(lambda: self.events)
        return self

    def send(self, text):
        self.write(prompt=text)

    def stop(self):
        self.write(stop=True)

    def answers(self):
        ours = {"kind": "plugin", "name": "idlecompact"}
        return [event["result"] or "" for event in self.of("ResultMessage") if event["origin"] != ours]

    def _system(self, subtype):
        return [event["data"] for event in self.of("SystemMessage") if event["subtype"] == subtype]

    def shown(self):
        return [event["text"] for event in self._system("ui_log")]

    def questions(self):
        return [event["text"] for event in self.of("question")]

    def answer(self, label):
        self.write(answer=label)

    def command(self, words):
        return self.say(f"/autocompact {words}")

    def compactions(self):
        return len(self._system("compact_boundary"))
