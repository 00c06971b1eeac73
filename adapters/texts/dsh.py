"""The sentences of the DSH plugin."""

SENTENCES: dict[str, tuple[str, str]] = {}
