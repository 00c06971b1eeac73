"""`install`, `uninstall` and `doctor` for pi and Claude Code. Neither host is needed."""

import os

import pytest

from idlecompact.cli import main

PLUGINS = {"pi": ".pi/agent/extensions/idlecompact", "claude-code": ".claude/skills/idlecompact"}
VARIABLES = {"pi": "PI_CODING_AGENT_DIR", "claude-code": "CLAUDE_CONFIG_DIR"}
each_host = pytest.mark.parametrize("name", PLUGINS)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for variable in (*VARIABLES.values(), "DSH_HOME", "XDG_CONFIG_HOME", "IDLECOMPACT_CONFIG"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return lambda *args: (main([*map(str, args)]), "".join(capsys.readouterr()))


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@each_host
def test_uninstall_leaves_the_home_as_it_was(run, tmp_path, name):
    home = (tmp_path / PLUGINS[name]).parent.parent
    home.mkdir(parents=True)
    (home / "settings.json").write_bytes(b'\xef\xbb\xbf{"theme":   "dark"}\r\n')
    before = files(tmp_path)
    assert run("doctor")[0] == 1
    assert [run("install", name)[0], run("install", name)[0]] == [0, 0]
    code, said = run("doctor")
    assert (code, said.splitlines()[0], "was not checked" in said) == (0, f"{name}:", True)
    assert "Removed" in run("uninstall", name)[1]
    assert "Not installed" in run("uninstall", name)[1]
    assert files(tmp_path) == before


@each_host
def test_the_home_is_found_as_the_host_finds_it(run, tmp_path, monkeypatch, name):
    monkeypatch.setenv(VARIABLES[name], str(tmp_path / "另一个 home"))
    assert "did not exist before" in run("install", name)[1]
    assert run("doctor", name)[0] == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "另一个 home"]
    assert "not installed" in run("doctor", name, "--home", tmp_path)[1]


@each_host
@pytest.mark.parametrize(("file", "cause"), [("link.mjs", "is edited"), ("engine.json", "cannot be read")])
def test_doctor_names_a_damaged_file_and_install_mends_it(run, tmp_path, name, file, cause):
    run("install", name)
    (tmp_path / PLUGINS[name] / file).write_text("{")
    code, said = run("doctor", name)
    assert (code, f"{file} {cause}" in said, f"idlecompact install {name}" in said) == (1, True, True)
    run("install", name)
    assert run("doctor", name)[0] == 0


@pytest.mark.parametrize(
    ("name", "settings", "code", "cause"),
    [
        ("pi", '{"extensions": ["-extensions/idlecompact/idlecompact.mjs"]}', 1, "turns the extension off"),
        ("pi", '{"compaction": {"enabled": false}}', 0, "nothing rescues"),
        ("pi", "[1]", 0, "not as pi writes it"),
        ("claude-code", '{"disableAllHooks": true}', 1, "disableAllHooks"),
    ],
)
def test_doctor_reads_the_hosts_settings(run, tmp_path, name, settings, code, cause):
    run("install", name)
    (tmp_path / PLUGINS[name]).parent.with_name("settings.json").write_text(settings)
    found, said = run("doctor")
    assert (found, cause in said) == (code, True)


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script")
def test_doctor_says_when_a_version_is_untested(run, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").write_text("#!/bin/sh\necho '9.9.9 (Claude Code)'")
    (tmp_path / "bin/claude").chmod(0o755)
    run("install", "claude-code")
    code, said = run("doctor")
    assert (code, "Claude Code 9.9.9" in said, "is untested" in said) == (0, True, True)


def test_to_refuses_a_folder_with_other_files(run, tmp_path):
    (tmp_path / "package.json").write_text("mine")
    assert run("install", "pi", "--to", tmp_path)[0] == 2
    assert files(tmp_path) == {tmp_path / "package.json": b"mine"}
