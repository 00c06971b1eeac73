"""A summary is used for the history that it was made from, in whatever form that comes back."""

import json
from pathlib import Path

import pytest

from idlecompact import InvalidInput
from idlecompact.adapters.history.dialect import Read, canonical
from idlecompact.adapters.history.ledger import estimate
from tests.history.rig import Chat, Reads, outline, words

DROPPED = "The last summary was not used, because the messages that it replaces have changed."


@pytest.fixture
def chat():
    chat = Chat()
    chat.fill()
    return chat


def test_the_full_log_and_the_compacted_form_give_the_same_requests():
    log, short = Chat(), Chat()
    for number, results in enumerate([[1000] * 3, [2000] * 2, [1500] * 9, [], [3000], [1500] * 4, [100]] * 2):
        short.history = short.conversation.compacted(short.history)
        assert log.turn(f"p{number}-", 300, results) == short.turn(f"p{number}-", 300, results)
    assert len(log.pieces) > 4
    assert len(short.history) < len(log.history) / 4


def test_a_summary_of_the_compacted_form_fits_the_full_log(chat):
    log = chat.history
    chat.history = chat.conversation.compacted(log)
    before = len(chat.history)
    chat.fill("efg")
    chat.history = log + chat.history[before:]
    assert outline(chat.turn("z")) == "gist2 g z"


def test_a_caller_may_go_back_to_before_the_latest_summary(chat):
    fork = list(chat.history)
    chat.fill("efg")
    chat.history = fork
    assert outline(chat.turn("z")) == "gist1 d z"


@pytest.mark.parametrize("change", ["edit", "remove", "image"])
def test_a_summary_of_changed_messages_is_dropped_and_that_is_said_once(chat, change):
    old = chat.history[3]
    new = {"edit": [old._replace(text="B")], "remove": [], "image": [old._replace(files=("cat.png",))]}
    chat.history[3:4] = new[change]
    chat.conversation.driver.configure(enabled=False)
    assert "gist" not in outline(chat.turn("y")) + outline(chat.turn("z"))
    assert chat.notices.count(DROPPED) == 1


def test_system_messages_bookkeeping_and_bare_thinking_do_not_count(chat):
    chat.history[0] = Read("system", "It is Tuesday.")
    chat.history[2:2] = Read("other", "a marker"), Read("reply", "", thinking=True)
    sent = chat.turn("z")
    assert (sent[0].text, outline(sent)) == ("It is Tuesday.", "gist1 d z")
    assert DROPPED not in chat.notices


def test_an_edited_summary_no_longer_stands_for_the_originals(chat):
    chat.history = chat.conversation.compacted(chat.history)
    chat.history[1] = Read("summary", chat.history[1].text.replace("gist1", "mine"))
    assert outline(chat.turn("z")) == "mine d z"


def test_a_prompt_that_a_summary_kept_can_be_edited_and_sent_again():
    chat = Chat()
    chat.turn("a", 500, [2500] * 3)
    chat.history = chat.conversation.compacted(chat.history)[:2]
    assert outline(chat.turn("edited")) == "gist1 edited"


def test_a_message_that_is_replaced_in_a_turn_is_sent_though_its_stamp_is_the_same():
    chat = Chat(type("Dialect", (Reads,), {"stamps": lambda _, messages: [m.text for m in messages]})())
    chat.fill()
    with chat.conversation.turn():
        chat.history.append(Read("prompt", "z"))
        chat.step()
        chat.history[-2] = new = Read("prompt", "z", id="new")
        chat.step()
    assert new in chat.sent[-1]


def test_a_pasted_summary_is_a_prompt(chat):
    pasted = Read("prompt", chat.conversation.compacted(chat.history)[1].text)
    chat.history += pasted, Read("reply", "ok")
    assert pasted in chat.turn("z")


