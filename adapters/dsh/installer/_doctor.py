"""Find what keeps an install from working. Each problem names its cause and its cure."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from idlecompact.adapters.dsh.installer._home import MANIFEST, PATCH, Home
from idlecompact.adapters.dsh.installer._patch import ID, Js, PatchFile
from idlecompact.adapters.dsh.installer._rows import bundles, compose, conflicts
from idlecompact.adapters.dsh.settings import NAMES, from_row
from idlecompact.adapters.install import Finding, examine_settings, output, version_finding
from idlecompact.fsm.checks import InvalidInput

TESTED = ("0.2.1rc2", "0.1.5rc1")
NEEDED = {"compaction-basic": "nothing can compact", "token-meter": "the context cannot be measured"}
REINSTALL = "run `idlecompact install dsh`"


def examine(home: Home) -> Iterator[Finding]:
    """Changes nothing."""
    if not home.path.is_dir():
        yield Finding("problem", f"there is no DSH home at {home.path}; set DSH_HOME, or {REINSTALL}")
        return
    rows = list(examine_rows(home))
    if bundles(home) and not home.entry.exists():
        yield from (*rows, *examine_bundles(home), _version(home))
        return
    yield from rows or [Finding("ok", f"the row and its settings, in {home.patch}")]
    if home.plugin.folder.exists():
        yield from home.plugin.examine()
        if home.entry.exists() and not (home.manifest.is_file() and home.manifest.read_bytes() == MANIFEST):
            yield Finding("problem", f"{home.manifest} is missing or edited; {REINSTALL}")
    elif not any(finding.text.startswith("not installed") for finding in rows):
        yield Finding("problem", f"the plugin's folder {home.plugin.folder} is missing; {REINSTALL}")
    yield _version(home)


def examine_bundles(home: Home) -> Iterator[Finding]:
    """The bundle starts the `idlecompact` on the `PATH`."""
    for profile, row in bundles(home).items():
        yield from list(_row(row, profile / PATCH)) or [
            Finding("ok", f"the bundle and its settings, in {profile}")
        ]
    if not (command := shutil.which("idlecompact")):
        cure = "install it with `uv tool install` or `pipx install`"
        yield Finding("problem", f"the bundle starts `idlecompact`, which is not on the PATH; {cure}")
        return
    try:
        yield Finding("ok", f"{output([command, '--version'], 'the engine')}, at {command}")
    except InvalidInput as error:
        yield Finding("problem", str(error))


def examine_rows(home: Home) -> Iterator[Finding]:
    for path in [home.patch, *(profile / PATCH for profile in home.profiles())]:
        try:
            patch = PatchFile.read(path)
        except (InvalidInput, OSError) as error:
            yield Finding("problem", f"{error}; DSH does not start until that is mended")
            continue
        if patch.root is None:
            yield Finding("problem", f"{path} holds no list, so DSH does not start; write [] in it")
        if path == home.patch:
            yield from _our_row(home, patch)
        yield from _other_rows(home, patch)


def _our_row(home: Home, patch: PatchFile) -> Iterator[Finding]:
    yield from (Finding("problem", text) for text in conflicts(home, patch))
    rows = [row.fields for row in compose(patch) if row.fields.get("id") == ID]
    if not rows:
        if not bundles(home):
            yield Finding("problem", f"not installed: there is no {ID} row in {home.patch}; {REINSTALL}")
        return
    row = rows[-1]
    if not _leads_to(home, str(row.get("name"))):
        yield Finding("problem", f"the row loads {row.get('name')}, not this home's plugin; {REINSTALL}")
    for profile in bundles(home):
        yield Finding(
            "note",
            f"the row in {home.patch} and its settings replace the {profile.name} profile's bundle, and "
            "DSH 0.1.5 does not start with both; to use the bundle, run `idlecompact uninstall dsh`",
        )
    yield from _row(row, home.patch)


def _row(row: dict[str, Any], file: Path) -> Iterator[Finding]:
    if isinstance(row.get("disabled"), Js):
        yield Finding("note", "a !!js expression decides whether the row is disabled")
    elif row.get("disabled"):
        yield Finding("problem", f"the {ID} row is disabled; remove its `disabled` from {file}")
    for key in sorted(row.keys() & {*NAMES, *NAMES.values()} - {"config"}):
        yield Finding("problem", f"{key} has no effect beside `id` in {file}; it belongs under `config`")
    try:
        yield from _settings({} if row.get("config") is None else row["config"])
    except (InvalidInput, OSError) as error:
        yield Finding("problem", f"the settings of the {ID} row in {file} are refused: {error}")


def _leads_to(home: Home, name: str) -> bool:
    path = url2pathname(name.removeprefix("file:")) if name.startswith("file:") else name
    return os.path.realpath(home.path / path) == os.path.realpath(home.entry)


def _settings(row: Any) -> Iterator[Finding]:
    if isinstance(row, Js):
        yield Finding("note", "the row's config is a !!js expression, and was not checked")
        return
    if isinstance(row, dict):
        computed = [key for key, value in row.items() if isinstance(value, Js)]
        yield from (Finding("note", f"{key} is a !!js expression, and was not checked") for key in computed)
        row = row | dict.fromkeys(computed)
    settings = from_row(row)
    file = settings.pop("config", None)
    yield from examine_settings(str(file) if file else None, settings)


def _other_rows(home: Home, file: PatchFile) -> Iterator[Finding]:
    for patch in file.patches:
        target = str(patch.get("id"))
        if target == ID and file.path != home.patch and file.path.parent not in bundles(home):
            yield Finding(
                "problem",
                f"the {ID} row in {file.path} has no effect, because DSH reads a profile's file "
                f"before the home's; move what it sets to {home.patch}",
            )
        if target in NEEDED and patch.get("disabled") is True:
            yield Finding(
                "note", f"{file.path} disables {target}; unless a plugin replaces it, {NEEDED[target]}"
            )


def _version(home: Home) -> Finding:
    tested = f"tested: {', '.join(TESTED)}"
    dsh = shutil.which("dsh") or shutil.which("dsh", path=str(Path(sys.executable).parent))
    if dsh is None:
        return Finding("note", f"no `dsh` command was found, so its version was not checked ({tested})")
    try:
        printed = output([dsh, "--version"], "dsh", env=os.environ | {"DSH_HOME": str(home.path)})
    except InvalidInput as error:
        return Finding("note", f"DSH's version was not checked: {error} ({tested})")
    version = re.sub(r"-rc\.", "rc", printed[:80])  # npm's spelling to PyPI's
    return version_finding("DSH", version, dsh, TESTED)
