"""Puts the plugin into the folder from which Claude Code loads plugins that come from no marketplace."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from idlecompact.adapters.install import DropIn, Finding

SOURCE = Path(__file__).parent / "plugin"
NAME = "idlecompact@skills-dir"


def _obstacles(settings: dict[str, Any], path: Path) -> Iterator[Finding]:
    if settings.get("enabledPlugins", {}).get(NAME) is False:
        yield Finding("problem", f"{path} turns the plugin off; run `claude plugin enable {NAME}`")
    if settings.get("disableAllHooks") is True:
        yield Finding("problem", f"{path} sets disableAllHooks, and the plugin is made of hooks; remove it")


_CLAUDE = DropIn(
    "claude-code",
    "Claude Code",
    "claude",
    ("2.1.358",),
    "CLAUDE_CONFIG_DIR",
    "~/.claude",
    "skills/idlecompact",
    SOURCE,
    _obstacles,
)
install, uninstall, examine, present = _CLAUDE.install, _CLAUDE.uninstall, _CLAUDE.examine, _CLAUDE.present
