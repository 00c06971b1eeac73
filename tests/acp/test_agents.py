"""The proxy between the official client library and the real agents."""

import time

import acp
import pytest

from tests.acp.agents import AGENTS, SUMMARY, call_tool, plan
from tests.acp.rig import PATIENCE, Editor
from tests.coding_model import NOTICE, Hold, Model, Reply, Script

UNDER, OVER = 50_000, 146_000
FAILURES = [Reply(error="the summariser is down")] * 20  # Claude tries several times


def summary(**more):
    return Reply(OVER, text=SUMMARY, **more)


@pytest.fixture(scope="module")
def model():
    model = Model()
    yield model
    model.close()


@pytest.fixture(scope="module", params=AGENTS)
def agent(request):
    return request.param


@pytest.fixture(scope="module")
def editor(agent, model, tmp_path_factory):
    with Editor.real(agent, tmp_path_factory.mktemp("home"), model) as editor:
        yield editor


@pytest.fixture
def script(model):
    model.script = Script(summary())
    return model.script


@pytest.fixture
def chat(editor, script):
    chat = editor.chat()
    script.steps.append(Reply(UNDER))
    chat.say("first words")
    yield chat
    chat.say("/autocompact off")  # its retries must not reach the next test's script


def cross(chat, script, *summaries):
    script.steps.append(Reply(OVER))
    script.summaries.extend(summaries)
    assert chat.say("second words").endswith("Done.")


def answered_once(chat, script, reply=None):
    """The prompt "third words" gets the model's answer, and stands once in what the model is sent."""
    start = len(chat.updates)
    script.steps.append(Reply(UNDER, text="Third answer."))
    reply = reply() if reply else chat.send("third words")
    assert reply.result(PATIENCE).stop_reason == "end_turn"
    assert chat.answer(start).endswith("Third answer.")
    last = script.requests[-1]
    assert (last.kind, last.text.count("third words")) == ("step", 1)
    return last.text


def held(chat, hold):
    def send():
        reply = chat.send("third words")
        chat.shows("Your message will be sent")
        hold.release()
        return reply

    return send


def test_it_warns_compacts_after_the_turn_and_holds_a_prompt(chat, script):
    chat.say("/autocompact now")  # a requested one does not give way, however slow this machine is
    chat.shows("was compacted")
    script.steps.append(Reply(UNDER))
    chat.say("more words")
    chat.updates.clear()
    cross(chat, script, summary(hold=(hold := Hold())))
    hold.reached()
    assert "The context is at 146,000" in chat.rows[0]
    chat.say("/autocompact now")
    assert "in brief" in answered_once(chat, script, held(chat, hold))
    assert "The context was compacted" in chat.rows[-1]
    assert "in brief" not in chat.answer()


def test_the_prompt_after_a_failed_compaction_is_answered(agent, chat, script):
    script.summaries.extend(FAILURES)
    chat.say("/autocompact now")
    chat.shows("Compaction failed")
    assert agent == "opencode-1" or "the summariser is down" in chat.rows[-1]
    script.summaries.clear()
    answered_once(chat, script)


def test_stop_cancels_the_compaction_and_the_prompt_behind_it(chat, script):
    script.summaries.append(summary(hold=(hold := Hold())))
    chat.say("/autocompact now")
    hold.reached()
    reply = chat.send("withdrawn words")
    chat.shows("Your message will be sent")
    chat.stop()
    assert reply.result(PATIENCE).stop_reason == "cancelled"
    assert "withdrawn words" not in answered_once(chat, script)
    hold.release()


def test_it_gives_way_to_a_prompt_where_the_agent_can_stop(agent, chat, script):
    cross(chat, script, summary(hold=(hold := Hold())))
    hold.reached()
    time.sleep(2)  # an earlier prompt is taken for a script's
    if agent == "opencode-1":
        assert "in brief" in answered_once(chat, script, held(chat, hold))
    else:
        sent = answered_once(chat, script)
        hold.release()
        assert "second words" in sent
        assert "in brief" not in sent


def test_a_stopped_turn_is_not_compacted(agent, chat, script):
    if agent.startswith("opencode"):
        pytest.skip("OpenCode gives the size only at a turn's end")
    script.steps.extend([plan(agent, OVER, "completed"), Reply(OVER, hold=(hold := Hold()))])
    reply = chat.send("second words")
    hold.reached()
    chat.shows("The context is at")
    chat.stop()
    assert reply.result(PATIENCE).stop_reason == "cancelled"
    hold.release()
    assert NOTICE in answered_once(chat, script)
    assert "summary" not in script.kinds


@pytest.mark.parametrize("answer", ["yes", "later"])
def test_it_waits_for_the_plan_and_then_asks(agent, chat, script, answer):
    if agent == "opencode-2":
        pytest.skip("OpenCode 2 has no to-do tool")
    script.steps.append(plan(agent, UNDER, "pending"))
    cross(chat, script)
    script.steps.extend([plan(agent, OVER, "completed"), Reply(OVER)])
    assert not chat.editor.questions
    chat.say("finish it")
    assert script.requests[-1].text.count(NOTICE) == 1
    row, choice = chat.question()
    assert "saving about 97,334" in row.content[0].content.text
    assert "summary" not in script.kinds
    choice.set_result(answer)
    if answer == "yes":
        chat.shows("was compacted")
    assert ("in brief" in answered_once(chat, script)) == (answer == "yes")


def test_off_is_obeyed(chat, script):
    assert "50,000" in chat.say("/autocompact")
    assert "off" in chat.say("/autocompact off")
    cross(chat, script)
    answered_once(chat, script)
    assert script.kinds == ["step"] * 3
    assert "/autocompact" not in script.requests[-1].text
    names = [command["name"] for command in chat.of("available_commands_update")[-1]["availableCommands"]]
    assert names.count("autocompact") == 1


def test_the_model_can_call_compact_now(agent, chat, script):
    script.steps.extend([call_tool(agent, UNDER, note="keep the plan"), Reply(UNDER)])
    chat.say("second words")
    chat.shows("was compacted")
    assert script.kinds[:4] == ["step", "step", "step", "summary"]
    assert "scheduled for the next idle moment" in script.requests[2].text
    assert ("keep the plan" in script.requests[3].text.rpartition("scheduled")[2]) == (agent == "claude")


def test_the_users_own_compact_is_not_followed_by_ours(chat, script):
    chat.say("/compact")
    count = len(script.requests)
    assert "146,000" not in chat.say("/autocompact")
    answered_once(chat, script)
    assert script.kinds[count:] == ["step"]
    assert chat.rows == []


def test_opencode_1_never_swallows_a_prompt_even_after_a_restart(model, script, tmp_path):
    with Editor.real("opencode-1", tmp_path, model) as editor:
        chat = editor.chat()
        script.steps.append(Reply(UNDER))
        chat.say("first words")
        script.summaries.extend(FAILURES)
        chat.say("/autocompact now")
        chat.shows("Compaction failed")
        with pytest.raises(acp.RequestError, match="Your message was not sent"):
            chat.say("third words")
    script.summaries.clear()
    with Editor.real("opencode-1", tmp_path, model) as editor:
        answered_once(editor.chat(chat.name), script)
