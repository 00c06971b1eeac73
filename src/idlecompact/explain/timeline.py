"""Puts a replay into words, for the terminal and for the page."""

from collections.abc import Iterator, Mapping
from math import inf

from attrs import asdict, define

from idlecompact.adapters import journal
from idlecompact.adapters.texts import plain, say
from idlecompact.explain.compactions import compactions
from idlecompact.explain.reasons import UNIX_TIME, clock, headline, reasons
from idlecompact.explain.replay import Conversation, Replay, Step
from idlecompact.fsm import (
    Action,
    Answered,
    Configure,
    Event,
    Finished,
    Policy,
    Prompted,
    Snapshot,
    TurnEnded,
    Usage,
    guards,
)

JUMP = "carries on from other facts: a restart, a restored snapshot, another worker or a missing line"

_SAID_ONLY_IF_SET = ("stopped", "last", "trimmable")
_ENDINGS = {
    "stopped": "the user stopped this turn, so it waits for the next",
    "last": "this is the host's last turn, so nothing starts",
}


@define
class Entry:
    """What there is to say about one step. Every string is safe to print."""

    step: Step
    time: str
    event: str
    line: str
    notes: list[str]
    moves: list[str]
    actions: list[str]
    differences: list[str]


def entries(conversation: Conversation, path_name: str, everything: bool = False) -> Iterator[Entry]:
    """The steps at which something happened, or else all of them."""
    last = None
    for step in conversation.steps:
        notes = _notes(step, last)
        last = step.after
        if everything or notes or step.rows or step.differences:
            place = "line " if step.path.name == path_name else f"{plain(step.path.name)}:"
            yield Entry(
                step,
                clock(step.event.at),
                _event(step),
                f"{place}{step.number}",
                notes,
                list(moves(step)),
                [_call(action) for action in step.actions],
                [plain(difference, 600) for difference in step.differences],
            )


def text(replay: Replay, everything: bool = False) -> Iterator[str]:
    for conversation in replay.conversations.values():
        yield f'Conversation "{plain(conversation.name)}": {counted(conversation.counts())}'
        yield f"  From {dates(conversation)}."
        for each in compactions(conversation.steps):
            yield f"  {clock(each.at)}  {headline(each)} {' '.join(reasons(each))}"
        yield ""
        for entry in entries(conversation, replay.path.name, everything):
            yield f"  {entry.time}  {entry.event}  ({entry.line})"
            yield from (f"      ({note})" for note in entry.notes)
            yield from (f"      {move}" for move in entry.moves)
            yield from (f"      => {action}" for action in entry.actions)
            yield from (f"      !! DIFFERENCE in {difference}" for difference in entry.differences)
        yield ""


def data(replay: Replay, everything: bool = False) -> dict[str, object]:
    """All of it, for `--json`."""

    def step(entry: Entry) -> dict[str, object]:
        words = {"notes": entry.notes, "moves": entry.moves, "differences": entry.differences}
        facts = {
            "file": plain(entry.step.path.name),
            "line": entry.step.number,
            "state": entry.step.after.state,
        }
        actions = [journal.fields(action) for action in entry.step.actions]
        return {**facts, "event": journal.fields(entry.step.event), "actions": actions, **words}

    conversations = [
        {
            "name": each.name,
            "first": each.steps[0].event.at,
            "last": each.steps[-1].event.at,
            "counts": {f"{noun}s": count for noun, count in each.counts().items()},
            "compactions": [asdict(compaction) for compaction in compactions(each.steps)],
            "steps": [step(entry) for entry in entries(each, replay.path.name, everything)],
        }
        for each in replay.conversations.values()
    ]
    return {"conversations": conversations, "bad_lines": [plain(str(bad), 2000) for bad in replay.bad_lines]}


def verdict(replay: Replay) -> str:
    events = sum(len(each.steps) for each in replay.conversations.values())
    if not events:
        return "The journal holds no events."
    whole = f"Replayed {plural(events, 'event')} in {plural(len(replay.conversations), 'conversation')}"
    if replay.bad_lines:
        whole += f", and skipped {plural(len(replay.bad_lines), 'line')}"
    if not (differing := replay.differing):
        return f"{whole}: no difference from the record."
    first = f"{plain(differing[0].path.name)}:{differing[0].number}"
    return f"{whole}: {plural(len(differing), 'difference')} from the record, starting at {first}."


