"""`idlecompact acp`."""

import argparse

from idlecompact.adapters import acp


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--config FILE] -- AGENT_COMMAND..."
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings, in place of the usual one")
    parser.add_argument("agent", nargs="+", metavar="AGENT_COMMAND", help="what starts the agent")


def run(args: argparse.Namespace) -> int:
    return acp.run(args.agent, args.config)
