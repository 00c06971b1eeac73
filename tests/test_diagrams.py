import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import attrs
import pytest

from idlecompact.cli import diagram, main
from idlecompact.explain.diagram import RED, VIEWS, picture
from idlecompact.explain.diagram_dot import dot
from idlecompact.explain.diagram_text import markdown, mermaid
from idlecompact.fsm import State
from idlecompact.fsm.table import TABLE

FOLDER = Path(__file__).parent.parent / "diagrams"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def stale(folder):
    """The files that are missing, left over, or not made from today's table."""
    found = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("[!.]*")}
    found.pop("README.md", None)
    sources = diagram.sources()
    wrong = [name for name, text in sources.items() if found.pop(name, None) != text]
    for view in VIEWS:
        if not found.pop(f"{view}.svg", "").endswith(diagram.stamp(sources[f"{view}.dot"])):
            wrong.append(f"{view}.svg")
    return [*wrong, *found]


def test_the_diagrams_are_current():
    assert stale(FOLDER) == [], "run: idlecompact diagram --all diagrams"


def test_a_change_to_the_table_makes_them_stale(monkeypatch):
    table = [
        attrs.evolve(row, guards=row.guards[1:]) if row.target == State.COMPACTING else row for row in TABLE
    ]
    monkeypatch.setattr(diagram, "TABLE", table)
    assert {"overview.svg", "full.svg", "scheduled.dot", "scheduled.mmd", "table.md"} <= set(stale(FOLDER))


def test_the_readme_shows_every_view():
    shown = re.findall(r"\((\S+)\.svg\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert shown == list(VIEWS)


@pytest.mark.parametrize("view", VIEWS[1:])
def test_each_row_stands_once_on_the_arrow_that_it_takes(view):
    drawn = [
        (int(entry.head.split(".")[0]), source, arrow.target)
        for arrow in picture(TABLE, view).arrows
        for source in arrow.sources
        for entry in arrow.entries
    ]
    rows = [(n, source, row.target) for n, row in enumerate(TABLE, 1) for source in row.sources]
    assert sorted(drawn) == sorted(row for row in rows if view in ("full", row[1]))


@pytest.mark.parametrize("view", ["overview", "full"])
def test_the_ways_into_compacting_stand_out_with_their_guards(view):
    svg = ElementTree.parse(FOLDER / f"{view}.svg")
    red = " ".join(text.text for text in svg.iterfind(".//{*}text") if text.get("fill") == RED)
    assert sorted(re.findall(r"\[(\w+)", red)) == ["idle", "paused"]
    assert re.findall(r"==>\|.*\| (\w+)", mermaid(picture(TABLE, view))) == ["COMPACTING"] * 2


def test_the_markdown_lists_the_rows_in_priority_order():
    lines = re.findall(r"^\| +(\d+) \|.*\| (.+?) +\|$", markdown(TABLE), re.MULTILINE)
    assert lines == [(str(n), row.why) for n, row in enumerate(TABLE, 1)]
    assert "- `idle`: No turn is running.\n" in markdown(TABLE)


def test_markup_in_a_row_stays_text():
    view = picture([attrs.evolve(TABLE[0], why='size <b> & "x"')], "normal")
    assert "size &lt;b&gt; &amp; &quot;x&quot;" in dot(view)
    assert "size #60;b#62; #38; #34;x#34;" in mermaid(view)


@pytest.mark.parametrize(
    ("args", "name"),
    [
        ([], "full.dot"),
        (["overview", "--format=mermaid"], "overview.mmd"),
        (["--format=markdown"], "table.md"),
    ],
)
def test_the_command_prints_a_view(args, name, capsys):
    assert main(["diagram", *args]) == 0
    assert capsys.readouterr().out == diagram.sources()[name]


def test_the_markdown_of_a_state_has_only_its_rows(capsys):
    assert main(["diagram", "compacting", "--format=markdown"]) == 0
    numbers = re.findall(r"^\| +(\d+) ", capsys.readouterr().out, re.MULTILINE)
    assert numbers == [str(n) for n, row in enumerate(TABLE, 1) if State.COMPACTING in row.sources]


@needs_graphviz
def test_one_command_draws_them_all(tmp_path):
    assert main(["diagram", "--all", str(tmp_path / "new")]) == 0
    assert stale(tmp_path / "new") == []


def test_without_graphviz_it_says_so_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["diagram", "--all", str(tmp_path)]) == 2
    assert "needs Graphviz" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
