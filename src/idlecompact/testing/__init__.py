"""The conformance suite for adapters, and the history checker. They need pytest.

See docs/writing-an-adapter.md and docs/history-promises.md.
"""

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("suite", "history", "generated")))

# ruff: noqa: E402 - asserts are rewritten only in modules imported after the line above
from idlecompact.testing.checker import Checker
from idlecompact.testing.history import HistoryConformance
from idlecompact.testing.provider import Invalid, Message, ModelError, Provider, TooLong
from idlecompact.testing.suite import Conformance, Host
from idlecompact.testing.world import Call, Response, Step, World

__all__ = [
    "Call",
    "Checker",
    "Conformance",
    "HistoryConformance",
    "Host",
    "Invalid",
    "Message",
    "ModelError",
    "Provider",
    "Response",
    "Step",
    "TooLong",
    "World",
]
