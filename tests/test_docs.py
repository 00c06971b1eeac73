"""The code in the docs runs, and their links lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

from idlecompact import Policy
from idlecompact.adapters.wire.config import Config
from idlecompact.adapters.wire.server import REQUESTS, Server

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for pattern in ("*.md", "docs/*.md", "diagrams/*.md")
    for path in sorted(ROOT.glob(pattern))
}


def blocks(language):
    found = [
        pytest.param(code, id=f"{page}-{number}")
        for page, text in PAGES.items()
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        )
    ]
    assert found
    return pytest.mark.parametrize("code", found)


@blocks("python")
def test_a_program_runs(code, tmp_path):
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@blocks("py")
def test_a_fragment_is_quoted_from_code_that_a_test_runs(code):
    lines = {line.strip() for line in code.splitlines()} - {"", "..."}
    sources = [
        path.read_text(encoding="utf-8")
        for glob in ("examples/**/*.py", "tests/**/*.py")
        for path in ROOT.glob(glob)
    ]
    assert any(lines <= {line.strip() for line in source.splitlines()} for source in sources)


@blocks("toml")
def test_a_config_file_loads(code, tmp_path):
    (tmp_path / "settings.toml").write_text(code, encoding="utf-8")
    assert Config(tmp_path / "settings.toml").default != Policy()


def shortened(whole, part):
    """`whole` with only the fields that `part` shows."""
    if isinstance(part, dict):
        return {key: shortened(whole[key], value) for key, value in part.items()}
    if isinstance(part, list):
        return [shortened(*pair) for pair in zip(whole, part, strict=True)]
    return whole


@blocks("wire")
def test_an_exchange_on_the_wire_is_true(code):
    server, lines = Server(), [line[2:] for line in code.splitlines()]
    for request, shown in zip(lines[::2], map(json.loads, lines[1::2]), strict=True):
        assert shortened(json.loads(server.reply(request.encode())), shown) == shown


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_setting_and_request_is_documented():
    assert [
        name for name in attrs.fields_dict(Policy) if f"| `{name}` |" not in PAGES["docs/settings.md"]
    ] == []
    assert [name for name in REQUESTS if f"`{name}`" not in PAGES["docs/wire.md"]] == []
