"""The plugin as a bundle, added by DSH's own `dsh plugin add`. Its settings form is in test_browser.py."""

import json
from importlib.metadata import version

from idlecompact.adapters.install import shim_files
from tests.dsh import homes
from tests.dsh.bundle import ENGINE, PROJECT, add_bundle, plugin
from tests.dsh.model import Reply
from tests.dsh.rig import OVER, STEP, SUMMARISE, Dsh, until


def test_the_bundle_is_of_this_version():
    assert ENGINE.read_bytes() == shim_files()[ENGINE.name], "run `python -m tests.dsh.bundle`"
    assert json.loads((PROJECT / "package.json").read_bytes())["version"] == version("idlecompact")


def test_the_bundle_compacts_and_the_commands_know_it(program, tmp_path, monkeypatch):
    dsh = Dsh(tmp_path, program=program, plugin=False)
    add_bundle(dsh)
    with dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER))
        until(lambda: chat.kinds == [STEP, SUMMARISE])
    monkeypatch.setenv("PATH", dsh.env["PATH"])
    code, printed = homes.dsh("doctor", dsh.home)
    assert (code, "the bundle and its settings" in printed) == (0, True)
    assert "nothing was changed" in homes.dsh("install", dsh.home)[1]
    assert not (dsh.home / "idlecompact").exists()

    homes.put(dsh.home / "profiles/sdk/cordis.patch.yml", "- {id: idlecompact, config: {warn: 1}}")
    monkeypatch.setenv("PATH", "")
    printed = homes.dsh("doctor", dsh.home)[1]
    assert "warn must be" in printed
    assert "not on the PATH" in printed

    monkeypatch.undo()
    plugin(dsh, *homes.dsh("uninstall", dsh.home)[1].split("`")[1].split()[-2:])
    assert "Not installed" in homes.dsh("uninstall", dsh.home)[1]


def test_without_python_it_says_how_to_get_it(tmp_path):
    dsh = Dsh(tmp_path, plugin=False)
    add_bundle(dsh, python=False)
    with dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(OVER))
        [row] = until(lambda: chat.rows)
        assert "uv tool install" in row
        assert chat.endings == ["completed"]


def test_a_row_in_the_home_keeps_its_settings_beside_the_bundle(tmp_path):
    dsh = Dsh(tmp_path, row={"thresholdRatio": 0.2})
    add_bundle(dsh)
    code, printed = homes.dsh("install", dsh.home)
    assert (code, "replace the sdk profile's bundle" in printed) == (0, True)
    with dsh:
        chat = dsh.chat()
        chat.turn("one", Reply(210_000))
        assert (chat.kinds, len(dsh.engines())) == ([STEP, SUMMARISE], 1)
