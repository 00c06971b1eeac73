"""The sentences of the history layer: summaries, stubs and their tools."""

SENTENCES: dict[str, tuple[str, str]] = {}
