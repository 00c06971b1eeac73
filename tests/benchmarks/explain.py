"""`replay` and `simulate` at usual and ten times usual size, and what a journal adds to an event.

Times are CPU time in this process, the least of a few runs, so start-up does not hide the growth.
"""

import io
import re
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from idlecompact import fsm
from idlecompact.adapters.journal import Journal
from idlecompact.cli import main
from idlecompact.explain import workload
from tests.benchmarks.rows import row
from tests.explain.rig import Recorder, recording
from tests.explain.test_logs import claude_log, write

TURNS = 400  # a usual journal: about 5,000 events
CONVERSATIONS = 50  # a usual set of recordings: about 13,000 steps
LINEAR = "at most 12"


def _least(call, runs):
    times = []
    for _ in range(runs):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def _command(*args):
    with redirect_stdout(io.StringIO()):
        assert main([str(arg) for arg in args]) == 0


def _journal(folder, scale):
    path = folder / f"journal-{scale}.jsonl"
    Recorder(Journal(path, max_bytes=2**30)).work(TURNS * scale)
    return path


def _recordings(folder, scale):
    (folder := folder / f"recordings-{scale}").mkdir()
    for number, conversation in enumerate(workload.synthetic(CONVERSATIONS * scale, 0, 200_000)):
        size = conversation.prompt
        turns = [[size := size + growth for growth in turn.growth] for turn in conversation.turns]
        recording(folder / f"{number}.jsonl", *turns)
    return folder


def _logs(folder, scale):
    """100 MB of Claude Code's logs for each unit of `scale`, at 5 kB a record."""
    (folder := folder / f"logs-{scale}").mkdir()
    records = [each if isinstance(each, int) else each | {"text": "x" * 5_000} for each in claude_log(100)]
    text = write(folder / "0.jsonl", records).read_text()
    for number in range(1, 38 * scale):  # with ids of its own, or it would be taken for a branch
        (folder / f"{number}.jsonl").write_text(text.replace('"id": "', f'"id": "{number}-'))
    return folder


def _peak_megabytes(folder):
    """From the child's own record: its `ru_maxrss` would start at this process's size."""
    program = "from idlecompact.cli import main; main(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", program, "simulate", folder], text=True)
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def _lines(path):
    return sum(file.read_bytes().count(b"\n") for file in (path.iterdir() if path.is_dir() else [path]))


def _scaling(what, inputs, *flags):
    usual, large = (_least(partial(_command, what.split()[0], path, *flags), 3) for path in inputs)
    return row(
        f"s for {what}: {_lines(inputs[1]):,} lines against {_lines(inputs[0]):,}", large, usual, LINEAR
    )


def _recording_cost(folder):
    before, event = fsm.Snapshot(), fsm.Usage(1, 1000, 200_000)
    record = partial(Journal(folder / "cost.jsonl").record, "a", before, event, *fsm.step(before, event))
    calls = record, partial(fsm.step, before, event)
    ours, peer = (_least(lambda call=call: [call() for _ in range(2000)], 3) / 2000 for call in calls)
    return row("µs to write an event to the journal: its `step`", ours * 1e6, peer * 1e6)


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        journals = [_journal(folder, scale) for scale in (1, 10)]
        recordings = [_recordings(folder, scale) for scale in (1, 10)]
        logs = [_logs(folder, scale) for scale in (1, 10)]
        return [
            _scaling("replay", journals),
            _scaling("replay --html", journals, "--html"),
            _scaling("simulate on a journal", journals),
            _scaling("simulate on recordings", recordings),
            _scaling("simulate on 1 GB and 100 MB of logs", logs),
            row("MB of memory for those logs", *map(_peak_megabytes, reversed(logs))),
            _recording_cost(folder),
        ]
