"""A summary that waits for the caller to bring back the history that it was made from."""

from collections.abc import Iterable

from attrs import define, frozen
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.usage import RequestUsage

from idlecompact.adapters.pydantic_ai._messages import History, has, keys, standing_prompt, window_start


@define(eq=False)
class Summary:
    head: list[ModelMessage]  # the summary, and what the summariser keeps beside it, such as pins
    part: CompactionPart
    usage: RequestUsage  # what it cost, until a run has been charged
    reason: str
    covers: list[int]  # the key of everything that it was made from
    kept: int  # how many of those, at the end, also stay word for word

    def fit(self, history: History) -> "Swap | None":
        """Where it goes in this history; nowhere, if anything that it covers was changed or removed."""
        window = history[window_start(history) :]
        first = next((message for message in window if keys(message)), None)
        if first is None or keys(first)[0] != self.covers[0]:
            return None
        said = [key for message in window for key in keys(message)]
        # A full log lacks the messages that the summary before this one kept after itself.
        for gap in range(len(self.covers) if has(first, CompactionPart) else 1):
            count = len(self.covers) - gap
            if count <= len(said) and said[count - 1] == self.covers[-1]:  # noqa: SIM102 - the cheap test first
                if said[1:count] == self.covers[1 + gap :]:
                    return self._swap(window, count - self.kept)
        return None

    def _swap(self, window: History, evicted: int) -> "Swap | None":
        swap = None
        for message in window:
            evicted -= len(keys(message))
            if evicted < 0:
                break
            if isinstance(message, ModelResponse):
                swap = Swap(self, message, evicted)
        return swap


@frozen
class Swap:
    """A summary and its place, which holds while the run appends and history processors trim."""

    summary: Summary
    response: ModelResponse  # the last one that goes
    after: int  # how many things said after it go too

    def kept(self, history: History) -> int | None:
        """How many messages stay, or `None` if what it replaces is gone already."""
        for index in reversed(range(len(history))):
            if (message := history[index]).timestamp == self.response.timestamp and message == self.response:
                start, left = index + 1, self.after
                while left and start < len(history) and isinstance(history[start], ModelRequest):
                    if (left := left - len(keys(history[start]))) < 0:
                        break
                    start += 1
                return len(history) - start
        return None

    def apply(self, history: History, kept: int | None) -> History:
        if kept is None:
            return history
        return [*standing_prompt(history), *self.summary.head, *history[max(len(history) - kept, 0) :]]


def fitting(summaries: Iterable[Summary], history: History) -> tuple[list[Swap], History]:
    """Apply each summary that fits, oldest first: a caller who keeps a full log needs them all."""
    swaps = []
    for summary in summaries:
        if swap := summary.fit(history):
            swaps.append(swap)
            history = swap.apply(history, swap.kept(history))
    return swaps, history
