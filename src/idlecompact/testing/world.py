"""The scripted model, summariser and user that a host under test is wired to."""

import base64
import html
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from attrs import Factory, define, field, frozen

from idlecompact.adapters.driver.callbacks import Notice, Question
from idlecompact.adapters.driver.driver import Options, steady_time
from idlecompact.fsm import Policy
from idlecompact.testing.checker import Checker
from idlecompact.testing.marks import MARKER, filler, padded
from idlecompact.testing.provider import Invalid, Message, ModelError, Provider, TooLong, tokens

PATIENCE = 60  # seconds to wait for something that must happen
SUMMARY = "[[summary]]"
_STUB = re.compile(r'call (\w+) with id "([^"]+)"')
_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)

Finish = Literal["stop", "length", "refusal", "content_filter", "error"]
Summariser = Literal[
    "works", "fails", "empty", "verbose", "cuts", "length", "refusal", "content_filter", "error"
]
_UNFINISHED: dict[str, Finish] = {each: each for each in ("length", "refusal", "content_filter", "error")}


@frozen
class Step:
    """One scripted model call. With no `tool`, it is the final answer."""

    to: float = 0  # pad the reply until the context is at this percentage of the window
    # "read": call the tool that the first stub names. With no stub in sight, it is "compact_now".
    tool: Literal["work", "compact_now", "todos", "read"] | None = None
    todos: tuple[str, ...] = ()  # the open ones
    result: float = 0  # the size of `work`'s result, as a percentage of the window
    # "searched": summed over five passes of a server's tool. "reasoned": with reasoning that is not kept.
    usage: Literal["plain", "cached", "none", "searched", "reasoned"] = "plain"
    chinese: bool = False
    fails: bool = False
    hangs: bool = False  # until `World.release`, and then it fails
    parallel: int = 1  # calls of `work`
    note: str | None = None  # for `compact_now`


@frozen
class Call:
    id: str
    name: str
    arguments: dict[str, Any]


@frozen
class Response:
    """What the host's model must return. `input_tokens` includes `cached_tokens`; 0 means no usage."""

    text: str
    tool: str | None = None  # "work": returns `World.work(key)`; "todos": sets the open todos; "compact_now"
    key: str = ""
    todos: tuple[str, ...] = ()
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0  # of `output_tokens`
    searches: int = 0  # made by the server
    calls: tuple[Call, ...] = ()  # `tool`, `key` and `todos` in full, with their ids
    thinking: str | None = None  # the signature of a thinking block that comes first
    finish: Finish = "stop"


