"""Where DSH keeps its files, and ours."""

import json
import os
from pathlib import Path

from attrs import frozen

from idlecompact.adapters.install import Plugin

BUNDLE = "dsh-idlecompact"
# Makes the installed folder a package, as the project's own package.json does for the bundle.
MANIFEST = json.dumps(
    {
        "name": BUNDLE,
        "exports": {"./client": "./client.js"},
        "imports": {"#shim/*": "./*"},
        "dsh": {"client": {"platform": "web"}},
    }
).encode()
PATCH = "cordis.patch.yml"


@frozen
class Home:
    path: Path

    @classmethod
    def find(cls, given: str | None = None) -> "Home":
        """DSH's own rule: an explicit path, else a `DSH_HOME` that is not blank, else `~/.dsh`."""
        choices = (given or "", os.environ.get("DSH_HOME", ""), "~/.dsh")
        text = next(choice for choice in choices if choice.strip())
        path = Path.home() / text[2:] if text[:2] in ("~", "~/", "~\\") else Path(text)
        return cls(Path(os.path.normpath(path.absolute())))

    @property
    def patch(self) -> Path:
        """DSH applies this file to every profile, after the profile's own."""
        return self.path / PATCH

    @property
    def plugin(self) -> Plugin:
        return Plugin("dsh", Path(__file__).parent.parent / "plugin", self.path / "idlecompact")

    @property
    def entry(self) -> Path:
        return self.plugin.folder / "index.mjs"

    @property
    def manifest(self) -> Path:
        return self.plugin.folder / "package.json"

    def profiles(self) -> list[Path]:
        return sorted(
            {file.parent for name in (PATCH, "package.json") for file in self.path.glob(f"profiles/*/{name}")}
        )
