"""Run `idlecompact dsh` on a scratch home."""

import contextlib
import io
import json

from idlecompact.cli import main

RIVAL = '- insert:\n    - id: auto-compact\n      name: "@deepseek-ai/dsh-auto-compact"\n      config: {}\n'


def dsh(action, home=None):
    """The exit code, and all that was printed."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        code = main(["dsh", action, *(["--home", str(home)] if home else [])])
    return code, printed.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def replace(path, old, new):
    assert old.encode() in path.read_bytes()
    put(path, path.read_bytes().replace(old.encode(), new.encode()))


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def add_rival_bundle(home):
    """What `dsh plugin --profile web add` leaves behind."""
    profile = home / "profiles/web"
    put(profile / "package.json", json.dumps({"dsh": {"profile": {"bundles": ["dsh-auto-compact"]}}}))
    package = profile / "node_modules/dsh-auto-compact"
    put(package / "package.json", json.dumps({"dsh": {"bundle": {"patch": "./bundle.yml"}}}))
    put(package / "bundle.yml", "- insert: [{id: auto-compact, name: dsh-auto-compact}]\n")
