"""`idlecompact dsh doctor`: each way to break an install, and the cause that is named."""

import json
import os
import shutil
import sys
import venv

import pytest

from idlecompact.adapters.install import _python
from tests.dsh.homes import RIVAL, add_rival_bundle, dsh, put, replace, tree

PATCH = "cordis.patch.yml"
WEB = "profiles/web/cordis.patch.yml"
ENGINE = "idlecompact/engine.json"


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "我的 dsh"
    assert dsh("install", home)[0] == 0
    return home


def lines(home, level):
    before = tree(home)
    code, printed = dsh("doctor", home)
    assert tree(home) == before
    assert code == any(line.startswith("problem") for line in printed.splitlines())
    return [line for line in printed.splitlines() if line.startswith(level)]


def script(path, body):
    put(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def append(home, text):
    put(home / PATCH, (home / PATCH).read_text() + text)


def config(home, value):
    replace(home / PATCH, "config: {}", f"config: {value}")


def path_setting(home, name, path):
    config(home, json.dumps({name: str(path)}))


def python(home, path):
    replace(home / ENGINE, json.dumps(sys.executable), json.dumps(str(path)))


def emptied_environment(home):
    venv.create(home / "env")
    python(home, home / "env/bin/python")


def missing_dependency(home):
    code = "import sys, runpy; sys.modules['orjson'] = None; runpy.run_module('idlecompact', {}, '__main__')"
    replace(home / ENGINE, '"-m",\n    "idlecompact"', f'"-c", {json.dumps(code)}')


# A second install cures these.
FILES = {
    "no home": (shutil.rmtree, "there is no DSH home"),
    "uninstalled": (lambda h: dsh("uninstall", h), "not installed"),
    "row deleted": (lambda h: put(h / PATCH, "[]"), "there is no idlecompact row"),
    "home moved": (lambda h: replace(h / PATCH, "%20dsh/", "%20old/"), "not this home's plugin"),
    "folder deleted": (lambda h: shutil.rmtree(h / "idlecompact"), "idlecompact is missing"),
    "file deleted": (lambda h: (h / "idlecompact/index.mjs").unlink(), "index.mjs: No such file"),
    "file edited": (lambda h: put(h / "idlecompact/index.mjs", "x"), "index.mjs is edited or from another"),
    "package.json deleted": (lambda h: (h / "idlecompact/package.json").unlink(), "package.json is missing"),
    "engine.json deleted": (lambda h: (h / ENGINE).unlink(), "engine.json cannot be read: No such file"),
    "engine.json cut short": (lambda h: put(h / ENGINE, '{"comm'), "cannot be read: Unterminated string"),
    "engine.json emptied": (lambda h: put(h / ENGINE, "{}"), "lacks its command"),
    "python deleted": (lambda h: python(h, h / "old/python"), "old/python is gone"),
    "python not executable": (lambda h: python(h, put(h / "python", "")), "python: Permission denied"),
    "package uninstalled": (emptied_environment, "No module named idlecompact"),
    "dependency missing": (missing_dependency, "orjson"),
    "not our engine": (lambda h: python(h, script(h / "python", "echo Hello")), "printed 'Hello' instead"),
    "package upgraded": (lambda h: replace(h / ENGINE, '"version": "', '"version": "0!'), "the plugin is 0!"),
}
# The user has to mend these.
ROWS = {
    "bad YAML": (lambda h: append(h, "- id: [\n"), "cannot be parsed: line 7"),
    "not a list": (lambda h: put(h / PATCH, "id: a"), "DSH expects a list"),
    "UTF-16": (lambda h: put(h / PATCH, "[]".encode("utf-16")), "save it as UTF-8"),
    "unreadable": (lambda h: (h / WEB).mkdir(parents=True), "Is a directory"),
    "bad YAML in a profile": (lambda h: put(h / WEB, "- id: [\n"), f"{WEB} cannot be parsed"),
    "empty profile file": (lambda h: put(h / WEB, "# none\n"), f"{WEB} holds no list"),
    "row twice": (lambda h: append(h, (h / PATCH).read_text()), "inserted twice"),
    "row in a profile too": (lambda h: put(h / WEB, (h / PATCH).read_text()), f"{WEB} and in"),
    "disabled": (lambda h: replace(h / PATCH, "config: {}", "disabled: true"), "row is disabled"),
    "disabled later": (lambda h: append(h, "- {id: idlecompact, disabled: true}"), "row is disabled"),
    "set in a profile": (lambda h: put(h / WEB, "- {id: idlecompact, config: {}}"), "has no effect"),
    "bad value": (lambda h: config(h, "{thresholdRatio: 75}"), "did you mean 0.75?"),
    "bad value later": (lambda h: append(h, "- {id: idlecompact, config: {warn: 1}}"), "warn must be"),
    "misspelt key": (lambda h: config(h, "{tresholdRatio: !!js x}"), "did you mean 'thresholdRatio'?"),
    "config not a mapping": (lambda h: config(h, "0.6"), "must be a mapping"),
    "outside config": (lambda h: replace(h / PATCH, "config: {}", "warn: false"), "belongs under `config`"),
    "no TOML file": (lambda h: path_setting(h, "config", h / "a.toml"), "No such file"),
    "bad TOML file": (lambda h: path_setting(h, "config", put(h / "a.toml", "=")), "not valid TOML"),
    "journal is a folder": (lambda h: path_setting(h, "journal", h), "it is not a file"),
    "journal is another file": (lambda h: path_setting(h, "journal", h / PATCH), "holds something else"),
    "journal under a file": (lambda h: path_setting(h, "journal", h / PATCH / "j"), "is not a folder"),
    "rival": (lambda h: append(h, RIVAL), "dsh-auto-compact is active"),
    "rival in a profile": (lambda h: put(h / WEB, RIVAL), "dsh-auto-compact is active"),
    "rival as a bundle": (add_rival_bundle, "dsh-auto-compact is active"),
}
NOTES = {
    "computed value": (lambda h: config(h, "{warn: !!js 'true'}"), "warn is a !!js expression"),
    "computed config": (lambda h: config(h, "!!js '({})'"), "config is a !!js expression"),
    "computed switch": (lambda h: replace(h / PATCH, "config: {}", "disabled: !!js x"), "decides whether"),
    "switched off": (lambda h: config(h, "{enabled: false}"), "automatic compaction off"),
    "no compaction": (lambda h: put(h / WEB, "- {id: compaction-basic, disabled: true}"), "nothing can"),
    "no meter": (lambda h: append(h, "- {id: token-meter, disabled: true}"), "cannot be measured"),
}


def test_a_sound_install_is_all_ok(home):
    path_setting(home, "journal", home / "logs/journal.jsonl")
    put(home / WEB, RIVAL + "- {id: auto-compact, disabled: true}\n")
    assert [line.split()[0] for line in lines(home, "")] == ["ok"] * 4


@pytest.mark.parametrize("fault", FILES | ROWS)
def test_each_fault_gives_one_problem_that_names_it(home, fault):
    damage, cause = (FILES | ROWS)[fault]
    damage(home)
    [problem] = lines(home, "problem")
    assert cause in problem
    if fault in FILES:
        assert "`idlecompact install dsh`" in problem
        assert dsh("install", home)[0] == 0
        assert lines(home, "problem") == []


def test_a_journal_without_write_permission(home, monkeypatch):
    path_setting(home, "journal", home / "journal.jsonl")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # a mode would not stop root
    [problem] = lines(home, "problem")
    assert f"no permission to write to {home}" in problem


def test_an_engine_that_hangs(home, monkeypatch):
    python(home, script(home / "python", "exec sleep 60"))
    monkeypatch.setattr(_python, "TIMEOUT", 0.2)
    [problem] = lines(home, "problem")
    assert "the engine gave no answer" in problem


@pytest.mark.parametrize("case", NOTES)
def test_what_may_be_meant_is_a_note(home, case):
    change, text = NOTES[case]
    change(home)
    [note] = lines(home, ("note", "problem"))
    assert note.startswith("note")
    assert text in note


@pytest.mark.parametrize(
    ("body", "start", "words"),
    [
        ("echo 0.2.1-rc.2", "ok", "DSH 0.2.1rc2"),
        ("echo 0.1.5-rc.1", "ok", "DSH 0.1.5rc1"),
        ("echo 0.2.1-rc.20", "note", "is untested (tested: 0.2.1rc2, 0.1.5rc1)"),
        (r"printf '9.0\033[2J'", "note", "DSH 9.0 [2J"),
        ("echo 'node: not found' >&2; exit 127", "note", "not checked: dsh exits with code 127: node"),
        (None, "note", "no `dsh` command was found"),
    ],
)
def test_the_dsh_version(home, tmp_path, monkeypatch, body, start, words):
    if body:
        script(tmp_path / "bin/dsh", body)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert words in lines(home, start)[-1]
