"""A host that loads any plugin found in a folder of its home. Its settings are never written."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from idlecompact.adapters.install._findings import Finding, examine_settings, version_finding
from idlecompact.adapters.install._plugin import Plugin
from idlecompact.adapters.install._python import output
from idlecompact.adapters.wire.config import settings_file
from idlecompact.fsm import InvalidInput


@frozen
class DropIn:
    host: str
    label: str
    program: str
    tested: tuple[str, ...]
    variable: str  # names its home
    usual_home: str
    place: str  # of the plugin, in that home
    source: Path
    obstacles: Callable[[dict[str, Any], Path], Iterator[Finding]]  # in its settings.json, with that path

    def install(self, folder: str | None) -> Iterator[Finding]:
        home, plugin = self._find(folder)
        new = not home.exists()
        plugin.write(plugin.prepare())
        yield Finding("ok", f"Installed in {plugin.folder}. Restart {self.label} to load it.")
        yield Finding("ok", f"Settings go in {settings_file()}.")
        if new:
            cure = f"If {self.label} uses another, set {self.variable} and install again."
            yield Finding("note", f"{home} did not exist before. {cure}")
        yield from self._in_the_way(home)

    def uninstall(self, folder: str | None) -> Iterator[Finding]:
        home, plugin = self._find(folder)
        if not plugin.remove():
            yield Finding("ok", f"Not installed in {home}.")
            return
        with contextlib.suppress(OSError):  # it holds other plugins
            plugin.folder.parent.rmdir()
        yield Finding("ok", f"Removed from {home}. Restart {self.label}.")

    def examine(self, folder: str | None) -> Iterator[Finding]:
        home, plugin = self._find(folder)
        if self.present(folder):
            yield from plugin.examine()
        else:
            yield Finding("problem", f"not installed: there is nothing in {plugin.folder}; {plugin.cure}")
        yield from self._in_the_way(home)
        yield self._version()

    def present(self, folder: str | None) -> bool:
        return bool(self._find(folder)[1].installed())

    def _find(self, folder: str | None) -> tuple[Path, Plugin]:
        home = Path(folder or os.environ.get(self.variable) or self.usual_home).expanduser().absolute()
        return home, Plugin(self.host, self.source, home / self.place)

    def _in_the_way(self, home: Path) -> Iterator[Finding]:
        try:
            yield from examine_settings()
        except (InvalidInput, OSError) as error:
            yield Finding("problem", f"the settings in {settings_file()} are refused: {error}")
        path = home / "settings.json"
        try:
            yield from self.obstacles(json.loads(path.read_bytes()), path)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, AttributeError, TypeError) as error:
            yield Finding(
                "note", f"{path} was not checked, because it is not as {self.label} writes it: {error}"
            )

    def _version(self) -> Finding:
        tested = f"tested: {', '.join(self.tested)}"
        if (program := shutil.which(self.program)) is None:
            return Finding(
                "note", f"no `{self.program}` command was found, so its version was not checked ({tested})"
            )
        try:
            version = output([program, "--version"], self.program)[:80].partition(" ")[0]
        except InvalidInput as error:
            return Finding("note", f"{self.label}'s version was not checked: {error} ({tested})")
        return version_finding(self.label, version, program, self.tested)
