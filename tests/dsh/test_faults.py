"""The faults that users of harnesses report, as far as each can reach DSH.

A bad moment, nagging, a notice that costs a request, a wrong resume, a model that loops on the tool
and an unattended question are in test_plugin.py; restarts are in test_outages.py.
"""

import pytest

from tests.dsh.model import SUMMARY, Hold, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, Dsh, compacting, until, work

TOO_LONG = "This model's maximum context length is 370000 tokens."


@pytest.fixture(scope="module")
def small(program, tmp_path_factory):
    """A model whose output cap is half of its window."""
    with Dsh(tmp_path_factory.mktemp("small"), program=program, window=131_072, max_output=65_536) as dsh:
        yield dsh


def test_a_turn_that_outgrows_the_window_is_rescued_by_dsh_alone(dsh):
    chat = dsh.chat()
    chat.turn("one" + FILLER * 280, Reply(400_000, text=FILLER * 280))  # longer than the tail that DSH keeps
    chat.turn("two", work(OVER), work(820_000), Reply(SMALL))
    assert chat.endings == ["completed", "completed"]
    assert chat.kinds == [STEP, STEP, STEP, SUMMARISE, STEP]
    assert chat.interruptions == 1
    assert chat.state == "normal"


def test_a_refusal_outranks_the_meter(dsh):
    chat = dsh.chat()
    chat.turn("one", work(OVER), Reply(error=TOO_LONG), Reply(SMALL))
    assert (chat.kinds, chat.endings) == ([STEP, STEP, SUMMARISE, STEP], ["completed"])
    assert chat.state == "normal"


def test_room_is_left_for_the_output(small):
    chat = small.chat()
    chat.turn("one", Reply(60_000))
    assert chat.kinds == [STEP, SUMMARISE]


def test_a_compaction_that_frees_too_little_is_not_repeated_until_growth(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(OVER))
    chat.turn("two", Reply(OVER))
    chat.turn("three", Reply(OVER + 10_000))
    assert chat.kinds == [STEP, SUMMARISE, STEP, STEP]
    chat.turn("four", Reply(OVER + 60_000))
    assert chat.kinds[4:] == [STEP, SUMMARISE]


def test_the_meter_s_stale_count_is_ignored(dsh):
    chat, reply = dsh.chat(), Hold()
    chat.turn("one", Reply(OVER + 50_000))
    chat.send("two", Reply(SMALL, hold=reply))
    reply.reached()
    assert chat.state == "normal"
    reply.release()
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE, STEP]


def test_cached_tokens_count_once_and_calls_are_not_summed(dsh):
    chat = dsh.chat()
    chat.turn("one", work(400_000, cached=399_000), Reply(400_000, cached=399_700))
    assert "Context: 400,0" in chat.status
    assert chat.kinds == [STEP, STEP]


@pytest.mark.parametrize("tokens", [0, 10, 300_000])
def test_the_size_is_the_one_that_dsh_s_own_trigger_goes_by(dsh, tokens):
    chat = dsh.chat()
    chat.turn("one", work(tokens, output=7, text=FILLER), Reply(error="no"))
    assert f"Context: {dsh.probe('measure', chat.id):,} of" in chat.status
    chat.turn("two", Reply(tokens, output=tokens // 10, text=FILLER))
    assert f"Context: {dsh.probe('measure', chat.id):,} of" in chat.status


def test_with_no_reported_usage_the_history_still_counts(small):
    chat = small.chat()
    chat.turn("one" + FILLER * 85, Reply(0))
    assert chat.kinds == [STEP, SUMMARISE]


def test_a_tool_result_counts_before_the_provider_has_seen_it(small):
    chat = small.chat()
    (small.project / chat.id).write_text(f"{'word ' * 20}\n" * 300)
    chat.turn("one", Reply(50_000, "read", {"file_path": chat.id}), Reply(error="no"))
    assert chat.kinds == [STEP, STEP, SUMMARISE]


def test_choosing_a_smaller_model_is_judged_at_once(dsh):
    chat = dsh.chat()
    chat.turn("one", Reply(300_000))
    assert chat.kinds == [STEP]
    dsh.probe("select", chat.id, "half")
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE]
    assert "of 500,000 tokens" in chat.rows[0]


@pytest.mark.parametrize(
    ("summary", "compacted"),
    [
        ({"text": SUMMARY}, True),
        ({"error": "down"}, False),
        ({"text": ""}, False),
        ({"text": FILLER * 9}, False),
    ],
    ids=["succeeds", "errs", "is empty", "is not smaller"],
)
def test_prompts_sent_while_compacting_arrive_once_and_in_order(dsh, summary, compacted):
    chat = dsh.chat()
    hold = compacting(chat, Reply(**summary))
    chat.send("prompt-2", Reply(SMALL))
    chat.send("prompt-3", Reply(SMALL))
    assert chat.state == "compacting"
    assert chat.kinds == [STEP, SUMMARISE]
    hold.release()
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE, STEP, STEP]
    last = chat.requests[-1].text
    assert (last.count("prompt-2"), last.count("prompt-3")) == (1, 1)
    assert last.index(SUMMARY if compacted else "the first prompt") < last.index("prompt-2")
    assert last.index("prompt-2") < last.index("prompt-3")
    assert chat.endings == ["completed"] * 3


