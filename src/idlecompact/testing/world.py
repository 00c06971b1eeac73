"""The scripted model, summariser and user that a host under test is wired to.

Every prompt, reply and tool result carries a marker such as `<<a.3>>`, and a summary lists the markers
that it was shown. So a message is lost exactly when its marker is missing from a later request.
"""

import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from attrs import Factory, define, frozen

from idlecompact.adapters.driver.callbacks import Notice, Question
from idlecompact.adapters.driver.driver import Options, steady_time
from idlecompact.fsm import Policy

PATIENCE = 60  # seconds to wait for something that must happen
SUMMARY = "[[summary]]"
_MARKER = re.compile(r"<<(\w+)\.(\d+)>>")


class ModelError(Exception):
    """Raise it in the host as its provider's server error."""


class TooLong(Exception):
    """Raise it in the host as its provider's refusal of a request that does not fit."""


@frozen
class Step:
    """One scripted model call. With no `tool`, it is the final answer."""

    to: float = 0  # pad the reply until the context is at this percentage of the window
    tool: Literal["work", "compact_now", "todos"] | None = None
    todos: tuple[str, ...] = ()  # the open ones
    result: float = 0  # the size of `work`'s result, as a percentage of the window
    usage: Literal["plain", "cached", "none"] = "plain"
    chinese: bool = False
    fails: bool = False


@frozen
class Response:
    """What the host's model must return. `input_tokens` includes `cached_tokens`; 0 means no usage."""

    text: str
    tool: str | None  # "work": returns `World.work(key)`; "todos": sets the open todos; "compact_now"
    key: str
    todos: tuple[str, ...]
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@define
class World:
    window: int | None = 100_000  # what the host's model says of itself; read it anew for each turn
    max_output: int | None = None
    policy: Policy = Factory(Policy)
    accepts: int = 100_000  # the largest request that the provider takes
    answers: deque[bool] | None = None  # the user's, in order; `None` if there is nobody to ask
    summariser: Literal["works", "fails", "empty", "verbose"] = "works"

    requests: list[str] = Factory(list)
    summaries: list[str] = Factory(list)  # what the summariser was shown
    interruptions: int = 0  # summariser calls between two steps of a turn
    notices: list[str] = Factory(list)
    questions: list[str] = Factory(list)
    faults: list[str] = Factory(list)  # messages that were lost or doubled
    steps: list[tuple[Any, ...]] = Factory(list)  # of the machine, as an observer sees them
    may_finish: threading.Event = Factory(threading.Event)  # clear it to hold the summariser

    _skipped: float = 0
    _scripts: dict[str, deque[Step]] = Factory(dict)
    _sent: defaultdict[str, list[str]] = Factory(lambda: defaultdict(list))
    _results: dict[str, str] = Factory(dict)
    _mid_turn: set[str] = Factory(set)
    _count: int = 0
    _changed: threading.Condition = Factory(threading.Condition)

    def __attrs_post_init__(self) -> None:
        self.may_finish.set()

    # For the host.

    @property
    def options(self) -> Options:
        """The keywords for the adapter. The window is not among them: it comes from the host's model."""
        return Options(
            notify=self.notify,
            confirm=None if self.answers is None else self.confirm,
            policy=self.policy,
            max_output=self.max_output,
            clock=lambda: steady_time() + self._skipped,
            observer=lambda *step: self.steps.append(step),
        )

    def respond(self, messages: Iterable[str]) -> Response:
        """The model. Give it the text of every message in the request, tool results included."""
        request = "\n".join(messages)
        size = tokens(request)
        with self._changed:
            self._changed.notify_all()
            prompt = next(marker for marker in self._scripts if marker in request and self._scripts[marker])
            conversation = _MARKER.findall(prompt)[0][0]
            if size > self.accepts:
                raise TooLong(f"This model's maximum context length is {self.accepts} tokens")
            self.requests.append(request)
            self._check(conversation, prompt, request)
            step = self._scripts[prompt].popleft()
            (self._mid_turn.add if step.tool else self._mid_turn.discard)(conversation)
            if step.fails:
                raise ModelError("the scripted model failed")
            marker, key = self._marker(conversation), self._marker(conversation)
            self._sent[conversation].append(marker)
            self._results[key] = key + self._filler(self._share(step.result), step.chinese)
        text = marker + self._filler(self._share(step.to) - size, step.chinese)
        usage = {
            "plain": (size, 0, tokens(text)),
            "cached": (size, size - 1, tokens(text)),
            "none": (0, 0, 0),
        }
        return Response(text, step.tool, key, step.todos, *usage[step.usage])

    def work(self, key: str) -> str:
        """The body of the `work` tool."""
        self._sent[_MARKER.findall(key)[0][0]].append(key)
        return self._results[key]

    def summarise(self, messages: Iterable[str]) -> str:
        """The summariser's model. It may block, so call it in a thread if the host is async."""
        shown = "\n".join(messages)
        found = dict.fromkeys(_MARKER.findall(shown))
        with self._changed:
            self.summaries.append(shown)
            self.interruptions += any(conversation in self._mid_turn for conversation, _ in found)
            self._changed.notify_all()
        self.may_finish.wait(PATIENCE)
        if self.summariser == "fails":
            raise ModelError("the scripted summariser failed")
        if self.summariser == "empty":
            return ""
        size = 2 * tokens(shown) if self.summariser == "verbose" else 0
        return SUMMARY + "".join(f" <<{name}.{number}>>" for name, number in found) + self._filler(size)

    def notify(self, notice: Notice | str) -> None:
        with self._changed:
            self.notices.append(str(notice))
            self._changed.notify_all()

    def confirm(self, question: Question | str) -> bool:
        with self._changed:
            self.questions.append(str(question))
            self._changed.notify_all()
        return bool(self.answers and self.answers.popleft())

    # For the tests.

    def prompt(self, conversation: str, steps: Sequence[Step]) -> str:
        """A user's message that the model will answer with `steps`."""
        with self._changed:
            marker = self._marker(conversation)
            self._scripts[marker] = deque(steps)
        return marker

    def forget(self, conversation: str) -> None:
        """The user has cleared the history."""
        self._sent[conversation].clear()

    def skip(self, seconds: float) -> None:
        self._skipped += seconds

    def until(self, condition: Callable[[], object]) -> None:
        with self._changed:
            if not self._changed.wait_for(condition, PATIENCE):
                raise AssertionError(f"still waiting after {PATIENCE} s")

    def _check(self, conversation: str, prompt: str, request: str) -> None:
        sent = self._sent[conversation]
        if prompt not in sent:
            sent.append(prompt)
            if request.count(prompt) != 1:
                self.faults.append(f"the prompt {prompt} arrived more than once")
        self.faults += [f"{marker} was lost" for marker in sent if marker not in request]
        strangers = {name for name, _ in _MARKER.findall(request)} - {conversation}
        self.faults += [f"{conversation} was sent messages of {name}" for name in strangers]

    def _marker(self, conversation: str) -> str:
        self._count += 1
        return f"<<{conversation}.{self._count}>>"

    def _share(self, percent: float) -> int:
        return int(percent * (self.window or self.accepts) / 100)

    @staticmethod
    def _filler(size: int, chinese: bool = False) -> str:
        return ("文" if chinese else " abc") * size


def tokens(text: str) -> int:
    """How the scripted provider counts: a token for each Chinese character, or four others."""
    chinese = text.count("文")
    return chinese + (len(text) - chinese) // 4
