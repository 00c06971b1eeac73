"""The plugin's behaviour in real DSH, judged by what the model receives and the user sees."""

import json

import pytest

from tests.dsh.model import NOTICE, SUMMARY, Hold, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, URGENT, Dsh, asked, todos, until, work


def test_under_the_threshold_nothing_happens(dsh):
    chat = dsh.chat(attended=True)
    chat.turn("one", work(SMALL), Reply(SMALL))
    assert (chat.kinds, chat.rows, chat.questions) == ([STEP, STEP], [], [])
    assert NOTICE not in chat.requests[-1].text


def test_it_compacts_after_the_turn_and_wakes_nobody(dsh):
    chat = dsh.chat(attended=True)
    chat.turn("the first prompt", work(OVER), work(OVER), Reply(OVER))
    assert chat.kinds == [STEP, STEP, STEP, SUMMARISE]
    assert chat.interruptions == 0
    assert chat.questions == []
    chat.turn("two", Reply(SMALL))
    assert SUMMARY in chat.requests[-1].text
    assert "the first prompt" not in chat.requests[-1].text
    assert chat.endings == ["completed", "completed"]


def test_one_warning_and_a_notice_that_costs_no_request(dsh):
    chat = dsh.chat()
    last = Hold()
    chat.send("one", work(OVER), work(OVER + 2_000), work(OVER + 4_000), Reply(OVER + 6_000, hold=last))
    last.reached()
    [during] = until(lambda: chat.seen("command/done"))
    assert "of 1,000,000 tokens (60%)" in during["text"]
    last.release()
    chat.settle()
    assert chat.rows == ["Compacting the context, at 606,000 tokens…", "The context was compacted."]
    assert chat.kinds == [STEP] * 4 + [SUMMARISE]
    assert [request.text.count(NOTICE) for request in chat.requests[:4]] == [0, 1, 1, 1]
    assert chat.requests[1].text.startswith(chat.requests[0].text)  # the prompt cache survives


def test_a_notice_is_dropped_once_the_history_is_compacted(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(OVER))
    chat.turn("two", Reply(SMALL))
    assert chat.kinds == [STEP, SUMMARISE, STEP]
    assert NOTICE not in chat.requests[-1].text


def test_a_turn_that_fails_has_ended_too(dsh):
    chat = dsh.chat()
    chat.turn("one", work(OVER), Reply(error="no"))
    assert (chat.kinds, chat.endings) == ([STEP, STEP, SUMMARISE], ["error"])


def test_queued_prompts_do_not_starve_it(dsh):
    chat = dsh.chat()
    first = Hold()
    chat.send("prompt-1", Reply(OVER, hold=first))
    chat.send("prompt-2", Reply(SMALL))
    chat.send("prompt-3", Reply(SMALL))
    first.release()
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE, STEP, STEP]
    assert chat.interruptions == 0
    counts = [(request.text.count("prompt-2"), request.text.count("prompt-3")) for request in chat.requests]
    assert counts == [(0, 0), (0, 0), (1, 0), (1, 1)]
    assert chat.endings == ["completed"] * 3


def test_queued_prompts_do_not_starve_it_after_a_task(dsh):
    chat = dsh.chat()
    first = Hold()
    chat.send("one", todos(OVER, "in_progress"), todos(OVER, "completed"), Reply(OVER, hold=first))
    chat.send("two", Reply(SMALL))
    first.release()
    chat.settle()
    assert chat.kinds == [STEP, STEP, STEP, SUMMARISE, STEP]


# Tasks and the question


def test_open_todos_hold_it_back_and_finished_ones_lead_to_the_question(dsh):
    chat = dsh.chat(attended=True)
    chat.turn("one", todos(OVER, "in_progress"), Reply(OVER))
    assert (chat.state, chat.questions) == ("pending-task", [])
    chat.turn("two", todos(OVER, "completed"), Reply(OVER))
    [question] = chat.questions
    assert "saving about 400," in question["options"][0]["description"]
    assert [option["label"] for option in question["options"]] == ["Compact", "Later"]
    assert chat.kinds == [STEP] * 4
    chat.answer("Compact")
    assert chat.kinds == [STEP] * 4 + [SUMMARISE]


@pytest.mark.parametrize("label", ["Later", None])
def test_later_or_a_skip_is_quiet_until_growth(dsh, label):
    chat = asked(dsh)
    chat.answer(label)
    chat.turn("two", Reply(OVER + 10_000))
    assert (chat.state, len(chat.questions)) == ("warned", 1)
    chat.turn("three", Reply(OVER + 60_000))
    assert len(chat.questions) == 2
    assert SUMMARISE not in chat.kinds


