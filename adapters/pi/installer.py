"""Puts the extension into the folder from which pi loads extensions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from idlecompact.adapters.install import DropIn, Finding

SOURCE = Path(__file__).parent / "plugin"
PLACE = "extensions/idlecompact"


def _obstacles(settings: dict[str, Any], path: Path) -> Iterator[Finding]:
    for entry in settings.get("extensions", []):
        if entry.startswith(("-", "!")) and "idlecompact" in entry:
            yield Finding(
                "problem", f"{path} turns the extension off with {entry!r}; turn it on in `pi config`"
            )
    for package in settings.get("packages", []):
        source = package if isinstance(package, str) else package.get("source", "")
        folder = path.parent / Path(source).expanduser()
        if (folder / "supervisor.mjs").exists() and folder.resolve() != (path.parent / PLACE).resolve():
            yield Finding("note", f"{path} also lists it as the package {source}; keep only one of the two")
    if settings.get("compaction", {}).get("enabled") is False:
        yield Finding(
            "note", f"{path} turns pi's own compaction off, so nothing rescues a turn that overflows"
        )


_PI = DropIn("pi", "pi", "pi", ("1.12.0",), "PI_CODING_AGENT_DIR", "~/.pi/agent", PLACE, SOURCE, _obstacles)
install, uninstall, examine, present = _PI.install, _PI.uninstall, _PI.examine, _PI.present
