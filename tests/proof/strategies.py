"""Arbitrary policies, events and snapshots, for Hypothesis."""

from typing import get_args

from hypothesis import strategies as st

from idlecompact import fsm
from idlecompact.fsm import events as kinds
from idlecompact.fsm import snapshot as facts
from idlecompact.fsm.checks import MAX_COUNT, MAX_SECONDS
from idlecompact.fsm.policy import Confirm, Language


def one_of(literal):
    return st.sampled_from(get_args(literal))


def maybe(strategy):
    return st.none() | strategy


counts = st.integers(0, 1200) | st.sampled_from([1000, 200_000]) | st.integers(0, MAX_COUNT)
times = st.integers(0, 1000) | st.floats(0, MAX_SECONDS)
durations = st.integers(1, 1000) | st.floats(0, MAX_SECONDS, exclude_min=True)
names = st.lists(st.text(max_size=3), max_size=2).map(tuple)
notes = st.text(max_size=3) | st.just("n" * 2001)
tickets = st.integers(0, 8)

policies = st.builds(
    fsm.Policy,
    threshold_ratio=maybe(st.floats(0, 1, exclude_min=True)),
    threshold_tokens=maybe(counts.filter(bool)),
    warn=st.booleans(),
    warn_cooldown=times,
    confirm=one_of(Confirm),
    confirm_timeout=maybe(durations),
    rescue=st.booleans(),
    compaction_timeout=durations,
    language=one_of(Language),
    enabled=st.sampled_from([True, True, True, False]),
)

_FIELDS = {
    fsm.Usage: (counts, maybe(counts), maybe(counts), maybe(counts), st.booleans()),
    fsm.Tasks: (names,),
    fsm.Requested: (one_of(kinds.Requester), maybe(st.booleans()), maybe(notes)),
    fsm.TurnEnded: (st.booleans(), st.booleans()),
    fsm.Answered: (tickets, one_of(kinds.Answer)),
    fsm.Paused: (st.booleans(), counts),
    fsm.Finished: (tickets, one_of(kinds.Outcome), maybe(counts), maybe(st.text(max_size=3))),
    fsm.Configure: (policies,),
}
events = st.one_of([st.builds(kind, times, *_FIELDS.get(kind, ())) for kind in kinds.EVENTS.values()])


def _loads(snapshot):
    try:
        return fsm.Snapshot.from_dict(snapshot.to_dict())
    except fsm.InvalidInput:
        return None


# Whatever loads, whether or not any events lead to it.
snapshots = (
    st.builds(
        fsm.Snapshot,
        policy=policies,
        state=st.sampled_from(fsm.State),
        turn=one_of(facts.Turn),
        tasks=names,
        reading=one_of(facts.Reading),
        request=maybe(one_of(kinds.Requester)),
        consent=maybe(one_of(facts.Consent)),
        hold=maybe(one_of(facts.Hold)),
        ending=maybe(one_of(facts.Ending)),
        user_note=notes,
        model_note=notes,
        warned_at=maybe(times),
        **dict.fromkeys(["now", "ticket_at", "retry_at", "prompt_by"], times),
        **dict.fromkeys(["tokens", "window", "max_output", "host_limit"], counts),
        **dict.fromkeys(["left", "hold_tokens", "warned_tokens"], counts),
        **dict.fromkeys(["ticket", "failures", "busy_tries", "rescues", "gave_way"], tickets),
        **dict.fromkeys(["declined", "told_no_window", "told_failure"], st.booleans()),
        **dict.fromkeys(["trimmed", "just_trimmed", "cut_short"], st.booleans()),
    )
    .map(_loads)
    .filter(bool)
)
