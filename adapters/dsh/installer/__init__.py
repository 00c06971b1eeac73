"""Put the plugin into a DSH home, check it, and take it out again.

There are two ways in. `install` adds a row for every profile. `dsh plugin add` adds the bundle to one
profile; DSH's package manager owns that, so here it is only checked and never overridden unasked.
"""

from collections.abc import Iterator

from idlecompact.adapters.dsh.installer import _doctor
from idlecompact.adapters.dsh.installer._home import BUNDLE, MANIFEST, Home
from idlecompact.adapters.dsh.installer._patch import PatchFile
from idlecompact.adapters.dsh.installer._rows import bundles, conflicts
from idlecompact.adapters.install import Finding, write
from idlecompact.fsm import InvalidInput


def install(folder: str | None) -> Iterator[Finding]:
    """Every check comes before the first write, and the row comes last: DSH never sees half a plugin."""
    home = Home.find(folder)
    files = home.plugin.prepare()
    new, patch = not home.path.exists(), PatchFile.read(home.patch)
    if bundles(home) and not patch.ours():
        yield Finding(
            "note", "nothing was changed: a row for every profile would replace the bundle's settings"
        )
        yield from _doctor.examine_bundles(home)
        return
    patch = patch.with_row(home.entry.as_uri())
    if found := conflicts(home, patch):
        raise InvalidInput(found[0])
    home.plugin.write(files)
    write(home.manifest, MANIFEST)
    patch.save()
    yield Finding("ok", f"Installed for every profile of {home.path}. Restart DSH to load it.")
    yield Finding("ok", f"Settings go in the idlecompact row of {home.patch}.")
    if new:
        yield Finding(
            "note", "That home did not exist before. If DSH uses another, set DSH_HOME and install again."
        )
    yield from _doctor.examine_rows(home)


def uninstall(folder: str | None) -> Iterator[Finding]:
    """A journal or config file in the plugin's folder stays."""
    home = Home.find(folder)
    patch = PatchFile.read(home.patch)
    if patch.ours():
        patch.without_row().save()
    home.manifest.unlink(missing_ok=True)
    if home.plugin.remove() or patch.ours():
        yield Finding("ok", f"Removed from {home.path}. Restart DSH.")
    elif not bundles(home):
        yield Finding("ok", f"Not installed in {home.path}.")
    for profile in bundles(home):
        cure = f"`dsh plugin --profile {profile.name} remove {BUNDLE}`"
        yield Finding("note", f"The {profile.name} profile still has the bundle. To remove it, run {cure}.")


def examine(folder: str | None) -> Iterator[Finding]:
    return _doctor.examine(Home.find(folder))


def present(folder: str | None) -> bool:
    home = Home.find(folder)
    return home.entry.exists() or bool(bundles(home))
