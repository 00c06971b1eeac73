"""The finite abstraction: which events the exhaustive search tries, and which states it takes as one.

All events at once make too many states, so each slice is a set of events, searched to the end.
In a window of 1,000 the threshold is 750, urgent is 850, the limit is 950 and growth is 50.
"""

from functools import lru_cache, partial
from itertools import product
from operator import attrgetter

import attrs

from idlecompact import fsm
from idlecompact.fsm import Policy, Snapshot
from tests.proof.record import Record

POLICIES = [
    Policy(confirm=confirm, rescue=rescue, warn=warn, confirm_timeout=timeout)
    for confirm, rescue, warn, timeout in product(
        ("after-task", "always", "never"), (True, False), (True, False), (None, 60)
    )
]


@attrs.frozen(eq=False)
class Slice:
    events: list  # each is called with the time; an answer or an outcome also with the last ticket
    deadlines: bool = False  # let a compaction run into its deadline
    cooldown: float = 0
    prompts: bool = False  # send `prompted`, and let a compaction run for 2 s and for 3 s
    odd_times: bool = False  # also send each event late, and with the clock set back
    start: tuple = (fsm.Usage(1000, 0, window=1000),)
    settings: tuple = ()  # changes that `configure` may make

    @property
    def policies(self):
        """Rescue is also off only where a turn pauses, and warnings only where there is a cooldown."""
        pauses = any(getattr(make, "func", make) is fsm.Paused for make in self.events)
        return [policy for policy in POLICIES if (policy.rescue or pauses) and (policy.warn or self.cooldown)]


def readings(*sizes, **fields):
    return [partial(fsm.Usage, tokens=tokens, **fields) for tokens in sizes]


def answers(*names):
    return [partial(fsm.Answered, answer=name) for name in names]


def outcomes(*names):
    return [partial(fsm.Finished, outcome=name) for name in names]


# In every slice: turns, a reading on the threshold, and what it takes to carry a plan out.
BASE = [fsm.TurnStarted, fsm.TurnEnded, *readings(750), *answers("yes"), *outcomes("compacted")]
TASKS = [partial(fsm.Tasks, open=("task",)), partial(fsm.Tasks, open=())]
MODEL, USER = partial(fsm.Requested, by="model"), partial(fsm.Requested, by="user")
PAUSES = [fsm.Paused, partial(fsm.Paused, refused=True)]
LATER, NOBODY = answers("later", "nobody")
STOPPED, LAST = partial(fsm.TurnEnded, stopped=True), partial(fsm.TurnEnded, last=True)
TRIMS = [partial(fsm.Paused, trimmable=50), partial(fsm.Paused, trimmable=51)]
REFUSED_TRIM = partial(fsm.Paused, refused=True, trimmable=1000)
NOTES = [partial(MODEL, note="a"), partial(USER, note="b"), partial(USER, note="c" * 2001)]
GONE = [fsm.CompactedElsewhere, fsm.Closed]

SLICES = {
    "consent": Slice([*readings(751, 851), *TASKS, MODEL, USER, LATER, NOBODY, *outcomes("cancelled")]),
    "marks": Slice([*readings(751, 850, 851, 950, 951), *TASKS, NOBODY, fsm.Paused]),
    "growth": Slice([*readings(751, 800, 801), LATER, *outcomes("nothing")], cooldown=300),
    "failures": Slice([*readings(751, 801), MODEL, USER, *outcomes("failed")], deadlines=True),
    "failed consent": Slice([*readings(851), *TASKS, LATER, NOBODY, *outcomes("failed")]),
    "retries": Slice([*readings(751), USER, *outcomes("busy", "failed", "unavailable")]),
    "rescue": Slice([*readings(951), *readings(950, projected=True), *PAUSES, *outcomes("nothing", "busy")]),
    "failed rescue": Slice([*readings(951), *PAUSES, *outcomes("failed")], deadlines=True),
    "trims": Slice([*readings(951), *readings(750, projected=True), *TRIMS, REFUSED_TRIM]),
    "trimmed consent": Slice([*readings(951), TRIMS[1], *TASKS, LATER, fsm.CompactedElsewhere]),
    "giving way": Slice([*readings(850, 851), MODEL, NOBODY, *outcomes("failed")], prompts=True),
    "prompted rescue": Slice([*readings(751), PAUSES[1], USER, STOPPED], prompts=True),
    "endings": Slice([*readings(850, 851), *TASKS, STOPPED, LAST, MODEL, USER]),
    "restarts": Slice([*readings(951), fsm.Paused, fsm.Restarted, *outcomes("failed")]),
    "restarted consent": Slice([*readings(851), *TASKS, LATER, LAST, fsm.Restarted]),
    "notes": Slice([*NOTES, PAUSES[1], *outcomes("cancelled")]),
    "interruptions": Slice([*readings(951), fsm.Paused, *TASKS, MODEL, LATER, *GONE, *outcomes("cancelled")]),
    "deadlines": Slice([*readings(751), *TASKS], deadlines=True, odd_times=True),
    "cooldown": Slice(readings(751, 801), cooldown=2, odd_times=True),
    "windows": Slice(
        [
            *readings(0, window=1000),
            *readings(751, window=2000),
            *readings(0, max_output=300),
            *readings(0, host_limit=800),
            *outcomes("cancelled"),
            partial(fsm.Requested, by="user", available=False),
        ],
        start=(),
    ),
    "settings": Slice(
        [*readings(751), *TASKS, MODEL, LATER],
        settings=({}, {"enabled": False}, {"threshold_tokens": 900}, {"confirm": "never"}),
    ),
}


