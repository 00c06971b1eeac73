"""The cut, the trim and the cures for a refusal."""

import re

import pytest

from idlecompact.adapters.history.dialect import Read
from idlecompact.adapters.history.ledger import Ledger
from idlecompact.adapters.history.meter import Meter
from tests.history.rig import Chat, Reads, Refused, outline, size, words


def limited(tokens, wording):
    def refuse(messages):
        if size(messages) > tokens:
            raise Refused(wording)

    return refuse


@pytest.mark.parametrize(("keep", "left"), [(None, "h"), (0, "h"), (3100, "f g h")])
def test_whole_turns_stay_up_to_the_budget(keep, left):
    chat = Chat(keep=keep)
    for name in "abcdefgh":
        chat.turn(name, 1000)
    assert outline(chat.turn("z")) == f"gist1 {left} z"


def test_of_a_long_last_turn_the_prompt_and_the_answer_stay():
    chat = Chat()
    chat.turn("a", 500, [2500] * 3)
    assert outline(chat.turn("z")) == "gist1 a z"
    assert [message.text for message in chat.sent[-1] if message.role == "reply"] == ["Understood.", "ok"]


def test_a_prompt_that_came_in_the_middle_of_a_turn_stays_with_the_first():
    chat = Chat()
    with chat.conversation.turn():
        for prompt in "ab":
            chat.history.append(Read("prompt", prompt))
            for call in (f"{prompt}0", f"{prompt}1"):
                chat.step(calls=(call,))
                chat.history.append(Read("result", words(call, 2500), answers=call))
        chat.step()
    assert outline(chat.sent[-1]) == "gist1 a b b1"


@pytest.mark.parametrize("results", [[3000], [3000] * 4])
def test_an_instruction_beside_the_prompt_stays_with_it(results):
    chat = Chat()
    chat.fill("abc")
    chat.history.append(rule := Read("system", "Answer in French."))
    sent = chat.turn("d", 1000, results)
    assert (sent[1].role, sent[2]) == ("summary", rule)
    compacted = chat.conversation.compacted(chat.history)
    assert Ledger(Reads(), compacted).digests[-1] == Ledger(Reads(), chat.history).digests[-1]


def test_a_call_that_waits_for_its_result_is_not_summarised():
    chat = Chat()
    with chat.conversation.turn():
        chat.history += Read("prompt", words("a", 8000)), Read("reply", "ok"), Read("prompt", "b")
        chat.step(calls=("late",))
    chat.settle()
    assert chat.conversation.compacted(chat.history)[2:] == chat.history[-2:]


@pytest.mark.parametrize("adopts", [False, True])
def test_a_prompt_that_a_summary_kept_may_go_in_a_later_turn(adopts):
    chat = Chat()
    chat.refuse = lambda messages: limited(0, "Overloaded")(messages) if chat.pieces else None
    chat.conversation.driver.configure(threshold_ratio=0.9)
    with pytest.raises(Refused):
        chat.turn("a", 7000, [3000])
    chat.refuse = lambda _: None
    chat.history = chat.conversation.compacted(chat.history) if adopts else chat.history
    assert re.fullmatch(r"gist\d z", outline(chat.turn("z", 7000)))


def test_a_trimmed_result_is_read_back_whole_in_pages():
    chat = Chat()
    chat.turn("a", results=[3000, 3000])
    with chat.conversation.turn():
        chat.history.append(Read("prompt", words("b", 4000)))
        chat.step()
        assert (outline(chat.sent[-1]), chat.pieces) == ("a [Output [Output b", [])
        pages = [chat.conversation.read_back("a1", page) for page in range(1, 6)]
        assert "".join(page.rpartition("\n")[0] for page in pages) == words("a1", 3000)
        assert pages[-1].endswith("[Page 5 of 5.]")
        assert chat.conversation.read_back("a1", 6) == "That output has pages 1 to 5."
        assert chat.conversation.read_back("x").startswith('No output with id "x"')
    chat.settle()
    assert words("a1", 3000) in chat.pieces[0]


def test_results_that_share_an_id_are_told_apart():
    chat = Chat()
    for name in "ab":
        call, result = Read("reply", "", ("c",)), Read("result", words(name, 3000), answers="c")
        chat.history += Read("prompt", name), call, result, Read("reply", "ok")
    with chat.conversation.turn():
        chat.history.append(Read("prompt", words("z", 4000)))
        chat.step()
        ids = re.findall(r'id "(.*?)"', "".join(message.text for message in chat.sent[-1]))
        assert [chat.conversation.read_back(id)[0] for id in ids] == ["a", "b"]


