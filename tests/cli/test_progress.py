import os
import re
from contextlib import suppress

import pytest

from fakes.provider import http_error, slow
from support import spawn

CODE = {"app.py": "def mean(xs):\n    return sum(xs) / len(xs)\n"}
REVIEW = ("review", "--mode", "single", "--no-prove")


def test_piped_progress_is_plain_lines_on_stderr_without_loading_rich(repo, provider):
    repo.write(CODE)
    provider.script(http_error(401, "No \x1b[2J such key"))
    review = spawn(*REVIEW, env=provider.env() | {"PYTHONPROFILEIMPORTTIME": "1"})
    stdout, stderr = review.communicate()
    assert stdout.startswith("NEEDS_HUMAN") and "(custom:m): failed" in stderr
    assert "\x1b" not in stdout + stderr
    assert re.search(r"\| +click\b", stderr) and not re.search(r"\| +rich\b", stderr)


def test_a_terminal_shows_each_seat_live_and_obeys_no_color(repo, provider):
    pty = pytest.importorskip("pty")
    repo.write(CODE)
    provider.script(slow({"findings": []}, 0.1))
    screen, terminal = pty.openpty()
    env = provider.env() | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "80", "LINES": "24"}
    review = spawn(*REVIEW, env=env, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader, suppress(OSError):  # Linux ends with EIO
        while chunk := reader.read(4096):
            shown += chunk
    assert review.wait() == 0
    assert re.search(r"✓ \S+ \(custom:m\) .*answered", shown.decode()) and b"ACCEPT" in shown
    assert not re.search(rb"\x1b\[(\d+;)*3\d", shown)
