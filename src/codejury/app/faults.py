"""The log of a crash, safe to attach to a bug report."""

import os
import platform
import tempfile
import time
import traceback
from contextlib import suppress

from codejury import __version__
from codejury.domain.errors import UserError
from codejury.domain.masking import Masker
from codejury.settings.files import find_home, read_file
from codejury.settings.variables import read_env_file, secret_values


def masked(text: str) -> str:
    known = secret_values(os.environ)
    with suppress(UserError):  # the .env file may be the very thing that is broken
        known += secret_values(read_env_file(read_file(find_home(os.environ) / ".env"), ".env"))
    return Masker(known).mask(text)


def write_fault_log(error: BaseException) -> str:
    """Returns what to tell the user: where the log is, or the log itself if none can be written."""
    heading = f"codejury {__version__}, Python {platform.python_version()}, {platform.platform()}"
    log = masked("".join([heading, "\n\n", *traceback.format_exception(error)]))
    folder = find_home(os.environ) / "logs"
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        handle, path = tempfile.mkstemp(".log", time.strftime("fault-%Y%m%d-%H%M%S-"), folder)
        with open(handle, "w", encoding="utf-8", errors="replace") as file:
            file.write(log)
    except OSError:
        return f"Please report it with this log:\n{log}"
    return f"Please report it, and attach {path} (secrets are masked)."
