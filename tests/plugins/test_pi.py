"""pi in RPC mode and `pi -p`. Its own trigger is at 183,616, and 190,000 still fits."""

import json
import subprocess
import time

from tests.coding_model import SUMMARY, Hold, Reply
from tests.plugins.rig import OVER, history

TODO = """export default (pi) => pi.registerCommand('todo', {
  handler: async (names) => pi.events.emit('idlecompact:tasks', names.split(' ').filter(Boolean)) });"""


def reasons(pi):
    return [event["reason"] for event in pi.of("compaction_end") if "result" in event]


def test_pis_trigger_is_put_off_while_the_turn_fits_and_then_rescues_it(pi):
    pi.install().start().ready()
    pi.script.steps.extend([Reply(185_000, *pi.work), Reply(189_000, *pi.work), Reply(189_500)])
    pi.say("fits")
    assert (history(pi.script), reasons(pi)) == (["step"] * 3 + ["summary"], ["manual"])

    pi.script.requests.clear()
    pi.script.steps.extend([Reply(20_000, *pi.work), Reply(191_000, *pi.work), Reply(20_000, text="Saved.")])
    assert pi.say("does not fit") == "Saved."
    assert (history(pi.script), reasons(pi)) == (["step", "step", "summary", "step"], ["manual", "threshold"])


def test_off_gives_pi_its_trigger_back(pi):
    pi.install().start().ready().command("off")
    pi.script.steps.extend([Reply(185_000, *pi.work), Reply(20_000)])
    pi.say("first")
    assert (history(pi.script), reasons(pi)) == (["step", "summary", "step"], ["threshold"])


def test_tasks_hold_it_back_and_a_yes_waits_for_a_moment_at_which_no_prompt_is_refused(pi):
    pi.install()
    (pi.home / ".pi/agent/extensions/todo.js").write_text(TODO)
    pi.start().ready().send("/todo write test")
    pi.script.steps.extend([Reply(OVER), Reply(OVER, hold=(slow := Hold()))])
    pi.say("first")
    assert "write; test" in pi.command("status")
    assert not pi.questions()
    pi.send("/todo")
    pi.until(pi.questions)
    pi.answer("Compact")
    pi.told("when the next turn ends")
    pi.send("second")
    slow.reached()
    time.sleep(2.1)  # the machine leaves a busy host alone for 2 s
    slow.release()
    pi.compacted()
    assert history(pi.script) == ["step", "step", "summary"]
    assert all(response["success"] for response in pi.of("response"))


def test_a_follow_up_gets_the_summary_to_give_way_and_is_answered(pi):
    pi.install().start().ready()
    pi.script.steps.extend([Reply(OVER), Reply(OVER, text="Heard.")])
    pi.script.summaries.append(Reply(text=SUMMARY, hold=(slow := Hold())))
    pi.send("first")
    slow.reached()
    time.sleep(2.1)  # an earlier prompt counts as a script's, and waits
    pi.write(type="follow_up", message="one more thing")
    pi.until(lambda: pi.answers() == ["Done.", "Heard."])
    slow.release()
    assert (history(pi.script), pi.compactions()) == (["step", "summary", "step", "summary"], 1)
    assert pi.script.requests[2].text.count("one more thing") == 1


def test_a_new_session_starts_afresh(pi):
    pi.install().start().ready().command("off")
    pi.write(type="new_session")
    pi.until(lambda: pi.of("response")[-1]["command"] == "new_session")
    pi.script.steps.append(Reply(OVER))
    pi.say("first")
    assert reasons(pi) == ["manual"]


def test_print_mode_is_left_alone(pi):
    pi.install().script.steps.append(Reply(OVER))
    command = [*pi.program, *pi.options, "-p", "only"]
    done = subprocess.run(command, env=pi.env, cwd=pi.home, input="", capture_output=True, text=True)
    assert (done.stdout, done.stderr, pi.script.kinds) == ("Done.\n", "", ["step"])
    assert "compact_now" not in json.dumps(pi.script.requests[0].body)


def test_pi_install_takes_the_package(pi):
    assert pi.idlecompact("install", "pi", "--to", pi.home / "package").returncode == 0
    subprocess.run([*pi.program, "install", pi.home / "package"], env=pi.env, check=True, capture_output=True)
    assert "Threshold: 146,892" in pi.start().ready().command("status")
    assert "keep only one" in pi.idlecompact("install", "pi").stdout
