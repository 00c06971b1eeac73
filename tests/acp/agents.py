"""How to start each real ACP agent against the scripted model."""

import json
import platform

from tests import hosts
from tests.coding_model import Reply

WINDOW = 200_000
TASK = "write the tests"
# OpenCode 2 refuses a summary without its headings.
SUMMARY = "## Objective\n- The work so far, in brief.\n\n## Work State\n- Done.\n\n## Next Move\n1. Wait."
CPU = "arm64" if platform.machine() == "aarch64" else "x64"


def claude(home, url):
    settings = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "scripted",
        "ANTHROPIC_MODEL": "claude-sonnet-4-5",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(WINDOW),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
    }
    return ["claude-agent-acp"], settings


def codex(home, url):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(
        f"""model = "scripted"
model_provider = "scripted"
model_context_window = {WINDOW}
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
tools.update_plan.enabled = true

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
"""
    )
    mode = {"INITIAL_AGENT_MODE": "read-only"}  # the user approves tools, not a second model
    return ["codex-acp"], {"CODEX_HOME": str(home / ".codex"), "SCRIPTED_KEY": "scripted", **mode}


def _opencode(package):
    def start(home, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "scripted"},
            "models": {"scripted": {"limit": {"context": WINDOW, "output": 8_000}}},
        }
        config = {"model": "scripted/scripted", "provider": {"scripted": provider}, "share": "disabled"}
        (home / ".config/opencode").mkdir(parents=True, exist_ok=True)
        (home / ".config/opencode/opencode.json").write_text(json.dumps(config))
        return [str(hosts.folder() / "node_modules" / package / "bin/opencode"), "acp"], {}

    return start


AGENTS = {
    "claude": claude,
    "codex": codex,
    "opencode-1": _opencode(f"opencode-linux-{CPU}"),
    "opencode-2": _opencode(f"@opencode/cli-linux-{CPU}"),
}


def plan(agent, tokens, status):
    """A step that sets the agent's plan to one task."""
    if agent == "codex":
        return Reply(tokens, "update_plan", {"plan": [{"step": TASK, "status": status}]})
    if agent != "claude":
        return Reply(
            tokens, "todowrite", {"todos": [{"content": TASK, "status": status, "priority": "high"}]}
        )
    if status == "pending":
        return Reply(tokens, "TaskCreate", {"subject": TASK, "description": TASK})
    return Reply(tokens, "TaskUpdate", {"taskId": "1", "status": status})


def call_tool(agent, tokens, **args):
    """A step that calls `compact_now`, as each agent offers an MCP server's tool."""
    if agent == "opencode-2":
        return Reply(
            tokens, "execute", {"code": f"return await tools.idlecompact.compact_now({json.dumps(args)})"}
        )
    names = {"claude": "mcp__idlecompact__compact_now", "codex": "mcp__idlecompact.compact_now"}
    return Reply(tokens, names.get(agent, "idlecompact_compact_now"), args)
