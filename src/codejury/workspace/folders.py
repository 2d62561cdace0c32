"""Removing what git has written, which on Windows is read-only until told otherwise."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path


def remove(path: Path, *, strictly: bool = False) -> None:
    """A file or a folder. What cannot be removed stays, and is an error only if `strictly`."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError if strictly else OSError):
            path.unlink()
        return
    if sys.platform == "win32":
        for file in path.rglob("*"):
            with suppress(OSError):
                if not file.is_symlink():
                    os.chmod(file, stat.S_IWRITE)
    shutil.rmtree(path, ignore_errors=not strictly)
