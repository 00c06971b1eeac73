"""The conformance suite for adapters. It needs pytest; see docs/writing-an-adapter.md."""

import pytest

pytest.register_assert_rewrite("idlecompact.testing.suite")

from idlecompact.testing.suite import Conformance, Host  # noqa: E402 - after the line above
from idlecompact.testing.world import ModelError, Response, Step, TooLong, World  # noqa: E402

__all__ = ["Conformance", "Host", "ModelError", "Response", "Step", "TooLong", "World"]