@pytest.mark.parametrize(("label", "kinds"), [(None, [STEP]), ("Compact", [SUMMARISE, STEP])])
def test_text_typed_into_dsh_s_own_card_is_the_next_prompt(dsh, label, kinds):
    chat = asked(dsh)
    chat.answer(label, typed="now fix the $& lexer")
    assert chat.kinds == [STEP] * 3 + kinds
    assert chat.requests[-1].text.count("now fix the $& lexer") == 1


def test_a_todo_stays_open_until_the_model_completes_or_replaces_it(dsh):
    chat = dsh.chat(attended=True)
    chat.turn("one", todos(500_000, "in_progress"), Reply(500_000))
    chat.turn("continue", work(OVER), Reply(OVER))
    assert (chat.kinds, chat.questions) == ([STEP] * 4, [])
    assert chat.rows[-1].startswith("Compaction will wait until the open tasks are done.")
    chat.turn("three", todos(OVER, "completed", "Something else"), Reply(OVER))
    assert len(chat.questions) == 1


def test_a_warning_is_repeated_with_the_turn_s_last_figure_or_not_at_all(dsh):
    chat = dsh.chat()
    chat.turn("one", todos(560_000, "pending"), Reply(OVER))
    [row] = chat.rows
    assert "600,000 of" in row
    other = dsh.chat()
    other.turn("one", work(OVER), Reply(error="maximum context length is 370000 tokens"), Reply(SMALL))
    assert (other.kinds, other.rows) == ([STEP, STEP, SUMMARISE, STEP], [])


def test_an_open_question_holds_no_turn_back(dsh):
    chat = asked(dsh)
    chat.turn("two", Reply(OVER))
    assert chat.kinds == [STEP] * 4
    assert (len(chat.seen("withdrawn")), len(chat.questions)) == (1, 2)


def test_with_nobody_to_ask_it_goes_ahead(dsh):
    chat = dsh.chat()
    chat.turn("one", todos(OVER, "in_progress"), todos(OVER, "completed"), Reply(OVER))
    assert chat.kinds == [STEP] * 3 + [SUMMARISE]


def test_a_task_that_never_ends_is_named_when_it_is_urgent(dsh):
    chat = dsh.chat(attended=True)
    chat.turn("one", todos(OVER, "pending", "Serve\ud800 forever" + "!" * 100), Reply(URGENT))
    assert "Still open: Serve\ufffd forever" in chat.questions[0]["options"][0]["description"]


def test_a_background_job_is_a_task(dsh):
    chat = dsh.chat(attended=True)
    done = dsh.project / chat.id
    job = {"command": f"until [ -e {done.name} ]; do sleep 0.1; done", "description": "Wait"}
    chat.turn("one", Reply(OVER, "bash", job | {"run_in_background": True}), Reply(OVER))
    assert (chat.state, chat.questions) == ("pending-task", [])
    chat.steps.append(Reply(OVER))  # the job's end wakes the agent
    done.touch()
    until(lambda: chat.questions)
    assert SUMMARISE not in chat.kinds


def test_a_goal_is_a_task(dsh):
    chat = dsh.chat(attended=True)
    round_two = Hold()
    goal = Reply(OVER, "create_goal", {"objective": "Ship it"})
    chat.send("one", goal, Reply(OVER), Reply(OVER), Reply(OVER, hold=round_two))
    round_two.reached()
    assert "Still open: Ship it" in chat.status
    assert (chat.kinds, chat.questions) == ([STEP] * 4, [])
    chat.command("/goal clear")
    round_two.release()
    until(lambda: chat.questions)


def test_a_subagent_is_a_task_and_its_usage_is_its_own(dsh):
    chat = dsh.chat(attended=True)
    busy = Hold()
    child = dsh.model.expect(work(URGENT), Reply(URGENT, hold=busy))
    chat.turn("one", Reply(SMALL, "subagent", {"description": "Read the logs", "prompt": "Go"}), Reply(SMALL))
    busy.reached()
    assert chat.state == "normal"
    chat.turn("two", Reply(OVER))
    assert "Still open: Read the logs" in chat.status
    assert (chat.state, chat.questions) == ("pending-task", [])
    chat.steps.append(Reply(OVER))
    busy.release()
    until(lambda: chat.questions)
    assert child.kinds == [STEP, STEP]  # no summary keeps the parent waiting


# Requests


