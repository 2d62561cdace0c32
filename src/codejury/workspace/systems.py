"""Defaults of Python and of Windows that a reviewer of other people's code cannot keep."""

import atexit
import gc
import io
import os
import sys


def prepare_process() -> None:
    # Most objects are made by imports and never die, so looking for cycles among them, every 700
    # objects and again at exit, is wasted. A full pass still comes often enough for a server.
    gc.set_threshold(50_000, 1, 1)
    atexit.register(gc.freeze)
    # A pipe on Windows gets a legacy code page, which cannot hold most findings.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="replace")
    if sys.platform == "win32":
        # Otherwise a `git.exe` in the repository under review would be run in place of git.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
