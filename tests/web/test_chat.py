"""The chat example in a real browser, whose requests go to two workers in turn.

With IDLECOMPACT_SCREENSHOTS=FOLDER, the run also saves pictures there.
"""

import itertools
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

EXAMPLE = Path(__file__).parents[2] / "examples" / "web_chat"
PATIENCE = 120_000  # milliseconds


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size({"width": 720, "height": 620})
        yield page
    expect.set_options(timeout=None)


@pytest.fixture
def workers(tmp_path):
    """Their addresses. Each socket listens already, so a request waits until its worker is up."""
    environment = os.environ | {"STORE": f"sqlite:///{tmp_path}/state.db"}
    with ExitStack() as stack:
        addresses = []
        for _ in range(2):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            command = [sys.executable, "-m", "uvicorn", "--factory", "app:create_app", "--log-level=warning"]
            command.append(f"--fd={listener.fileno()}")
            worker = subprocess.Popen(command, cwd=EXAMPLE, env=environment, pass_fds=[listener.fileno()])
            stack.callback(worker.wait)
            stack.callback(worker.kill)
            addresses.append(f"127.0.0.1:{listener.getsockname()[1]}")
        yield addresses


def test_the_meter_the_warning_and_the_card_on_two_workers(workers, page):
    turns, errors = itertools.cycle(workers), []
    asked = []  # the worker of each turn

    def balance(route):
        """An answer goes to the worker that did not ask."""
        url = urlsplit(route.request.url)
        if url.path == "/chat":
            asked.append(next(turns))
        worker = asked[-1] if url.path == "/chat" else next(w for w in workers if w not in asked[-1:])
        route.continue_(url=url._replace(netloc=worker).geturl())

    def send(text="Read my notes."):
        answers = page.locator(".assistant").count()
        page.get_by_role("textbox").fill(text)
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".assistant, .error")).to_have_count(answers + 1)
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        return page.locator("#meter").evaluate("meter => meter.value / meter.max")

    def picture(name):
        if folder := os.environ.get("IDLECOMPACT_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"web-{name}.png"))

    page.on("pageerror", errors.append)
    page.route("**/*", balance)
    page.goto(f"http://{workers[0]}/")
    sizes = [send("<b>Read</b> on."), send(), send(), send()]
    assert sizes == sorted(set(sizes))
    assert sizes[-2] < 0.75 < sizes[-1]
    expect(page.get_by_text("<b>Read</b> on.")).to_be_visible()
    expect(page.locator(".warning")).to_have_count(1)
    expect(page.locator("#card")).to_contain_text("Compact the conversation now?")
    picture("card")

    page.reload()
    page.get_by_role("button", name="Compact").click()
    expect(page.locator("#card")).to_be_hidden()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    for _ in workers:
        assert send() < 0.75
        expect(page.locator(".assistant").last).to_contain_text("a summary and")
    picture("compacted")
    assert (errors, set(asked)) == ([], set(workers))
