"""Random walks for Hypothesis and the fuzzer: events that lead somewhere, and short counterexamples."""

import attrs

from idlecompact import fsm
from idlecompact.fsm.checks import MAX_COUNT, MAX_SECONDS
from tests.proof.monitor import Broken, Monitor
from tests.scenario import render


class Counterexample(AssertionError):
    """Its message is a scenario file."""

    def __init__(self, broken, policy, events, step):
        super().__init__(render(policy, events, str(broken), step))
        self.promise, self.events = broken.promise, events


class Walk:
    """One monitored conversation. A broken promise is raised as a `Counterexample`, cut short."""

    def __init__(self, policy, step=fsm.step):
        self.policy, self.step, self.monitor = policy, step, Monitor(policy)
        self.sent = []  # each event, and whether it carried the open ticket

    @property
    def snapshot(self):
        return self.monitor.snapshot

    def send(self, event):
        self.sent.append((event, hasattr(event, "ticket") and not self.monitor.seen.is_stale(event)))
        try:
            return self.monitor.step(event, self.step)
        except Broken:
            raise self._shortened() from None

    def _shortened(self):
        """Leave out runs of events for as long as a promise still breaks."""
        sent, length = self.sent, None
        while length != len(sent):
            length = len(sent)
            for run in (64, 16, 4, 3, 2, 1):
                for start in reversed(range(0, len(sent), max(run // 4, 1))):
                    if self._replay(fewer := sent[:start] + sent[start + run :]):
                        sent = fewer
        return Counterexample(*self._replay(sent), self.step)

    def _replay(self, sent):
        monitor, events = Monitor(self.policy), []
        try:
            for event, live in sent:
                events.append(attrs.evolve(event, ticket=monitor.seen.last_ticket) if live else event)
                monitor.step(events[-1], self.step)
        except Broken as broken:
            return broken, self.policy, events
        return None


def likely(snapshot, number):
    """One of the events that a host might well send next. Blind events seldom get past a ticket."""
    choices = _choices(snapshot)
    kind, *fields = choices[number % len(choices)]
    if kind is fsm.Tick:
        return fsm.Tick(min(snapshot.wake_at or snapshot.now + 300, MAX_SECONDS))
    return kind(min(snapshot.now + 3 * (kind is fsm.Prompted), MAX_SECONDS), *fields)


def _choices(snapshot):
    """Kinds of event with their fields, repeated by weight."""
    wait, start, end = (fsm.Tick,), (fsm.TurnStarted,), (fsm.TurnEnded,)
    tasks, by_user = (fsm.Tasks, () if snapshot.tasks else ("task",)), (fsm.Requested, "user")
    if snapshot.state == "compacting":
        busy = ["busy"] * (3 + 15 * min(snapshot.busy_tries, 3))
        failed = ["failed"] * (25 if snapshot.failures == 1 else 7)  # trouble tends to last
        outcomes = (*failed, *busy, "compacted", "compacted", "nothing", "cancelled")
        others = [wait, wait, start, *[(fsm.Prompted,)] * 4, *[(fsm.Restarted,)] * 2, (*by_user, None, "a")]
        return [*((fsm.Finished, snapshot.ticket, outcome) for outcome in outcomes), *others]
    if snapshot.state == "awaiting-confirmation":
        answers = ("yes", "yes", "yes", "yes", "later", "nobody")
        others = [wait, start, tasks, by_user, (fsm.Usage, 1)]
        return [*((fsm.Answered, snapshot.ticket, answer) for answer in answers), *others]
    if snapshot.turn == "pausing":
        return [(fsm.Paused,), (fsm.Paused,), (fsm.Paused, False, snapshot.size // 2), end]
    turn = start if snapshot.turn == "idle" else end
    if snapshot.state == "scheduled":
        endings = [] if snapshot.turn == "idle" else [(*end, True), (*end, False, True)]
        return [turn, wait] if snapshot.failures else [turn, turn, wait, wait, *endings]
    others = [wait, by_user, (fsm.Requested, "model"), (fsm.Paused, True)]
    return [turn, turn, turn, tasks, tasks, *others, *_readings(snapshot)]


def _readings(snapshot):
    """On each mark and just over it."""
    if not snapshot.window:
        return [(fsm.Usage, 100), *[(fsm.Usage, 100, 1000)] * 7]
    marks = snapshot.marks
    sizes = (marks.threshold, marks.urgent, marks.limit, snapshot.tokens + marks.growth - 1)
    return [(fsm.Usage, int(min(size + over, MAX_COUNT))) for size in sizes for over in (0, 1)]
