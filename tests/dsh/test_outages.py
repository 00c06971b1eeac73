"""The Python child or DSH itself dies. No turn fails, no history is lost, and no child is left behind."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.dsh.model import NOTICE, SUMMARY, Hold, Reply
from tests.dsh.rig import OVER, SMALL, STEP, SUMMARISE, Dsh, todos, until, work

STOPPED, MISSING = "idlecompact stopped", "idlecompact cannot start"


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def outages(chat):
    return [row for row in chat.rows if row.startswith((STOPPED, MISSING))]


def set_command(dsh, *command):
    """Point the installed plugin at another program, and return the real one."""
    path = dsh.home / "idlecompact" / "engine.json"
    engine = json.loads(path.read_text())
    path.write_text(json.dumps(engine | {"command": command}))
    return engine["command"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_child_is_lost_in_every_state(program, tmp_path, blow):
    with Dsh(tmp_path, program=program) as dsh:
        chats = normal, warned, pending, asking, scheduled, compacting = [dsh.chat(True) for _ in range(6)]
        reply, summary = Hold(), Hold()
        normal.turn("the first prompt", Reply(SMALL))
        normal.command("/autocompact off")
        for chat in (warned, asking):
            chat.turn("the first prompt", todos(OVER, "pending"), todos(OVER, "completed"), Reply(OVER))
        warned.answer("Later")
        pending.turn("the first prompt", todos(OVER, "pending"), Reply(OVER))
        scheduled.send("the first prompt", work(OVER), work(OVER, hold=reply), Reply(OVER))
        compacting.summaries.append(Reply(text="never used", hold=summary))
        compacting.send("the first prompt", Reply(OVER))
        reply.reached()
        summary.reached()
        compacting.send("prompt-2", Reply(OVER))
        states = ["normal", "warned", "pending-task", "awaiting-confirmation", "scheduled", "compacting"]
        assert [chat.state for chat in chats] == states

        [child] = dsh.engines()
        os.kill(child, blow)
        reply.release()
        until(lambda: all(outages(chat) for chat in chats), "the user to be told")
        until(lambda: not alive(child) and normal.state, "a new child")
        until(lambda: len(asking.questions) == 2, "the question to come back")
        asking.answer("Compact")
        for chat in chats:
            chat.settle()

        assert "is off" in normal.status
        assert (warned.state, len(warned.questions)) == ("warned", 1)
        assert pending.state == "pending-task"
        assert asking.kinds == scheduled.kinds == [STEP, STEP, STEP, SUMMARISE]
        assert compacting.kinds == [STEP, SUMMARISE, STEP, SUMMARISE]
        assert "the first prompt" in compacting.requests[2].text
        assert compacting.requests[2].text.count("prompt-2") == 1
        assert {ending for chat in chats for ending in chat.endings} == {"completed"}
        assert [len(outages(chat)) for chat in chats] == [1] * 6
        assert len(dsh.engines()) == 1


def test_a_missing_python_is_told_once_and_tried_again(tmp_path):
    dsh = Dsh(tmp_path)
    real = set_command(dsh, str(tmp_path / "gone" / "python"))
    with dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER, "compact_now"), Reply(OVER))
        chat.turn("two", Reply(OVER))
        assert chat.endings == ["completed"] * 2
        assert '{"ok":false,"reason":"engine-not-running"}' in chat.requests[-1].text
        [told] = outages(chat)
        assert "gone/python" in told
        assert chat.command("/autocompact status") == {"kind": "error", "text": told}
        set_command(dsh, *real)
        until(lambda: chat.kinds == [STEP, STEP, STEP, SUMMARISE])
        assert dsh.stderr.count(MISSING) == 1


def test_restarts_back_off(tmp_path):
    dsh, starts = Dsh(tmp_path), tmp_path / "starts"
    starts.touch()
    note = f"import time; print(time.time(), file=open({str(starts)!r}, 'a')); print('noise')"
    set_command(dsh, sys.executable, "-c", note)
    with dsh:
        until(lambda: len(starts.read_text().split()) >= 4)
        times = [float(line) for line in starts.read_text().split()]
        assert times[3] - times[2] > 3.9  # a lower bound, which a slow machine cannot break
        assert dsh.stderr.count(STOPPED) == 1


def test_a_bad_setting_is_named_in_chat(tmp_path):
    with Dsh(tmp_path, row={"thresholdRatio": 75}) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER))
        [told] = until(lambda: outages(chat))
        assert "thresholdRatio" in told
        assert "0.75" in told
        assert (chat.kinds, chat.endings) == ([STEP], ["completed"])


@pytest.mark.parametrize("journal", ["a-file/journal.jsonl", "/dev/full"], ids=["unwritable", "disk full"])
def test_a_journal_that_cannot_be_written_stops_nothing(tmp_path, journal):
    if journal == "/dev/full" and not os.access(journal, os.W_OK):
        pytest.skip("this system has no /dev/full")
    (tmp_path / "a-file").touch()
    with Dsh(tmp_path, row={"journal": str(tmp_path / journal)}) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER))
        assert (chat.kinds, chat.endings, outages(chat)) == ([STEP, SUMMARISE], ["completed"], [])
        assert len([line for line in dsh.stderr.splitlines() if journal in line]) == 1


def test_dsh_is_killed_in_mid_compaction_and_resumed(tmp_path):
    with Dsh(tmp_path) as dsh:
        chat, summary = dsh.chat(), Hold()
        chat.summaries.append(Reply(text="never used", hold=summary))
        chat.send("the first prompt", Reply(OVER, text="the first answer"))
        summary.reached()
        dsh.probe("flush", chat.id)
        [child] = dsh.engines()
        dsh.stop(signal.SIGKILL)
        until(lambda: not alive(child), "the child to exit")

        chat.requests.clear()
        dsh.start().call("session/resume", {"sessionId": chat.id})
        chat.turn("two", Reply(OVER))
        assert chat.kinds == [STEP, SUMMARISE]
        assert "the first prompt" in chat.requests[0].text
        assert "the first answer" in chat.requests[0].text

        dsh.restart(chat)  # DSH's meter still has the size from before the compaction
        chat.requests.clear()
        chat.turn("three", Reply(SMALL))
        assert chat.kinds == [STEP]
        assert SUMMARY in chat.requests[0].text
        assert NOTICE not in chat.requests[0].text


@pytest.mark.parametrize("frozen", [False, True], ids=["running", "frozen"])
def test_no_child_outlives_dsh(program, tmp_path, frozen):
    with Dsh(tmp_path, program=program) as dsh:
        chat, summary = dsh.chat(), Hold()
        chat.summaries.append(Reply(hold=summary))
        chat.send("one", Reply(OVER))
        summary.reached()
        [child] = dsh.engines()
        if frozen:
            os.kill(child, signal.SIGSTOP)
        dsh.call("shutdown", {})
        assert dsh.process.wait(60) == 0
        until(lambda: not alive(child), "the child to exit")
        assert frozen or STOPPED not in dsh.stderr
