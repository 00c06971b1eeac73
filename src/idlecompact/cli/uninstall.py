"""`idlecompact uninstall`."""

import argparse

from idlecompact.cli import _hosts

configure = _hosts.add_arguments


def run(args: argparse.Namespace) -> int:
    return _hosts.change(_hosts.installer(args.host).uninstall(args.home))
