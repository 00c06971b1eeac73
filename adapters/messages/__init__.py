"""For your own loop on a provider's SDK, with the history in a plain list. See docs/messages.md."""

from idlecompact.adapters.history.summariser import Piece, Written
from idlecompact.adapters.messages._adapter import IdleCompact, Turn

__all__ = ["IdleCompact", "Piece", "Turn", "Written"]
