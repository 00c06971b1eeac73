"""`idlecompact acp`: a proxy between an editor and an agent that speak the Agent Client Protocol."""

from idlecompact.adapters.acp._pipes import run

__all__ = ["run"]
