"""Writing into a host's home."""

import contextlib
import os
import shutil
import sys
import uuid
from pathlib import Path


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step. A symlink stays a symlink; the mode and the owner are kept."""
    path = Path(os.path.realpath(path))
    exists = path.exists()
    if exists and path.read_bytes() == data:
        return
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.touch(0o600 if exists else 0o666, exist_ok=False)  # a host's settings may hold keys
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
