"""Defaults of Python and of Windows that a reviewer of other people's code cannot keep."""

import atexit
import gc
import io
import locale
import os
import sys


def prepare_process() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Git's paths are UTF-8, which Python can't pass on under a legacy locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Most objects are made by imports and never die, so looking for cycles among them, every 700
    # objects and again at exit, is wasted. A full pass still comes often enough for a server.
    gc.set_threshold(200_000, 1, 1)
    atexit.register(gc.freeze)
    # A pipe on Windows gets a legacy code page, which cannot hold most findings.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            terminal = locale.getencoding() if sys.flags.utf8_mode else stream.encoding
            encoding = terminal if stream.isatty() and "ANSI" not in terminal else "utf-8"
            if encoding.lower() != "utf-8" or stream.encoding.lower() != "utf-8":
                stream.reconfigure(encoding=encoding, errors="replace")
    if sys.platform == "win32":
        # Otherwise a `git.exe` in the repository under review would be run in place of git.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
