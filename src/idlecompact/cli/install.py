"""`idlecompact install`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from idlecompact.adapters.install import Finding, Plugin
from idlecompact.cli import _hosts
from idlecompact.fsm import InvalidInput


def configure(parser: argparse.ArgumentParser) -> None:
    _hosts.add_arguments(parser)
    parser.add_argument(
        "--to",
        type=Path,
        metavar="DIR",
        help="only write the plugin to DIR, for `pi install` or the Agent SDK",
    )


def run(args: argparse.Namespace) -> int:
    if args.to:
        return _hosts.change(_write(args.host, args.to.expanduser().absolute()))
    return _hosts.change(_hosts.installer(args.host).install(args.home))


def _write(host: str, folder: Path) -> Iterator[Finding]:
    if host == "dsh":
        raise InvalidInput("--to is for pi and claude-code; DSH takes the project's folder as a bundle")
    if any(folder.glob("*")) and not (folder / "supervisor.mjs").exists():
        raise InvalidInput(f"{folder} holds other files; give a new or empty folder")
    plugin = Plugin(host, _hosts.installer(host).SOURCE, folder)
    plugin.write(plugin.prepare())
    yield Finding("ok", f"Written to {folder}.")
