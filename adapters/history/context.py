"""What the model is shown, from one request to the next. It decides nothing about when."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

from attrs import evolve, frozen

from idlecompact.adapters import texts
from idlecompact.adapters.history.dialect import Dialect, M, Read
from idlecompact.adapters.history.ledger import Ledger, Look, alike, estimate
from idlecompact.adapters.history.memory import Memory
from idlecompact.adapters.history.meter import SPAN, Meter
from idlecompact.adapters.history.view import View
from idlecompact.fsm.policy import Language

SURPRISE = 0.25  # a provider's figure this far from ours may mean that a message was edited in place


@frozen
class Request(Generic[M]):
    """A model call that is about to be made."""

    history: Sequence[M]  # as the host keeps it
    shown: Sequence[M] | None = None  # as other middleware would have it sent, if that may differ
    overhead: int = 0  # `estimate_tokens` of the tools, and of instructions that are not in the messages
    model: str = ""
    window: int | None = None
    max_output: int | None = None
    can_read_back: bool = True  # the model has the tool that reads a trimmed result
    binds: bool = False  # the host knows that the model binds its thinking to all that came before
    remote: bool = False  # the provider keeps the history, so no summary of ours could shrink it


class Reply(NamedTuple, Generic[M]):
    """What a call brought. Give no `input_tokens` if the provider summed them over passes of its own."""

    messages: Sequence[M] = ()
    input_tokens: int | None = None  # cached ones included


class Context(Generic[M]):
    """The last request, what has come after it, and the `memory` that is laid over them."""

    def __init__(self, dialect: Dialect[M]) -> None:
        self.dialect, self.memory = dialect, Memory()
        self.language: Language = "en"
        self.request: Request[M] = Request(())
        self._arrival = ""  # the history's end at this turn's first request
        self.release()

    def release(self) -> None:
        """Let go of the messages."""
        self.history = self._shown = Ledger(self.dialect)  # they are one unless other middleware parts them
        self.request = evolve(self.request, history=(), shown=None)
        self._added: Sequence[M] = ()
        self._view: View[M] | None = None

    def remember(self, memory: Memory) -> None:
        self.memory, self._view = memory, None

    @property
    def view(self) -> View[M]:
        self._view = self._view or View(self.history, self._shown, self.memory, self.language)
        return self._view

    def size(self, more: int = 0) -> int:
        """The last request in the provider's tokens, with so many `more` by our estimate."""
        return self.memory.meter.size(self.request.overhead + self.view.estimate() + more)

    def awaits_summary(self, history: Sequence[M]) -> bool:
        """Whether there is a summary that this history does not already open with."""
        if not self.memory.summaries:
            return False
        reads = (self.dialect.read(part) for message in history for part in self.dialect.split(message))
        first = next((read.text for read in reads if read.role not in ("system", "other")), None)
        return first != self.memory.summaries[-1].text

    # A step.

    def take(self, request: Request[M], look: Look = "quick") -> None:
        """Take the next request."""
        if request.model != self.memory.meter.model:
            self.memory.meter = Meter(request.model)
        history, parted = self.history, self._shown is not self.history
        grown = history.update(request.history, look)
        if request.shown is None or alike(request.shown, request.history):
            self._shown = history
        else:
            self._shown, parted = self._shown if parted else Ledger(self.dialect), True
            self._shown.update(request.shown, look)
        if parted or not grown or request.binds > self.memory.binds:
            self.memory.binds, self._view = self.memory.binds or request.binds, None
        self.request, self._added = request, ()

    def reread(self) -> None:
        self.take(evolve(self.request, history=self.history.messages, shown=self._shown.messages), "afresh")

    def begin_turn(self, request: Request[M]) -> None:
        """Take a turn's first request. A summary must not outlive an edit in place of what it stands for."""
        self.take(request, "afresh" if self.awaits_summary(request.history) else "stamps")
        self._arrival, self._view = self.history.digests[-1], None

    def outgoing(self, notice: str | None) -> list[M]:
        """The messages to send. A notice stays in later requests, so that each extends the one before."""
        memory, view, history = self.memory, self.view, self.history
        basis = (view.cover.summary.seal if view.cover else "") + (memory.trimmed if view.trimmed else "")
        if basis != memory.basis:
            memory.basis = basis
            self.past_changed()
        if notice:
            found = {name: text for name, text in memory.notices.items() if history.find(name)}
            memory.notices, self._view = found | {history.digests[-1]: notice}, None
        return self.view.messages()

    def past_changed(self) -> None:
        """The replies so far were written after another past than the one that is sent from now on."""
        entries, end = self.history.entries, self.view.end
        replies = (
            place + 1 for place in reversed(range(end, len(entries))) if entries[place].read.role == "reply"
        )
        self.memory.changed, self._view = self.history.digests[next(replies, end)], None

    def count(self, tokens: int, window: int) -> None:
        """The provider has counted the last request."""
        if abs(tokens - (size := self.size())) > max(size * SURPRISE, SPAN):
            self.reread()
        self.memory.meter.take(self.request.overhead + self.view.estimate(), tokens, window, self.view.opaque)

    def add(self, messages: Sequence[M]) -> tuple[int, list[Read]]:
        """Take all that has come after the last request. Returns the size with it, and what it says."""
        self._added, dialect = messages, self.dialect
        reads = [dialect.read(part) for message in messages for part in dialect.split(message)]
        return self.size(sum(map(estimate, reads))), reads

    def end_turn(self, history: Sequence[M]) -> int:
        """Take the history as the turn leaves it. Returns its size."""
        held = self.history.messages
        if alike(history[: len(held)], held):
            return self.add(history[len(held) :])[0]
        shown = None if self._shown is self.history else self._shown.messages
        self.take(evolve(self.request, history=history, shown=shown))
        return self.size()

    # Earlier turns.

    def turn_start(self, history: Ledger[M]) -> int:
        """Where the last turn starts. A prompt that came in the middle of it does not start another."""
        place = history.find(self._arrival)
        if place is None:  # a summary has replaced that part and kept its prompts, or it was edited
            kept = self._arrival and history.opening > history.start + 1
            place = history.opening if kept else len(history.entries)
        return history.prompts_before(place)

    def forget_turn(self) -> None:
        self._arrival = ""

    def trimmable(self) -> int:
        """The tokens that `trim` would save."""
        view = self.view
        results = view.results(self.turn_start(self.history)) if self.request.can_read_back else ()
        saving = sum(view.saving(name, row.entry) for name, row in results if row.place >= view.trimmed)
        return self.size() - self.size(-saving)

    def trim(self) -> None:
        """Send the tool output of earlier turns as stubs from now on."""
        self.memory.trimmed, self._view = self.history.digests[self.turn_start(self.history)], None

    def read_back(self, id: str, page: int, page_size: int) -> str:
        results = dict(self.view.results(len(self.history.entries)))
        if id not in results:
            return texts.say(self.language, "no_such_output", id=id)
        text = results[id].entry.read.text
        pages = -(-len(text) // page_size)
        if not 1 <= page <= pages:
            return texts.say(self.language, "no_such_page", pages=pages)
        text = text[(page - 1) * page_size : page * page_size]
        return texts.say(self.language, "page", text=text, page=page, pages=pages)

    def detached_view(self, history: Sequence[M] | None = None) -> View[M]:
        """A view of all that is held, or of another form of the history, which shares no ledger with this."""
        ledger = shown = Ledger(self.dialect, history or [*self.history.messages, *self._added])
        if self._shown is not self.history:
            shown = Ledger(self.dialect, [*self._shown.messages, *self._added])
        return View(ledger, shown, self.memory, self.language)
