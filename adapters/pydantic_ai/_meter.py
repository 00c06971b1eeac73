"""The size of the context: the provider's figure for the last call, plus what was appended since."""

import json
from datetime import datetime
from itertools import pairwise

from attrs import define
from pydantic_ai.messages import ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai_harness.compaction import estimate_context_tokens

from idlecompact.adapters.history.tokens import estimate_tokens
from idlecompact.adapters.pydantic_ai._messages import History, size


@define
class Meter:
    """Remembers the last response, so that only the messages after it are read."""

    _response: datetime | None = None  # its timestamp, which survives JSON
    _places: tuple[int, ...] = ()  # its index, now and once the next run has merged adjacent requests
    _tokens: int = 0  # up to and including it
    _request: tuple[int, int] = (0, 0)  # the length and the size of the history last measured

    def measure(self, history: History, parameters: ModelRequestParameters) -> int:
        place = self.find(history)
        if place is None:
            tokens = _recount(history, parameters)
        else:
            tokens = self._tokens + sum(map(size, history[place + 1 :]))
        self._request = len(history), tokens
        return tokens

    def take(self, response: ModelResponse) -> int:
        """Note the response to the history last measured. Returns the size with it."""
        length, tokens = self._request
        self._response, self._places = response.timestamp, (length,)
        self._tokens = _reported(response) or tokens + size(response)
        return self._tokens

    def end_turn(self, added: History) -> None:
        merges = sum(isinstance(a, ModelRequest) and isinstance(b, ModelRequest) for a, b in pairwise(added))
        self._places = tuple(place - shift for place in self._places[:1] for shift in (0, merges))

    def find(self, history: History) -> int | None:
        """The index of the last response, if the history has only grown since."""
        for place in self._places:
            if 0 <= place < len(history) and history[place].timestamp == self._response:
                return place
        return None


def estimate(history: History, parameters: ModelRequestParameters) -> int:
    """A whole request by its text, with the instructions and the tools."""
    fixed = [part.content for part in parameters.instruction_parts or ()]
    for tool in parameters.function_tools:
        if not tool.defer_loading:
            fixed += [tool.name, tool.description or "", json.dumps(tool.parameters_json_schema)]
    return sum(map(estimate_tokens, fixed)) + sum(map(size, history))


def _recount(history: History, parameters: ModelRequestParameters) -> int:
    """A history that is new to us, or was changed. Its last figure may date from before it was cut."""
    tokens = estimate(history, parameters)
    for index in reversed(range(len(history))):
        if isinstance(response := history[index], ModelResponse) and (reported := _reported(response)):
            return min(tokens, reported + sum(map(size, history[index + 1 :])))
    return tokens


def _reported(response: ModelResponse) -> int:
    """The host's reading, which counts cached tokens once and knows a sum of several passes for one."""
    if not response.usage.input_tokens:
        return 0
    return estimate_context_tokens([response]) if response.metadata else response.usage.total_tokens
