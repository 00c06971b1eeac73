"""fsm/ has no I/O, clock or randomness, and knows nothing of the rest of the package."""

import ast
from pathlib import Path

import pytest

from idlecompact import fsm

PURE_MODULES = {
    *("collections.abc", "difflib", "enum", "functools", "json", "math", "operator", "reprlib", "typing"),
    *("attrs", "attrs.validators", "transitions"),
}
IMPURE_BUILTINS = {"open", "print", "input", "breakpoint", "eval", "exec", "__import__", "id", "hash"}


def impurities(source):
    """Each import that is not on the list, each builtin that reaches outside, and each global variable."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names if not _pure(alias.name))
            case ast.ImportFrom(module, _, level) if level or not _pure(module):
                yield module
            case ast.Name(name, ast.Load()) if name in IMPURE_BUILTINS:
                yield name
            case ast.Global(names):
                yield from names


def _pure(module):
    return module in PURE_MODULES or module.split(".")[:2] == ["idlecompact", "fsm"]


@pytest.mark.parametrize("path", sorted(Path(fsm.__file__).parent.rglob("*.py")), ids=lambda path: path.name)
def test_the_core_is_pure(path):
    assert list(impurities(path.read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import time", "time"),
        ("def f():\n from random import random", "random"),
        ("from idlecompact.adapters import texts", "idlecompact.adapters"),
        ("from idlecompact import adapters", "idlecompact"),
        ("from ..adapters import texts", "adapters"),
        ("open('x').read()", "open"),
        ("def f():\n global n", "n"),
    ],
)
def test_the_check_can_fail(source, found):
    assert list(impurities(source)) == [found]
