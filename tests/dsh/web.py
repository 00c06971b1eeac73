"""A person at DSH's web page."""

import contextlib
import re
import shutil

from playwright.sync_api import expect

from tests.dsh.rig import TIMEOUT, Chat, Dsh, until

# The wheel nests these two packages where the web profile cannot import one from the other.
BUNDLED = "/snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/@deepseek-ai"
MISPLACED = {
    "dsh-api-workspace-controller": "dsh-web-app",
    "dsh-host-directory-picker": "dsh-host-directory-picker-browse",
}


def copy_misplaced(folder):
    """Make a `node_modules` that mends the web profile, from the wheel's own files."""
    with Dsh(folder, plugin=False) as dsh:
        for name, parent in MISPLACED.items():
            source = f"{BUNDLED}/{parent}/node_modules/@deepseek-ai/{name}"
            dsh.probe("copy", source, str(folder / "node_modules" / "@deepseek-ai" / name))
    return folder / "node_modules"


def web_dsh(folder, **more):
    return Dsh(folder, profile="web", arguments=["--port", "0", "--no-open"], **more)


@contextlib.contextmanager
def visit(dsh, browser, packages, locale):
    shutil.copytree(packages, dsh.home / "profiles" / "web" / "node_modules", dirs_exist_ok=True)
    with dsh, browser.new_context(locale=locale, viewport={"width": 1000, "height": 680}) as tab:
        tab.set_default_timeout(TIMEOUT * 1000)
        tab.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        tab.add_init_script("Object.defineProperty(navigator, 'onLine', {get: () => true})")
        web = Web(dsh, tab.new_page())
        web.open()
        web.page.get_by_role("button", name=re.compile("^(Continue|继续)$")).click()
        expect(web.page.get_by_role("dialog")).to_have_count(0)
        expect(web.page.get_by_role("button", name="mock")).to_be_visible()  # the first session is ready
        yield web


class Web:
    def __init__(self, dsh, page):
        self.dsh, self.page = dsh, page
        self.box = page.locator("[contenteditable=true]")
        self.card = page.locator("section.idlecompact-card")
        self.meter = page.locator(".idlecompact-meter")

    def open(self):
        """Go to the address that DSH has just printed."""
        url = re.search(r"http://\S+", self.dsh.process.stdout.readline().decode())[0]
        self.dsh.probe("workspace", str(self.dsh.project))
        self.page.goto(url)

    def blank(self):
        blank = self.page.get_by_text(re.compile("Into the Unknown|探索未至之境"))
        if not blank.is_visible():  # on a blank session, the click would wipe the draft a moment later
            self.page.get_by_role("button", name=re.compile("^(New session|新建会话)$")).last.click()
        expect(blank).to_be_visible()

    def new_chat(self, prompt, *steps):
        self.blank()
        return self.first_prompt(prompt, *steps)

    def first_prompt(self, prompt, *steps):
        script = self.dsh.model.expect(*steps)
        self.type(prompt)
        until(lambda: script.requests, "the prompt to reach the model")
        [session] = (name for name, each in self.dsh.model.scripts.items() if each is script)
        return Chat(self.dsh, session)

    def type(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True)

    def choose(self, label):
        self.card.get_by_role("button", name=label).click()

    def row(self, text):
        return self.page.locator(".idlecompact-row", has_text=text).filter(visible=True)
