"""The sentences of the pi and Claude Code plugins."""

SENTENCES: dict[str, tuple[str, str]] = {}
