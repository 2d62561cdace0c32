"""Child processes: no shell, a deadline, capped output, and no survivors."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

_CHUNK = 1 << 20


class Finished(Struct, frozen=True):
    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False


async def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    max_output: int | None = None,
) -> Finished:
    """Run a program to its end. Past `max_output` bytes a stream keeps its tail."""
    child = await asyncio.create_subprocess_exec(
        *argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        limit=_CHUNK,
    )
    out, err = _Tail(max_output), _Tail(max_output)
    timed_out = False
    try:
        async with asyncio.timeout(timeout):
            await asyncio.gather(
                _feed(child.stdin, stdin), out.drain(child.stdout), err.drain(child.stderr)
            )
            await child.wait()
    except TimeoutError:
        timed_out = True
    finally:
        _kill_tree(child)
        code = await child.wait()
    return Finished(code, bytes(out.data), bytes(err.data), timed_out, out.cut or err.cut)


class _Tail:
    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.data = bytearray()
        self.cut = False

    async def drain(self, stream: asyncio.StreamReader | None) -> None:
        while stream and (chunk := await stream.read(_CHUNK)):
            self.data += chunk
            if self.limit is not None and len(self.data) > self.limit:
                del self.data[: -self.limit]
                self.cut = True


async def _feed(pipe: asyncio.StreamWriter | None, data: bytes) -> None:
    if pipe:
        # A child may exit without reading all of its input.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError), contextlib.closing(pipe):
            pipe.write(data)
            await pipe.drain()


def _kill_tree(child: asyncio.subprocess.Process) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    elif child.returncode is None:
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(child.pid)], capture_output=True)
