"""The command line. Each command is a module here with `configure(parser)` and `run(args)`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from idlecompact.adapters.texts import plain
from idlecompact.fsm import InvalidInput

COMMANDS = {
    "demo": "watch a scripted agent fill its context and compact at idle",
    "install": "add the plugin to a coding agent, or bring it up to date",
    "uninstall": "remove the plugin from a coding agent",
    "doctor": "check each install and name the cause of each problem",
    "acp": "sit between an ACP editor and its agent",
    "serve": "run the machine on JSON lines, for a harness in any language",
    "replay": "explain each decision in a journal",
    "simulate": "compare thresholds on recorded or synthetic conversations",
    "diagram": "draw the machine from its table",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    match argv:
        case ["dsh", "install" | "uninstall" | "doctor" as action, *rest]:
            argv = [action, "dsh", *rest]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a character that a user typed
    parser = argparse.ArgumentParser(
        prog="idlecompact", description="Compact an agent's context while it is idle, never while it is busy."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:  # import only the command that runs
            module = import_module(f"idlecompact.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if args.version:
        print("idlecompact", import_module("importlib.metadata").version("idlecompact"))
        return 0
    if "run" not in args:
        parser.print_help()
        return 2
    try:
        return int(args.run(args))
    except BrokenPipeError:
        sys.stdout = None  # the reader has gone; do not flush to it again at exit
        return 0
    except (InvalidInput, OSError) as error:
        print(f"idlecompact: {plain(str(error), 2000)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
