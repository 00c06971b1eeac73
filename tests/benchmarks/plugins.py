"""pi in RPC mode and Claude Code under the Agent SDK, with the plugin and alone. See `coding`."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.benchmarks.coding import compare
from tests.coding_model import SUMMARY, Model
from tests.plugins.rig import Claude, Pi


def _compare(label, kind, folder, env):
    def tool(number):
        (path := folder / f"{number}.txt").write_text("A line.\n")
        return ("read", {"path": str(path)}) if kind is Pi else ("Read", {"file_path": str(path)})

    def restart(host):
        host.close()
        host.start()
        return (host.ready() if (host.home / host.plugin).exists() else host).say

    with ExitStack() as stack:
        sides = []
        for name in ("ours", "alone"):
            model = stack.enter_context(closing(Model()))
            host = stack.enter_context(closing(kind(folder / name, model)))
            host.env |= env
            if name == "ours":
                host.install()
            sides.append((model, lambda host=host: restart(host)))
        return compare(label, sides, tool, f"<summary>{SUMMARY}</summary>")


def measure() -> list[dict]:
    # With no window set, Claude Code compacts only on the provider's refusal, which is not scripted.
    hosts = [("pi", Pi, {}), ("Claude Code", Claude, {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "200000"})]
    with tempfile.TemporaryDirectory() as folder:
        return [row for label, kind, env in hosts for row in _compare(label, kind, Path(folder, label), env)]
