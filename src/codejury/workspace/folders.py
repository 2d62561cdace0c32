"""Removing what git has written, which on Windows is read-only until told otherwise."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path


def remove(path: Path) -> None:
    """A file or a folder, as far as it can be removed."""
    if path.is_symlink() or not path.is_dir():
        with suppress(OSError):
            path.unlink()
        return
    if sys.platform == "win32":
        for file in path.rglob("*"):
            with suppress(OSError):
                if not file.is_symlink():
                    os.chmod(file, stat.S_IWRITE)
    shutil.rmtree(path, ignore_errors=True)
