"""What `install`, `uninstall` and `doctor` share."""

import argparse
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from idlecompact.adapters.install import Finding
from idlecompact.adapters.texts import plain
from idlecompact.fsm import InvalidInput

HOSTS = ("claude-code", "dsh", "pi")
NO_EXTRA = (
    "the DSH installer needs ruamel.yaml, which comes with the `dsh` extra; in the project's folder, run "
    '`pip install ".[dsh]"`, `uv tool install --force ".[dsh]"` or `pipx install --force ".[dsh]"`'
)


def add_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument("host", choices=HOSTS, nargs="?" if optional else None)
    parser.add_argument(
        "--home", metavar="DIR", help="the host's own folder, if it is not where the host looks"
    )


def installer(host: str) -> ModuleType:
    try:
        return import_module(f"idlecompact.adapters.{host.replace('-', '_')}.installer")
    except ModuleNotFoundError as error:
        if str(error.name).startswith("ruamel"):
            raise InvalidInput(NO_EXTRA) from None
        raise


def change(findings: Iterable[Finding]) -> int:
    """Run an installer, which refuses before its first write or not at all."""
    try:
        for level, text in findings:
            print(f"{'' if level == 'ok' else f'{level}: '}{plain(text, 2000)}", flush=True)
    except InvalidInput as error:
        raise InvalidInput(f"nothing was changed: {error}") from None
    return 0
