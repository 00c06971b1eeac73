"""DSH's web profile in a real browser, in English and Chinese.

With IDLECOMPACT_SCREENSHOT=docs/dsh-card.png, the run also renews that picture.
"""

import os
import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dsh.conftest import missing
from tests.dsh.model import SUMMARY, Hold, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, TIMEOUT, URGENT, Dsh, todos, until, work

WORDS = {
    "en": SimpleNamespace(
        locale="en-US",
        welcome="Continue",
        warning="The context is at 600,",
        question="Compact the conversation now?",
        saving="saving about 400,",
        yes="Compact",
        later="Later",
        submit="Submit",
        dismiss="Dismiss all questions",
        compacting="Compacting the context.",
        compacted="Context compacted",
        scheduled="Compaction is scheduled",
        status="Threshold: 542,771",
    ),
    "zh": SimpleNamespace(
        locale="zh-CN",
        welcome="继续",
        warning="上下文已用 600,",
        question="现在压缩对话吗？",
        saving="约节省 400,",
        yes="压缩",
        later="稍后",
        submit="提交",
        dismiss="放弃整组问题",
        compacting="正在压缩上下文。",
        compacted="上下文已压缩",
        scheduled="已安排在下次空闲时压缩",
        status="阈值：542,771",
    ),
}
# The wheel nests these two packages where the web profile cannot import one from the other.
BUNDLED = "/snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/@deepseek-ai"
MISPLACED = {
    "dsh-api-workspace-controller": "dsh-web-app",
    "dsh-host-directory-picker": "dsh-host-directory-picker-browse",
}


class Web:
    """A person at DSH's page."""

    def __init__(self, dsh, page, language):
        self.dsh, self.page, self.language, self.words = dsh, page, language, WORDS[language]
        self.card = page.locator("[data-question-key]")

    def new_chat(self, prompt, *steps):
        self.script = self.dsh.model.expect(*steps)
        blank = self.page.get_by_text(re.compile("Into the Unknown|探索未至之境"))
        if not blank.is_visible():  # on a blank session, the click would wipe the draft a moment later
            self.page.get_by_role("button", name=re.compile("^(New session|新建会话)$")).last.click()
        expect(blank).to_be_visible()
        self.type(prompt)
        until(lambda: self.script.requests, "the prompt to reach the model")

    def type(self, text):
        box = self.page.locator("[contenteditable=true]")
        box.fill(text)
        box.press("Enter")

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True)

    def choose(self, label):
        self.card.get_by_role("radio", name=label).click()
        self.card.get_by_role("button", name=self.words.submit).click()

    def settle(self):
        [session] = (name for name, script in self.dsh.model.scripts.items() if script is self.script)
        self.dsh.probe("settle", session)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on the PATH")
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def packages(browser, tmp_path_factory):
    """A `node_modules` that mends the web profile, from the wheel's own files."""
    folder = tmp_path_factory.mktemp("packages")
    with Dsh(folder, plugin=False) as dsh:
        for name, parent in MISPLACED.items():
            source = f"{BUNDLED}/{parent}/node_modules/@deepseek-ai/{name}"
            dsh.probe("copy", source, str(folder / "node_modules" / "@deepseek-ai" / name))
    return folder / "node_modules"


@pytest.fixture(scope="module", params=WORDS)
def web(request, browser, packages, tmp_path_factory):
    language, arguments = request.param, ["--port", "0", "--no-open"]
    dsh = Dsh(tmp_path_factory.mktemp("web"), profile="web", row={"language": language}, arguments=arguments)
    shutil.copytree(packages, dsh.home / "profiles" / "web" / "node_modules")
    with (
        dsh,
        browser.new_context(locale=WORDS[language].locale, viewport={"width": 1000, "height": 680}) as tab,
    ):
        url = re.search(r"http://\S+", dsh.process.stdout.readline().decode())[0]
        dsh.probe("workspace", str(dsh.project))
        tab.set_default_timeout(TIMEOUT * 1000)
        tab.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        tab.add_init_script("Object.defineProperty(navigator, 'onLine', {get: () => true})")
        page = tab.new_page()
        page.goto(url)
        page.get_by_role("button", name=WORDS[language].welcome).click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_role("button", name="mock")).to_be_visible()  # the first session is ready
        yield Web(dsh, page, language)


@pytest.fixture(autouse=True)
def _show_the_page(web):
    yield
    print(web.page.locator("body").aria_snapshot(), web.dsh.stderr)  # shown when a test fails


