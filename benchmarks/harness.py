"""What the benchmarks share: changes between releases, a loopback model, and a timed process."""

import contextlib
import ctypes
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # for `fakes`

CODEJURY = str(Path(sys.executable).with_name("codejury"))


def git(root: Path, *args: str) -> str:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    command = ["git", *identity, "-c", "gc.auto=0", *args]
    done = subprocess.run(command, cwd=root, env=cleared(root), capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def cleared(home: Path, **variables: str) -> dict[str, str]:
    return {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8", **variables}


def commit_archive(root: Path, archive: Path, folder: str = ".") -> None:
    """Commit a source archive's files, or those of one folder. Nothing in it is built or run."""
    with tempfile.TemporaryDirectory() as unpacked, tarfile.open(archive) as tar:
        tar.extractall(unpacked, (member for member in tar if member.isfile()), filter="data")
        top = next(Path(unpacked).iterdir())
        git(root, f"--work-tree={top}", "add", "--all", "--force", folder)
    git(root, "commit", "-q", "--allow-empty", "-m", archive.name.removesuffix(".tar.gz"))


def release_change(root: Path, old: Path, new: Path, folder: str = ".") -> Path:
    """A repository with one release on `main`, and a folder of another checked out on `change`."""
    root.mkdir(parents=True)
    git(root, "init", "-q", "-b", "main")
    commit_archive(root, old)
    git(root, "switch", "-q", "-c", "change")
    commit_archive(root, new, folder)
    git(root, "reset", "-q", "--hard")
    return root


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, child processes included
    wall: float
    mib: float
    output: str = ""

    def __str__(self) -> str:
        return f"{self.cpu:.2f} | {self.wall:.2f} | {self.mib:.0f}"


def timed(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    exits: Sequence[int] = (0, 1, 3),
    stdin: str = "",
) -> Cost:
    """GNU time reports the peak, which a direct child would inherit from this process."""
    with tempfile.NamedTemporaryFile("r") as peak:
        before, started = os.times(), time.perf_counter()
        command = [shutil.which("time") or "time", "-q", "-f", "%M", "-o", peak.name, *argv]
        done = subprocess.run(
            command, cwd=cwd, env=env, capture_output=True, text=True, input=stdin
        )
        wall, after = time.perf_counter() - started, os.times()
        if done.returncode not in exits:
            said = (done.stderr or done.stdout)[-2000:]
            sys.exit(f"{' '.join(argv)} exited {done.returncode}:\n{said}")
        return Cost(sum(after[2:4]) - sum(before[2:4]), wall, int(peak.read()) / 1024, done.stdout)


def usage_of(pid: int) -> tuple[float, float]:
    """A running process's CPU seconds, its ended children's included, and peak MiB. Linux only."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    children = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(clock.value) + children, int(peak[1]) / 1024


@contextlib.contextmanager
def watching(pid: int) -> Iterator[Callable[[], Cost]]:
    """What a server spends during the block, and its peak so far: to be read afterwards."""
    (before, _), started = usage_of(pid), time.perf_counter()
    yield lambda: Cost(after - before, wall, mib)
    wall, (after, mib) = time.perf_counter() - started, usage_of(pid)


def median(measure: Callable[[], Cost], runs: int) -> Cost:
    costs = [measure() for _ in range(runs)]
    figures = (
        statistics.median(getattr(c, name) for c in costs) for name in ("cpu", "wall", "mib")
    )
    return Cost(*figures, costs[-1].output)
