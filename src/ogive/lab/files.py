"""Write a file whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a destination that cannot work, before any time is spent on its content."""
    target = Path(path)
    if target.is_dir():
        raise ValueError(f"cannot write {str(target)!r}: it is a folder; give a file name")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {str(target)!r}: there is no folder {str(target.parent)!r}")


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Put `content` at `path`. If that fails, whatever was there is untouched."""
    check_writable(path)
    target = Path(path)
    if target.exists() and not target.is_file():
        target.write_bytes(content)  # A pipe or a device must be written to, not replaced.
        return
    target = target.resolve()
    draft = target.with_name(f".ogive-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
