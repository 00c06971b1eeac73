"""The sentences of the driver and the store."""

SENTENCES: dict[str, tuple[str, str]] = {}
