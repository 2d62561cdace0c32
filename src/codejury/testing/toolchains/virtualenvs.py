"""Where Python's tools keep a project's environment. None of them is run to ask."""

import base64
import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from codejury.domain.paths import upwards
from codejury.testing.toolchains.base import Machine

# Those of tox, nox and Hatch that are for tests, and not for linting or the docs.
_FOR_TESTS = r"(?!.*(lint|doc|type|mypy|report))(py|test|unit|django|hatch-test|\d).*"


def virtualenvs(machine: Machine, folder: str, tracked: Collection[str]) -> Iterator[Path]:
    """Those that may be for the package in `folder`, likeliest first."""

    def inside(*names: str) -> Iterator[Path]:
        places = (posixpath.join(above, name) for above in upwards(folder) for name in names)
        return filter(None, (machine.installed(place, tracked) for place in places))

    yield from inside(".venv", "venv")
    if active := machine.env.get("VIRTUAL_ENV"):
        yield Path(active)
    if not machine.project or machine.env.get("CONDA_DEFAULT_ENV", "base") != "base":
        return  # an activated one is first on PATH
    yield from inside("env", ".env", ".virtualenv", ".pixi/envs/default")
    for root in (machine.project.resolve() / above for above in upwards(folder)):
        yield from _outside(machine, root)
    for holder in inside(".tox", ".nox"):
        yield from _for_tests(holder)


def _outside(machine: Machine, root: Path) -> Iterator[Path]:
    """Poetry and Hatch name theirs after the project's path; Pipenv writes it down."""
    env, home = machine.env, machine.home
    digest = hashlib.sha256(os.fsencode(os.path.normcase(root))).digest()
    mark = base64.urlsafe_b64encode(digest).decode()[:8]
    cache = Path(env.get("XDG_CACHE_HOME") or home / ".cache")
    data = Path(env.get("XDG_DATA_HOME") or home / ".local/share")
    caches = [env.get("POETRY_CACHE_DIR"), cache / "pypoetry", home / "Library/Caches/pypoetry"]
    poetry = [env.get("POETRY_VIRTUALENVS_PATH"), *(Path(c, "virtualenvs") for c in caches if c)]
    for holder in (Path(place) for place in poetry if place):
        yield from _newest_first(holder.glob(f"*-{mark}-py*"))
    for workon in (env.get("WORKON_HOME") or data / "virtualenvs", home / ".virtualenvs"):
        for note in Path(workon).glob("*/.project"):
            with contextlib.suppress(OSError):
                if Path(os.fsdecode(note.read_bytes().strip())).resolve() == root:
                    yield note.parent
    hatch = (env.get("HATCH_DATA_DIR"), data / "hatch", home / "Library/Application Support/hatch")
    for holder in (Path(place) for place in hatch if place):
        for own in holder.glob(f"env/virtual/*/{mark}"):
            yield from (*_for_tests(own), own / own.parent.name)


def _for_tests(holder: Path) -> list[Path]:
    return _newest_first(each for each in holder.glob("*") if re.fullmatch(_FOR_TESTS, each.name))


def _newest_first(folders: Iterator[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: folder.lstat().st_mtime, reverse=True)
