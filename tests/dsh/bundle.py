"""The project as a DSH bundle. `python -m tests.dsh.bundle` renews the bundle's engine.json."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from idlecompact.adapters.install import shim_files
from tests.dsh.conftest import missing

PROJECT = Path(__file__).parents[2]
ENGINE = PROJECT / "adapters" / "shim" / "engine.json"


def plugin(dsh, *arguments):
    """Run `dsh plugin` on the profile, with no registry to turn to."""
    folders = os.pathsep.join([str(PROJECT / ".ci/shim/node_modules/.bin"), os.environ["PATH"]])
    if not (pnpm := shutil.which("pnpm", path=folders)):
        missing("pnpm was not found; run `npm --prefix .ci/shim ci`")
    path = os.pathsep.join(
        str(Path(tool).parent) for tool in (pnpm, shutil.which("node"), shutil.which("sh"))
    )
    env = dsh.env | {"PATH": path, "npm_config_offline": "true", "npm_config_update_notifier": "false"}
    command = [dsh.program, "plugin", "--profile", dsh.profile, *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def add_bundle(dsh, python=True):
    plugin(dsh, "add", f"file:{PROJECT}")
    if python:
        dsh.env["PATH"] += os.pathsep + str(Path(sys.executable).parent)


if __name__ == "__main__":
    ENGINE.write_bytes(shim_files()[ENGINE.name])