def test_nothing_is_trimmed_that_the_model_could_not_read_back():
    chat = Chat()
    chat.facts["can_read_back"] = False
    chat.turn("a", results=[3000, 3000])
    assert outline(chat.turn("b", 4000)) == "gist1 b"


def test_a_limit_that_a_refusal_states_is_kept_until_the_model_changes():
    chat = Chat(window=100_000)
    chat.refuse = limited(10_000, "Input tokens exceed the configured limit of 10000 tokens.")
    chat.fill("abcde")
    assert (outline(chat.sent[-1]), chat.conversation.driver.snapshot.window) == ("gist1 e", 10_000)
    chat.facts["model"] = "another"
    chat.turn("z")
    assert chat.conversation.driver.snapshot.window == 100_000


@pytest.mark.parametrize("window", [None, 100_000])
def test_a_refusal_that_states_no_limit_still_shows_one(window):
    chat = Chat(window=window)
    chat.refuse = limited(10_000, "Your input exceeds the context window of this model.")
    for name in "abcdefghij":
        chat.turn(name, 1000)
    assert 10_000 < chat.conversation.driver.snapshot.window < 10_500


def test_gpt_5_takes_less_input_than_its_window():
    chat = Chat(window=400_000)
    chat.facts["model"] = "openai:gpt-5-mini"
    chat.turn("a")
    assert chat.conversation.driver.snapshot.window == 272_000


@pytest.mark.parametrize(
    ("prompt", "wording", "summaries"),
    [(2000, "Bad request: 9000", 1), (10, "Bad request: 9000", 0), (2000, "Rate limit reached", 0)],
)
def test_an_unknown_refusal_is_worth_one_rescue_over_the_threshold(prompt, wording, summaries):
    chat = Chat()
    chat.fill("abc")
    chat.refuse = limited(0, wording)
    with chat.conversation.turn(last=True), pytest.raises(Refused):
        chat.history.append(Read("prompt", words("d", prompt))) or chat.step()
    assert (len(chat.pieces), chat.conversation.driver.snapshot.window) == (summaries, 10_000)


def test_a_history_on_the_server_is_left_alone_and_that_is_said_once():
    chat = Chat()
    chat.facts["remote"] = True
    chat.fill("abcdefg")
    assert chat.sent[-1] == chat.history[:-1]
    assert (chat.pieces, sum("cannot be compacted" in notice for notice in chat.notices)) == ([], 1)


def test_our_failure_does_not_fail_the_turn(caplog):
    chat = Chat(type("Broken", (Reads,), {"read": lambda *_: 1 / 0})())
    assert outline(chat.turn("a")) == "a"
    assert "ZeroDivisionError" in caplog.text


def test_a_request_after_a_restart_fetches_the_history():
    first = Chat()
    first.fill("abc")
    chat = Chat(fetch=lambda: first.history)
    chat.conversation.driver.usage(6000, window=10_000)
    assert chat.conversation.driver.request()["ok"]
    chat.settle()
    assert outline(chat.conversation.compacted(first.history)) == "gist1 c"


def test_the_meter_tells_unseen_overhead_from_the_cost_of_text():
    meter = Meter()
    meter.take(20, 3010, 0, opaque=False)
    assert meter.size(1020) == 4010
    meter.take(10_020, 8010, 0, opaque=False)
    assert [meter.size(2020), meter.size(20_020)] == [4010, 13_010]


def test_the_meter_does_not_put_a_large_file_down_to_the_text():
    meter = Meter()
    meter.take(3000, 60_000, 0, opaque=True)
    assert meter.size(13_000) == 70_000


def test_the_meter_learns_nothing_from_a_request_that_the_server_cut():
    meter = Meter()
    meter.take(3000, 3000, 0, opaque=False)
    meter.take(9000, 4096, 0, opaque=False)
    assert meter.size(9000) == 9000
    meter.take(30_000, 20_000, 20_000, opaque=False)
    assert meter.size(30_000) == 30_000
    meter.take(30_000, 12_000, 20_000, opaque=False)
    assert meter.size(31_000) == 13_000


def test_a_tools_images_that_come_as_prompts_go_with_their_steps():
    chat = Chat()
    with chat.conversation.turn():
        chat.history.append(Read("prompt", "a"))
        for number in range(25):
            chat.step(calls=(call := f"c{number}",))
            chat.history += Read("result", "ok", answers=call), Read("prompt", "shot", files=(call,))
            chat.history += [Read("prompt", "stop")] * (number == 1)
    assert max(map(size, chat.sent)) < 10_000
    assert re.match(r"gist\d a stop ", outline(chat.sent[-1]))
