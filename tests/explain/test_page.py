"""`idlecompact replay --html`, in a real browser."""

import os
import shutil

import pytest

from tests.explain.rig import FIXTURE, Recorder, edit


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(cli, browser, tmp_path):
    """Open a journal's page, and fail if it fetches anything or logs an error."""
    tab, noise = browser.new_page(offline=True), []
    target = tmp_path / "page.html"
    tab.on("request", lambda request: request.url == target.as_uri() or noise.append(request.url))
    tab.on("console", lambda message: noise.append(message.text))

    def opened(journal, status=0):
        assert cli("replay", journal, "--html", target)[0] == status
        tab.goto(target.as_uri())
        return tab

    yield opened
    tab.close()
    assert noise == []


def test_it_draws_the_size_against_the_marks(show, path):
    Recorder(path).episode()
    tab = show(path)

    def box(selector):
        return tab.locator(f"figure > svg > {selector}").evaluate("shape => shape.getBBox().y")

    point = box("circle.compaction") + 5
    assert box(".window") < box(".ceiling") < box(".urgent") < point < box(".threshold")
    assert box(".size") == pytest.approx(point, abs=0.01)
    lanes = tab.locator("figure > svg > rect").evaluate_all("all => all.map(r => r.getAttribute('class'))")
    assert lanes == ["busy", "normal", "scheduled", "compacting", "normal"]
    assert tab.get_by_role("cell", name="scheduled → compacting: the agent is idle").is_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_opens_with_the_reasons_and_reads_on_a_phone(show, path, scheme):
    for name in ("one", "two"):
        host = Recorder(path, name)
        host.now = 1_800_000_000
        host.work(20)
    tab = show(path)
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.emulate_media(color_scheme=scheme)
    assert "2027-01-15 08:" in tab.locator("nav li").first.text_content()
    first = tab.locator(".why li").first
    assert "had passed the threshold of 150,000" in first.text_content()
    assert sum(first.bounding_box()[side] for side in ("y", "height")) < 844
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    reason = tab.get_by_text("scheduled → compacting: the agent is idle").first
    reason.scroll_into_view_if_needed()
    box = reason.bounding_box()
    assert 300 < box["width"] <= 390 - box["x"]
    assert tab.locator(".key").first.bounding_box()["height"] < 40
    ink, paper = (
        int(tab.evaluate(f"getComputedStyle(document.body).{name}")[4:].split(",")[0])
        for name in ("color", "backgroundColor")
    )
    assert (ink - paper if scheme == "dark" else paper - ink) > 200


def test_hostile_names_stay_text(show, path):
    name = '</title></style></svg><script>document.title=1</script><img src=x onerror="alert(1)">&amp;'
    Recorder(path, name).episode()
    Recorder(path, "会话").episode()
    edit(path, 3, lambda line: line["changed"].update({name: name}))
    edit(path, 9, lambda line: line["settings"].update({"<img src=x>": 1}))
    tab = show(path.rename(path.with_name("a&lt;b.jsonl")), status=2)
    assert tab.locator("h1, h2").all_text_contents() == ["a&lt;b.jsonl", name, "会话"]
    assert tab.locator("nav a").all_text_contents() == [name, "会话"]
    assert tab.locator("script, img").count() == 0
    assert name in tab.locator("td .bad").text_content()


def test_a_long_journal_is_drawn_in_parts_and_a_difference_is_unfolded(show, path):
    host = Recorder(path)
    host.work(300)
    edit(path, 1000, lambda line: line["actions"].append({"type": "pause"}))
    tab = show(path, status=1)
    assert tab.locator("figure > svg").count() == 5
    assert tab.locator("section rect.busy").count() >= 300
    assert tab.locator("section :is(circle.compaction, circle.rescue)").count() == path.read_text().count(
        '"outcome":"compacted"'
    )
    assert tab.locator("section:has(circle.difference) details[open]").count() == 1
    assert tab.locator("details[open]").count() == 1
    tab.get_by_role("link", name="Go to the first difference").click()
    tab.wait_for_url("**#difference")
    assert "line 1000" in tab.locator("tr:target").text_content()


def test_the_page_goes_beside_the_journal_and_replaces_only_a_page(cli, path):
    shutil.copy(FIXTURE, path)
    assert cli("replay", "--html", path)[0] == cli("replay", path, "--html")[0] == 0
    assert path.with_name("journal.jsonl.html").stat().st_mode & 0o077 == 0
    assert path.with_name("journal.jsonl.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    assert cli("replay", "--html", path, FIXTURE)[0] == 2
    assert path.read_bytes() == FIXTURE.read_bytes()
