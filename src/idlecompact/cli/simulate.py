"""`idlecompact simulate`."""

import argparse
import sys
from pathlib import Path
from typing import Any

import orjson
from attrs import asdict
from tabulate import tabulate
from tqdm import tqdm

from idlecompact.adapters.texts import plain
from idlecompact.explain import lines, simulation, workload
from idlecompact.explain.timeline import counted
from idlecompact.fsm import checks

CAVEAT = """\
An interruption is a compaction between two steps of a turn. Waiting is the time that the
user spends on compactions. Tasks, questions and what a summary loses are not modelled."""
_RANGES = {"window": (1_000, 20_000_000), "compaction_seconds": (0, 3_600), "conversations": (1, 100_000)}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE_OR_DIR",
        help="journals or recordings (default: synthetic)",
    )
    add("--threshold", action="append", type=float, metavar="RATIO", help="one to try; may be repeated")
    add("--window", type=int, metavar="TOKENS", help=f"default: a journal's own, or {simulation.WINDOW}")
    add(
        "--compaction-seconds",
        type=float,
        default=simulation.COMPACTION_SECONDS,
        metavar="S",
        help="how long a compaction takes (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the synthetic workload (default: %(default)s)")
    add("--conversations", type=int, default=100, metavar="N", help="synthetic ones (default: %(default)s)")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    for name, (least, most) in _RANGES.items():
        if (value := getattr(args, name)) is not None and not least <= value <= most:
            raise checks.invalid(f"--{name.replace('_', '-')}", value, f"from {least:,} to {most:,}")
    contenders = simulation.contenders(args.threshold or simulation.THRESHOLDS)
    if args.paths:
        conversations = _load(args.paths)
    else:
        conversations = workload.synthetic(args.conversations, args.seed, args.window or simulation.WINDOW)
    progress = tqdm(conversations, "Simulating", unit=" conversations", leave=False, disable=None)
    results = simulation.simulate(progress, contenders, args.window, args.compaction_seconds)

    turns = [turn for conversation in conversations for turn in conversation.turns]
    report = {
        "simulation": True,
        "workload": "recorded" if args.paths else f"synthetic, seed {args.seed}",
        "conversations": len(conversations),
        "turns": len(turns),
        "steps": sum(len(turn.growth) for turn in turns),
        "windows": sorted({args.window or each.window or simulation.WINDOW for each in conversations}),
        "compaction_seconds": args.compaction_seconds,
        "results": [
            {
                "key": each.key,
                "policy": each.label,
                **asdict(totals),
                "wait_seconds": round(totals.wait_seconds),
            }
            for each, totals in results.items()
        ],
    }
    print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode() if args.json else _table(report))
    return 0


def _load(paths: list[Path]) -> list[workload.Conversation]:
    skipped: list[lines.BadLine] = []
    conversations = workload.load(paths, skipped.append)
    for line in lines.summary(skipped):
        print(f"idlecompact: {plain(line, 2000)}", file=sys.stderr)
    return conversations


def _table(report: dict[str, Any]) -> str:
    sizes = counted({noun: report[f"{noun}s"] for noun in ("conversation", "turn", "step")})
    windows = " or ".join(f"{window:,}" for window in report["windows"])
    headers = ("policy", "compactions", "interruptions", "waiting (s)", "tokens sent")
    rows = [list(result.values())[1:] for result in report["results"]]
    return (
        f"A simulation, not a measurement: {sizes} ({report['workload']}).\n"
        f"The window is {windows} tokens, and a compaction takes {report['compaction_seconds']:g} s.\n\n"
        f"{tabulate(rows, headers, intfmt=',')}\n\n{CAVEAT}"
    )