def moves(step: Step) -> Iterator[str]:
    state = step.before.state
    for row in step.rows:
        target = row.target or state
        yield f"{state}: {row.why}" if target == state else f"{state} -> {target}: {row.why}"
        state = target


def dates(conversation: Conversation) -> str:
    """From its first event to its last, to the minute."""
    first, last = (step.event.at for step in (conversation.steps[0], conversation.steps[-1]))
    if first < UNIX_TIME:
        return f"{clock(first)} to {clock(last)}"
    start, end = clock(first)[:16], clock(last)[:16]
    return f"{start} to {end.removeprefix(start[:11])} UTC"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(plural(count, noun) for noun, count in counts.items() if count or noun != "difference")


def _event(step: Step) -> str:
    event, after = step.event, step.after
    if isinstance(event, Configure):
        return event.type  # its settings are among the notes
    if isinstance(event, Usage):
        share = f" ({event.tokens / after.window:.0%})" if after.window else ""
        return f"usage {event.tokens:,}{share}{', projected' if event.projected else ''}"
    return _call(event) + (f" at {after.size:,} tokens" if after.size and event.type == "turn_ended" else "")


def _call(message: Event | Action) -> str:
    fields = journal.fields(message)
    shown = (
        f"{name}={value:,}" if type(value) is int else f"{name}={value}".lower()
        for name, value in fields.items()
        if name not in ("type", "at") and (value or name not in _SAID_ONLY_IF_SET)
    )
    return " ".join((message.type, *shown))


def _notes(step: Step, last: Snapshot | None) -> list[str]:
    """What a reader must know to follow the moves: the settings, the marks, tasks, and what was ignored."""
    event, after = step.event, step.after
    notes = [JUMP] if step.jumped else []
    new_policy = last is None or (last.policy is not after.policy and last.policy != after.policy)
    if new_policy or isinstance(event, Configure):
        notes.append(f"settings: {_settings(after.policy)}")
    if (last is None or _sizes(last) != _sizes(after) or new_policy) and after.marks.threshold < inf:
        notes.append(_marks(after))
    if bool(after.tasks) != bool(step.before.tasks):
        notes.append("a task is open" if after.tasks else "no task is open any more")
    if isinstance(event, Answered | Finished) and not step.rows:
        notes.append("ignored: that ticket is not open")
    if isinstance(event, Usage) and event.tokens and after.reading == "void":
        notes.append("ignored: no turn has run since the compaction")
    if isinstance(event, Prompted) and not step.rows and after.state == "compacting":
        notes.append("the prompt waits: this compaction does not give way")
    if isinstance(event, TurnEnded) and after.ending and _put_off(after):
        notes.append(_ENDINGS[after.ending])
    return notes


def _put_off(snapshot: Snapshot) -> bool:
    return snapshot.state in ("pending-task", "scheduled") and not guards.at_a_break(snapshot)


def _sizes(snapshot: Snapshot) -> tuple[int, int, int]:
    return snapshot.window, snapshot.max_output, snapshot.host_limit


def _settings(policy: Policy) -> str:
    own = asdict(policy, filter=lambda field, value: value != field.default)
    return " ".join(f"{name}={value}".lower() for name, value in own.items()) or "the defaults"


def _marks(snapshot: Snapshot) -> str:
    marks = snapshot.marks
    why = say("en", f"why_{marks.source}", ceiling=marks.ceiling)
    sizes = {"urgent": marks.urgent, "ceiling": marks.ceiling, "window": snapshot.window or inf}
    others = ", ".join(f"{name} {size:,.0f}" for name, size in sizes.items() if size < inf)
    ignored = f"; the setting of {marks.ignored:,} is not under the ceiling" if marks.ignored else ""
    return f"threshold {marks.threshold:,.0f}: {why}; {others}{ignored}"
