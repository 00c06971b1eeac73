"""DSH's web profile in a real browser: installed for every profile in English, and as a bundle in Chinese.

With IDLECOMPACT_SCREENSHOT=docs/dsh-card.png, the run also renews that picture.
"""

import os
import re
import shutil
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dsh.bundle import add_bundle
from tests.dsh.conftest import missing
from tests.dsh.model import SUMMARY, Hold, Reply
from tests.dsh.rig import FILLER, OVER, SMALL, STEP, SUMMARISE, TIMEOUT, URGENT, todos, until, work
from tests.dsh.web import copy_misplaced, visit, web_dsh


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not on the PATH")
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def packages(browser, tmp_path_factory):
    return copy_misplaced(tmp_path_factory.mktemp("packages"))


@pytest.fixture(scope="module")
def english(browser, packages, tmp_path_factory):
    with visit(web_dsh(tmp_path_factory.mktemp("web")), browser, packages, "en-US") as web:
        yield web


@pytest.fixture
def web(english):
    yield english
    print(english.page.locator("body").aria_snapshot(), english.dsh.stderr)  # shown when a test fails


def finished_task(last=None):
    return todos(OVER, "in_progress"), todos(OVER, "completed"), Reply(OVER, text="It is written.", hold=last)


def test_the_question_survives_a_reload_and_is_obeyed_and_the_next_message_is_sent(web):
    last, summary = Hold(), Hold()
    chat = web.new_chat("Write the parser.", *finished_task(last))
    last.reached()
    expect(web.text("The context is at 600,")).to_be_visible()
    last.release()
    expect(web.card).to_contain_text("saving about 400,")
    expect(web.meter).to_contain_text("600,000 of 1,000,000 tokens (60%). Threshold: 54%.")
    if path := os.environ.get("IDLECOMPACT_SCREENSHOT"):
        web.page.screenshot(path=path)
    web.page.reload()
    expect(web.card).to_contain_text("saving about 400,")

    chat.summaries.append(Reply(text=SUMMARY, hold=summary))
    web.box.click()
    web.choose("Compact")
    web.page.keyboard.type("Now the lexer.\n")
    expect(web.row("Compacting the context")).to_be_visible()
    expect(web.text("Now the lexer.")).to_be_visible()
    summary.release()
    until(lambda: len(chat.endings) == 2)
    expect(web.row("The context was compacted.")).to_have_count(1)
    assert chat.kinds == [STEP] * 3 + [SUMMARISE, STEP]
    assert SUMMARY in chat.requests[-1].text
    assert chat.requests[-1].text.count("Now the lexer.") == 1


def test_a_question_that_appears_in_mid_word_takes_no_key_and_later_is_obeyed(web):
    last = Hold()
    chat = web.new_chat("One." + FILLER, *finished_task(last), Reply(OVER))
    last.reached()
    web.box.click()
    web.page.keyboard.type("Now the le")
    last.release()
    expect(web.card).to_be_visible()
    web.page.keyboard.type("xer.\n")
    until(lambda: len(chat.endings) == 2)
    assert chat.requests[-1].text.count("Now the lexer.") == 1
    chat.settle()
    web.page.reload()  # so that the card is not the one that the turn withdrew
    web.choose("Later")
    expect(web.card).to_have_count(0)
    expect(web.meter).to_contain_text("Put off")
    assert chat.kinds == [STEP] * 4


def test_a_prompt_queued_in_the_page_runs_once_after_the_summary(web):
    first = Hold()
    steps = work(OVER), Reply(OVER, hold=first), Reply(SMALL, text="Second answer.")
    chat = web.new_chat("One." + FILLER, *steps)
    first.reached()
    web.type("Prompt two.")
    expect(web.text("Prompt two.")).to_be_visible()
    first.release()
    expect(web.text("Second answer.")).to_be_visible()
    chat.settle()
    assert chat.kinds == [STEP, STEP, SUMMARISE, STEP]
    assert chat.requests[-1].text.count("Prompt two.") == 1
    expect(web.text("Prompt two.")).to_have_count(1)


def test_answers_stay_visible_and_each_leads_with_its_news_on_one_line(web):
    web.blank()
    web.type("/autocompact off")
    expect(web.text("Automatic compaction is off.")).to_be_visible()
    reply = Hold()
    chat = web.first_prompt("One." + FILLER, work(SMALL), Reply(SMALL, hold=reply))
    reply.reached()
    web.type("/autocompact on")
    expect(web.row("Automatic compaction is on.")).to_be_visible()
    reply.release()
    until(lambda: any("is on" in row for row in chat.rows))
    expect(web.row("Automatic compaction is on.")).to_have_count(1)
    web.type("/autocompact status")
    status = web.row(re.compile("^Context: 50,000"))
    assert status.bounding_box()["height"] < 30
    status.click()
    expect(web.text("at which the host compacts in mid-turn")).to_be_visible()


