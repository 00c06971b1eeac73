"""`idlecompact dsh install`, `uninstall` and `doctor`."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator

from idlecompact.adapters.texts import plain
from idlecompact.fsm import InvalidInput

ACTIONS = {
    "install": "add the plugin to every profile, or bring it up to date",
    "uninstall": "remove the plugin and its row",
    "doctor": "check the install and name the cause of each problem",
}
NO_EXTRA = (
    "`idlecompact dsh` needs ruamel.yaml, which comes with the `dsh` extra; in the project's folder, run "
    '`pip install ".[dsh]"`, `uv tool install --force ".[dsh]"` or `pipx install --force ".[dsh]"`'
)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("--home", metavar="DIR", help="DSH's home (default: $DSH_HOME, or else ~/.dsh)")


def run(args: argparse.Namespace) -> int:
    try:
        from idlecompact.adapters.dsh import installer  # --help works without the extra
    except ModuleNotFoundError as error:
        if str(error.name).startswith("ruamel"):
            raise InvalidInput(NO_EXTRA) from None
        raise

    if args.action == "doctor":
        return _show(installer.examine(args.home))
    with _untouched():
        _show(getattr(installer, args.action)(args.home))
    return 0


@contextlib.contextmanager
def _untouched() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"nothing was changed: {error}") from None


def _show(findings: Iterable[tuple[str, str]]) -> int:
    """Print the findings, and give the exit code."""
    levels = set()
    for level, text in findings:
        print(f"{level:8}{plain(text, 2000)}", flush=True)
        levels.add(level)
    return int("problem" in levels)
