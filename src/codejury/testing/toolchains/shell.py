"""The programs on the user's PATH, wherever they are installed."""

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from codejury.testing.sandbox.base import SYSTEM_PATH
from codejury.testing.toolchains.base import COPY, Machine, Toolchain, holds_shims

# Only these are looked for behind a version manager, or shown to a stranger's change: the user's
# own scripts may hold anything.
USUAL = (
    *("python", "python3", "uv", "node", "npm", "pnpm", "yarn", "bun", "deno", "go", "cargo"),
    *("java", "mvn", "gradle", "kotlinc", "scala", "dotnet", "swift", "zig", "ruby", "bundle"),
    *("cc", "gcc", "g++", "clang", "make", "cmake", "ctest", "ninja", "meson", "php", "composer"),
    *("perl", "lua", "elixir", "dart", "Rscript", "git", "jq", "postgres", "redis-server"),
)
# They choose how tests are built and run, and hold no credentials.
_VARIABLES = (
    *("TZ", "DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION", "GOFLAGS", "CGO_ENABLED"),
    *("GOEXPERIMENT", "RUSTFLAGS", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"),
    "CMAKE_GENERATOR",
)
_BROWSERS = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "PUPPETEER_CACHE_DIR": "puppeteer"}
_BESIDE_PROGRAMS = ("node_modules", "global", ".tools")  # where launchers keep what they start
MAX_SINGLE_PROGRAMS = 300  # of one folder, since each takes a mount


async def shell_toolchain(machine: Machine) -> Toolchain:
    if not machine.tools:
        return Toolchain()
    given = dict.fromkeys(machine.env.get("PATH", os.defpath).split(os.pathsep))
    folders = [Path(entry) for entry in given if os.path.isabs(entry) and os.path.isdir(entry)]
    found = await asyncio.gather(*map(machine.find, USUAL))
    usual = {name: program for name, program in zip(USUAL, found, strict=True) if program}
    path: list[Path] = []
    programs = [program for program in usual.values() if machine.inward(program) is None]
    for folder in folders:
        # What a shim leads to takes the shim's place.
        path += (p.parent for n, p in usual.items() if machine.which(n) == folder / n)
        path += [] if holds_shims(folder) else [folder]
    outside = [folder for folder in dict.fromkeys(path) if machine.inward(folder) is None]
    readable = await asyncio.to_thread(_readable, machine, outside, programs)
    browsers = dict(_browsers(machine))
    return Toolchain(
        path=tuple(dict.fromkeys(_in_snapshot(machine, folder) for folder in path)),
        readable=(*readable, *browsers.values()),
        env={name: machine.env[name] for name in _VARIABLES if name in machine.env}
        | {name: str(folder) for name, folder in browsers.items()},
    )


def _browsers(machine: Machine) -> Iterator[tuple[str, Path]]:
    """Those that test tools have downloaded. They hold no profile."""
    cache = Path(machine.env.get("XDG_CACHE_HOME") or machine.home / ".cache")
    for variable, name in _BROWSERS.items():
        given = Path(machine.env.get(variable, ""))
        places = [given] if given.is_absolute() else []
        places += (cache / name, machine.home / "Library/Caches" / name)
        yield from ((variable, folder) for folder in machine.showable(places)[:1])


def _in_snapshot(machine: Machine, folder: Path) -> str:
    inner = machine.inward(folder)
    return str(folder) if inner is None else f"{COPY}/{inner}"


def _readable(machine: Machine, folders: list[Path], usual: list[Path]) -> tuple[Path, ...]:
    shown: dict[Path, None] = {}

    def show(program: Path) -> None:
        """Most programs of a folder belong to one installation, which is looked at once."""
        for each in (program, *_interpreter(program)):
            real = Path(os.path.realpath(each))
            if not (_among(each, shown) and _among(real, shown)):
                shown.update(dict.fromkeys(machine.installation(each)))

    for program in usual:
        show(program)
    for folder in () if machine.foreign else folders:
        with contextlib.suppress(OSError):
            programs = sorted(folder.iterdir())
            if str(folder) in SYSTEM_PATH:  # always shown, but a link in it may lead elsewhere
                programs = [p for p in programs if p.is_symlink() and _leaves_system(p)]
            else:
                beside = (folder / name for name in _BESIDE_PROGRAMS)
                shown.update(dict.fromkeys(machine.showable(beside)))
            for program in programs[:MAX_SINGLE_PROGRAMS]:
                if machine.inward(program) is None:
                    show(program)
    return tuple(shown)


def _leaves_system(link: Path) -> bool:
    target = os.path.normpath(os.path.join(link.parent, os.readlink(link)))
    return not target.startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/"))


def _among(path: Path, shown: dict[Path, None]) -> bool:
    return path.is_relative_to("/usr") or any(up in shown for up in (path, *path.parents))


def _interpreter(program: Path) -> Iterator[Path]:
    """The one that a script's first line names."""
    if not (program.is_file() and os.access(program, os.X_OK | os.R_OK)):
        return
    with program.open("rb") as script:
        if found := re.match(rb"#! ?(/[^\s\0]+)", script.read(256)):
            yield Path(os.fsdecode(found[1]))
