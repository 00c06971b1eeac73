"""Each real ACP agent behind the proxy and alone, under the official client. The method is in `coding`."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.acp.agents import AGENTS, SUMMARY
from tests.acp.rig import Editor
from tests.benchmarks.coding import compare
from tests.coding_model import Model


def _compare(agent, folder):
    def tool(number):
        if agent == "codex":
            return "update_plan", {"plan": [{"step": f"Step {number}", "status": "completed"}]}
        (path := folder / f"{number}.txt").write_text("A line.\n")
        argument = {"claude": "file_path", "opencode-1": "filePath", "opencode-2": "path"}[agent]
        return "Read" if agent == "claude" else "read", {argument: str(path)}

    with ExitStack() as stack:
        sides = []
        for name, proxy in (("ours", ()), ("alone", None)):
            model = stack.enter_context(closing(Model()))
            editor = stack.enter_context(Editor.real(agent, folder / name, model, proxy=proxy))
            editor.cwd = folder  # so that reading a file needs no permission
            sides.append((model, lambda editor=editor: editor.chat().say))
        return compare(agent, sides, tool, SUMMARY)


def measure() -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        return [line for agent in AGENTS for line in _compare(agent, Path(folder, agent))]
