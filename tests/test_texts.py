from string import Formatter
from typing import get_args

import pytest

from idlecompact import Policy, Snapshot, estimate_tokens, fsm
from idlecompact.adapters import texts
from idlecompact.adapters.texts import SENTENCES
from idlecompact.fsm.actions import Refusal, ReportKind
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
        "State: normal. Usage: 5 tokens. The size of the context window is not known. "
        "Give the window, or set threshold_tokens. Automatic compaction is off."
    )


def test_the_estimate_counts_a_chinese_character_as_more_than_a_token():
    assert [estimate_tokens(text) for text in ("", "abcd" * 100, "压缩" * 100, "\ud800")] == [0, 100, 250, 1]