def results(request):
    """What `compact_now` has answered so far."""
    return [json.loads(line) for line in request.text.splitlines() if line.startswith('{"ok"')]


def test_compact_now_schedules_one_compaction_at_any_size(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(SMALL, "compact_now"), Reply(SMALL, "compact_now"), Reply(SMALL))
    assert chat.kinds == [STEP, STEP, STEP, SUMMARISE]
    assert results(chat.requests[2]) == [
        {"ok": True, "status": "scheduled"},
        {"ok": True, "status": "already-scheduled"},
    ]
    assert "at the end of a piece of work" in json.dumps(chat.requests[0].body["tools"])


def test_a_subagent_s_result_never_waits_for_a_summary(dsh):
    chat = dsh.chat(attended=True)
    child = dsh.model.expect(Reply(OVER, "compact_now"), Reply(OVER, text="The logs are clean."))
    chat.turn("one", Reply(SMALL, "subagent", {"description": "Read", "prompt": FILLER}), Reply(SMALL))
    until(lambda: "The logs are clean." in chat.requests[-1].text)
    assert child.kinds == [STEP, STEP]
    assert results(child.requests[1]) == [{"ok": False, "reason": "no-compaction-service"}]
    assert NOTICE not in child.requests[1].text


def test_a_note_reaches_the_summariser_and_nobody_else(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(SMALL, "compact_now", {"note": "the port"}), Reply(SMALL))
    chat.turn("two", Reply(SMALL))
    chat.command("/autocompact now the API names")
    chat.settle()
    chat.turn("three", Reply(SMALL))
    assert chat.kinds == [STEP, STEP, SUMMARISE, STEP, SUMMARISE, STEP]
    assert chat.requests[2].text.endswith("The summary must keep this: the port")
    assert chat.requests[4].text.endswith("The summary must keep this: the API names")
    assert "the API names" not in chat.requests[5].text


def test_autocompact_now_compacts_once(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(SMALL))
    assert chat.command("/autocompact now")["kind"] == "success"
    chat.settle()
    again = chat.command("/autocompact now")
    chat.settle()
    assert again == {"kind": "error", "text": "Nothing is new since the last compaction."}
    assert chat.kinds == [STEP, SUMMARISE]


def test_autocompact_off_and_on(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(SMALL))
    assert "is off" in chat.command("/autocompact off")["text"]
    chat.turn("two", Reply(OVER))
    assert (chat.kinds, chat.rows) == ([STEP, STEP], [])
    assert "is off" not in chat.command("/autocompact on")["text"]
    chat.settle()
    assert chat.kinds == [STEP, STEP, SUMMARISE]


def test_autocompact_explains_a_wrong_word(dsh):
    chat = dsh.chat()
    chat.turn("one")
    reply = chat.command("/autocompact of")
    assert reply["kind"] == "error"
    assert reply["text"].startswith("Use /autocompact with status, now, stop, off or on.")


def test_the_status_gives_the_threshold_and_why(dsh, request):
    chat = dsh.chat()
    chat.turn("one", Reply(SMALL))
    threshold, why = {
        "0.2.1": ("542,771", "678,464 at which the host compacts"),
        "0.1.5": ("595,200", "744,000 left after room for the model's output"),
    }[request.node.callspec.params["program"]]
    assert chat.status.startswith("Context: 50,000 of 1,000,000 tokens (5%).\n")
    assert f"Threshold: {threshold} of 1,000,000" in chat.status
    assert why in chat.status


def test_the_compact_command_is_noticed(dsh):
    chat = asked(dsh)
    assert chat.command("/compact")["kind"] == "success"
    until(lambda: chat.seen("withdrawn"))
    chat.settle()
    assert chat.state == "normal"
    assert chat.kinds == [STEP] * 3 + [SUMMARISE]


# The row's settings


def test_threshold_ratio_and_warn(program, tmp_path):
    with Dsh(tmp_path, program=program, row={"thresholdRatio": 0.2, "warn": False}) as dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(190_000))
        chat.turn("two", work(210_000), Reply(210_000))
        assert chat.kinds == [STEP, STEP, STEP, SUMMARISE]
        assert not any("The context is at" in row["text"] for row in chat.seen("command/done"))
        assert NOTICE not in chat.requests[2].text


def test_warn_cooldown_ms(tmp_path):
    with Dsh(tmp_path, row={"warnCooldownMs": 0}) as dsh:
        chat = dsh.chat()
        chat.turn("one", work(OVER), work(OVER + 60_000), Reply(OVER + 60_000))
        assert sum("The context is at" in row["text"] for row in chat.seen("command/done")) == 2
