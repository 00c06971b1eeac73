"""Run mutmut on fsm/, in a scratch copy: `python -m tests.mutation`. See docs/mutation.md."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
TESTS = ["tests/test_scenarios.py", "tests/fsm"]
PYTEST_ARGS = [
    "--ignore=tests/fsm/test_purity.py",  # mutmut adds imports of its own
    "--ignore=tests/fsm/test_every_row_matters.py",  # slow, and only the scenarios again
    "--deselect=tests/fsm/test_machine.py::test_threads_can_share_the_machine",  # the same
    "-pno:hypothesispytest",
]
CONFIG = f"""
[tool.mutmut]
source_paths = ["src"]
only_mutate = ["src/idlecompact/fsm/*"]
pytest_add_cli_args_test_selection = {TESTS}
pytest_add_cli_args = {PYTEST_ARGS}
use_git_change_detection = false
"""
_PROPERTY = re.compile(r"^( *)@property\n( *def (\w+).*\n(?:\1 .*\n|\n)*)", re.MULTILINE)


def copy_project(to):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "src/idlecompact", to / "src/idlecompact", ignore=ignore)  # follows the symlinks
    shutil.copytree(ROOT / "tests", to / "tests", ignore=ignore)
    (to / "pyproject.toml").write_text(CONFIG, encoding="utf-8")
    for path in (to / "src/idlecompact/fsm").glob("*.py"):
        # mutmut skips a decorated function, so a property is spelt out and the cache is taken off.
        source = _PROPERTY.sub(r"\2\1\3 = property(\3)\n\n", path.read_text(encoding="utf-8"))
        source = re.sub(r"@lru_cache.*\n", "", source)
        path.write_text(source, encoding="utf-8")


def mutmut(*args, cwd):
    command = [sys.executable, "-m", "mutmut", *args]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def survives_from_import(name, cwd):
    """mutmut switches a mutant on after the import, which is too late for code that builds the machine."""
    env = {**os.environ, "MUTANT_UNDER_TEST": name, "PYTHONPATH": "src"}
    command = [sys.executable, "-m", "pytest", "-x", *PYTEST_ARGS, *TESTS]
    return subprocess.run(command, cwd=cwd / "mutants", env=env, capture_output=True).returncode == 0


def main():
    with tempfile.TemporaryDirectory() as scratch:
        cwd = Path(scratch)
        copy_project(cwd)
        print("Running mutmut; this takes some minutes.", flush=True)
        mutmut("run", *sys.argv[1:], cwd=cwd)
        results = dict(re.findall(r"(\S+__mutmut_\d+): (.+)", mutmut("results", "--all=true", cwd=cwd)))
        assert survives_from_import("", cwd), "the tests fail with no mutant"
        suspects = [name for name, result in results.items() if result != "killed"]
        survivors = [name for name in suspects if survives_from_import(name, cwd)]
        for name in survivors:
            print(mutmut("show", name, cwd=cwd))
    print(f"{len(results)} mutants, {len(results) - len(survivors)} killed, {len(survivors)} survived")


if __name__ == "__main__":
    main()
