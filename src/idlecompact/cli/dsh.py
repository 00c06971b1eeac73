"""Install, remove or check the DeepSeek Harness plugin."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True)
    for name in ("install", "uninstall"):
        commands.add_parser(name).add_argument("--home")


def run(args: argparse.Namespace) -> int:
    from idlecompact.adapters.dsh._home import Home
    from idlecompact.adapters.dsh._install import install, uninstall

    (install if args.action == "install" else uninstall)(Home.find(args.home))
    return 0
