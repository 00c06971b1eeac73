"""Put the plugin into a DSH home, and take it out again."""

import contextlib
import json
from pathlib import Path

from idlecompact.adapters.dsh import _engine
from idlecompact.adapters.dsh._home import Home, write
from idlecompact.adapters.dsh._patch import PatchFile
from idlecompact.adapters.dsh._rows import conflicts
from idlecompact.fsm.checks import InvalidInput


def shipped() -> dict[str, bytes]:
    """The plugin's files as this package holds them."""
    files = sorted(Path(__file__).parent.glob("plugin/*"))
    return {file.name: file.read_bytes() for file in files if file.suffix in (".mjs", ".json")}


def install(home: Home) -> None:
    """Every check comes before the first write, and the row comes last: DSH never sees half a plugin."""
    _engine.check_durable(home)
    patch = PatchFile.read(home.patch).with_row(home.entry.as_uri())
    if found := conflicts(home, patch):
        raise InvalidInput(found[0])
    files = shipped() | {home.engine.name: json.dumps(_engine.description(), indent=2).encode() + b"\n"}
    home.plugin.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        write(home.plugin / name, data)
    for file in _installed(home):
        if file.name not in files:
            file.unlink()
    patch.save()


def uninstall(home: Home) -> bool:
    """Whether there was anything to remove. A journal or config file in the plugin's folder stays."""
    patch, files = PatchFile.read(home.patch), _installed(home)
    if patch.ours():
        patch.without_row().save()
    for file in files:
        file.unlink()
    with contextlib.suppress(OSError):  # missing, or not empty
        home.plugin.rmdir()
    return bool(patch.ours() or files)


def _installed(home: Home) -> list[Path]:
    names = {*shipped(), home.engine.name}
    return [file for file in home.plugin.glob("*") if file.name in names or file.suffix == ".mjs"]
