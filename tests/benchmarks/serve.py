"""`idlecompact serve` against a Python child that only parses and echoes JSON. Memory is read from /proc."""

import json
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from tests.benchmarks.machine import conversation
from tests.benchmarks.rows import row

SERVE = ["-m", "idlecompact", "serve"]
ECHO = ["-c", "import json, sys\nfor line in sys.stdin: print(json.dumps(json.loads(line)), flush=True)"]
BARE = ["-c", "print(input())"]


def child(args):
    return subprocess.Popen([sys.executable, "-I", *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def line(name, event):
    fields = {
        key: value for key, value in event.to_dict().items() if value not in (None, False) or key == "at"
    }
    return json.dumps({"conversation": name, **fields}).encode() + b"\n"


def exchange(process, lines):
    start = time.perf_counter()
    process.stdin.write(b"".join(lines))
    process.stdin.flush()
    replies = [process.stdout.readline() for _ in lines]
    spent = time.perf_counter() - start
    assert all(reply.startswith(b'{"conversation"') for reply in replies), replies
    return spent


def first_reply(args, request):
    start = time.perf_counter()
    with child(args) as process:
        exchange(process, [request])
        return (time.perf_counter() - start) * 1e3


def feed(process, lines):
    """Send them in batches small enough for a pipe, and give the child's resident megabytes."""
    lines = iter(lines)
    while batch := list(islice(lines, 50)):
        exchange(process, batch)
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def measure():
    events = conversation(2000)
    lines = [line("a", event) for event in events]
    starts = [(first_reply(SERVE, lines[0]), first_reply(BARE, lines[0])) for _ in range(15)]

    ours, echo = [], []
    with child(SERVE) as server, child(ECHO) as echoer:
        for start in range(0, len(lines), 500):
            ours += [exchange(server, [each]) * 1e6 for each in lines[start : start + 500]]
            echo += [exchange(echoer, [each]) * 1e6 for each in lines[start : start + 500]]

    with child(SERVE) as server:
        empty = feed(server, lines[:1])
        full = feed(server, (line(f"c{n}", event) for n in range(100_000) for event in events[:3]))
    with child(SERVE) as server:
        stream = cycle([line(f"c{n}", event) for event in events[:1000] for n in range(100)])
        early, late = feed(server, islice(stream, 100_000)), feed(server, islice(stream, 900_000))

    return [
        row(
            "ms to the first reply: a bare interpreter",
            *map(median, zip(*starts, strict=True)),
            "within 150 ms",
        ),
        row("µs a round trip: a JSON echo", median(ours), median(echo), "under 2"),
        row("MB with 100,000 conversations: with one", full, empty, ""),
        row("MB after a million events: after 100,000", late, early, "flat"),
    ]
