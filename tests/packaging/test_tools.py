"""The plugin outlives the command that installed it, or the install is refused."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.packaging.steps import check_plugin, run

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

UV = (sys.executable, "-m", "uv")
PIPX = (sys.executable, "-m", "pipx")
INSTALL = ("idlecompact", "dsh", "install")
LASTING = ("--home", "/dev/null/dsh")  # outside every temporary folder, and nothing can be written there


@pytest.mark.parametrize(
    ("tool", "variable"),
    [((*UV, "tool", "install"), "UV_TOOL_DIR"), ((*PIPX, "install"), "PIPX_HOME")],
    ids=["uv", "pipx"],
)
def test_a_tool_install_still_starts_once_its_source_and_caches_are_gone(source, user, tool, variable):
    run("git", "clone", source, user / "clone")
    run(*tool, "--python", sys.executable, ".[dsh]", cwd=user / "clone")
    run(user / "bin/idlecompact", "dsh", "install")
    for folder in ("clone", "cache", "pipx/.cache", "tmp"):
        shutil.rmtree(user / folder, ignore_errors=True)
    (user / "tmp").mkdir()
    check_plugin(user / "bin/idlecompact", os.environ[variable])


@pytest.mark.parametrize(
    "runner",
    [
        (*UV, "tool", "run", "--python", sys.executable, "--from"),
        (*UV, "tool", "run", "--no-cache", "--python", sys.executable, "--from"),
        (*UV, "run", "--python", sys.executable, "--with"),
        (*PIPX, "run", "--spec"),
    ],
    ids=["uvx", "uvx-no-cache", "uv-run-with", "pipx-run"],
)
def test_a_throwaway_environment_is_refused(dist, user, runner):
    Path("pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\nrequires-python = ">=3.11"\n')
    assert "throwaway environment" in run(*runner, f"{dist['wheel']}[dsh]", *INSTALL, code=2)
    assert not Path(os.environ["DSH_HOME"]).exists()


def test_a_temporary_venv_is_refused_for_a_lasting_home_unless_it_is_a_projects(dist, user):
    venv = user / "tmp/work/.venv"
    run(*UV, "venv", "--python", sys.executable, venv)
    run(*UV, "pip", "install", "--python", venv, f"{dist['wheel']}[dsh]")
    install = (venv / "bin/idlecompact", "dsh", "install", *LASTING)
    assert "in the temporary folder" in run(*install, code=2)
    (venv.parent / "pyproject.toml").touch()
    assert "Not a directory" in run(*install, code=2)  # it got as far as the home


def test_an_editable_checkout_works_even_in_the_temporary_folder(source, user):
    checkout = user / "tmp/checkout"
    run("git", "clone", source, checkout)
    run(sys.executable, "-m", "venv", checkout / ".venv")
    run(checkout / ".venv/bin/pip", "install", "--no-compile", "--editable", f"{checkout}[dsh]")
    run(checkout / ".venv/bin/idlecompact", "dsh", "install")
    check_plugin(checkout / ".venv/bin/idlecompact", checkout)


def test_pip_install_user_works(dist, user, monkeypatch):
    """Python's isolated mode would hide it."""
    monkeypatch.setenv("PYTHONUSERBASE", str(user / "local"))
    run(sys.executable, "-m", "venv", "--system-site-packages", user / "python")
    run(user / "python/bin/pip", "install", "--user", "--no-compile", f"{dist['wheel']}[dsh]")
    run(user / "local/bin/idlecompact", "dsh", "install")
    check_plugin(user / "local/bin/idlecompact", user / "python", PYTHONUSERBASE=str(user / "local"))
