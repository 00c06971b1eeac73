"""A clean copy of the project, its builds, and the Pythons to install them on."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.packaging.steps import ROOT, run, tracked


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository of the tracked files as they are now. Builds use clones, and litter only those."""
    folder = tmp_path_factory.mktemp("source")
    for name in tracked():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", cwd=folder)
    run("git", "add", "--force", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "copy", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def dist(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    run("git", "clone", source, ".", cwd=folder)
    run(sys.executable, "-m", "build", "--sdist", "--wheel", cwd=folder)
    [wheel], [sdist] = folder.glob("dist/*.whl"), folder.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist}


@pytest.fixture(params=["3.11", "newest"])
def python(request, tmp_path):
    if request.param == "3.11":
        found = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        missing = "python3.11 is not on the PATH"
    else:
        found = os.environ.get("IDLECOMPACT_NEWEST_PYTHON")
        missing = "IDLECOMPACT_NEWEST_PYTHON does not name the newest Python"
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    found = Path(shutil.which(found) or found).absolute()
    minor = int(run(found, "-c", "import sys; print(sys.version_info.minor)", cwd=tmp_path))
    assert minor == 11 if request.param == "3.11" else minor > 11
    return found


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A working folder, a DSH home and a temporary folder, none inside another."""
    folders = {
        "DSH_HOME": "我的 dsh",
        "TMPDIR": "tmp",
        "UV_CACHE_DIR": "cache/uv",
        "UV_TOOL_DIR": "工具 uv",
        "UV_TOOL_BIN_DIR": "bin",
        "PIPX_HOME": "pipx",
        "PIPX_BIN_DIR": "bin",
        "PIPX_MAN_DIR": "man",
    }
    for name, folder in folders.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    for name in ("PYTHONPATH", "MYPYPATH", "VIRTUAL_ENV"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "tmp").mkdir()
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path
