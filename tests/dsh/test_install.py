"""`idlecompact dsh install` and `uninstall`."""

import errno
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from idlecompact.adapters.dsh.installer._home import Home
from idlecompact.adapters.install import _python
from tests.dsh.homes import RIVAL, add_rival_bundle, dsh, put, replace, tree

MINE = "# mine\n- id: a\n  disabled: !!js process.env.OFF\n"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "我的 dsh"


@pytest.fixture
def patch(home):
    return put(home / "cordis.patch.yml", MINE)


def test_install_needs_nothing_on_the_path_and_uninstall_leaves_nothing(home, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(home))
    monkeypatch.setenv("PATH", "")
    code, printed = dsh("install")
    assert (code, "problem" in printed) == (0, False)
    assert json.loads((home / "idlecompact/engine.json").read_bytes())["command"][0] == sys.executable
    assert dsh("uninstall") == (0, f"Removed from {home}. Restart DSH.\n")
    assert tree(home) == {}
    assert dsh("uninstall") == (0, f"Not installed in {home}.\n")


@pytest.mark.parametrize(
    ("value", "folder"),
    [("", "me/.dsh"), (" ", "me/.dsh"), ("~", "me"), ("~/x", "me/x"), ("~\\x", "me/x"), ("a/../b", "b")],
)
def test_the_home_is_found_as_dsh_finds_it(tmp_path, monkeypatch, value, folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.setenv("DSH_HOME", value)
    assert Home.find().path == tmp_path / folder
    assert Home.find("given").path == tmp_path / "given"


def test_a_second_install_keeps_the_settings_and_mends_the_files(home, patch):
    dsh("install", home)
    replace(patch, "config: {}", "config:\n        thresholdRatio: 0.6  # early")
    put(home / "idlecompact/journal.jsonl", "{}\n")
    wanted = tree(home)
    put(home / "idlecompact/index.mjs", "old")
    put(home / "idlecompact/dropped.mjs", "old")
    assert dsh("install", home)[0] == 0
    assert tree(home) == wanted
    dsh("uninstall", home)
    assert patch.read_text() == MINE
    assert [file.name for file in (home / "idlecompact").iterdir()] == ["journal.jsonl"]


def test_install_points_out_a_bad_setting_that_it_kept(home, patch):
    dsh("install", home)
    replace(patch, "config: {}", "config: {thresholdRatio: 75}")
    assert "did you mean 0.75?" in dsh("install", home)[1]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_symlink_its_mode_and_its_owner_survive(tmp_path, home, mode):
    real = put(tmp_path / "dotfiles/patch.yml", MINE)
    real.chmod(mode)
    if os.getuid() == 0:
        os.chown(real, 1234, 1234)
    before = real.stat()
    home.mkdir()
    (home / "cordis.patch.yml").symlink_to("../dotfiles/patch.yml")
    for action, present in [("install", True), ("uninstall", False)]:
        dsh(action, home)
        assert ("idlecompact" in real.read_text()) == present
        assert (home / "cordis.patch.yml").is_symlink()
        assert (real.stat().st_mode, real.stat().st_uid) == (before.st_mode, before.st_uid)


def test_a_full_disk_leaves_the_patch_file_whole(home, patch, monkeypatch):
    dsh("install", home)
    put(patch, MINE)
    before = tree(home)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    code, printed = dsh("install", home)
    assert code == 2
    assert f"No space left on device: '{patch}'" in printed
    assert tree(home) == before


def refusal(action, home):
    before = tree(home)
    code, printed = dsh(action, home)
    assert (code, tree(home)) == (2, before)
    assert "nothing was changed" in printed
    return printed


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_patch_file_that_cannot_be_parsed_is_left_alone(home, patch, action):
    put(home / "idlecompact/index.mjs", "old")
    put(patch, "- id: [a\n")
    assert f"{patch} cannot be parsed: line 2" in refusal(action, home)


@pytest.mark.parametrize("place", ["cordis.patch.yml", "profiles/web/cordis.patch.yml", "bundle"])
def test_an_active_dsh_auto_compact_is_refused_with_a_cure_that_works(home, patch, place):
    add_rival_bundle(home) if place == "bundle" else put(home / place, RIVAL)
    printed = refusal("install", home)
    assert "dsh-auto-compact is active" in printed
    put(patch, patch.read_text() + printed.split("`")[1])
    assert dsh("install", home)[0] == 0


def test_a_profile_that_inserts_our_id_is_refused(home):
    put(home / "profiles/web/cordis.patch.yml", "- insert: [{id: idlecompact, name: /x.mjs}]\n")
    assert "inserted twice" in refusal("install", home)


def test_an_engine_that_does_not_start_is_refused(home, monkeypatch):
    monkeypatch.setattr(_python, "command", lambda: [sys.executable, "-IS", "-m", "idlecompact", "serve"])
    assert "No module named idlecompact" in refusal("install", home)


@pytest.mark.parametrize(
    ("files", "home", "cause"),
    [
        (["cache/CACHEDIR.TAG", "cache/x/env/pyvenv.cfg"], "inside", "in the cache folder"),
        (["env/pyvenv.cfg"], "outside", "in the temporary folder"),
        (["env/pyvenv.cfg"], "inside", None),
        (["pyproject.toml", ".venv/CACHEDIR.TAG", ".venv/pyvenv.cfg"], "outside", None),
    ],
)
def test_only_an_environment_that_lasts_as_long_as_the_home_is_accepted(
    tmp_path, monkeypatch, files, home, cause
):
    for file in files:
        put(tmp_path / file, "")
    prefix = (tmp_path / files[-1]).parent
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(_python.idlecompact, "__file__", str(prefix / "lib/idlecompact/__init__.py"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    home = Home(tmp_path / "home" if home == "inside" else Path("/home/user/.dsh"))  # only its name is read
    if cause:
        with pytest.raises(ValueError, match=f"throwaway environment.*{cause}.*uv tool install"):
            _python.check_durable(home.plugin.folder)
    else:
        assert _python.check_durable(home.plugin.folder) is None


def test_without_the_extra_it_says_how_to_get_it(home):
    code = "import sys; sys.modules['ruamel'] = None; from idlecompact.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "dsh", "install", "--home", home], capture_output=True)
    assert (done.returncode, home.exists()) == (2, False)
    assert b'pip install ".[dsh]"' in done.stderr
