"""`idlecompact diagram`: the table that runs, as DOT, Mermaid, Markdown or SVG."""

import argparse
import hashlib
import shutil
import subprocess
from pathlib import Path

from idlecompact.explain.diagram import VIEWS, picture
from idlecompact.explain.diagram_dot import dot
from idlecompact.explain.diagram_text import markdown, mermaid
from idlecompact.fsm import State
from idlecompact.fsm.table import TABLE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "view", nargs="?", choices=VIEWS, default="full", metavar="VIEW", help="%(choices)s (default: full)"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--format",
        choices=("dot", "mermaid", "markdown", "svg"),
        default="dot",
        help="what to print (default: dot); svg needs Graphviz",
    )
    output.add_argument(
        "--all", type=Path, metavar="FOLDER", help="write every view in every format; needs Graphviz"
    )


def run(args: argparse.Namespace) -> int:
    if args.all is None:
        print(_text(args.view, args.format), end="")
        return 0
    files = sources() | {f"{view}.svg": _text(view, "svg") for view in VIEWS}
    args.all.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (args.all / name).write_text(text, encoding="utf-8", newline="\n")
    print(f"Wrote {len(files)} files to {args.all}")
    return 0


def sources() -> dict[str, str]:
    """By file name, all that `--all` writes without Graphviz."""
    return {
        "table.md": _text("full", "markdown"),
        **{f"{view}.dot": _text(view, "dot") for view in VIEWS},
        **{f"{view}.mmd": _text(view, "mermaid") for view in VIEWS},
    }


def stamp(source: str) -> str:
    """An SVG's last line. Each Graphviz draws differently, so this is what shows that one is current."""
    return f"<!-- drawn from DOT with SHA-256 {hashlib.sha256(source.encode()).hexdigest()} -->\n"


def _text(view: str, kind: str) -> str:
    if kind == "markdown":
        return markdown(TABLE, State(view) if view in tuple(State) else None)
    if kind == "mermaid":
        return mermaid(picture(TABLE, view))
    source = dot(picture(TABLE, view))
    return source if kind == "dot" else _svg(source)


def _svg(source: str) -> str:
    if not (program := shutil.which("dot")):
        raise OSError("an SVG needs Graphviz, and its `dot` is not on the PATH")
    drawn = subprocess.run([program, "-Tsvg"], input=source, capture_output=True, encoding="utf-8")
    if drawn.returncode:
        raise OSError(f"Graphviz failed: {drawn.stderr.strip()}")
    return drawn.stdout + stamp(source)