def test_the_warning_stays_and_the_card_survives_a_reload_and_compacts(web):
    words, last, summary = web.words, Hold(), Hold()
    answer = Reply(OVER, text="The parser is written, and its tests pass.", hold=last)
    web.new_chat("Write the parser.", todos(OVER, "in_progress"), todos(OVER, "completed"), answer)
    last.reached()
    expect(web.text(words.warning)).to_have_count(1)
    last.release()
    expect(web.card).to_contain_text(words.saving)
    expect(web.text(words.warning)).to_have_count(1)
    if web.language == "en" and (path := os.environ.get("IDLECOMPACT_SCREENSHOT")):
        web.page.screenshot(path=path)

    web.page.reload()
    expect(web.card).to_contain_text(words.saving)
    expect(web.text(words.warning)).to_have_count(1)
    assert web.script.kinds == [STEP] * 3

    web.script.summaries.append(Reply(text=SUMMARY, hold=summary))
    web.choose(words.yes)
    expect(web.text(words.compacting)).to_be_visible()
    web.type("Now the lexer.")
    expect(web.text("Now the lexer.")).to_be_visible()
    summary.release()
    expect(web.text(words.compacted)).to_be_visible()
    expect(web.text(words.warning)).to_have_count(1)
    until(lambda: len(web.script.requests) == 5)
    assert web.script.kinds == [STEP] * 3 + [SUMMARISE, STEP]
    assert SUMMARY in web.script.requests[-1].text


@pytest.mark.parametrize("way", ["later", "dismiss"])
def test_later_and_closing_the_card_do_not_compact(web, way):
    web.new_chat("One." + FILLER, todos(OVER, "in_progress"), todos(OVER, "completed"), Reply(OVER))
    expect(web.card).to_contain_text(web.words.question)
    if way == "later":
        web.choose(web.words.later)
    else:
        web.card.get_by_role("button", name=web.words.dismiss).click()
    expect(web.card).to_have_count(0)
    web.type("/autocompact ")
    web.text(web.words.status).click()  # opens the row, which is too long for its line
    expect(web.page.locator("pre", has_text=web.words.status)).to_contain_text("warned")
    web.settle()
    assert web.script.kinds == [STEP] * 3


def test_a_prompt_queued_in_the_page_runs_once_after_the_summary(web):
    first = Hold()
    web.new_chat("One." + FILLER, work(OVER), Reply(OVER, hold=first), Reply(SMALL, text="Second answer."))
    first.reached()
    web.type("Prompt two.")
    expect(web.text("Prompt two.")).to_be_visible()
    first.release()
    expect(web.text("Second answer.")).to_be_visible()
    web.settle()
    assert web.script.kinds == [STEP, STEP, SUMMARISE, STEP]
    assert web.script.requests[-1].text.count("Prompt two.") == 1
    expect(web.text("Prompt two.")).to_have_count(1)


def test_autocompact_now_works_during_a_turn(web):
    reply = Hold()
    web.new_chat("One." + FILLER, Reply(SMALL, hold=reply))
    web.type("/autocompact now")
    expect(web.text(web.words.scheduled)).to_be_visible()
    assert web.script.kinds == [STEP]
    reply.release()
    expect(web.text(web.words.compacted)).to_be_visible()
    assert web.script.kinds == [STEP, SUMMARISE]


def test_task_names_stay_text(web):
    names = [
        "**bold** _it_ `code` ~~gone~~ $x^2$ \\(y\\) &amp; | # 解析器",
        "<img src=x onerror=alert(1)> <b>b</b> ![i](/x.png) [l](/y)",
        "http://localhost/a www.example.com me@example.com",
    ]
    open_todos = {"todos": [{"content": name, "status": "pending"} for name in names]}
    web.new_chat("Work.", Reply(OVER, "todo_write", open_todos), Reply(URGENT))
    detail = web.card.get_by_text("**bold**")
    expect(detail).to_be_visible()
    assert "; ".join(names) in detail.inner_text()
    assert detail.locator("*").count() == 0


def test_error_details_stay_text(web):
    error = "**no** <b>credit</b> [pay](/pay)"
    web.new_chat("One." + FILLER, Reply(SMALL, text="First answer."))
    expect(web.text("First answer.")).to_be_visible()
    web.script.summaries.extend([Reply(error=error)] * 3)
    for tries in (1, 2, 3):
        web.type("/autocompact now")
        until(lambda tries=tries: web.script.kinds.count(SUMMARISE) == tries)
        web.settle()
    expect(web.text(error)).to_be_visible()


def test_an_edited_row_takes_effect_without_a_restart(web):
    web.new_chat("One." + FILLER, Reply(300_000, text="First answer."))
    expect(web.text("First answer.")).to_be_visible()
    [old] = web.dsh.engines()
    web.dsh.configure({"language": web.language, "thresholdRatio": 0.2})
    [new] = until(lambda: old not in (engines := web.dsh.engines()) and engines)
    web.script.steps.append(Reply(300_000))
    web.type("Two.")
    until(lambda: web.script.kinds == [STEP, STEP, SUMMARISE])
    web.dsh.configure({"language": web.language})
    until(lambda: new not in (engines := web.dsh.engines()) and engines)