def test_a_summary_that_is_not_smaller_is_reported_and_not_retried(dsh):
    chat = dsh.chat()
    chat.summaries.append(Reply(text=FILLER * 9))
    chat.turn("one", Reply(OVER))
    assert "would free nothing" in chat.rows[-1]
    assert chat.state == "warned"


def test_three_failures_stop_it_and_are_reported_once(dsh):
    chat = dsh.chat()
    chat.summaries.extend([Reply(error="out of *credit*")] * 3)
    chat.turn("the first prompt", Reply(OVER))
    chat.turn("two", Reply(OVER))
    assert (chat.kinds, chat.state) == ([STEP, SUMMARISE, STEP], "scheduled")  # backing off
    for _ in range(2):
        chat.command("/autocompact now")  # the user need not wait the back-off out
        chat.settle()
    chat.turn("three", Reply(OVER, "compact_now"), Reply(OVER))
    assert chat.kinds.count(SUMMARISE) == 3
    [report] = [row for row in chat.rows if "keeps failing" in row]
    assert "out of *credit*" in report
    assert '{"ok":false,"reason":"stopped-by-failures"}' in chat.requests[-1].text
    assert "the first prompt" in chat.requests[-1].text


def test_a_summariser_that_hangs_is_given_up_and_the_prompt_let_through(tmp_path):
    with Dsh(tmp_path, row={"compactionTimeoutMs": 2000}) as dsh:
        chat = dsh.chat()
        hold = compacting(chat)
        chat.turn("two", Reply(SMALL))
        hold.release()
        chat.turn("three", Reply(SMALL))
        assert chat.kinds == [STEP, SUMMARISE, STEP, STEP]
        assert "Compaction timed out; the history is unchanged." in chat.rows
        assert "the first prompt" in chat.requests[-1].text
        assert SUMMARY not in chat.requests[-1].text


def test_requests_while_compacting_start_no_second_one(dsh):
    chat = dsh.chat()
    hold = compacting(chat)
    assert "already scheduled" in chat.command("/autocompact now")["text"]
    assert chat.command("/compact")["kind"] == "error"
    hold.release()
    chat.settle()
    assert chat.kinds == [STEP, SUMMARISE]


def test_cancelling_counts_as_later_and_keeps_the_waiting_prompt(dsh):
    chat = dsh.chat()
    hold = compacting(chat)
    chat.send("prompt-2", Reply(OVER))
    chat.cancel()
    until(lambda: chat.endings.count("completed") == 2)
    chat.settle()
    # DSH 0.1 may log no end for the stopped turn, and then no row can be placed after it.
    rows = chat.rows if "aborted" in chat.endings else [done["text"] for done in chat.seen("command/done")]
    assert any(row.startswith("The compaction was stopped") for row in rows)
    hold.release()
    assert (chat.kinds, chat.state) == ([STEP, SUMMARISE, STEP], "warned")
    assert "the first prompt" in chat.requests[-1].text


def test_200_conversations_at_once(tmp_path):
    with Dsh(tmp_path) as dsh:
        chats, start = [dsh.chat() for _ in range(200)], Hold()
        for number, chat in enumerate(chats):
            chat.send(chat.id, Reply(OVER if number % 2 else SMALL, hold=start))
        until(lambda: all(chat.requests for chat in chats))
        start.release()
        for chat in chats:
            chat.settle()
        assert [chat.kinds for chat in chats] == [[STEP], [STEP, SUMMARISE]] * 100
        assert all(chat.id in chat.requests[-1].text and chat.endings == ["completed"] for chat in chats)
        assert len(dsh.engines()) == 1
        assert "idlecompact" not in dsh.stderr
