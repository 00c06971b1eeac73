"""Runs the benchmarks: `python -m tests.benchmarks [NAME...]`. Each ratio comes from one run.

A module here with `measure()` is the benchmark of its name, and one with `side_by_side()` is NAME-waiting.
"""

import argparse
import re
from importlib import import_module
from pathlib import Path

from tabulate import tabulate

import tests.conftest  # noqa: F401 - turns the hosts' telemetry off

SUFFIXES = {"measure": "", "side_by_side": "-waiting"}
BENCHMARKS = {  # found without importing them, since each loads its host
    path.stem.replace("_", "-") + suffix: (path.stem, function)
    for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
    for function, suffix in SUFFIXES.items()
    if re.search(rf"^def {function}\(", path.read_text(encoding="utf-8"), re.MULTILINE)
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
