"""What a host's summariser is shown, and what is kept from it. The summarising itself is the host's."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Generic, TypeVar

from idlecompact.adapters.history.tokens import estimate_tokens

M = TypeVar("M")  # a host's message

SMALLEST_PIECE = 256  # tokens; a summariser that refuses this much is not refusing its length

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)[ _]exceeded|maximum (context|prompt) length|request_too_large"
    r"|(prompt|input) is too long|exceeds? (the )?(model's |available )?context (window|limit|size)"
    r"|input token count.* exceeds|exceeded model token limit|reduce the length of the messages",
    re.IGNORECASE,
)


def too_long(error: BaseException) -> bool:
    """Whether a provider's error says that the request does not fit the window."""
    return bool(_TOO_LONG.search(str(error)))


def tail_start(
    messages: Sequence[M], size: Callable[[M], int], is_result: Callable[[M], bool], budget: float
) -> int:
    """Where the longest tail within `budget` tokens starts. It never starts with a tool's result."""
    start, total = len(messages), 0
    for index in reversed(range(len(messages))):
        total += size(messages[index])
        if total > budget:
            break
        if not is_result(messages[index]):
            start = index
    return start


class Pieces(Generic[M]):
    """Feeds every message to a summariser whose `window` may be smaller than they are, or not known.

        while piece := pieces.next():
            try:
                pieces.done(summarise(pieces.summary, piece))
            except TooLong:
                if not pieces.halve():
                    raise

    `text` gives all that a message says. One that is too large for a piece is cut into parts of that
    text, and `wrap` makes a message of each.
    """

    def __init__(
        self, messages: Iterable[M], text: Callable[[M], str], wrap: Callable[[str], M], window: int | None
    ) -> None:
        self.summary = ""  # of all the pieces that are done
        self._text, self._wrap = text, wrap
        self._left = deque((message, text(message)) for message in messages)
        self._budget = window * 0.9 if window else inf  # the rest is for the instructions and the reply
        self._count = self._tokens = 0  # of the piece that is out

    def next(self) -> list[M]:
        """The messages to summarise together with `summary`; none once all are done."""
        room = max(self._budget - estimate_tokens(self.summary), SMALLEST_PIECE)
        while self._left and estimate_tokens(text := self._left[0][1]) > room:
            self._left.popleft()
            middle = len(text) // 2
            self._left.extendleft((self._wrap(part), part) for part in (text[middle:], text[:middle]))
        piece, self._tokens = [], 0
        for message, text in self._left:
            if self._tokens + (tokens := estimate_tokens(text)) > room:
                break
            piece.append(message)
            self._tokens += tokens
        self._count = len(piece)
        return piece

    def done(self, summary: str) -> None:
        """Take the summary of the last piece. An empty one would lose that piece, so it is an error."""
        if not summary.strip():
            raise ValueError("the summariser returned nothing")
        self.summary = summary
        for _ in range(self._count):
            self._left.popleft()

    def halve(self) -> bool:
        """The last piece was refused as too long. Returns whether a smaller one is worth trying."""
        self._budget = estimate_tokens(self.summary) + self._tokens // 2
        return self._tokens > SMALLEST_PIECE
