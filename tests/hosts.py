"""Finds the coding agents that `.ci/hosts` installs, and gives them a clean environment."""

import os
from pathlib import Path

import pytest


def folder():
    """Where they are. Without them the test skips, or fails in CI."""
    if not (found := os.environ.get("IDLECOMPACT_HOSTS")):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs the coding agents: run `.ci/hosts DIR` and set IDLECOMPACT_HOSTS=DIR")
    return Path(found)


def environment(home):
    """A fresh `home`, their Node on PATH, and no telemetry or update check."""
    home.mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": f"{folder()}/node/bin:{folder()}/node_modules/.bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "PI_OFFLINE": "1",
        "npm_config_offline": "true",
    }
