import json
from string import Formatter
from typing import get_args

import pytest

from idlecompact import Policy, Snapshot, estimate_tokens, fsm
from idlecompact.adapters import texts
from idlecompact.adapters.texts import SENTENCES
from idlecompact.fsm.actions import Plan, Refusal, ReportKind
from idlecompact.fsm.snapshot import Hold


@pytest.mark.parametrize("key", SENTENCES)
def test_both_languages_take_the_same_values(key):
    english, chinese = (
        {field[1:3] for field in Formatter().parse(text) if field[1]} for text in SENTENCES[key]
    )
    assert english == chinese
    assert not SENTENCES[key][1].isascii()


def test_no_two_topics_share_a_key():
    assert len(SENTENCES) == sum(len(topic.SENTENCES) for topic in texts.TOPICS)


def test_every_report_refusal_and_hold_has_its_own_words():
    said = [texts.words(fsm.Report(kind), "en")["text"] for kind in get_args(ReportKind)]
    said += [texts.words(fsm.Reply(False, reason=why), "en")["text"] for why in get_args(Refusal)]
    for hold in get_args(Hold):
        said.append(texts.status(Snapshot(state=fsm.State.WARNED, hold=hold))["text"])
    assert len(set(said)) == len(said)


def test_the_status_names_what_is_missing_or_off():
    assert texts.status(Snapshot(Policy(enabled=False), tokens=5))["text"] == (
        "Automatic compaction is off. Context: 5 tokens. The size of the context window is not known. "
        "Give the window, or set threshold_tokens."
    )


@pytest.mark.parametrize(
    ("settings", "tasks", "tokens", "plan"),
    [
        ({}, (), 800, "Compaction will follow this turn."),
        ({}, ("a",), 800, "Compaction will wait until the open tasks are done."),
        ({}, ("a",), 900, "Compaction needs your yes first."),
        ({"confirm": "always"}, (), 800, "Compaction needs your yes first."),
        ({}, (), 960, "This turn will pause to make room."),
    ],
)
def test_the_warning_and_the_status_say_what_will_happen(settings, tasks, tokens, plan):
    before = Snapshot(Policy(**settings), turn="busy", tasks=tasks)
    after, (*_, warning) = fsm.step(before, fsm.Usage(0, tokens, 1000))
    size = f"{tokens} of 1,000 tokens ({tokens // 10}%)."
    assert texts.words(warning, "en")["text"] == f"The context is at {size} {plan}"
    assert texts.status(after)["headline"] == f"{plan} Context: {size}"


def test_a_question_lists_its_tasks_as_plain_lines():
    said = texts.words(fsm.Ask(1, 900, 300, ("a\x1b\nb", *"cdefgh")), "en")
    assert said["task_lines"] == ["a b", "c", "d", "e", "f", "and 2 more"]
    assert said["detail"] == f"{said['saving']} Still open: a b; c; d; e; f; and 2 more."
    assert texts.words(fsm.Ask(1, 0, 0, ()), "en")["detail"] == ""


def test_every_state_and_plan_has_its_own_words():
    said = [texts.status(Snapshot(state=state))["state_text"] for state in fsm.State]
    said += [texts.words(fsm.Warn(1, 0, plan), "en")["text"] for plan in get_args(Plan)]
    assert len(set(said)) == len(said)


def test_the_status_holds_the_open_question_and_then_the_saving():
    asking, (_, ask) = fsm.step(Snapshot(Policy(confirm="always")), fsm.Usage(0, 900, 1000))
    status = texts.status(asking)
    assert json.loads(json.dumps(status)) == status
    assert status["question"] == ask.to_dict() | {"tasks": []} | texts.words(ask, "en")
    assert (status["tokens"], status["threshold"], status["last_saving"]) == (900, 750, None)

    compacting, (compact,) = fsm.step(asking, fsm.Answered(1, status["question"]["ticket"], "yes"))
    assert (texts.status(compacting)["question"], texts.status(compacting)["plan"]) == (None, "now")
    done, _ = fsm.step(compacting, fsm.Finished(2, compact.ticket, "compacted", 200))
    status = texts.status(Snapshot.from_json(done.to_json()))
    assert (status["tokens"], status["plan"]) == (200, None)
    assert status["last_saving"] == {"tokens": 900, "after": 200}


def test_the_status_says_that_output_is_left_out_and_that_a_plan_needs_a_yes_when_off():
    snapshot = Snapshot(Policy(enabled=False), fsm.State.PENDING_TASK, trimmed=True)
    assert texts.status(snapshot)["text"] == (
        "Compaction needs your yes first. The context is not measured yet. Automatic compaction is off. "
        "The tool output of earlier turns is left out until the next compaction."
    )


def test_the_estimate_counts_a_chinese_character_as_more_than_a_token():
    assert [estimate_tokens(text) for text in ("", "abcd" * 100, "压缩" * 100, "\ud800")] == [0, 100, 250, 1]
