"""The code imports only what docs/architecture.md allows."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import idlecompact

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
ALLOWED = {
    folder: set(re.findall(r"`([^`]+)`", others))
    for folder, others in re.findall(r"^\| `([^`]+)` \|[^|]*\|(.*)\|$", PAGE, re.MULTILINE)
}
ANYWHERE = {*sys.stdlib_module_names, "attrs", "fsm"}


def folder_of(parts):
    """Of a module in the package, from its name without `idlecompact`."""
    return "/".join(parts[:2]) if parts[0] == "adapters" else parts[0]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top, *rest = (f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name).split(
                    "."
                )
                if top != "idlecompact":
                    yield top
                elif rest:
                    yield "idlecompact" if rest[0] in idlecompact.__all__ else folder_of(rest)


def test_each_folder_imports_only_what_the_table_says():
    found = defaultdict(set)
    for base, pattern in (
        (ROOT, "fsm/**/*.py"),
        (ROOT, "adapters/**/*.py"),
        *((ROOT / "src/idlecompact", f"{name}/**/*.py") for name in ("cli", "explain", "testing")),
    ):
        for path in base.glob(pattern):
            folder = folder_of(path.relative_to(base).with_suffix("").parts)
            found[folder] |= set(imported(path)) - ANYWHERE - {folder}
    del found["adapters/__init__"]
    assert found.keys() == ALLOWED.keys()
    assert {folder: extra for folder in found if (extra := found[folder] - ALLOWED[folder])} == {}


def test_importing_the_package_loads_the_machine_alone():
    program = "import sys; before = set(sys.modules); import idlecompact; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("idlecompact.")}
    others = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert ours == {"fsm"}
    assert others <= {"idlecompact", "attr", "attrs", "transitions", "six"}
