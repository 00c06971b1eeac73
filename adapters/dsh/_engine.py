"""The Python that the plugin starts: its command, whether it will last, and whether it answers."""

import json
import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import idlecompact
from idlecompact.adapters.dsh._home import Home
from idlecompact.adapters.texts import say
from idlecompact.fsm.checks import InvalidInput

TIMEOUT = 30
DURABLE = "install it with `uv tool install` or `pipx install`, then run `idlecompact dsh install`"


def description() -> dict[str, object]:
    """The content of engine.json."""
    # DSH runs in the user's projects, whose modules must not shadow ours. -I would also hide
    # a `pip install --user`, so outside a virtual environment its other two parts stand in.
    isolation = ["-E", "-P"] if site.ENABLE_USER_SITE else ["-I"]
    return {
        "command": [sys.executable, *isolation, "-m", "idlecompact", "serve"],
        "version": metadata.version("idlecompact"),
        "toolDescription": {"en": say("en", "tool_description"), "zh": say("zh", "tool_description")},
    }


def check_durable(home: Home) -> None:
    """Refuse a Python environment that is likely to vanish while DSH still points at it."""
    prefix = Path(sys.prefix).resolve()
    if (prefix / "pyvenv.cfg").exists() and (prefix.parent / "pyproject.toml").exists():
        return  # a project's own environment lasts as long as the project, wherever that is
    temporary = {Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")}
    if not temporary.isdisjoint(home.path.resolve().parents):
        temporary.clear()  # the home will not outlast them
    for place in (prefix, Path(idlecompact.__file__).resolve().parent):
        for folder in place.parents:
            # uv and pipx tag their caches. uv also tags each environment, lasting or not.
            cache = (folder / "CACHEDIR.TAG").exists() and not (folder / "pyvenv.cfg").exists()
            if cache or folder in temporary:
                raise InvalidInput(
                    f"idlecompact is running from a throwaway environment: {place} is in the "
                    f"{'cache' if cache else 'temporary'} folder {folder}, "
                    f"and the plugin would stop when that is cleared; {DURABLE}"
                )


def check_answers(command: list[str], row: Mapping[str, object] | None = None) -> None:
    """Start the engine as the plugin does, and put one request to it."""
    request = b'{"conversation": "doctor", "at": 0, "type": "status"}\n'
    arguments = [*command, "--dsh-row", json.dumps(row or {})]
    try:
        done = subprocess.run(arguments, input=request, capture_output=True, timeout=TIMEOUT)
    except FileNotFoundError:
        raise InvalidInput(f"the engine's Python is gone: {command[0]}") from None
    except OSError as error:
        raise InvalidInput(f"the engine's Python cannot be run: {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"the engine gave no answer in {TIMEOUT} s: {command[0]}") from None
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InvalidInput(f"the engine exits with code {done.returncode}: {last}")
    first = done.stdout.partition(b"\n")[0]
    if not (first.startswith(b"{") and b'"state"' in first):
        raise InvalidInput(f"the engine printed {first[:80].decode(errors='replace')!r} instead of an answer")
