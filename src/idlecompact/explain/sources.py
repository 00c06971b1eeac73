"""Finds and reads what `simulate` is given: hosts' logs, journals and recordings, told apart by content."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from attrs import define, field

from idlecompact.adapters import journal
from idlecompact.explain import lines
from idlecompact.explain.lines import BadLine, Line
from idlecompact.explain.logs import LOGS, Log
from idlecompact.explain.workload import Builder, Conversation
from idlecompact.fsm import Closed, InvalidInput, Restarted, TurnEnded, TurnStarted, Usage, checks

ENDINGS = (".jsonl", ".jsonl.zst", ".jsonl.zstd")

Warn = Callable[[BadLine], object]
Progress = Callable[[list[list[Path]]], Iterable[list[Path]]]


def load(paths: Iterable[Path], warn: Warn, progress: Progress = iter) -> list[Conversation]:
    """What is skipped goes to `warn`. A bad journal or recording raises, and so does the only file."""
    sources, seen = _sources(paths), set[int]()
    found: list[Conversation] = []
    for parts in progress(sources):
        source = chain.from_iterable(map(lines.read, parts))
        head: list[Line | BadLine] = []
        try:
            kind = _kind(source, head)
            if kind:
                found += _read_log(kind(seen), chain(head, source), warn)
                continue
        except (InvalidInput, OSError) as error:
            if len(sources) == 1:
                raise
            warn(BadLine(parts[-1], 0, f"skipped: {str(error).removeprefix(f'{parts[-1]}:').strip()}"))
        else:
            found += _read_own(_good(chain(head, source), warn))
    found = [each for each in found if each.prompt and not all(turn.repeated for turn in each.turns)]
    if not found:
        raise InvalidInput("the files hold no turn with a measured step, so there is nothing to simulate")
    return found


def _sources(paths: Iterable[Path]) -> list[list[Path]]:
    """Each file once, however often it is named, and a journal's rotated part with its journal."""
    files: dict[Path, list[Path]] = {}
    for path in map(_place, paths):
        inside = [path]
        if path.is_dir():
            inside = sorted(file for file in path.rglob("*.jsonl*") if file.name.endswith(ENDINGS))
            if not inside:
                raise InvalidInput(f"{path} holds no .jsonl file")
        files |= {file.resolve(): lines.parts(file) for file in inside}
    rotated = {part.resolve() for parts in files.values() for part in parts[:-1]}
    return [parts for file, parts in files.items() if file not in rotated]


def _place(path: Path) -> Path:
    """A host's name stands for its logs, unless a file has that name."""
    host = "claude-code" if str(path) == "claude" else str(path)
    if path.exists() or journal.previous(path).exists():
        return path
    if host not in LOGS:
        raise InvalidInput(f"{path} is no file or folder, and none of the hosts {', '.join(LOGS)}")
    if not (folder := LOGS[host].folder()).is_dir():
        raise InvalidInput(f"{host} has no logs in {folder}; set {LOGS[host].home[0]}, or name the folder")
    return folder


def _kind(source: Iterator[Line | BadLine], head: list[Line | BadLine]) -> type[Log] | None:
    """Whose log it is; None for a journal, a recording or nothing. `head` gets the lines to read again."""
    for line in source:
        if isinstance(line, BadLine):
            if len(head) < 100:
                head.append(line)
        elif kind := next((log for log in LOGS.values() if log.wrote(line.data)), None):
            head[:] = [*(each for each in head if isinstance(each, BadLine)), line]
            return kind
        elif journal.KEY in line.data or "kind" in line.data:
            head.append(line)
            return None
        elif not head:
            head.append(line)
    match head:
        case [BadLine(cut_off=False) as bad, *_]:
            raise InvalidInput(str(bad))
        case [Line() as line, *_]:
            raise InvalidInput(f"{line.path}: it is no journal, recording or log of {', '.join(LOGS)}")
    return None


def _read_log(log: Log, source: Iterable[Line | BadLine], warn: Warn) -> list[Conversation]:
    for line in source:
        if isinstance(line, Line):
            log.take(line.data)
        else:
            warn(line)
    return log.finish()


def _good(source: Iterable[Line | BadLine], warn: Warn) -> Iterator[Line]:
    """A journal may go on after a crash. A recording has one writer, so only its last line can be cut off."""
    cut = None
    for line in source:
        if isinstance(line, Line):
            if cut and journal.KEY not in line.data:
                raise InvalidInput(f"{cut.path}:{cut.number}: the line is cut off, but is not the last")
            yield line
        elif line.cut_off:
            cut = cut or line
            warn(line)
        else:
            raise InvalidInput(str(line))


def _read_own(source: Iterator[Line]) -> list[Conversation]:
    if (first := next(source, None)) is None:
        return []
    take = _take_journal if journal.KEY in first.data else _take_recording
    builders: defaultdict[str, Builder] = defaultdict(Builder)
    for line in chain([first], source):
        try:
            take(line, builders)
        except InvalidInput as error:
            raise InvalidInput(str(line.bad(error))) from None
    return [conversation for builder in builders.values() for conversation in builder.finish()]


def _whole(value: Any) -> Any:
    """A data frame with gaps saves its counts as 1200.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@define
class _Row:
    """One line of a recording."""

    t: float = field(validator=checks.seconds)
    kind: str = field(validator=checks.one_of("user", "step", "turn_end", "compaction"))
    tokens: int = field(converter=_whole, validator=checks.count)


def _take_recording(line: Line, builders: defaultdict[str, Builder]) -> None:
    data, builder = line.data, builders[""]
    fields: Any = data.get("t"), data.get("kind"), data.get("tokens") if data.get("kind") == "step" else 0
    row = _Row(*fields)
    builder.now = row.t
    match row.kind:
        case "step":
            builder.step(row.tokens)
        case "user":
            builder.start(row.t)
        case "turn_end":
            builder.end(row.t)
        case _:
            builder.compact()


def _take_journal(line: Line, builders: defaultdict[str, Builder]) -> None:
    event, before = lines.event(line), line.data["before"]
    after = before | line.data["changed"]
    builder = builders[line.data["conversation"]]
    builder.now = event.at
    builder.reopened |= "now" not in before  # a snapshot that has seen no event
    live = after.get("reading", "live") == "live"
    match event:
        case TurnStarted() if before.get("turn", "idle") == "idle":
            builder.start(event.at)
        case TurnEnded() | Restarted() | Closed():
            builder.end(event.at)
        case Usage(tokens=tokens) if tokens and live:
            turns = builder.current.turns
            if after.get("turn", "idle") != "idle":
                builder.read(tokens, event.projected)
            elif turns and not turns[-1].growth:  # this host measures only once the turn has ended
                builder.step(tokens)
        case _ if not live and before.get("reading", "live") == "live":
            builder.compact()
    if (window := after.get("window")) and window != builder.current.window:
        builder.current.window = Usage(0, 0, window).window or 0  # refuses one that is no size
