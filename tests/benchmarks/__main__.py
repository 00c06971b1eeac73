"""Runs the benchmarks: `python -m tests.benchmarks [NAME...]`. Each ratio comes from one run."""

import argparse
from importlib import import_module

from tabulate import tabulate

import tests.conftest  # noqa: F401 - turns the hosts' telemetry off

BENCHMARKS = {
    "machine": ("machine", "measure"),
    "serve": ("serve", "measure"),
    "pydantic-ai": ("pydantic_ai", "measure"),
    "pydantic-ai-waiting": ("pydantic_ai", "side_by_side"),
    "langchain": ("langchain", "measure"),
    "langchain-waiting": ("langchain", "side_by_side"),
    "dsh": ("dsh", "measure"),
    "explain": ("explain", "measure"),
}
FORMATS = ("", ",.2f", ",.2f", ".3f")

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
names = parser.parse_args().names or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(unknown)}")
for name in names:
    module, function = BENCHMARKS[name]
    rows = getattr(import_module(f"tests.benchmarks.{module}"), function)()
    print(f"\n{name}\n\n{tabulate(rows, headers='keys', tablefmt='github', floatfmt=FORMATS)}", flush=True)
