"""A loopback server that speaks four providers' protocols, played by a conformance `World`."""

from tests.providers.server import LACKS, Server

__all__ = ["LACKS", "Server"]
