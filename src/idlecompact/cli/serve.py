"""`idlecompact serve`."""

import argparse
import sys
from pathlib import Path
from typing import Any

import orjson

from idlecompact.adapters.wire.config import Config, overlay
from idlecompact.adapters.wire.server import Server
from idlecompact.fsm import checks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting; may be repeated"
    )
    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings, with a table per model")
    parser.add_argument(
        "--host", metavar="NAME", help="serve a coding agent: read the user's settings, remember between runs"
    )
    parser.add_argument("--state", type=Path, metavar="DIR", help="with --host: where to remember")
    parser.add_argument("--dsh-row", metavar="JSON", help="the settings in the DSH plugin's patch row")


def run(args: argparse.Namespace) -> int:
    settings = overlay(_dsh_settings(args.dsh_row), dict(map(_assignment, args.set)))
    row_file = settings.pop("config", None) if args.dsh_row else None
    file = args.config or row_file
    server = (
        Server.for_host(args.host, settings, file, args.state)
        if args.host
        else Server(Config(file, settings))
    )
    server.serve(sys.stdin.buffer, sys.stdout.buffer)
    return 0


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise checks.invalid("--set", text, "NAME=VALUE")
    return name.strip(), _value(value)


def _value(text: str) -> Any:
    """A JSON value, or else the text itself, so that a word needs no quotes."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text.strip()


def _dsh_settings(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    from idlecompact.adapters.dsh.settings import from_row  # start-up time

    if not isinstance(row := _value(text), dict):
        raise checks.invalid("--dsh-row", row, "a JSON object")
    return from_row(row)