def events(slice_, policy, snapshot):
    """Every event of the slice in this state. Time passes by a tick to the end of any running timer."""
    now = snapshot.now
    cooled = None if snapshot.warned_at is None else snapshot.warned_at + snapshot.policy.warn_cooldown
    ends = (snapshot.wake_at, snapshot.retry_at, snapshot.prompt_by, cooled)
    timers = sorted({end for end in ends if end and end > now})
    if snapshot.state == "compacting" and not slice_.deadlines:
        timers = []
    if snapshot.state == "compacting" and slice_.prompts:
        timers += [at for at in (snapshot.ticket_at + 2, snapshot.ticket_at + 3) if at > now]
    times = [now]
    if slice_.odd_times:
        times += [0, *timers]
        timers += [end - 1 for end in timers]
    found = [event for at in times for event in _events_at(slice_, policy, at, snapshot.ticket)]
    return found + [fsm.Tick(at) for at in timers]


@lru_cache(maxsize=4096)
def _events_at(slice_, policy, at, ticket):
    found = [fsm.Configure(at, attrs.evolve(policy, **changes)) for changes in slice_.settings]
    for make in (*BASE, *slice_.events, *[fsm.Prompted] * slice_.prompts):
        ticketed = getattr(make, "func", None) in (fsm.Answered, fsm.Finished)
        found.append(make(at, ticket) if ticketed else make(at))
    if slice_.odd_times:
        for stale in (max(ticket - 1, 0), ticket + 1):
            found += [fsm.Answered(at, stale, "yes"), fsm.Finished(at, stale, "compacted")]
    return found


def _all_but(cls, *names):
    return attrgetter(*(name for name in attrs.fields_dict(cls) if name not in names))


_snapshot_facts = _all_but(
    Snapshot,
    "now",
    "ticket",
    "ticket_at",
    "retry_at",
    "warned_at",
    "busy_tries",
    "left",
    *("prompt_by", "saved_from", "saved_to"),
)
_record_facts = _all_but(
    Record,
    *("policy", "now", "question", "compaction", "last_ticket"),
    *("opened_at", "rest_until", "warned_at", "busy_outcomes", "expects_turn_until"),
)


def identity(snapshot, seen):
    """Equal for states that differ only in the date, ticket numbers, reported sizes, or `busy` past four."""
    now, cooldown = snapshot.now, snapshot.policy.warn_cooldown
    return (
        _snapshot_facts(snapshot),
        _record_facts(seen),
        min(snapshot.busy_tries, 4),
        min(seen.busy_outcomes, 4),
        now - seen.now,
        snapshot.wake_at and snapshot.wake_at - now,
        max(snapshot.retry_at - now, 0),
        max(seen.rest_until - now, 0),
        max(snapshot.prompt_by - now, 0),
        max(seen.expects_turn_until - now, 0),
        0 if snapshot.warned_at is None else max(snapshot.warned_at + cooldown - now, 0),
        0 if seen.warned_at is None else max(seen.warned_at + cooldown - now, 0),
    )
