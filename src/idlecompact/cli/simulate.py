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
from idlecompact.explain import lines, peers, simulation, workload
from idlecompact.explain.timeline import counted
from idlecompact.fsm import checks

CAVEAT = """\
"In a turn" counts summaries that replace the history between two steps of a turn. Waiting is the
time that the user spends on summaries. Cost is in millions of input tokens at the list price, with
prompt caching. Tasks, questions and what a summary loses are not modelled."""
_COLUMNS = {
    "policy": "policy",
    "compactions": "summaries",
    "interruptions": "in a turn",
    "trims": "trims",
    "called_off": "called off",
    "wait_seconds": "waiting (s)",
}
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
    contenders = peers.contenders(args.threshold or peers.THRESHOLDS)
    if args.paths:
        conversations = _load(args.paths)
    else:
        conversations = workload.synthetic(args.conversations, args.seed, args.window or simulation.WINDOW)
    progress = tqdm(conversations, "Simulating", unit=" conversations", leave=False, disable=None)
    results = simulation.simulate(progress, contenders, args.window, args.compaction_seconds)
    joined = [workload.end_to_end(conversations)]
    in_dsh = simulation.simulate(joined, peers.DSH, peers.DSH_WINDOW, args.compaction_seconds)

    turns = [turn for conversation in conversations for turn in conversation.turns]
    report = {
        "simulation": True,
        "workload": "recorded" if args.paths else f"synthetic, seed {args.seed}",
        "conversations": len(conversations),
        "turns": len(turns),
        "steps": sum(len(turn.growth) for turn in turns),
        "windows": sorted({args.window or each.window or simulation.WINDOW for each in conversations}),
        "compaction_seconds": args.compaction_seconds,
        "results": _rows(results),
        "dsh_results": _rows(in_dsh),
    }
    print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode() if args.json else _table(report))
    return 0


def _load(paths: list[Path]) -> list[workload.Conversation]:
    skipped: list[lines.BadLine] = []
    conversations = workload.load(paths, skipped.append)
    for line in lines.summary(skipped):
        print(f"idlecompact: {plain(line, 2000)}", file=sys.stderr)
    return conversations


def _rows(results: dict[simulation.Contender, simulation.Totals]) -> list[dict[str, Any]]:
    return [
        {"key": each.key, "policy": each.label, **{name: round(n) for name, n in asdict(totals).items()}}
        for each, totals in results.items()
    ]


def _grid(rows: list[dict[str, Any]]) -> str:
    cells = [[*(row[name] for name in _COLUMNS), row["cost"] / 1e6] for row in rows]
    return tabulate(cells, [*_COLUMNS.values(), "cost"], intfmt=",", floatfmt=",.1f")


def _table(report: dict[str, Any]) -> str:
    sizes = counted({noun: report[f"{noun}s"] for noun in ("conversation", "turn", "step")})
    windows = " or ".join(f"{window:,}" for window in report["windows"])
    return (
        f"A simulation, not a measurement: {sizes} ({report['workload']}).\n"
        f"The window is {windows} tokens, and a compaction takes {report['compaction_seconds']:g} s.\n\n"
        f"{_grid(report['results'])}\n\n"
        f"In DSH, whose window is {peers.DSH_WINDOW:,} tokens, with the conversations laid end to end:\n\n"
        f"{_grid(report['dsh_results'])}\n\n{CAVEAT}"
    )
