"""What the patch files of a home add up to, and what in them stands in the plugin's way."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from idlecompact.adapters.dsh.installer._home import BUNDLE, PATCH, Home
from idlecompact.adapters.dsh.installer._patch import ID, PatchFile
from idlecompact.fsm.checks import InvalidInput

RIVAL = re.compile(r"(^|[/\\])dsh-auto-compact($|[/\\])")


@frozen
class Row:
    file: Path  # the one that inserts it
    fields: dict[str, Any]


def compose(*files: PatchFile) -> list[Row]:
    """The inserted rows once later patches are applied. As in DSH, a patch replaces whole fields."""
    rows: list[Row] = []
    for file in files:
        for patch in file.patches:
            if patch.get("insert"):
                rows += [Row(file.path, dict(row)) for row in patch["insert"]]
            elif targets := [row for row in rows if "id" in patch and row.fields.get("id") == patch["id"]]:
                fields = targets[-1].fields
                if patch.get("name") in (None, fields.get("name")):
                    fields |= patch
    return rows


def bundles(home: Home) -> dict[Path, dict[str, Any]]:
    """The profiles that have our bundle, each with the bundle's row as the profile's own file leaves it."""
    return {
        profile: row.fields
        for profile in home.profiles()
        for row in compose(*_layers(profile))
        if row.fields.get("name") == BUNDLE
    }


def conflicts(home: Home, patch: PatchFile) -> list[str]:
    """Rows that cannot run beside ours. DSH 0.1.5 does not even start with one."""
    found: list[str] = []
    for layers in [[], *(list(_layers(profile)) for profile in home.profiles())]:
        rows = compose(*layers, patch)
        ours = [row for row in rows if row.fields.get("id") == ID and row.fields.get("name") != BUNDLE]
        if len(ours) > 1:
            found.append(
                f"the {ID} row is inserted twice, in {ours[0].file} and in {ours[-1].file}; "
                f"keep one, in {home.patch}"
            )
        for row in rows:
            if RIVAL.search(str(row.fields.get("name"))) and row.fields.get("disabled") is not True:
                off = json.dumps({"id": str(row.fields.get("id")), "disabled": True}, ensure_ascii=False)
                how = f"add the row `- {off}` to {home.patch}" if "id" in row.fields else "remove that row"
                found.append(
                    f"dsh-auto-compact is active (inserted by {row.file}), and only one plugin can decide "
                    f"when to compact; to turn it off, {how}"
                )
    return list(dict.fromkeys(found))


def _layers(profile: Path) -> Iterator[PatchFile]:
    for path in [*_bundle_patches(profile), profile / PATCH]:
        with contextlib.suppress(InvalidInput, OSError):  # that profile does not start; `doctor` says so
            yield PatchFile.read(path)


def _bundle_patches(profile: Path) -> Iterator[Path]:
    """The patch files of what `dsh plugin add` put into a profile."""
    for name in _declared(profile, "profile", "bundles"):
        for modules in (profile / "node_modules", profile.parent / "node_modules"):
            if (modules / name).exists():
                yield from (modules / name / file for file in _declared(modules / name, "bundle", "patch"))
                break


def _declared(package: Path, section: str, key: str) -> list[str]:
    try:
        value = json.loads((package / "package.json").read_bytes())["dsh"][section][key]
        return [value] if isinstance(value, str) else [str(each) for each in value]
    except (OSError, ValueError, LookupError, TypeError):
        return []
