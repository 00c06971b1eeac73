"""What pi and Claude Code do alike."""

import json
import os
import signal
import subprocess

import pytest

from tests.coding_model import NOTICE, SUMMARY, Hold, Reply
from tests.plugins.rig import OVER, history, wait_for


def test_it_warns_lets_the_turn_finish_and_compacts_at_idle(host):
    host.install().start().ready()
    host.say("first")
    slow = Hold()
    steps = [Reply(OVER, *host.work), Reply(OVER, *host.work, hold=slow), Reply(OVER, *host.work)]
    host.script.steps.extend([*steps, Reply(OVER, text="The answer.")])
    host.send("second")
    host.told("Compaction will follow this turn")
    slow.release()
    host.compacted()
    host.until(lambda: host.answers() == ["Done.", "The answer."])
    host.say("third")

    assert history(host.script) == ["step"] * 5 + ["summary", "step"]
    assert host.script.requests[4].text.count(NOTICE) == 1
    assert SUMMARY in host.script.requests[-1].text
    assert len(host.shown()) == 1


def test_a_prompt_sent_during_the_summary_is_answered_once_after_it(host):
    host.install().start().ready()
    host.script.steps.extend([Reply(OVER), Reply(9000, text="Heard.")])
    host.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    host.send("first")
    slow.reached()
    host.send("sent meanwhile")
    slow.release()
    host.until(lambda: host.answers() == ["Done.", "Heard."])
    last = host.script.requests[-1].text
    assert (last.count("sent meanwhile"), SUMMARY in last, NOTICE in last) == (1, True, False)


def test_the_models_tool_schedules_it_and_its_note_reaches_the_summariser(host):
    host.install().start().ready()
    host.script.steps.extend([Reply(20_000, host.tool, {"note": "keep the API names"}), Reply(21_000)])
    host.say("first")
    host.compacted()
    assert history(host.script) == ["step", "step", "summary"]
    assert "Compaction is scheduled" in host.script.requests[1].text
    assert "keep the API names" in host.script.requests[-1].text


def test_later_and_off_survive_a_restart(host):
    host.install('confirm = "always"').start().ready()
    host.script.steps.extend([Reply(OVER), Reply(OVER + 100)])
    host.say("first")
    [question] = host.until(host.questions)
    assert "saving about" in question
    host.answer("Later")
    host.until(lambda: "Put off" in host.command("status"))
    host.close()
    host.start(resume=True).ready().say("second")
    assert "Put off" in host.command("status")
    assert "is off" in host.command("off")
    host.close()
    assert "is off" in host.start(resume=True).ready().command("status")
    assert "is off" not in host.command("on")
    assert (host.questions(), host.script.kinds) == ([], ["step", "step"])


def test_a_stopped_turn_is_not_compacted_until_the_next_has_ended(host):
    host.install().start().ready()
    host.script.steps.extend([Reply(OVER, *host.work), Reply(hold=(slow := Hold())), Reply(OVER)])
    host.send("first")
    slow.reached()
    host.stop()
    host.until(host.answers)
    slow.release()
    assert "next turn" in host.command("status")
    host.say("do it this way")
    host.compacted()
    assert history(host.script) == ["step"] * 3 + ["summary"]


@pytest.mark.parametrize("summary", [Reply(text=" "), Reply(error="no")], ids=["empty", "refused"])
def test_a_bad_summary_leaves_the_history(host, summary):
    host.install().start().ready()
    host.script.steps.extend([Reply(OVER), Reply(OVER)])
    host.script.summaries.extend([summary] * 9)
    host.say("the first prompt")
    host.until(lambda: "summary" in host.script.kinds and "tried again" in host.command("status"))
    host.say("second")
    assert host.compactions() == 0
    assert "the first prompt" in [r for r in host.script.requests if r.kind == "step"][-1].text


@pytest.mark.parametrize("how", ["the user", "the deadline"])
def test_a_summary_that_is_stopped_leaves_the_history(host, how):
    host.install("compaction_timeout = 2" if how == "the deadline" else "").start().ready()
    host.script.steps.extend([Reply(OVER), Reply(OVER, text="Heard.")])
    host.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    host.send("the first prompt")
    slow.reached()
    if how == "the user":
        host.stop()
    host.until(host.answers)
    assert host.say("second") == "Heard."
    assert host.script.kinds == ["step", "summary", "step"]
    slow.release()
    assert ("Put off" if how == "the user" else "tried again") in host.command("status")
    assert host.compactions() == 0
    assert "the first prompt" in host.script.requests[2].text


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_the_host_outlives_its_engine_is_told_once_and_gets_a_new_one(host, blow):
    host.install().start().ready()
    os.kill(old := wait_for(host.engine), blow)
    assert host.say("first") == "Done."
    host.told("idlecompact stopped")
    host.until(lambda: host.engine() not in (None, old))
    assert len(host.shown()) == 1
    host.ready()
    host.script.steps.append(Reply(OVER))
    host.say("second")
    host.compacted()
    engine = host.engine()
    host.close()
    wait_for(lambda: not running(engine), "the engine's exit")
    assert len(host.shown()) == 1  # the warning


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize("fault", ["no Python", "bad settings"])
def test_an_engine_that_cannot_start_is_named_once_and_by_doctor(host, fault):
    host.install("threshold_ratio = 75" if fault == "bad settings" else "")
    if fault == "no Python":
        file = host.home / host.plugin / "engine.json"
        file.write_text(
            json.dumps(json.loads(file.read_text()) | {"command": [str(host.home / "gone"), "serve"]})
        )
    cause = {"no Python": "gone", "bad settings": "did you mean 0.75?"}[fault]
    host.start()
    assert [host.say("first"), host.say("second")] == ["Done.", "Done."]
    assert host.told(cause) == host.shown()
    assert len(host.shown()) == 1
    doctor = host.idlecompact("doctor")
    assert (doctor.returncode, cause in doctor.stdout) == (1, True)