@define
class World(Provider):
    policy: Policy = Factory(Policy)
    answers: deque[bool] | None = None  # the user's, in order; `None` if there is nobody to ask
    summariser: Summariser = "works"  # "cuts": it silently reads only the last third
    summariser_accepts: int | None = None

    requests: list[str] = Factory(list)
    summaries: list[str] = Factory(list)  # what the summariser was shown
    interruptions: int = 0  # summariser calls between two steps of a turn
    hanging: int = 0  # model calls
    notices: list[str] = Factory(list)
    questions: list[str] = Factory(list)
    faults: list[str] = Factory(list)  # breaches of the history promises
    steps: list[tuple[Any, ...]] = Factory(list)  # of the machine, as an observer sees them
    may_finish: threading.Event = Factory(threading.Event)  # clear it to hold the summariser
    checker: Checker = field(init=False)

    _skipped: float = 0
    _scripts: dict[str, deque[Step]] = Factory(dict)
    _images: dict[str, list[str]] = Factory(dict)
    _results: dict[str, Message] = Factory(dict)
    _mid_turn: set[str] = Factory(set)
    _count: int = 0
    _changed: threading.Condition = Factory(threading.Condition)

    def __attrs_post_init__(self) -> None:
        self.may_finish.set()
        self.checker = Checker(self, self.policy, self.faults)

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

    def images(self, prompt: str) -> list[str]:
        """The images that go with a prompt, as `data:` URLs."""
        return self._images.get(prompt, [])

    def respond(
        self, messages: Iterable[Message | str], *, cuts: bool = False, drop_unbound: bool = False
    ) -> Response:
        """The model. Give it every message in the request, or only the text of each, results included.

        With `cuts` it reads what fits of a request that is too long, as Ollama does. With `drop_unbound`
        it passes over thinking that is no longer valid, as Anthropic does on request.
        """
        request, roles = _messages(messages)
        text, size = "\n".join(message.text for message in request), self.size(request)
        with self._changed:
            self._changed.notify_all()
            prompt = self._running(text)
            talk = self.checker.received(prompt, request, roles)
            try:
                if roles:
                    alternate = self.alternate and talk.alternates
                    self.validate(request, alternate=alternate, drop_unbound=drop_unbound)
                if size > self.accepts and not cuts:
                    raise TooLong(self.refusal.format(limit=self.accepts))
            except (Invalid, TooLong) as error:
                self.checker.refused(talk, error)
                raise
            self.requests.append(text)
            step = self._scripts[prompt].popleft()
            conversation = MARKER.findall(prompt)[0][0]
            (self._mid_turn.add if step.tool else self._mid_turn.discard)(conversation)
            if step.hangs:
                self.hanging += 1
                self._changed.wait_for(lambda: not self.hanging, PATIENCE)
            if step.fails or step.hangs:
                raise ModelError("the scripted model failed")
            return self._reply(conversation, step, request, min(size, self.accepts))

    def work(self, key: str) -> str:
        """The body of the `work` tool."""
        with self._changed:
            self.checker.said(self._results[key])
        return self._results[key].text

    def summary(self, messages: Iterable[Message | str], *, cuts: bool = False) -> Response:
        """The summariser's model. It may block, so call it in a thread if the host is async."""
        request, roles = _messages(messages)
        shown = html.unescape("\n".join(message.text for message in request))
        size, limit = self.size(request), self.summariser_accepts
        if roles:
            self.validate(request, alternate=self.alternate)
        if limit and size > limit and not cuts:
            raise TooLong(self.refusal.format(limit=limit))
        found = dict.fromkeys(MARKER.findall(shown))
        with self._changed:
            self.summaries.append(shown)
            number, summary = len(self.summaries), self.checker.summarising(shown)
            self.interruptions += any(conversation in self._mid_turn for conversation, _ in found)
            self._changed.notify_all()
        self.may_finish.wait(PATIENCE)
        how = self.summariser
        read = size // 3 if how == "cuts" else limit // 2 if limit and size > limit else size
        markers = "".join(f" <<{name}.{n}>>" for name, n in found)
        length = 2 * min(tokens(shown), 2 * self.accepts) if how == "verbose" else 0
        text = f"{SUMMARY} ({number}){markers}{filler(length)}."
        text = "" if how in ("fails", "empty") else text
        flaw = "was written from a part of its input" if read < size else None
        with self._changed:
            self.checker.summarised(summary, text, flaw or (None if how == "works" else f"ended as '{how}'"))
        if how == "fails":
            raise ModelError("the scripted summariser failed")
        finish = _UNFINISHED.get(how, "stop")
        return Response(text, input_tokens=read, output_tokens=self.count(text), finish=finish)

    def summarise(self, messages: Iterable[Message | str]) -> str:
        """The text of `summary`, for a host that is not told how its summariser ended."""
        return self.summary(messages).text

    def notify(self, notice: Notice | str) -> None:
        with self._changed:
            self.notices.append(str(notice))
            if isinstance(notice, Notice):
                self.checker.told(notice.action)
            self._changed.notify_all()

    def confirm(self, question: Question | str) -> bool:
        with self._changed:
            self.questions.append(str(question))
            self._changed.notify_all()
        return bool(self.answers and self.answers.popleft())

    # For the tests.

    def prompt(self, conversation: str, steps: Sequence[Step], size: float = 0, images: int = 0) -> str:
        """A user's message, `size` percent of the window long, that the model will answer with `steps`."""
        with self._changed:
            marker = self._marker(conversation)
            self._scripts[marker] = deque(steps)
            text = self._padded(marker, self._share(size))
            files = (base64.b64encode(_PIXEL + f"{marker}{n}".encode()).decode() for n in range(images))
            self._images[text] = [f"data:image/png;base64,{file}" for file in files]
            self.checker.prompted(Message("user", text, images=self._images[text]))
        return text

    def forget(self, conversation: str) -> None:
        """The user has cleared the history."""
        with self._changed:
            self.checker.cleared(conversation)

    def restarted(self) -> None:
        """The adapter has lost what it held in memory."""
        with self._changed:
            self.checker.restarted()

    def release(self) -> None:
        """End the model calls that hang."""
        with self._changed:
            self.hanging = 0
            self._changed.notify_all()

    def skip(self, seconds: float) -> None:
        self._skipped += seconds

    def until(self, condition: Callable[[], object]) -> None:
        with self._changed:
            if not self._changed.wait_for(condition, PATIENCE):
                raise AssertionError(f"still waiting after {PATIENCE} s")

    def _running(self, request: str) -> str:
        """The newest prompt in the request that has steps left. If it is missing, the checker will say so."""
        left = [marker for marker, steps in self._scripts.items() if steps]
        if not left:
            self.faults.append("a request was made that no prompt asked for")
            raise ModelError("the script has ended")
        *failed, prompt = [marker for marker in left if marker in request] or left[-1:]
        for marker in failed:
            self._scripts[marker].clear()
        return prompt

    def _reply(self, conversation: str, step: Step, request: Sequence[Message], size: int) -> Response:
        text = self._padded(self._marker(conversation), self._share(step.to) - size, step.chinese)
        count = step.parallel if step.tool == "work" else bool(step.tool)
        calls = tuple(self._call(conversation, step, request) for _ in range(count))
        thinking = self.sign(request) if self.thinking else None
        reply = Message(
            "assistant", text, [call.id for call in calls], thinking=[thinking] if thinking else []
        )
        self.checker.said(reply, counted=step.usage != "none")
        output, hidden = self.count(text), self._share(60)
        usage = {
            "plain": (size, 0, output, 0, 0),
            "cached": (size, size - 1, output, 0, 0),
            "none": (0, 0, 0, 0, 0),
            "searched": (5 * size, 0, output, 0, 4),
            "reasoned": (size, 0, output + hidden, hidden, 0),
        }[step.usage]
        key = calls[0].arguments.get("key", "") if calls else ""
        return Response(text, step.tool, key, step.todos, *usage, calls, thinking)

    def _call(self, conversation: str, step: Step, request: Sequence[Message]) -> Call:
        key = self._marker(conversation)
        id = f"call_{self._count}"
        if step.tool == "work":
            result = self._padded(key, self._share(step.result), step.chinese)
            self._results[key] = Message("tool", result, answers=id)
            return Call(id, "work", {"key": key})
        if step.tool == "todos":
            return Call(id, "todos", {"open": list(step.todos)})
        if step.tool == "read":
            stub = _STUB.search("\n".join(message.text for message in request))
            return Call(id, stub[1], {"id": stub[2]}) if stub else Call(id, "compact_now", {})
        return Call(id, "compact_now", {"note": step.note} if step.note else {})

    def _marker(self, conversation: str) -> str:
        self._count += 1
        return f"<<{conversation}.{self._count}>>"

    def _share(self, percent: float) -> int:
        return int(percent * (self.window or self.accepts) / 100)

    def _padded(self, marker: str, size: int, chinese: bool = False) -> str:
        return padded(marker, int(size / self.density), chinese)


def _messages(given: Iterable[Message | str]) -> tuple[list[Message], bool]:
    """The messages, and whether their roles are known."""
    given = list(given)
    messages = [Message("user", each) if isinstance(each, str) else each for each in given]
    return messages, not any(isinstance(each, str) for each in given)