def test_a_failure_names_its_cause_as_text_and_stop_stops(web):
    error, summary = "**no** <b>credit</b> [pay](/pay)", Hold()
    chat = web.new_chat("One." + FILLER, Reply(SMALL, text="First answer."))
    expect(web.text("First answer.")).to_be_visible()
    chat.summaries.extend([Reply(error=error), Reply(hold=summary)])
    web.type("/autocompact now")
    until(lambda: any("failed" in row for row in chat.rows))
    expect(web.text(error)).to_be_visible()
    web.type("/autocompact now")
    summary.reached()
    web.type("/autocompact stop")
    until(lambda: any("was stopped" in row for row in chat.rows))
    expect(web.row("The compaction was stopped")).to_have_count(1)


def test_task_names_are_a_list_and_stay_text(web):
    names = [
        "**bold** _it_ `code` ~~gone~~ $x^2$ \\(y\\) &amp; | # 解析器",
        "<img src=x onerror=alert(1)> <b>b</b> ![i](/x.png) [l](/y)",
        "http://localhost/a www.example.com me@example.com",
    ]
    open_todos = {"todos": [{"content": name, "status": "pending"} for name in names]}
    web.new_chat("Work.", Reply(OVER, "todo_write", open_todos), Reply(URGENT))
    expect(web.card.get_by_role("listitem")).to_have_text(names)
    assert web.card.locator("li *").count() == 0


def test_off_outlasts_an_edit_of_the_settings_and_a_branch(web):
    chat = web.new_chat("One." + FILLER, Reply(300_000, text="First answer."))
    expect(web.text("First answer.")).to_be_visible()
    web.type("/autocompact off")
    expect(web.meter).to_contain_text("is off")
    web.dsh.configure({"thresholdRatio": 0.2})
    expect(web.meter).to_contain_text(re.compile("is off.*Threshold: 20%"))

    web.page.get_by_role("button", name="Branch into a new conversation").click()
    expect(web.page.get_by_role("navigation", name="Session hierarchy")).to_contain_text("(1)")
    branch = web.first_prompt("Two.", Reply(300_000))
    until(lambda: branch.endings)
    branch.settle()
    assert (chat.kinds, branch.kinds) == ([STEP], [STEP])
    expect(web.meter).to_contain_text("is off")
    web.dsh.configure({})
    expect(web.meter).to_contain_text("Threshold: 54%")


def test_a_message_that_waited_at_ctrl_c_is_shown_after_the_restart(web):
    summary = Hold()
    chat = web.new_chat("Keep my place." + FILLER, Reply(SMALL, text="First answer."))
    expect(web.text("First answer.")).to_be_visible()
    chat.summaries.append(Reply(hold=summary))
    web.type("/autocompact now")
    summary.reached()
    web.type("Prompt two.")
    until(lambda: web.dsh.probe("queue", chat.id))
    web.dsh.restart(how=signal.SIGINT)
    web.open()
    web.page.get_by_role("button", name="Open sidebar").click()
    web.text("Keep my place.").first.click()
    expect(web.text("Prompt two.")).to_be_visible()


def test_the_bundle_speaks_dsh_s_language_and_has_a_settings_form(browser, packages, tmp_path):
    dsh = web_dsh(tmp_path, plugin=False)
    add_bundle(dsh)
    with visit(dsh, browser, packages, "zh-CN") as web:
        chat = web.new_chat("One." + FILLER, *finished_task())
        expect(web.card).to_contain_text("现在压缩对话吗？")
        web.choose("稍后")
        expect(web.meter).to_contain_text("已推迟")
        assert not re.search("[a-z]{3}", chat.status.replace("token", ""))

        web.page.get_by_role("button", name="插件", exact=True).click()
        web.text("dsh-idlecompact").first.click()
        web.page.get_by_label("阈值", exact=True).fill("0.75")
        web.page.get_by_label("语言").fill("en")
        web.page.get_by_role("button", name="保存").click()
        expect(web.page.get_by_label("Threshold", exact=True)).to_have_value("0.75")
        assert "Threshold: 750,000" in chat.status
        assert len(dsh.engines()) == 1
