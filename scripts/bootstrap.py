"""What `run` and `run.cmd` do with a Python: bring `.venv` up to date, then run the command."""

import hashlib
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
WINDOWS = sys.platform == "win32"
PYTHON = VENV / ("Scripts/python.exe" if WINDOWS else "bin/python")
INSTALLED = VENV / "installed"  # the checkout's folder, then a digest of each set of pins
UNFINISHED = VENV / "unfinished"


def main(command: list[str]) -> None:
    if not command:
        fail("give a command, as in `./run codejury --help` or `./run pytest`.")
    # Trying the product should not wait for the test tools.
    pins = "runtime" if command[0] == "codejury" else "dev"
    if not is_current(pins):
        with open(__file__, "rb") as lock:
            wait_for(lock.fileno())
            if not is_current(pins):
                install(pins)
    path = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", os.defpath)])
    os.environ.update(PATH=path, VIRTUAL_ENV=str(VENV))
    try:
        become(command)
    except OSError as error:
        fail(f"cannot run {command[0]}: {error.strerror}.")


def wait_for(lock: int) -> None:
    if not WINDOWS:
        import fcntl

        return fcntl.flock(lock, fcntl.LOCK_EX)
    import msvcrt

    os.lseek(lock, 2**20, os.SEEK_SET)  # past the end, since nobody may read what is locked
    while True:
        with suppress(OSError):  # it gives up after ten seconds
            return msvcrt.locking(lock, msvcrt.LK_LOCK, 1)


def become(command: list[str]) -> NoReturn:
    if not WINDOWS:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the command
        os.execvp(command[0], command)
    import subprocess

    # Here exec would return to the shell at once, without the exit code.
    signal.signal(signal.SIGINT, lambda *_: None)
    own = PYTHON.with_name(f"{Path(command[0]).name}.exe")
    sys.exit(subprocess.call([str(own) if own.exists() else command[0], *command[1:]]))


def digest(pins: str) -> str:
    sources = [ROOT / "pyproject.toml", ROOT / "requirements" / f"{pins}.txt"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def record() -> list[str]:
    return INSTALLED.read_text("utf-8").splitlines() if INSTALLED.exists() else []


def is_sound() -> bool:
    """An environment that was moved, interrupted or orphaned by its Python is made again."""
    return PYTHON.exists() and not UNFINISHED.exists() and record()[:1] in ([], [str(ROOT)])


def is_current(pins: str) -> bool:
    return is_sound() and digest(pins) in record()


def install(pins: str) -> None:
    import venv

    print(f"run: installing requirements/{pins}.txt into {VENV} ...", file=sys.stderr)
    afresh = not is_sound()
    if afresh:
        venv.EnvBuilder(clear=True).ensure_directories(VENV)
    UNFINISHED.touch()
    if afresh:
        venv.create(VENV, symlinks=not WINDOWS)
    if not any(VENV.glob("Lib/site-packages/pip" if WINDOWS else "lib/*/site-packages/pip")):
        step("-m", "ensurepip", remedy="On Debian and Ubuntu, install python3-venv.")
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    step(*pip, "--no-compile", "--require-hashes", "-r", f"requirements/{pins}.txt")
    step(*pip, "--no-build-isolation", "--editable", ".")
    covered = {pins, "runtime"}
    INSTALLED.write_text("\n".join([str(ROOT), *map(digest, covered)]), "utf-8")
    UNFINISHED.unlink()


def step(*arguments: str, remedy: str = "Mend the cause above and run it again.") -> None:
    """Standard input and output are the command's, so the installer gets neither."""
    import subprocess

    argv = [str(PYTHON), "-I", *arguments]
    done = subprocess.run(argv, cwd=ROOT, input=b"", capture_output=True)
    if done.returncode:
        print((done.stdout + done.stderr).decode(errors="replace"), file=sys.stderr)
        fail(f"setting up failed. {remedy}")


def fail(message: str) -> NoReturn:
    print(f"run: {message}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        fail(str(error))
