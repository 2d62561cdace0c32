"""The project's interpreter, set up so that the snapshot is what it imports."""

import os
import posixpath
import re
import sys
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

from codejury.languages.base import RUN_FOLDER
from codejury.testing.packages import Package
from codejury.testing.toolchains.base import COPY, Machine, Toolchain
from codejury.testing.toolchains.virtualenvs import virtualenvs

_INTERPRETER = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
_SITES = ("lib/{}/site-packages", "lib/{}/dist-packages", "local/lib/{}/dist-packages")
# How setuptools and `editables` write down where an editable package lies.
_REDIRECT = r"""["'](\w+)["'] ?[:,] ?["']([^"'\n]+)["']"""
_SOURCE_ROOTS = (
    r"""(?m)(?:\b(?:where|from|python-source|module-root)|""|^\s+) ?[=:] ?\[? ?["']?([\w/-]+)"""
)
_PYTEST_NEEDS = ("pytest", "_pytest", "py.py", "pluggy", "iniconfig", "packaging", "pygments")
_VERSION = r"""(?m)^version *= *["']?(\d[\w.+]*)"""


async def python_toolchain(
    machine: Machine,
    folder: str,
    packages: Sequence[Package],
    tracked: Collection[str],
    *,
    named: str | None = None,
    pytest: bool = False,
) -> Toolchain:
    """`named` is an interpreter that a command asks for; `pytest`, that it must have that."""
    roots = [root for package in packages for root in _source_roots(package, tracked)]
    roots = [folder, posixpath.join(folder, "src"), *roots, "", "src"]
    own = _own_interpreter(machine, folder, tracked, named)
    python = own or await _on_path(machine, named, pytest=pytest)
    if not python:
        return Toolchain(env={"PYTHONPATH": _search_path(roots, [])})

    sites = _sites(python, machine)
    readable = [*machine.installation(python), *sites]
    if base := _venv_setting(python, "home"):  # a venv made of copies has no link to follow
        readable += machine.installation(Path(base, "python3"))
    given = [Path(entry) for entry in machine.env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    given = [(machine.project or Path("/")) / entry for entry in given]
    outside = []
    for entry in [*given, *_path_files(sites)]:
        if entry.name in ("site-packages", "dist-packages"):
            sites.append(entry)
            readable.append(entry)
        elif (inner := machine.inward(entry)) is not None:
            roots.append(inner)
            continue
        elif not any(map(entry.is_relative_to, sites)):
            readable += _importable(entry)
        outside += [str(entry)] if entry in given else []
    links: dict[str, Path | str] = {}
    if own and pytest and not has_module(sites, "pytest"):
        borrowed = machine.showable(await _borrowed_pytest(machine, sites))
        links |= {f"{RUN_FOLDER}/modules/{module.name}": module for module in reversed(borrowed)}
        readable += borrowed
    for name, target in _redirects(sites):
        if (inner := machine.inward(target)) is None:
            readable += [target] if (target / "__init__.py").is_file() else []
        elif f"{inner}.py" in tracked or inner in tracked:
            links[f"{RUN_FOLDER}/modules/{name}.py"] = inner.removesuffix(".py") + ".py"
        else:
            links[f"{RUN_FOLDER}/modules/{name}"] = inner
    return Toolchain(
        programs=dict.fromkeys(["python", "python3", *([named] if named else [])], str(python)),
        path=(str(python.parent),),
        readable=machine.showable(readable),
        env={
            "PYTHONPATH": _search_path([*roots, f"{RUN_FOLDER}/modules"], outside),
            "PYTHONUSERBASE": str(_user_base(machine)),
        },
        links=links,
        files=_metadata(packages, sites),
        modules=tuple(sites),
    )


def has_module(sites: Sequence[Path], name: str) -> bool:
    return any((site / name).exists() for site in sites)


def _own_interpreter(
    machine: Machine, folder: str, tracked: Collection[str], named: str | None
) -> Path | None:
    """The one that a command names, or that of the project's virtual environment."""
    if not machine.tools:
        return None
    if named and os.path.isabs(named) and os.path.isfile(named) and "shims" not in named:
        return Path(named)
    venvs = virtualenvs(machine, folder, tracked)
    if named and named.endswith(f"/{_INTERPRETER}") and ".." not in named:
        place = posixpath.join(folder, named.removesuffix(f"/{_INTERPRETER}"))
        venvs = chain(filter(None, [machine.installed(place, tracked)]), venvs)
    return next(filter(Path.is_file, (venv / _INTERPRETER for venv in venvs)), None)


async def _on_path(machine: Machine, named: str | None, *, pytest: bool) -> Path | None:
    fallback = None
    async for python in _interpreters(machine, named):
        sites = _sites(python, machine)
        given = map(Path, machine.env.get("PYTHONPATH", "").split(os.pathsep))
        if not pytest or has_module([*sites, *_path_files(sites), *given], "pytest"):
            return python
        fallback = fallback or python
    return fallback


async def _borrowed_pytest(machine: Machine, sites: Sequence[Path]) -> list[Path]:
    """The pytest on PATH, for an environment that has the project's libraries but no runner."""
    lender = await _on_path(machine, None, pytest=True)
    names = [name for name in _PYTEST_NEEDS if not has_module(sites, name)]
    patterns = [*names, *(f"{name}-*.dist-info" for name in names)]
    lent = _sites(lender, machine) if lender else []
    return [found for site in lent for pattern in patterns for found in site.glob(pattern)]


async def _interpreters(machine: Machine, named: str | None) -> AsyncIterator[Path]:
    for name in dict.fromkeys([posixpath.basename(named or "python"), "python", "python3"]):
        if found := await machine.find(name):
            yield found
    if pytest := await machine.find("pytest"):  # perhaps in an environment of its own, as with pipx
        with pytest.open("rb") as script:
            found_in = re.search(
                rb"""(?:#!|exec' ['"]?)(/[^\n'"]*/python[\d.]*)""", script.read(512)
            )
        if found_in and (python := Path(os.fsdecode(found_in[1]))).is_file():
            yield python


def _venv_setting(python: Path, name: str) -> str | None:
    config = python.parent.parent / "pyvenv.cfg"
    text = config.read_text("utf-8", "replace") if config.is_file() else ""
    return next(iter(re.findall(rf"(?m)^{name} *= *(.+?)\s*$", text)), None)


def _user_base(machine: Machine) -> Path:
    return Path(machine.env.get("PYTHONUSERBASE") or machine.home / ".local")


def _sites(python: Path, machine: Machine) -> list[Path]:
    real = python.resolve()
    prefixes = [python.parent.parent] if _venv_setting(python, "home") else []
    if not prefixes or _venv_setting(python, "include-system-site-packages") == "true":
        prefixes += [_user_base(machine), real.parent.parent, real.parent]
    versions = (real.name if "." in real.name else "python3.*", "python3")
    patterns = ["Lib/site-packages", *(site.format(v) for site in _SITES for v in versions)]
    return [site for prefix in prefixes for pattern in patterns for site in prefix.glob(pattern)]


def _path_files(sites: Sequence[Path]) -> list[Path]:
    """The folders that `.pth` files add, as most editable installs do."""
    found = []
    for file in [file for site in sites for file in sorted(site.glob("*.pth")) if file.is_file()]:
        for line in file.read_text("utf-8-sig", "replace").splitlines():
            added = re.search(r"""addsitedir\(r?["']([^"']+)""", line)
            entry = added[1] if added else line.strip()
            if entry and os.path.isdir(folder := os.path.normpath(file.parent / entry)):
                found.append(Path(folder))
    return found


def _redirects(sites: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Editable installs that work by an import hook."""
    for file in [file for site in sites for file in site.glob("_*editable*.py")]:
        for name, target in re.findall(_REDIRECT, file.read_text("utf-8", "replace")):
            if os.path.isabs(target):
                yield name, Path(target.removesuffix("__init__.py"))


def _importable(folder: Path) -> list[Path]:
    """Of another checkout, only the code: the rest may hold its secrets."""
    return [*(init.parent for init in folder.glob("*/__init__.py")), *folder.glob("*.py")]


def _source_roots(package: Package, tracked: Collection[str]) -> list[str]:
    if package.language != "python":
        return []
    declared = re.findall(_SOURCE_ROOTS, "\n".join(package.manifests.values()))
    folders = [posixpath.join(package.path, name) for name in ("src", *declared, "lib")]
    holding = (f for f in folders if any(path.startswith(f"{f}/") for path in package.files))
    roots = [f for f in holding if f"{f}/__init__.py" not in tracked or f.endswith("src")]
    return [package.path, *roots]


def _search_path(roots: Sequence[str], outside: Sequence[str]) -> str:
    inside = (posixpath.join(COPY, root).rstrip("/") for root in roots)
    return os.pathsep.join(dict.fromkeys([*inside, *outside]))


def _metadata(packages: Sequence[Package], sites: Sequence[Path]) -> dict[str, bytes]:
    """Many packages look up their own version when imported, which takes an installation."""
    files = {}
    for package in (p for p in packages if p.language == "python" and p.name):
        name = re.sub(r"[^a-z0-9]+", "_", package.name.lower())
        if not any(any(site.glob(f"{name}-*-info")) for site in sites):
            stated = re.findall(_VERSION, "\n".join(package.manifests.values()))
            text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {[*stated, '0.0.0'][0]}\n"
            files[f"{RUN_FOLDER}/modules/{name}-0.dist-info/METADATA"] = text.encode()
    return files
