"""The Python that a plugin starts: its command, whether it will last, and whether it answers."""

import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import idlecompact
from idlecompact.fsm.checks import InvalidInput

TIMEOUT = 30
DURABLE = "install it with `uv tool install` or `pipx install`, then try again"


def command() -> list[str]:
    # A host runs in the user's projects, whose modules must not shadow ours. -I would also hide
    # a `pip install --user`, so outside a virtual environment its other two parts stand in.
    isolation = ["-E", "-P"] if site.ENABLE_USER_SITE else ["-I"]
    return [sys.executable, *isolation, "-m", "idlecompact", "serve"]


def check_durable(plugin: Path) -> None:
    """Refuse a Python environment that is likely to vanish before the plugin that points at it."""
    prefix = Path(sys.prefix).resolve()
    if (prefix / "pyvenv.cfg").exists() and (prefix.parent / "pyproject.toml").exists():
        return  # a project's own environment lasts as long as the project, wherever that is
    temporary = {Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")}
    if not temporary.isdisjoint(plugin.resolve().parents):
        temporary.clear()  # the plugin will not outlast them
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


def probe(command: list[str]) -> str:
    """Start the engine as the plugin does, put one request to it, and give its version."""
    request = b'{"conversation": "doctor", "at": 0, "type": "status"}\n'
    reply = output(command, "the engine", request).rpartition("\n")[2]
    if not (reply.startswith("{") and '"status"' in reply):
        raise InvalidInput(f"the engine printed {reply[:80]!r} instead of an answer")
    return output([*command[:-1], "--version"], "the engine").rpartition(" ")[2]


def output(command: list[str], name: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT, env=env)
    except FileNotFoundError:
        raise InvalidInput(f"{name} cannot start: {command[0]} is gone") from None
    except OSError as error:
        raise InvalidInput(f"{name} cannot start: {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"{name} gave no answer in {TIMEOUT} s") from None
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InvalidInput(f"{name} exits with code {done.returncode}: {last}")
    return done.stdout.decode(errors="replace").strip()
