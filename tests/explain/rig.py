"""Writes journals as a host would, and runs the commands."""

import json
import random
from pathlib import Path

from idlecompact import fsm
from idlecompact.adapters.journal import open_journal

FIXTURE = Path(__file__).with_name("format-1.jsonl")
WINDOW = 200_000


class Recorder:
    """One conversation on the real machine, each step written to a journal."""

    def __init__(self, journal, name="a", **settings):
        self.journal = open_journal(journal) if isinstance(journal, Path) else journal
        self.name, self.snapshot, self.now = name, fsm.Snapshot(fsm.Policy(**settings)), 0

    def send(self, kind, *fields, after=1):
        self.now += after
        before, event = self.snapshot, kind(self.now, *fields)
        self.snapshot, actions = fsm.step(before, event)
        self.journal.record(self.name, before, event, self.snapshot, actions)
        return actions

    def turn(self, *sizes, pause=1):
        self.send(fsm.TurnStarted, after=pause)
        for size in sizes:
            self.send(fsm.Usage, size, WINDOW)
        self.send(fsm.TurnEnded)

    def finish(self, tokens=50_000):
        self.send(fsm.Finished, self.snapshot.ticket, "compacted", tokens, after=40)

    def episode(self):
        """Five events: a turn that crosses the threshold, and the compaction after it."""
        self.turn(100_000, 152_000)
        self.finish()

    def work(self, turns, seed=0):
        """Turns of random length, with tasks, questions and rescues."""
        source, size = random.Random(seed), 30_000
        for _ in range(turns):
            self.send(fsm.TurnStarted, after=round(source.lognormvariate(4.7, 1.5), 1))
            self.send(fsm.Tasks, ["a task"] * (source.random() < 0.3), after=0)
            for _ in range(source.randint(1, 16)):
                size += int(min(source.lognormvariate(7.2, 1.3), 60_000))
                if fsm.Pause() in self.send(fsm.Usage, size, WINDOW, after=source.randint(3, 25)):
                    self.send(fsm.Paused)
                    self.finish(size := 62_000)
            self.send(fsm.TurnEnded)
            if self.snapshot.state == "awaiting-confirmation":
                self.send(fsm.Answered, self.snapshot.ticket, source.choice(["yes", "later"]), after=20)
            if self.snapshot.state == "compacting":
                self.finish(size := 62_000)


def recording(path, *turns, pause=100):
    """Write a recording. A turn is a list of step sizes, in which None is a recorded compaction."""
    rows, now = [], 0
    for sizes in turns:
        rows.append({"t": now, "kind": "user", "tokens": 0, "output": 0})
        for size in sizes:
            now += 5
            rows.append({"t": now, "kind": "compaction" if size is None else "step", "tokens": size or 0})
        rows.append({"t": now, "kind": "turn_end", "tokens": 0, "output": 0})
        now += pause
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def edit(path, number, change):
    """Replace a line, or change its object in place."""
    lines = path.read_bytes().splitlines()
    if callable(change):
        change(data := json.loads(lines[number - 1]))
        change = json.dumps(data).encode()
    lines[number - 1] = change
    path.write_bytes(b"\n".join(lines) + b"\n")


RESAVED = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\t\n\n"),
    "no last newline": lambda data: data.rstrip(),
    "all at once": lambda data: b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"),
}
