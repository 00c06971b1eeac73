"""A compaction at the start of a turn: what it keeps, and what happens to the prompts that meet it."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.dsh.model import SUMMARY, Hold, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, URGENT, Dsh, compacting, todos, until, work

A_PERSON = 2.1  # seconds; a prompt that comes sooner after the start of a compaction is a script's


def test_each_sdk_run_gets_its_own_answer(program, tmp_path):
    dsh = Dsh(tmp_path, program=program)
    with contextlib.closing(dsh), dsh.sdk() as sdk, ThreadPoolExecutor() as pool:

        def run_behind(chat, hold):
            """Call `run()` while something is held, and let that go once DSH has queued the prompt."""
            chat.steps.append(Reply(SMALL, text="MINE"))
            return sdk.run("two", session_id=chat.id, on_notification=lambda _: hold.release())

        for size in (OVER, URGENT):  # behind a turn that ends over the threshold
            chat, turn = dsh.chat(), Hold()
            chat.steps.append(Reply(size, text="another turn's", hold=turn))
            first = pool.submit(sdk.run, "one" + FILLER, session_id=chat.id)
            turn.reached()
            assert run_behind(chat, turn).final_response == "MINE"
            assert chat.kinds == [STEP, SUMMARISE, STEP]
            first.result()

        chat, summary = dsh.chat(), Hold()  # behind the plugin's own turn
        chat.steps.append(Reply(OVER, text="first"))
        chat.summaries.append(Reply(text=SUMMARY, hold=summary))
        assert sdk.run("one" + FILLER, session_id=chat.id).final_response == "first"
        summary.reached()
        result = run_behind(chat, summary)
        assert (result.final_response, result.finish_reason) == ("MINE", "completed")


def test_no_client_sees_idle_while_a_prompt_waits(dsh):
    chat, first = dsh.chat(), Hold()
    chat.send("one", Reply(OVER, hold=first))
    chat.send("two", Reply(SMALL))
    first.release()
    chat.settle()
    assert (chat.kinds, chat.seen("status")) == ([STEP, SUMMARISE, STEP], ["running", "idle"])


def test_recent_turns_stay_word_for_word_and_so_does_the_todo_list(dsh):
    chat = dsh.chat()
    for number in range(4):
        chat.turn(f"prompt-{number}" + FILLER * 85, work(SMALL), Reply(SMALL, text=f"answer-{number}"))
    chat.turn("prompt-4", todos(URGENT, "pending"), Reply(URGENT, text="answer-4"))
    assert chat.kinds[-1] == SUMMARISE
    assert dsh.probe("todos", chat.id) == [{"content": "Write the parser", "status": "pending"}]
    chat.turn("prompt-5", Reply(SMALL))
    sent = chat.requests[-1].text
    assert SUMMARY in sent
    assert [number for number in range(6) if f"prompt-{number}" in sent] in ([2, 3, 4, 5], [3, 4, 5])
    assert "answer-3" in sent
    assert "between turns" not in sent  # the message that opened the plugin's own turn


def test_a_compaction_gives_way_to_a_person_and_follows_that_turn(dsh):
    chat = dsh.chat()
    hold = compacting(chat)
    time.sleep(A_PERSON)
    chat.turn("prompt-2", Reply(OVER))
    hold.release()
    assert chat.kinds == [STEP, SUMMARISE, STEP, SUMMARISE]
    assert "the first prompt" in chat.requests[2].text
    assert "The compaction was stopped for your message." in chat.rows


def test_a_stopped_turn_is_unfinished_work(dsh):
    chat, reply = dsh.chat(), Hold()
    chat.send("one", work(OVER), Reply(OVER, hold=reply))
    reply.reached()
    chat.cancel()
    chat.settle()
    assert chat.kinds == [STEP, STEP]
    chat.turn("not like that", Reply(OVER))
    assert chat.kinds == [STEP, STEP, STEP, SUMMARISE]


def test_a_prompt_that_stop_left_in_the_queue_is_not_run_by_a_compaction(dsh):
    chat, reply = dsh.chat(), Hold()
    chat.send("one", work(URGENT), Reply(URGENT, hold=reply))
    chat.send("prompt-2")
    reply.reached()
    chat.cancel()
    chat.settle()
    assert chat.kinds == [STEP, STEP, SUMMARISE]
    assert [text[:8] for text in dsh.probe("queue", chat.id)] == ["prompt-2"]


@pytest.mark.parametrize("word", ["stop", "off"])
def test_a_command_stops_a_compaction(dsh, word):
    chat = dsh.chat()
    compacting(chat)
    assert chat.command(f"/autocompact {word}")["text"].startswith("The compaction was stopped")
    chat.settle()
    assert [row.split()[0] for row in chat.rows] == ["Compacting", "The"]
    assert chat.rows[1].startswith("The compaction was stopped")
    chat.turn("two", Reply(OVER))
    assert chat.kinds == [STEP, SUMMARISE, STEP]
    assert "the first prompt" in chat.requests[-1].text


def test_each_failure_ends_its_row_with_the_cause(dsh):
    chat = dsh.chat()
    chat.summaries.extend([Reply(error="out of credit")] * 2)
    chat.turn("one", Reply(OVER))
    chat.command("/autocompact now")
    chat.settle()
    starts, endings = chat.rows[::2], chat.rows[1::2]
    assert [row.startswith("Compacting") for row in starts] == [True, True]
    assert [row.startswith("Compaction failed: ") and "out of credit" in row for row in endings] == [
        True,
        True,
    ]


@pytest.mark.parametrize(("kind", "kinds"), [("tool-jobs", [STEP]), ("plan-mode", [])])
def test_what_arrives_meanwhile_wakes_the_agent_only_if_it_would_have(dsh, kind, kinds):
    chat = dsh.chat()
    hold = compacting(chat)
    dsh.probe("inject", chat.id, kind)
    hold.release()
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE, *kinds]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_prompts_that_wait_for_a_compaction_survive_a_restart(tmp_path, how):
    with Dsh(tmp_path) as dsh:
        behind_ours, behind_a_turn, first, summary = dsh.chat(), dsh.chat(), Hold(), Hold()
        behind_ours.turn("one", Reply(SMALL))
        behind_ours.summaries.append(Reply(hold=(requested := Hold())))
        behind_ours.command("/autocompact now")
        requested.reached()
        behind_a_turn.summaries.append(Reply(hold=summary))
        behind_a_turn.send("one", Reply(OVER, hold=first))
        chats = [behind_ours, behind_a_turn]
        for chat in chats:
            chat.send("prompt-2", Reply(SMALL))
            chat.send("prompt-3", Reply(SMALL))
        first.release()
        summary.reached()
        for chat in chats if how == signal.SIGKILL else []:
            dsh.probe("flush", chat.id)
        dsh.restart(*chats, how=how)
        for chat in chats:
            assert [text[:8] for text in dsh.probe("queue", chat.id)] == ["prompt-2", "prompt-3"]
            chat.send("prompt-4", Reply(SMALL))
            until(lambda chat=chat: "prompt-4" in chat.requests[-1].text)
            assert chat.kinds.count(STEP) == 4
            assert chat.requests[-1].text.count("prompt-3") == 1
        until(lambda: any("was stopped" in row for row in behind_ours.rows), "the row's ending")
