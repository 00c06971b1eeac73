"""Runs each step of a journal through the machine again, and compares the result with the record."""

from pathlib import Path
from typing import Any

import orjson
from attrs import Factory, define

from idlecompact.adapters import journal
from idlecompact.explain import format_1, lines
from idlecompact.explain.lines import BadLine, Line
from idlecompact.fsm import Action, Event, InvalidInput, Report, Snapshot, TurnStarted, trace
from idlecompact.fsm.rows import Row

_BLANK = {name: value for name, value in Snapshot().to_dict().items() if name != "policy"} | {"tasks": 0}


@define
class Step:
    """One event as it was recorded, and what the machine makes of it now."""

    path: Path
    number: int
    before: Snapshot
    event: Event
    after: Snapshot
    actions: tuple[Action, ...]
    rows: tuple[Row, ...]
    differences: tuple[str, ...]
    jumped: bool  # it does not start where the conversation's last line ended

    @property
    def compacted(self) -> bool:
        return any(isinstance(action, Report) and action.kind == "compacted" for action in self.actions)


@define
class Conversation:
    name: str
    steps: list[Step] = Factory(list)
    facts: dict[str, Any] | None = None  # as recorded after the last step

    def counts(self) -> dict[str, int]:
        return {
            "event": len(self.steps),
            "turn": sum(isinstance(s.event, TurnStarted) and s.before.turn == "idle" for s in self.steps),
            "compaction": sum(step.compacted for step in self.steps if step.actions),
            "difference": sum(bool(step.differences) for step in self.steps),
        }


@define
class Replay:
    path: Path
    conversations: dict[str, Conversation] = Factory(dict)
    bad_lines: list[BadLine] = Factory(list)

    @property
    def differing(self) -> list[Step]:
        return [step for each in self.conversations.values() for step in each.steps if step.differences]


def replay(path: Path, only: str | None = None) -> Replay:
    """Replay a journal, its rotated part first. Each step starts from the facts that its line gives."""
    result = Replay(path)
    is_journal = False
    for part in lines.parts(path):
        for line in lines.read(part):
            if isinstance(line, BadLine):
                result.bad_lines.append(line)
                continue
            is_journal = is_journal or journal.KEY in line.data
            try:
                _add(result.conversations, line, only)
            except InvalidInput as error:
                result.bad_lines.append(line.bad(error))
    if not is_journal and (bad := next((line for line in result.bad_lines if not line.cut_off), None)):
        raise InvalidInput(f"{bad}; nothing in the file is from a journal")
    return result


def _add(conversations: dict[str, Conversation], line: Line, only: str | None) -> None:
    event, data = lines.event(line), line.data
    name = data["conversation"]
    if only is not None and name != only:
        return
    conversation = conversations.get(name) or Conversation(name)
    last = conversation.steps[-1] if conversation.steps else None
    facts = _BLANK | data["before"]
    follows = facts == conversation.facts
    if last and follows and not last.differences and data["settings"] == journal.settings(last.after.policy):
        before = last.after  # the usual case, and far cheaper than checking every fact again
    else:
        before = Snapshot.from_dict(
            facts | {"policy": data["settings"], "tasks": lines.tasks(facts["tasks"])}
        )

    after, actions, rows = trace(before, event)
    if data[journal.KEY] == 1:
        after, actions = format_1.step(after, actions, data["actions"])
    changed, done = journal.changes(before, after), [journal.fields(action) for action in actions]
    differences: tuple[str, ...] = ()
    if changed != data["changed"] or done != data["actions"]:
        recorded = facts | data["changed"] | {"actions": data["actions"]}
        differences = _differences(recorded, facts | changed | {"actions": done})
    jumped = last is not None and not follows and last.event.type != "closed"
    conversation.steps.append(
        Step(line.path, line.number, before, event, after, actions, rows, differences, jumped)
    )
    conversation.facts = facts | data["changed"]
    conversations[name] = conversation


def _differences(recorded: dict[str, Any], replayed: dict[str, Any]) -> tuple[str, ...]:
    return tuple(
        f"{name}: recorded {_json(value)}, replayed {_json(replayed.get(name))}"
        for name, value in recorded.items()
        if value != replayed.get(name)
    )


def _json(value: object) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # it reads deeper nesting than it writes
        return "a value nested too deeply"
