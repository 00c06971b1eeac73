"""`idlecompact simulate`."""

import argparse
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import orjson
from attrs import asdict
from tabulate import tabulate
from tqdm import tqdm

from idlecompact.adapters.texts import plain
from idlecompact.explain import lines, peers, simulation, sources, workload
from idlecompact.explain.timeline import counted
from idlecompact.fsm import checks

T = TypeVar("T")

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
        metavar="HOST_OR_PATH",
        help=f"{', '.join(peers.HOSTS)}, or logs, journals or recordings (default: synthetic)",
    )
    add("--threshold", action="append", type=float, metavar="RATIO", help="one to try; may be repeated")
    add("--window", type=int, metavar="TOKENS", help=f"default: the source's own, or {simulation.WINDOW}")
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
    report = {
        "simulation": True,
        "workload": "recorded" if args.paths else f"synthetic, seed {args.seed}",
        "compaction_seconds": args.compaction_seconds,
        **_sizes(conversations, args),
    }
    if others := [each for each in conversations if not each.host]:
        joined = [workload.end_to_end(others)]
        in_dsh = simulation.simulate(joined, peers.DSH, peers.DSH_WINDOW, args.compaction_seconds)
        report |= {**_compare(others, contenders, args), "dsh_results": _rows(in_dsh)}
    hosts = {host: [each for each in conversations if each.host == host] for host in peers.HOSTS}
    report["hosts"] = [_in_host(host, logs, args) for host, logs in hosts.items() if logs]
    print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode() if args.json else _table(report))
    return 0


def _load(paths: list[Path]) -> list[workload.Conversation]:
    skipped: list[lines.BadLine] = []
    try:
        return sources.load(paths, skipped.append, partial(_progress, "Reading", "files"))
    finally:
        for line in lines.summary(skipped):
            print(f"idlecompact: {plain(line, 2000)}", file=sys.stderr)


def _progress(doing: str, unit: str, items: list[T]) -> Iterable[T]:
    return tqdm(items, doing, unit=f" {unit}", leave=False, disable=None)


def _sizes(conversations: list[workload.Conversation], args: argparse.Namespace) -> dict[str, Any]:
    turns = [turn for conversation in conversations for turn in conversation.turns if not turn.repeated]
    return {
        "conversations": len(conversations),
        "turns": len(turns),
        "steps": sum(len(turn.growth) for turn in turns),
        "windows": sorted({args.window or each.window or simulation.WINDOW for each in conversations}),
    }


def _compare(
    conversations: list[workload.Conversation],
    contenders: list[simulation.Contender],
    args: argparse.Namespace,
) -> dict[str, Any]:
    progress = _progress("Simulating", "conversations", conversations)
    results = simulation.simulate(progress, contenders, args.window, args.compaction_seconds)
    return {"results": _rows(results), "advice": peers.advice(results)}


def _in_host(host: str, logs: list[workload.Conversation], args: argparse.Namespace) -> dict[str, Any]:
    sizes = _sizes(logs, args)
    contenders = peers.in_host(host, args.threshold or peers.THRESHOLDS, sizes["windows"])
    names = "compactions", "interruptions", "wait_seconds"
    happened = {name: round(sum(getattr(each, name) for each in logs)) for name in names}
    return {"host": host, **sizes, "happened": happened, **_compare(logs, contenders, args)}


def _rows(results: dict[simulation.Contender, simulation.Totals]) -> list[dict[str, Any]]:
    return [
        {"key": each.key, "policy": each.label, **{name: round(n) for name, n in asdict(totals).items()}}
        for each, totals in results.items()
    ]


def _grid(rows: list[dict[str, Any]]) -> str:
    cells = [[*map(row.get, _COLUMNS), row["cost"] / 1e6 if "cost" in row else None] for row in rows]
    return tabulate(cells, [*_COLUMNS.values(), "cost"], intfmt=",", floatfmt=",.1f")


def _counts(sizes: dict[str, Any]) -> str:
    return counted({noun: sizes[f"{noun}s"] for noun in ("conversation", "turn", "step")})


def _table(report: dict[str, Any]) -> str:
    windows = " or ".join(f"{window:,}" for window in report["windows"])
    parts = [
        f"A simulation, not a measurement: {_counts(report)} ({report['workload']}).\n"
        f"The window is {windows} tokens, and a compaction takes {report['compaction_seconds']:g} s."
    ]
    if "results" in report:
        in_dsh = (
            f"In DSH, whose window is {peers.DSH_WINDOW:,} tokens, with the conversations laid end to end:"
        )
        parts += _grid(report["results"]), report["advice"], in_dsh, _grid(report["dsh_results"])
    for each in report["hosts"]:
        rows = [{"policy": "what really happened", **each["happened"]}, *each["results"]]
        parts += f"{peers.HOSTS[each['host']][0]}: {_counts(each)}.", _grid(rows), each["advice"]
    return "\n\n".join((*parts, CAVEAT))
