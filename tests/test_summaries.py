import pytest
from hypothesis import given
from hypothesis import strategies as st

from idlecompact import estimate_tokens
from idlecompact.adapters.history.summaries import SMALLEST_PIECE, Pieces, tail_start, too_long

texts = st.builds(lambda text, times: text * times, st.text("ab文😀", max_size=5), st.integers(0, 2000))


@given(st.lists(texts, max_size=8), st.none() | st.integers(1, 9000), st.integers(SMALLEST_PIECE, 9000))
def test_every_character_is_summarised_once_and_in_order(messages, window, accepts):
    pieces, shown = Pieces(messages, str, str, window), []
    while piece := pieces.next():
        size = sum(map(estimate_tokens, piece))
        assert size <= max(window or size, SMALLEST_PIECE)
        if size > accepts:
            assert pieces.halve()
        else:
            shown += piece
            pieces.done("so far")
    assert "".join(shown) == "".join(messages)


def test_the_summary_so_far_takes_room():
    pieces = Pieces(["abcd" * 400] * 4, str, str, 1000)
    assert len(pieces.next()) == 2
    pieces.done("abcd" * 400)
    assert len(pieces.next()) == 1


def test_halving_ends_when_everything_is_refused():
    pieces = Pieces(["abcd" * 100_000], str, str, None)
    assert not all(pieces.next() and pieces.halve() for _ in range(12))


def test_an_empty_summary_is_an_error():
    pieces = Pieces(["a"], str, str, None)
    pieces.next()
    with pytest.raises(ValueError, match="returned nothing"):
        pieces.done(" \n")


@pytest.mark.parametrize(("budget", "start"), [(0, 5), (1, 4), (3, 4), (4, 1), (5, 0)])
def test_a_tail_never_starts_with_a_result(budget, start):
    messages = ["prompt", "call", "result", "result", "answer"]
    assert tail_start(messages, lambda _: 1, "result".__eq__, budget) == start


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("This model's maximum context length is 65536 tokens", True),
        ("{'code': 'context_length_exceeded'}", True),
        ("prompt is too long: 210000 tokens > 200000 maximum", True),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed", True),
        ("Rate limit reached: too many tokens per minute", False),
        ("context deadline exceeded", False),
    ],
)
def test_a_refusal_for_length_is_told_from_other_errors(text, expected):
    assert too_long(RuntimeError(text)) == expected
