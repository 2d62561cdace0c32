"""Real git repositories and a command line in a cleared environment."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from codejury.cli import main


def require(program):
    """The program's path. Without it the test skips, or fails in CI."""
    if found := shutil.which(program):
        return found
    return unavailable(f"{program} is not installed")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class Repo:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def write(self, files):
        """Write text or bytes by path; None deletes."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


def codejury(*args, stdin=None, env=None):
    """Run a command in this process, in the current folder."""
    done = CliRunner().invoke(main, [str(a) for a in args], stdin, env, catch_exceptions=False)
    return Result(done.exit_code, done.stdout, done.stderr)


def spawn(*args, env=None, **options):
    """Start a command as a process of its own, for tests of signals and concurrency."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    argv = [sys.executable, "-m", "codejury", *map(str, args)]
    # A suite started in the background ignores SIGINT, and a child would inherit that.
    may_set = threading.current_thread() is threading.main_thread()
    if may_set and signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(argv, env=os.environ | (env or {}), **options)
