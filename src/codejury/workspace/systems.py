"""Defaults of Python and of Windows that a reviewer of other people's code cannot keep."""

import io
import os
import sys


def prepare_process() -> None:
    # A pipe on Windows gets a legacy code page, which cannot hold most findings.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="replace")
    if sys.platform == "win32":
        # Otherwise a `git.exe` in the repository under review would be run in place of git.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
