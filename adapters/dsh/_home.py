"""Where DSH keeps its files, and how ours are written there."""

import contextlib
import os
import shutil
import sys
import uuid
from pathlib import Path

from attrs import frozen

PATCH = "cordis.patch.yml"


@frozen
class Home:
    path: Path

    @classmethod
    def find(cls, given: str | None = None) -> "Home":
        """DSH's own rule: an explicit path, else a `DSH_HOME` that is not blank, else `~/.dsh`."""
        choices = (given or "", os.environ.get("DSH_HOME", ""), "~/.dsh")
        text = next(choice for choice in choices if choice.strip())
        path = Path.home() / text[2:] if text[:2] in ("~", "~/", "~\\") else Path(text)
        return cls(Path(os.path.normpath(path.absolute())))

    @property
    def patch(self) -> Path:
        """DSH applies this file to every profile, after the profile's own."""
        return self.path / PATCH

    @property
    def plugin(self) -> Path:
        return self.path / "idlecompact"

    @property
    def entry(self) -> Path:
        return self.plugin / "index.mjs"

    @property
    def engine(self) -> Path:
        return self.plugin / "engine.json"

    def profiles(self) -> list[Path]:
        return sorted(
            {file.parent for name in (PATCH, "package.json") for file in self.path.glob(f"profiles/*/{name}")}
        )


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step. A symlink stays a symlink; the mode and the owner are kept."""
    path = Path(os.path.realpath(path))
    exists = path.exists()
    if exists and path.read_bytes() == data:
        return
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.touch(0o600 if exists else 0o666, exist_ok=False)  # a patch file may hold keys
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if exists:
            if sys.platform != "win32":
                with contextlib.suppress(PermissionError):  # only root may give a file away
                    os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # name the file, not its draft
    finally:
        draft.unlink(missing_ok=True)
