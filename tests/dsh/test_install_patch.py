"""Editing a patch file: our row goes in and comes out, and no other byte moves."""

import json
import re
from pathlib import Path, PureWindowsPath

import pytest

from idlecompact import InvalidInput
from idlecompact.adapters.dsh.installer._patch import Js, PatchFile
from tests.dsh.homes import put

URL = "file:///home/idlecompact/index.mjs"
ROW = {"id": "idlecompact", "name": URL, "config": {}}
USERS = """\
# 我的配置 🙂

# the model
- id: llm-deepseek   # keep this
  config:
      apiKey: !!js process.env.KEY ?? 'none'
      models: [ {id: mock, contextWindow: 0x186A0} ]
      note: |+
        - not a row

- insert:
  - {id: mine, name: 'C:\\Users\\张 三\\p.mjs', disabled: !!js "process.platform !== 'win32'"}
# the end
"""
FILES = {
    "users": USERS,
    "template": "# one\n# two\n# three\n[]\n",
    "empty list with a comment": "[ ] # nothing yet\n",
    "document markers": "%YAML 1.2\n---\n- id: a\n...\n",
    "list after the marker": "--- []\n",
    "indented": "  # about a\n  - id: a\n    disabled: true\n",
    "dash on its own line": "-\n  # about a\n  id: a\n",
    "anchors": "- id: a\n  config: &shared {x: 1}\n- id: b\n  config: *shared\n",
    "ends in a block scalar": "- id: a\n  config:\n    text: |\n      words\n",
    "json": '[\n  {"id": "a", "disabled": true}\n]\n',
}
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n\n")).encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "gb18030": lambda text: text.encode("gb18030"),
}


def parse(text):
    return PatchFile.parse(Path("patch.yml"), text)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_the_row_goes_in_once_and_the_file_comes_back(tmp_path, name, saved):
    original = SAVED[saved](FILES[name])
    path = put(tmp_path / "patch.yml", original)
    before = PatchFile.read(path).patches
    for _ in range(2):
        PatchFile.read(path).with_row(URL).save()
        assert PatchFile.read(path).patches == [{"insert": [ROW]}, *before]
    if b"\r\n" in original:
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    PatchFile.read(path).without_row().save()
    assert path.read_bytes() == original


def test_js_is_read_as_an_expression_and_a_comment_stays_with_its_row():
    edited = parse(USERS).with_row(URL)
    assert edited.patches[1]["config"]["apiKey"] == Js("process.env.KEY ?? 'none'")
    assert edited.text.startswith("# 我的配置 🙂\n\n- insert:\n")
    assert "# the model\n- id: llm-deepseek" in edited.text


def test_json_stays_json():
    assert json.loads(parse(FILES["json"]).with_row(URL).text)[0] == {"insert": [ROW]}


@pytest.mark.parametrize("text", ["", "# only a comment\n", "# no newline"])
def test_a_file_with_no_list_comes_back_as_one_that_dsh_can_read(text):
    assert parse(text).with_row(URL).without_row().text == "[]\n" + text


def test_a_windows_path_is_written_without_a_backslash():
    url = PureWindowsPath(r"C:\Users\张 三\new\.dsh\idlecompact\index.mjs").as_uri()
    edited = parse("[]\n").with_row(url)
    assert '"file:///C:/Users/%E5%BC%A0%20%E4%B8%89/new/.dsh/idlecompact/index.mjs"' in edited.text


def test_a_row_that_points_elsewhere_keeps_all_but_its_name():
    text = "- insert:\n  - id: idlecompact\n    name: C:\\old\\index.mjs # moved\n    config: {warn: false}\n"
    assert parse(text).with_row(URL).text == text.replace("C:\\old\\index.mjs", f'"{URL}"')


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        (
            "- insert:\n  - id: idlecompact\n    config:\n      warn: false # off\n# b\n- id: b\n",
            "# b\n- id: b\n",
        ),
        ("- id: a\n- insert:\n  - id: idlecompact\n    config:\n\n# b\n- id: b", "- id: a\n\n# b\n- id: b"),
        ("- id: a\n- insert:\n  - id: idlecompact\n    x: |\n      y\n\n- id: b\n", "- id: a\n\n- id: b\n"),
        ("- id: a\n- insert: [{id: idlecompact}]", "- id: a\n"),
        ("- insert:\n  - id: idlecompact\n  # b\n  - id: b\n", "- insert:\n  # b\n  - id: b\n"),
        ("- insert: [{id: a}, {id: idlecompact}]\n", "- insert: [{id: a}]\n"),
        ("[{id: a},\n {insert: [{id: idlecompact}]}]", "[{id: a}]"),
        ("[{id: a}, # why\n {insert: [{id: idlecompact}]}]", "[{id: a}, # why\n ]"),
        ("- insert: [{id: idlecompact}]\n- insert: [{id: idlecompact}]\n", "[]\n"),
    ],
)
def test_a_row_that_the_user_moved_or_rewrote_is_removed_alone(text, rest):
    assert parse(text).without_row().text == rest


def test_a_row_that_others_lean_on_is_not_cut():
    text = "- insert: [{id: idlecompact, config: &c {warn: false}}]\n- {id: b, config: *c}\n"
    with pytest.raises(InvalidInput, match="without changing other rows"):
        parse(text).without_row()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"- id: a\n  config: {key: SECRET\n", "line 3, column 1: expected ',' or '}'"),
        (b"- id: a\n\tkey: SECRET\n", "line 2, column 1"),
        (b"- key: SECRET\n  key: SECRET\n", 'duplicate key "key"'),
        (b"[]\n- id: a\n", "line 2, column 1"),
        (b"- id: a\n---\n- id: b\n", "line 2, column 1: but found another document"),
        (b"- id: !!python/name:os.system\n", "could not determine a constructor"),
        (b"id: a\n", "DSH expects a list"),
        (b"- id: a\n- words\n", "line 2: a patch row must be a mapping"),
        (b"- insert: {id: a}\n", "its `insert` a list"),
        ("- id: a\n".encode("utf-16"), "save it as UTF-8"),
        pytest.param(b"[" * 1000, "recursion", id="deep"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidInput, match=f"patch.yml cannot be parsed: .*{re.escape(cause)}") as error:
        PatchFile.read(put(tmp_path / "patch.yml", content))
    assert "SECRET" not in str(error.value)
