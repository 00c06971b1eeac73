"""The sentences of the ACP proxy."""

SENTENCES: dict[str, tuple[str, str]] = {}
