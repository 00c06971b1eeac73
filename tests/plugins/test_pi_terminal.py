"""pi's terminal UI, typed at and read through tmux."""

import os
import shutil
import subprocess
import time

import pytest

from tests.coding_model import SUMMARY, Hold, Reply
from tests.plugins.rig import OVER, history, wait_for


class Terminal:
    def __init__(self, pi):
        self.pi = pi

    def tmux(self, *args):
        command = ["tmux", "-S", "tmux.socket", *map(str, args)]
        return subprocess.check_output(command, env=self.pi.env, cwd=self.pi.home, text=True)

    def start(self, settings=""):
        self.pi.install(settings)
        self.tmux("new-session", "-d", "-x", 160, "-y", 80, *self.pi.program, *self.pi.options)
        self.shows("200k")
        self.type("/autocompact")
        self.shows("Threshold: 146,892")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, text):
        wait_for(lambda: time.sleep(0.05) or text in self.screen(), lambda: f"{self.screen()}\n{text}")

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.shows(text)
        self.tmux("send-keys", "Enter")


@pytest.fixture
def terminal(pi):
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs tmux")
    terminal = Terminal(pi)
    yield terminal
    terminal.tmux("kill-server")


def test_it_warns_asks_and_compacts_at_once_on_a_yes(pi, terminal):
    terminal.start('confirm = "always"')
    pi.script.steps.extend([Reply(OVER), Reply(9000, text="Heard.")])
    pi.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    terminal.type("first prompt")
    terminal.shows("The context is at 149,000")
    terminal.shows("saving about")
    terminal.tmux("send-keys", "Enter")
    slow.reached()
    terminal.type("typed meanwhile")
    terminal.shows("Queued")
    slow.release()
    terminal.shows("Heard.")
    assert history(pi.script) == ["step", "summary", "step"]
    last = pi.script.requests[-1].text
    assert (last.count("typed meanwhile"), SUMMARY in last) == (1, True)


def test_a_summary_gives_way_to_a_typed_prompt(pi, terminal):
    terminal.start()
    pi.script.steps.extend([Reply(OVER), Reply(OVER, text="Heard.", hold=(answer := Hold()))])
    pi.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    terminal.type("first prompt")
    slow.reached()
    time.sleep(2.1)  # an earlier prompt counts as a script's, and waits
    terminal.type("typed meanwhile")
    answer.reached()
    answer.release()
    terminal.shows("Compacted from")
    slow.release()
    assert history(pi.script) == ["step", "summary", "step", "summary"]
    step = pi.script.requests[2].text
    assert (step.count("typed meanwhile"), SUMMARY in step) == (1, False)


def test_now_compacts_with_the_users_note_and_stop_ends_it(pi, terminal):
    terminal.start()
    pi.script.steps.append(Reply(20_000))
    pi.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    terminal.type("first prompt")
    terminal.shows("Done.")
    terminal.type("/autocompact now keep the API names")
    slow.reached()
    assert "keep the API names" in pi.script.requests[-1].text
    terminal.type("/autocompact stop")
    terminal.shows("Compaction cancelled")
    slow.release()
