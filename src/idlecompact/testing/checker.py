"""The seven history promises of docs/history-promises.md, as one checker.

It knows what the user, the model and the tools said, and sees what the provider and the summariser
receive and what the user is told. It never looks inside an adapter, and shares no code with one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from attrs import evolve

from idlecompact.fsm import Policy, Report, Warn
from idlecompact.fsm.marks import marks
from idlecompact.testing.ledger import Conversation, Request, Said, Summary, without
from idlecompact.testing.marks import MARKER, marks_in, shown_whole
from idlecompact.testing.provider import IMAGE, Invalid, Message, Provider, Unbound

# An adapter estimates what no provider has counted yet, so sizes are judged with these margins.
NEAR = 0.85  # this share of a mark may be taken for the mark
OVER = 1.3  # a size may be overstated by this factor,
SLACK = 1000  # and by this many tokens

Breaches = Iterator[tuple[int, str]]


class Checker:
    """Tell it what happens, one call at a time. It adds a line to `faults` for each breach."""

    def __init__(self, provider: Provider, policy: Policy, faults: list[str]) -> None:
        self.provider, self.policy, self.faults = provider, policy, faults
        self.conversations = defaultdict[str, Conversation](Conversation)
        self._summaries: list[Summary] = []
        self._savings: list[tuple[int | None, list[Summary]]] = []  # announced, and what could back it
        self._peak = 0.0
        self._roles = False  # whether the host gives messages, or only their texts

    # What is said.

    def prompted(self, message: Message) -> None:
        """The user has sent `message`, whose text starts with a marker."""
        said = Said(message, self.provider.size([message]))
        self.conversations[said.conversation].waiting.append(said)
        self._grow(said)
        self._excuse(said.conversation, running=True)

    def said(self, message: Message, counted: bool = False) -> None:
        """The model's reply, `counted` if it reported its usage, or a tool's result."""
        said = Said(message, self.provider.size([message]))
        talk = self.conversations[said.conversation]
        talk.said.append(said)
        if message.role == "assistant" and talk.last:
            talk.answered = talk.last
            talk.size = talk.last.size if counted else talk.size
        self._grow(said)

    def cleared(self, conversation: str) -> None:
        self.conversations[conversation] = Conversation(waiting=self.conversations[conversation].waiting)
        self._excuse(conversation)

    def restarted(self) -> None:
        """The adapter has lost what it held in memory: notices, stubs, and summaries not yet stored."""
        for name, talk in self.conversations.items():
            talk.past_changed()
            talk.last = None
            talk.size = self._most(sum(said.size for said in talk.said)) + talk.size
            self._excuse(name)

    # What the provider receives.

    def received(self, prompt: str, messages: Sequence[Message], roles: bool = True) -> Conversation:
        """A request in the turn of `prompt`, a marker, whether or not the provider will take it.

        Without `roles` only the texts are known, and a message counts as kept if its marker is there.
        """
        name = MARKER.findall(prompt)[0][0]
        talk, self._roles = self.conversations[name], roles
        whole = "\n".join(message.text for message in messages)
        for said in [said for said in talk.waiting if said.marker == prompt or said.marker in whole]:
            talk.waiting.remove(said)
            talk.said.append(said)
        request = Request.read(messages, self.provider.size(messages), talk.said, self._summaries)
        plain = without(whole, request.summaries)
        if not roles:
            request = evolve(request, kept=frozenset(said for said in talk.said if said.marker in plain))
        if talk.last and (request.summaries != talk.last.summaries or request.trims(talk.last)):
            talk.past_changed()
        for other in {other for other, _ in MARKER.findall(whole)} - {name}:
            self._breach(3, f"{name} was sent messages of {other}")
        for said in talk.protected:
            if plain.count(said.marker) > 1:
                self._breach(1, f"the prompt {said.marker} arrived more than once")
        checks = [self._whole_summaries, self._one_compactor]
        if roles:
            checks += [self._words_stay, self._turn_goes_last, self._extends, self._measured]
        for check in checks:
            for promise, what in check(talk, request):
                self._breach(promise, what)
        self._account(name, request)
        return talk

    def refused(self, talk: Conversation, error: Exception) -> None:
        """The provider has refused the last request of `talk`."""
        if isinstance(error, Unbound) and talk.may_be_unbound:
            talk.may_be_unbound = False  # this is how an adapter learns that a model binds its thinking
        elif isinstance(error, Invalid):
            self._breach(3, f"the provider refused a request: {error}")
        else:
            self._peak = max(self._peak, self.provider.window or 0)

    # What the summariser receives.

    def summarising(self, shown: str) -> Summary:
        earlier = [summary for summary in self._summaries if summary.text and summary.text in shown]
        covers = set(marks_in(without(shown, earlier)))
        for summary in earlier:
            summary.excused = True
            covers |= summary.covers
            if summary.flaw:
                self._breach(4, f"the summariser was given a summary that {summary.flaw}")
        found = MARKER.search(shown)
        talk = self.conversations[found[1]] if found else Conversation()
        exchange = (talk.turn[0], talk.turn[-1]) if talk.idle else ()
        if not (talk.last and self._under_threshold(talk.last, exchange)):
            exchange = ()
        self._summaries.append(Summary(found and found[1], covers, exchange, len(talk.said)))
        return self._summaries[-1]

    def summarised(self, summary: Summary, text: str, flaw: str | None) -> None:
        """The summariser's call has ended. `flaw` says why `text` must not be used."""
        summary.text, summary.flaw = text, flaw
        if flaw:
            self._excuse(summary.conversation)

    # What the user is told.

    def told(self, action: Warn | Report) -> None:
        if self._roles and (action.tokens or 0) > self._peak * OVER + SLACK:
            self._breach(5, f"{action.tokens} tokens were reported, of {self._peak:.0f} at most")
        if isinstance(action, Report) and action.kind == "compacted":
            self._savings.append((action.after, [each for each in self._summaries if each.text]))
        elif isinstance(action, Report):
            for summary in self._summaries:
                summary.excused = True

    def finish(self) -> None:
        """Judge promise 6. Call it once all is quiet, as a report may come after the next request."""
        spent: set[Summary] = set()
        for after, summaries in self._savings:
            backing = [each for each in summaries if each not in spent and self._backs(each, after)]
            spent.update(backing[:1])
            if not backing:
                self._breach(6, f"a compaction to {after} tokens was announced, and no request shows it")
        for summary in self._summaries:
            if summary.passed_over and summary.left is None and not summary.excused:
                self._breach(6, f"{summary.text:.60} was paid for, and dropped without a word")

    # The promises.

    def _words_stay(self, talk: Conversation, request: Request) -> Breaches:
        for said in talk.protected:
            if said not in request.kept:
                yield 1, f"the prompt {said.marker} was not sent word for word"
        new = self._new(request)
        if new and all(summary.exchange for summary in new):
            for said in set(new[-1].exchange) - request.kept:
                yield 1, f"{said.marker}, of the last exchange, was summarised at idle"

    def _turn_goes_last(self, talk: Conversation, request: Request) -> Breaches:
        turn, protected = talk.turn, talk.protected
        for said in request.stubs.keys() & turn:
            yield 2, f"{said.marker}, of the running turn, was trimmed"
        cut = [said for said in self._gone(talk, request) if said in turn[1:]]
        if cut and self._under_threshold(request, {*protected, *turn}):
            yield 2, f"{cut[0].marker}, of the running turn, was cut though earlier turns made enough room"
        elif cut and request.kept - {*protected, *turn}:
            yield 2, f"{cut[0].marker}, of the running turn, was cut while earlier turns stayed"

    def _extends(self, talk: Conversation, request: Request) -> Breaches:
        before = talk.answered.messages if talk.answered else ()
        for old, new in zip(before, [*request.messages, *[None] * len(before)], strict=False):
            if old != new:
                ends = f"{old.text[:40]!r}...{old.text[-80:]!r}"
                yield 3, f"with no compaction or trim, a request changed the {old.role} message {ends}"
                break
        for said, stub in (talk.last.stubs if talk.last else {}).items():
            if request.stubs.get(said, stub) != stub:
                yield 3, f"the stub of {said.marker} changed"
        sent = {signature for message in request.messages for signature in message.thinking}
        for said in talk.said[talk.changed_at if self.provider.thinking == "bound" else 0 :]:
            if said in request.kept and not sent.issuperset(said.message.thinking):
                yield 3, f"the thinking of {said.marker} was dropped, though it was still valid"

    def _whole_summaries(self, talk: Conversation, request: Request) -> Breaches:
        for summary in request.summaries:
            if summary.flaw:
                yield 4, f"a summary was used that {summary.flaw}"
        gone, new = self._gone(talk, request), self._new(request)
        if talk.last and talk.last.summaries - request.summaries:  # what those stood for is at stake again
            at_stake = [said for said in talk.said if said not in request.kept and said not in request.stubs]
        else:
            at_stake = gone
        seen = set[str]().union(*(summary.covers for summary in request.summaries)) if at_stake else set()
        for said in at_stake:
            if not shown_whole(said.message.text if self._roles else said.marker, seen):
                yield 4, f"{said.marker} was lost: no summary in the request was shown all of it"
        if new and talk.last and self._roles:
            replaced = sum(said.size for said in gone) + self._size(talk.last.summaries - request.summaries)
            if self._size(new) > replaced + SLACK // 10:
                yield 4, "a summary was used that is larger than what it replaces"

    def _measured(self, talk: Conversation, request: Request) -> Breaches:
        window = self.provider.window
        least = request.size * min(1, 1 / self.provider.density)
        able = self.policy.enabled and self.policy.rescue and not any(each.flaw for each in self._summaries)
        if window and least * NEAR > window and able and self._under_threshold(request, talk.protected):
            yield 5, f"{request.size} tokens were sent to a window of {window}"

    def _one_compactor(self, talk: Conversation, request: Request) -> Breaches:
        replies = {said.marker for said in talk.said if said.role == "assistant"}
        for one, other in combinations(request.summaries, 2):
            if twice := one.covers & other.covers & replies - {said.marker for said in request.kept}:
                yield 7, f"two summaries in one request both stand for {min(twice)}"
        if talk.last and talk.last.summaries:
            known = talk.said[: talk.known]
            if back := [said for said in known if said in request.kept and _absent(said, talk.last)]:
                yield 7, f"{back[0].marker} came back after a summary had replaced it"

    # Their arithmetic.

    def _gone(self, talk: Conversation, request: Request) -> list[Said]:
        """What this request is the first to leave out."""
        return [
            said
            for number, said in enumerate(talk.said)
            if _absent(said, request) and not (talk.last and number < talk.known and _absent(said, talk.last))
        ]

    def _new(self, request: Request) -> list[Summary]:
        return [each for each in self._summaries if each in request.summaries and each.left is None]

    def _under_threshold(self, request: Request, said: Iterable[Said]) -> bool:
        """Whether `said` would clearly be, together with the request's instructions and summaries."""
        provider, policy = self.provider, self.policy
        window = min(provider.window or provider.accepts, provider.accepts)
        found = marks(policy.threshold_ratio, policy.threshold_tokens, window, provider.max_output or 0, 0)
        system = [m for m in request.messages if m.role == "system"]
        size = provider.size([*system, *(each.message for each in said)]) + self._size(request.summaries)
        images = sum(len(each.message.images) for each in said)
        return self._most(size + IMAGE * images) < found.threshold * NEAR

    def _size(self, summaries: Iterable[Summary]) -> int:
        return sum(self.provider.count(summary.text or "") for summary in summaries)

    def _most(self, size: float) -> float:
        """What `size` real tokens may be taken for before the provider has counted them."""
        return size * max(1, 1 / self.provider.density)

    def _grow(self, said: Said) -> None:
        talk = self.conversations[said.conversation]
        talk.size += self._most(said.size + IMAGE * len(said.message.images))
        self._peak = max(self._peak, talk.size)

    def _account(self, name: str, request: Request) -> None:
        talk = self.conversations[name]
        for summary in self._new(request):
            summary.left = request.size - sum(said.size for said in talk.said[summary.said_before :])
        self._excuse(name, running=True)
        for summary in self._summaries:
            summary.passed_over |= summary.conversation == name and summary.text is not None
        talk.last, talk.known = request, len(talk.said)
        talk.size = self._most(request.size + sum(said.size for said in talk.waiting))
        self._peak = max(self._peak, talk.size)

    def _backs(self, summary: Summary, after: int | None) -> bool:
        if summary.left is None:
            return not summary.flaw and (summary.excused or not summary.passed_over)
        least = summary.left * min(1, 1 / self.provider.density)
        return after is None or not self._roles or least <= after * OVER + SLACK

    def _excuse(self, conversation: str | None, running: bool = False) -> None:
        for summary in self._summaries:
            if summary.conversation == conversation and not summary.passed_over:
                summary.excused |= summary.text is None or not running

    def _breach(self, promise: int, what: str) -> None:
        if (fault := f"promise {promise}: {what}") not in self.faults:
            self.faults.append(fault)


def _absent(said: Said, request: Request) -> bool:
    return said not in request.kept and said not in request.stubs
