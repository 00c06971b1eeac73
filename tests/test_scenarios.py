from pathlib import Path

import pytest

from idlecompact import fsm
from tests import scenario

FILES = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scenario(path):
    scenario.check(path)


def test_a_rendered_trace_is_a_scenario():
    events = [
        fsm.Tasks(0, ("a b]", 'x="\n', "待办")),
        fsm.Usage(1.5, 900, 1000, projected=True),
        fsm.Configure(2, fsm.Policy(confirm="never")),
        fsm.Finished(3, 2, "nothing", detail="true"),
    ]
    seen = []

    def trace(snapshot, event):
        seen.append(event)
        return fsm.trace(snapshot, event)

    text = scenario.render(fsm.Policy(confirm="always", rescue=False), events)
    assert scenario.play(text, trace) == text
    assert seen == events


def test_a_wrong_line_fails_until_it_is_rewritten(tmp_path, monkeypatch):
    path = tmp_path / "wrong.txt"
    path.write_text("== Title\n# Kept.\n0 tick\n    warned\n    pause\n")
    monkeypatch.delenv("REWRITE", raising=False)
    with pytest.raises(AssertionError, match=r"-    warned\n-    pause\n\+    normal"):
        scenario.check(path)
    monkeypatch.setenv("REWRITE", "1")
    scenario.check(path)
    assert path.read_text() == "== Title\n# Kept.\n0 tick\n    normal\n"


def test_a_misspelt_line_is_not_skipped():
    with pytest.raises(ValueError, match="not NAME=VALUE: 'window 1000'"):
        scenario.play("== Title\n0 usage tokens=5 window 1000\n")
