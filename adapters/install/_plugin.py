"""A plugin's folder: the host's own files, the shared JavaScript beside them, and engine.json."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from attrs import frozen

from idlecompact.adapters.install import _python
from idlecompact.adapters.install._files import write
from idlecompact.adapters.install._findings import Finding
from idlecompact.adapters.texts import SENTENCES, agents, dsh
from idlecompact.fsm import InvalidInput

ENGINE = "engine.json"
_SHIM = Path(__file__).parent.parent / "shim"
_SUFFIXES = (".mjs", ".js", ".json", ".yml")
_TEXTS = (*agents.INSTALLED, *dsh.INSTALLED, "tool_description", "note_description")


def shim_files(command: Sequence[str] = ("idlecompact", "serve")) -> dict[str, bytes]:
    """The shared JavaScript, with the engine.json that makes it start this command."""
    texts = {name: {key: SENTENCES[key][n] for key in _TEXTS} for n, name in enumerate(("en", "zh"))}
    engine = {"command": command, "version": version("idlecompact"), "texts": texts}
    return _read(_SHIM) | {ENGINE: json.dumps(engine, indent=2).encode() + b"\n"}


@frozen
class Plugin:
    host: str  # as in `idlecompact install HOST`
    source: Path
    folder: Path

    @property
    def cure(self) -> str:
        return f"run `idlecompact install {self.host}`"

    def prepare(self) -> dict[str, bytes]:
        """The files to write, once this Python is known to last and to answer. Changes nothing."""
        _python.check_durable(self.folder)
        _python.probe(_python.command())
        return self._files()

    def write(self, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            write(self.folder / name, data)
        for file in self.installed() - {self.folder / name for name in files}:
            file.unlink()

    def remove(self) -> bool:
        """Whether there was anything to remove. A file of the user's, such as a journal, stays."""
        files = self.installed()
        for file in files:
            file.unlink()
        for folder in sorted({self.folder, *(file.parent for file in files)}, reverse=True):
            with contextlib.suppress(OSError):  # missing, or not empty
                folder.rmdir()
        return bool(files)

    def examine(self) -> Iterator[Finding]:
        faults = []
        for name, data in self._files().items():
            try:
                if name != ENGINE and (self.folder / name).read_bytes() != data:
                    faults.append(f"{name} is edited or from another version")
            except OSError as error:
                faults.append(f"{name}: {error.strerror}")
        if faults:
            yield Finding("problem", f"in {self.folder}: {', '.join(faults)}; {self.cure}")
        else:
            yield Finding("ok", f"the plugin's files, in {self.folder}")
        try:
            yield Finding("ok", self._answers())
        except InvalidInput as error:
            yield Finding("problem", f"{error}; {self.cure}")

    def _answers(self) -> str:
        path = self.folder / ENGINE
        try:
            described = json.loads(path.read_bytes().decode())
        except (OSError, ValueError) as error:
            raise InvalidInput(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from None
        match described:
            case {"command": [str(), *_] as command, "version": str(wanted), "texts": dict()}:
                running = _python.probe([str(part) for part in command])
                if running != wanted:
                    raise InvalidInput(f"the plugin is {wanted}, its engine {running}")
                return f"the engine {running} answers, under {command[0]}"
        raise InvalidInput(f"{path} lacks its command, version or texts")

    def _files(self) -> dict[str, bytes]:
        return shim_files(_python.command()) | _read(self.source)

    def installed(self) -> set[Path]:
        named = (self.folder / name for name in self._files())
        return {file for file in (*named, *self.folder.glob("*.mjs")) if file.exists()}


def _read(folder: Path) -> dict[str, bytes]:
    files = sorted(file for file in folder.rglob("*") if file.suffix in _SUFFIXES)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
