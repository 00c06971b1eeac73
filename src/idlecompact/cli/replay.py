"""`idlecompact replay`."""

import argparse
import json
import sys
from pathlib import Path

from idlecompact.adapters.journal import owner_only
from idlecompact.adapters.texts import plain
from idlecompact.explain import lines, timeline
from idlecompact.explain.page import page
from idlecompact.explain.replay import replay
from idlecompact.fsm import InvalidInput


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if all matches the record, 1 on a difference, 2 on a bad line or file."
    parser.add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help="a journal; FILE.1 is read first if it exists"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--html", nargs="?", const="", metavar="PAGE", help="write a page (default: FILE.html)")
    form.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--conversation", metavar="NAME", help="only this conversation")
    parser.add_argument("--all", action="store_true", help="also list the events that moved nothing")


def run(args: argparse.Namespace) -> int:
    if args.file is None:
        if not args.html:
            raise InvalidInput("replay needs a journal: idlecompact replay FILE")
        args.file, args.html = Path(args.html), ""  # `--html FILE`
    result = replay(args.file, args.conversation)
    if args.conversation is not None and not result.conversations:
        raise InvalidInput(f"{args.file} has no conversation named {args.conversation!r}")
    if args.json:
        print(json.dumps(timeline.data(result, args.all)))
    elif args.html is None:
        sys.stdout.writelines(f"{line}\n" for line in timeline.text(result, args.all))
    else:
        target = _page_path(args.file, args.html)
        with open(target, "w", encoding="utf-8", opener=owner_only) as file:
            file.writelines(f"{line}\n" for line in page(result, args.all))
        print(f"Wrote {plain(str(target), 2000)}")
    print(timeline.verdict(result), file=sys.stderr if args.json else sys.stdout, flush=True)
    for line in lines.summary(result.bad_lines):
        print(f"idlecompact: {plain(line, 2000)}", file=sys.stderr)
    if not all(line.cut_off for line in result.bad_lines):
        return 2
    return 1 if result.differing else 0


def _page_path(journal: Path, given: str) -> Path:
    """Mixing up the arguments must not cost anyone a journal."""
    target = Path(given or f"{journal}.html")
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as file:
            if not file.read(1024).lstrip().startswith(b"<"):
                raise InvalidInput(f"{target} exists and is not a page, so it is left alone")
    return target
