"""Files that git ignores and tests need: generated code, built extensions, compiled assets."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from codejury.domain.secrets import find_secrets, is_secret_file
from codejury.languages.paths import DEPENDENCY_FOLDERS, language_of
from codejury.testing.toolchains.base import Machine
from codejury.workspace.git import decode_path, try_git

MAX_FILES = 20_000
MAX_BYTES = 500 << 20
NATIVE = r".*\.(so(\.\d+)*|pyd|dylib|dll|node|wasm|bundle)"
_ASSETS = (".css", ".html", ".json", ".map", ".mo", ".svg", ".vue", ".svelte", ".jar")
_LOCK_FILES = ("Gemfile.lock", "Cargo.lock", "composer.lock")  # libraries often ignore theirs
_PRIVATE = r"(?i)secret|credential|password|service.?account|(^|[._-])(local|private|tokens?)[._-]"
# A program writes into these, and may not start without them. What they hold is the user's own.
_FOR_DATA = {"tmp", "temp", "log", "logs", "instance", "media", "uploads", "storage", "data"}
_NOT_NEEDED = DEPENDENCY_FOLDERS | {
    *("__pycache__", "target", "obj", "coverage", "htmlcov", "_build", "backups", *_FOR_DATA)
}
_GENERATING_TOOLS = (".svelte-kit", ".nuxt", ".astro", ".yarn")  # other hidden folders stay out
# Of an environment, another checkout, or a build that the sandbox makes for itself.
_OTHER_ROOTS = ("pyvenv.cfg", "conda-meta", ".git", "CMakeCache.txt", "CACHEDIR.TAG", "classes")
_SCANNED_BYTES = 32 << 10  # a file that somebody wrote a key into is a small one


async def generated_files(machine: Machine) -> tuple[dict[str, Path], tuple[str, ...]]:
    """By their paths in a snapshot, and the folders that it should have, empty."""
    root = machine.project
    if not (root and (root / ".git").exists()):
        return {}, ()
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = decode_path((await try_git(root, *listing)).stdout).split("\0")[:-1]
    files = await asyncio.to_thread(_choose, root.resolve(), names, machine.foreign)
    return files, tuple(name for name in names if name[-1] == "/" and Path(name).name in _FOR_DATA)


def _choose(root: Path, names: Iterable[str], foreign: bool) -> dict[str, Path]:
    found: dict[str, Path] = {}
    total = 0
    for file in (file for name in names for file in _files(root, name)):
        try:
            if not file.is_symlink() and file.is_file() and _is_needed(file, foreign):
                total += file.stat().st_size
                if total > MAX_BYTES or len(found) >= MAX_FILES:
                    break
                found[file.relative_to(root).as_posix()] = file
        except OSError:
            continue
    return found


def _files(root: Path, name: str) -> Iterator[Path]:
    *folders, last = name.split("/")
    if any(map(_is_left_out, folders)):
        return
    if last:
        yield root / name
        return
    for folder, inner, files in os.walk(root / name):
        if any(sign in inner or sign in files for sign in _OTHER_ROOTS):
            inner.clear()
            continue
        inner[:] = sorted(each for each in inner if not _is_left_out(each))
        yield from (Path(folder, file) for file in sorted(files))


def _is_left_out(folder: str) -> bool:
    hidden = folder.startswith(".") and folder not in _GENERATING_TOOLS
    return hidden or folder in _NOT_NEEDED or bool(re.search(_PRIVATE, f"{folder}."))


def _is_needed(file: Path, foreign: bool) -> bool:
    """A stranger's change sees only what a tool has plainly made."""
    name = file.name
    if re.fullmatch(NATIVE, name) or name in _LOCK_FILES:
        return True
    hidden = name.startswith(".") and not name.startswith(".pnp.")
    if hidden or is_secret_file(name) or not (language_of(name) or name.endswith(_ASSETS)):
        return False
    with file.open("rb") as stream:
        start = stream.read(_SCANNED_BYTES + 1)
    if b"generated" not in start[:500].lower() and (foreign or re.search(_PRIVATE, name)):
        return False
    secrets = find_secrets(start.decode(errors="replace")) if len(start) <= _SCANNED_BYTES else []
    return all(secret.certainty == "doubtful" for secret in secrets)
