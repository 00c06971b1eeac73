"""Read a DSH patch file, and add or remove our row.

The parser only says where things are. Edits are cuts in the text, so every other byte stays as it was.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from idlecompact.adapters.install import write
from idlecompact.fsm.checks import InvalidInput

ID = "idlecompact"
NEW_FILE = "# Patches for every DSH profile. Created by `idlecompact dsh install`.\n[]\n"
NEWLINE = re.compile(r"\r\n?|\n")
BLOCK_ROW = "- insert:\n    - id: {id}\n      name: {name}\n      config: {{}}"


@frozen
class Js:
    """A `!!js` expression. Only DSH knows its value."""

    source: str


class _Constructor(SafeConstructor):
    """A subclass, so that `!!js` is not taught to every user of ruamel.yaml in this process."""


_Constructor.add_constructor("tag:yaml.org,2002:js", lambda _, node: Js(node.value))


@frozen
class PatchFile:
    path: Path
    text: str
    bom: str
    patches: list[dict[str, Any]]
    root: SequenceNode | None  # None when there are only comments

    @classmethod
    def read(cls, path: Path) -> "PatchFile":
        try:
            text = path.read_bytes().decode(errors="surrogateescape")
        except FileNotFoundError:
            text = NEW_FILE
        return cls.parse(path, text.removeprefix("\ufeff"), "\ufeff" if text.startswith("\ufeff") else "")

    @classmethod
    def parse(cls, path: Path, text: str, bom: str = "") -> "PatchFile":
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _Constructor
        # Like DSH, read past a comment in another encoding. One "?" for each bad byte keeps the positions.
        legible = text.encode(errors="replace").decode()
        try:
            root, patches = yaml.compose(legible), yaml.load(legible)
        except (YAMLError, ValueError, TypeError, RecursionError) as error:
            raise InvalidInput(f"{path} cannot be parsed: {_cause(error)}") from None
        if root is None:
            return cls(path, text, bom, [], None)
        if not isinstance(patches, list):
            raise InvalidInput(f"{path} cannot be parsed: DSH expects a list of patch rows")
        for patch, node in zip(patches, root.value, strict=True):
            rows = (patch.get("insert") or []) if isinstance(patch, dict) else None
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise InvalidInput(
                    f"{path} cannot be parsed: line {node.start_mark.line + 1}: "
                    "a patch row must be a mapping, and its `insert` a list of mappings"
                )
        return cls(path, text, bom, patches, root)

    def ours(self) -> list[dict[str, Any]]:
        return [self.patches[i]["insert"][j] for i, j in self._places()]

    def with_row(self, name: str) -> "PatchFile":
        """Add our row, or point the one that is there at `name` and keep the rest of it."""
        patches = list(self.patches)
        for i, j in self._places():
            rows = list(patches[i]["insert"])
            if rows[j].get("name") == name:
                return self
            rows[j] = rows[j] | {"name": name}
            patches[i] = patches[i] | {"insert": rows}
            return self._cut(*self._renaming(self._inserts(i).value[j], name), patches)
        patch = {"insert": [{"id": ID, "name": name, "config": {}}]}
        return self._cut(*self._adding(patch, name), [patch, *patches])

    def without_row(self) -> "PatchFile":
        patches = list(self.patches)
        for i, j in self._places():
            rows = patches[i]["insert"]
            if len(rows) == 1:
                del patches[i]
                return self._cut(*self._removing(self.root, i), patches).without_row()
            patches[i] = patches[i] | {"insert": rows[:j] + rows[j + 1 :]}
            return self._cut(*self._removing(self._inserts(i), j), patches).without_row()
        return self

    def save(self) -> None:
        if self.text == NEW_FILE:
            Path(os.path.realpath(self.path)).unlink(missing_ok=True)
        else:
            write(self.path, (self.bom + self.text).encode(errors="surrogateescape"))

    def _places(self) -> Iterator[tuple[int, int]]:
        for i, patch in enumerate(self.patches):
            for j, row in enumerate(patch.get("insert") or []):
                if row.get("id") == ID:
                    yield i, j

    def _inserts(self, index: int) -> Any:
        assert self.root is not None
        return self._field(self.root.value[index], "insert")

    def _field(self, mapping: MappingNode, name: str) -> Any:
        for key, value in mapping.value:
            if key.value == name:
                return value
        raise InvalidInput(f"{self.path}, line {mapping.start_mark.line + 1}: the row has no `{name}`")

    def _adding(self, patch: object, name: str) -> tuple[int, int, str]:
        """The row goes first, so that any row of the user's can override it."""
        newline = found[0] if (found := NEWLINE.search(self.text)) else "\n"
        block = BLOCK_ROW.format(id=ID, name=json.dumps(name)).replace("\n", newline)
        if self.root is None:
            return 0, 0, block + newline
        start, end = self.root.start_mark.index, self.root.end_mark.index
        line = self._line_start(start)
        if self.text[line : self._line_end(end)] == "[]":
            return start, end, block
        if self.root.flow_style:  # written as JSON, so that a JSON file stays one
            inside = self.text.index("[", start) + 1
            return inside, inside, json.dumps(patch) + (", " if self.patches else "")
        line = self._line_start(self._dash(self.root, 0))
        indent = self.text[line : self._dash(self.root, 0)]
        for above in reversed(self.text[:line].splitlines(keepends=True)):
            if not above.startswith(f"{indent}#"):
                break
            line -= len(above)  # the first row keeps its comment
        return line, line, "".join(indent + each + newline for each in block.split(newline))

    def _renaming(self, row: MappingNode, name: str) -> tuple[int, int, str]:
        node = self._field(row, "name")
        return node.start_mark.index, self._end(node), json.dumps(name)

    def _removing(self, rows: Any, index: int) -> tuple[int, int, str]:
        node = rows.value[index]
        start, end = node.start_mark.index, self._end(node)
        if rows.flow_style:
            if after := re.match(r"\s*, ?", self.text[end:]):
                return start, end + after.end(), ""
            before = re.search(r",\s*\Z", self.text[:start]) if index else None
            return before.start() if before else start, end, ""
        start, end = self._line_start(self._dash(rows, index)), self._line_end(end)
        if len(rows.value) == 1:
            return start, end, "[]"  # DSH does not start with an empty patch file
        return start, end + (2 if self.text.startswith("\r\n", end) else 1), ""

    def _cut(self, start: int, end: int, new: str, wanted: list[dict[str, Any]]) -> "PatchFile":
        """Make one edit, and parse the result to be sure that it means what was wanted."""
        try:
            edited = self.parse(self.path, self.text[:start] + new + self.text[end:], self.bom)
            if edited.patches == wanted:
                return edited
        except (InvalidInput, RecursionError):
            pass
        raise InvalidInput(
            f"{self.path}: the {ID} row cannot be edited without changing other rows; "
            "write it as a plain row of its own, with no anchor or alias"
        )

    def _dash(self, rows: SequenceNode, index: int) -> int:
        dashes = re.finditer(r"(?<![^\r\n]) *-", self.text[: rows.value[index].start_mark.index])
        return max((dash.end() - 1 for dash in dashes), default=0)

    def _end(self, node: Node) -> int:
        """The parser ends a block at the next token, past comments that belong to the next row."""
        if isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
            last = node.value[-1]
            if isinstance(node, MappingNode):
                last = last[0] if last[1].start_mark.index == last[1].end_mark.index else last[1]
            return self._end(last)
        return len(self.text[: node.end_mark.index].rstrip())

    def _line_start(self, index: int) -> int:
        return max(self.text.rfind(end, 0, index) for end in "\r\n") + 1

    def _line_end(self, index: int) -> int:
        return found.start() if (found := NEWLINE.search(self.text, index)) else len(self.text)


def _cause(error: Exception) -> str:
    """Where and why, without the parser's quotation of the line, which may hold a key."""
    if mark := getattr(error, "problem_mark", None):
        problem = str(getattr(error, "problem", "")).partition(" with value ")[0]
        return f"line {mark.line + 1}, column {mark.column + 1}: {problem}"
    if getattr(error, "character", None) == 0:
        return "it holds NUL bytes, as UTF-16 does; save it as UTF-8"
    return str(error).partition("\n")[0]
