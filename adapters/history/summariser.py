"""Has a model write a summary: in pieces that fit its window, and only a whole one counts."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, get_args

from attrs import frozen

from idlecompact.adapters import texts
from idlecompact.adapters.driver.callbacks import Aborted, Compaction
from idlecompact.adapters.history.dialect import Read, Role
from idlecompact.adapters.history.refusals import judge
from idlecompact.adapters.history.steps import Call, Steps
from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.fsm.events import Outcome
from idlecompact.fsm.policy import Language

SMALLEST_PIECE = 256  # tokens; a summariser that refuses this much is not refusing its length
REPLY_ROOM = 8192  # tokens left for the summary, at most an eighth of the window
GUESSES = 3  # how often a piece is halved for a refusal in unknown words
READ_SHARE = 0.55  # of a piece's expected tokens; a server that reports less has cut the piece

_FINISHED = {"", "stop", "end_turn", "stop_sequence", "complete", "completed", "finished", "eos", "eos_token"}
_SPEAKERS = {"prompt": "user", "reply": "assistant", "result": "tool_result"}
_TAG = re.compile(
    rf"<(?=\s*/?\s*({'|'.join([*_SPEAKERS.values(), *get_args(Role)])}|transcript|messages)\b)", re.I
)


@frozen
class Piece:
    """What one call of the summariser is to read."""

    transcript: str  # the summary of any earlier pieces, then the next messages
    note: str  # a sentence on what was asked to be kept, or nothing
    room: int  # the tokens that are left for the reply
    language: Language
    job: Compaction

    @property
    def prompt(self) -> str:
        """The whole request, for a host that has no summary prompt of its own."""
        values = {"transcript": self.transcript, "words": min(self.room // 3, 1000)}
        return f"{texts.say(self.language, 'summary_prompt', **values)}\n\n{self.note}".rstrip()


class Written(NamedTuple):
    """The summariser's reply, with what the provider said of it, if anything."""

    text: str
    finish: str | None = None  # in the provider's own word
    input_tokens: int | None = None  # cached ones included
    usage: Mapping[str, float] = {}  # what the call cost; it is summed and kept with the summary
    sent: str = ""  # the whole request's text, if the host has it: `input_tokens` is checked against this


@frozen
class Summariser:
    """`write` is one call of a model, plain or async. It may also answer "busy" or "unavailable"."""

    write: Callable[[Piece], Written | Outcome | Awaitable[Written | Outcome]]
    window: Callable[[], int | None] = lambda: None  # its own; if not known, the conversation's is tried
    overhead: int = 400  # the tokens of its instructions
    stoppable: bool = False  # a plain `write` stops promptly once `piece.job.aborted` is set


class Declined(Exception):
    """There will be no summary, and that is no failure."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def transcribe(reads: Iterable[Read]) -> str:
    """The messages as text, in which a tool's output cannot pass for the user's words."""
    said = ((_SPEAKERS.get(r.role, r.role), r.text + " [attachment]" * len(r.files)) for r in reads)
    return "\n".join(f"<{speaker}>\n{_TAG.sub('&lt;', text)}\n</{speaker}>" for speaker, text in said if text)


def summarise(
    summariser: Summariser, left: str, job: Compaction, window: int, scale: float, language: Language
) -> Steps[Written]:
    """Show the summariser every character of a transcript. `scale` is the tokens per estimated token."""
    window = summariser.window() or window
    room = min(REPLY_ROOM, window // 8) if window else REPLY_ROOM
    note = texts.say(language, "summary_note", note=job.note) if job.note else ""
    budget = estimate_tokens(left)
    if window:
        budget = int((window - room) / max(scale, 1)) - summariser.overhead - estimate_tokens(note)
    summary, guesses, most = "", GUESSES, budget // 2
    usage: dict[str, float] = {}
    while left:
        if job.aborted.is_set():
            raise Aborted
        so_far = transcribe([Read("summary", summary)])
        text = _front(left, max(budget - estimate_tokens(so_far), SMALLEST_PIECE))
        piece = Piece(f"{so_far}\n{text}".lstrip(), note, room, language, job)
        write: Callable[[], Any] = partial(summariser.write, piece)
        try:
            summary = _whole(written := (yield Call(write, write)), piece, scale)
        except Exception as error:
            verdict = "too-long" if isinstance(error, _CutShort) else judge(error)
            guesses -= verdict == "unknown"
            tokens = estimate_tokens(text)
            if verdict not in ("too-long", "unknown") or guesses < 0 or tokens <= SMALLEST_PIECE:
                raise
            budget = estimate_tokens(so_far) + tokens // 2
        else:
            left = left[len(text) :]
            usage |= {name: usage.get(name, 0) + amount for name, amount in written.usage.items()}
            if left and estimate_tokens(summary) >= estimate_tokens(piece.transcript):
                raise Declined("nothing")
            if left and estimate_tokens(summary) > max(most, SMALLEST_PIECE):
                raise ValueError("the summary so far leaves the summariser no room for the rest")
    return Written(summary, usage=usage)


class _CutShort(ValueError):
    """The server dropped part of the request without saying so."""


def _whole(written: Written | Outcome, piece: Piece, scale: float) -> str:
    if written in ("busy", "unavailable"):
        raise Declined(written)
    if not isinstance(written, Written):
        raise TypeError(f"the summariser must return Written(text, finish), not {type(written).__name__}")
    # Tokenizers differ threefold outside ASCII, so a character there counts for the least that it could.
    sent = written.sent or piece.transcript
    plain = len(sent.encode("ascii", "ignore"))
    least = plain / 4 * min(max(scale, 0.6), 1) * READ_SHARE + (len(sent) - plain) / 4
    if written.input_tokens and written.input_tokens < least:
        raise _CutShort(
            f"the summariser read {written.input_tokens:,} of about {estimate_tokens(sent):,} tokens"
        )
    if (written.finish or "").lower() not in _FINISHED:
        raise ValueError(f"the summariser did not finish: {written.finish}")
    if not written.text.strip():
        raise ValueError("the summariser returned nothing")
    return written.text.strip()


def _front(text: str, tokens: int) -> str:
    """As much of the text as fits, ending at a line or a word if one ends near by."""
    front = text[: 4 * tokens]
    while (found := estimate_tokens(front)) > tokens:
        front = front[: len(front) * tokens // found]
    if len(front) < len(text):
        for gap in "\n ":
            if (end := front.rfind(gap, len(front) * 9 // 10)) > 0:
                return front[: end + 1]
    return front