@pytest.mark.parametrize("place", ["after", "before", "instead"])
def test_a_log_may_hold_the_summary_anywhere(chat, place):
    log, summary = chat.history, chat.conversation.compacted(chat.history)[1]
    other = Chat()
    other.history = {
        "after": [*log, summary],
        "before": [*log[:5], summary, *log[5:]],
        "instead": [*log[:5], summary, *log[7:]],
    }[place]
    assert outline(other.turn("z")) == "gist1 d z"


def test_a_summary_with_no_seal_starts_the_history():
    chat = Chat()
    chat.history += Read("prompt", "old"), Read("reply", "ok"), Read("summary", "Earlier:\n\nlegacy")
    assert outline(chat.turn("a")) == "legacy a"


def test_a_pinned_message_outlives_every_summary():
    chat = Chat()
    chat.turn("first")
    chat.history.append(Read("pinned", "rule"))
    chat.fill("abcdefg")
    assert outline(chat.turn("z")) == "gist2 rule g z"


def test_the_record_carries_a_summary_to_another_process(chat):
    other = Chat()
    other.history = chat.history
    other.conversation.load(json.loads(json.dumps(chat.conversation.dump())))
    assert outline(other.turn("z")) == "gist1 d z"
    assert other.conversation.summary.usage == {"requests": 1}


def test_a_record_of_format_1_opens():
    chat = Chat()
    for name in "abcd":
        chat.history += Read("prompt", words(name, 2000)), Read("reply", "ok")
    chat.conversation.load(json.loads((Path(__file__).parent / "format-1.json").read_text()))
    assert outline(chat.turn("z")) == "gist1 d z"


def test_a_record_of_a_later_format_is_refused(chat):
    with pytest.raises(InvalidInput, match="format"):
        chat.conversation.load(chat.conversation.dump() | {"format": 2})


def test_json_is_the_same_however_it_was_written():
    assert canonical('{"b": [20.0, 1.5], "a": "\\u6587"}') == canonical({"a": "文", "b": (20, 1.5)})
    assert canonical("{not json") == "{not json"


def cleared(history):
    """Other middleware: it hides all but the last prompt, and puts a message of its own first."""
    last = max(index for index, message in enumerate(history) if message.role == "prompt")
    hidden = [m._replace(text=m.text.upper()) if m.role == "prompt" else m for m in history[1:last]]
    return [history[0], Read("prompt", "memo"), *hidden, *history[last:]]


@pytest.mark.parametrize(("redacts", "shown"), [(False, "a abc"), (True, "A ABC")])
def test_a_summary_lies_over_what_other_middleware_made(redacts, shown):
    chat = Chat(type("Dialect", (Reads,), {"redacts": redacts})())
    chat.edit = cleared
    chat.fill()
    assert outline(chat.turn("z")) == "memo gist1 D z"
    assert shown in chat.pieces[0]


def test_the_size_is_that_of_what_is_sent():
    chat = Chat()
    chat.edit = lambda history: [m._replace(text="[cleared]") if m.role == "result" else m for m in history]
    chat.turn("a", results=[9000] * 3)
    assert (chat.pieces, chat.notices) == ([], [])


def test_replies_are_cut_off_from_the_servers_chain_once_the_past_has_changed(chat):
    chat.turn("y")
    replies = [message for message in chat.turn("z") if message.text == "ok"]
    assert [bool(reply.id) for reply in replies] == [False, True]


class Boxes(Reads):
    """Its prompts are lists, which can be edited in place without their stamp showing it."""

    def read(self, message):
        return Read("prompt", message[0]) if isinstance(message, list) else message


def test_an_edit_in_place_is_found_before_a_warning_and_before_a_summary_is_used(monkeypatch):
    monkeypatch.setattr("tests.history.rig.estimate", lambda message: estimate(Boxes().read(message)))
    chat = Chat(Boxes())
    chat.history += (box := [words("box", 6000)]), Read("reply", "ok")
    chat.turn("a")
    box[0] = "small"
    chat.fill("abc")
    assert chat.notices == []
    chat.fill("d")
    box[0] = "secret"
    assert box in chat.turn("z")
    assert DROPPED in chat.notices
