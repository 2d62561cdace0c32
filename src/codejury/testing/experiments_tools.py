"""The tools that an experiment may use: the project's own first, then the machine's."""

import posixpath
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from codejury.domain.change import Tree
from codejury.languages.base import RUN_FOLDER
from codejury.testing.environment import TestEnvironment, open_copy
from codejury.testing.packages import Package, Packages, find_packages
from codejury.testing.runners import ctest
from codejury.testing.targeted import suite_of
from codejury.testing.toolchains.base import COPY, Toolchain
from codejury.testing.toolchains.find import toolchain

PROGRAMS = (
    *("python", "python3", "pytest", "node", "deno", "bun", "go", "cargo", "rustc"),
    *("java", "javac", "mvn", "gradle", "kotlinc", "scala", "dotnet", "swift"),
    *("cc", "gcc", "g++", "clang", "make", "cmake", "meson", "zig"),
    *("ruby", "bundle", "php", "perl", "lua", "elixir", "dart", "Rscript"),
    *("sh", "bash", "git", "jq", "sqlite3", "openssl"),
    *("tsx", "ts-node", "tsc", "esbuild", "vitest", "jest", "mocha", "ava", "tap"),
)
_SERVERS = {"initdb": "postgres", "redis-server": "redis"}
_PROBE = """for bin in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin; do PATH=$PATH:$bin; done
for name; do command -v "$name" >/dev/null && echo "$name"; done"""
_PROBE_SECONDS = 60
_ALIASES = f"{RUN_FOLDER}/aliases"


class Means(Struct, frozen=True):
    """What an experiment will find."""

    programs: tuple[str, ...] = ()
    services: tuple[str, ...] = ()  # those that can be started for it


async def experiment_tools(test_env: TestEnvironment, tree: Tree, near: Sequence[str]) -> Toolchain:
    """`near` are the files in question. In a monorepo, they choose the environment."""
    machine, packages = test_env.machine, await find_packages(tree)
    tools = Toolchain()
    for language in dict.fromkeys([*sorted({p.language for p in packages}), "python"]):
        own = _nearest(packages, language, near)
        others = [p for p in packages if p.language == language and p not in own and not p.sample]
        folder = own[0].path if own else ""
        tools |= await toolchain(machine, language, folder, [*own, *others], packages, pytest=True)
    return _with_aliases(tools)


def _with_aliases(tools: Toolchain) -> Toolchain:
    """A name means the same program in a script as at the start of a command."""
    links: dict[str, Path | str] = {
        f"{_ALIASES}/{name}": program
        for name, given in tools.programs.items()
        if "/" not in name and (program := Path(given)).is_absolute()
        if not (str(program.parent) in tools.path and program.with_name(name).exists())
    }
    return Toolchain(links=links, path=(f"{COPY}/{_ALIASES}",)) | tools if links else tools


async def find_means(test_env: TestEnvironment, tree: Tree, tools: Toolchain) -> Means:
    """The sandbox itself is asked, since it shows only part of this machine."""
    argv = ("sh", "-c", _PROBE, "sh", *PROGRAMS, *_SERVERS)
    try:
        async with open_copy(test_env, tree, structs.replace(tools, caches=())) as copy:
            with copy.scratch() as (scratch, _):
                done = await copy.run(
                    argv, tools, scratch, cwd="", timeout=_PROBE_SECONDS, services=False
                )
    except OSError:
        return Means()
    found = done.stdout.decode(errors="replace").split()
    servers = _SERVERS if test_env.sandbox.private_loopback else {}
    return Means(
        tuple(name for name in PROGRAMS if name in found),
        tuple(service for name, service in servers.items() if name in found),
    )


async def suite_command(test_env: TestEnvironment, tree: Tree, path: str) -> str | None:
    """How the project runs the tests nearest to a file, as a line for a shell."""
    if not (ready := await suite_of(test_env, tree, path)):
        return None
    suite, command = ready[0], ready[0].command
    variables = (f"{name}={shlex.quote(value)}" for name, value in command.env.items())
    steps = [*command.before, " ".join([*variables, shlex.join([*command.start, *command.args])])]
    if command.runner is ctest.RUNNER and not command.before:
        folder = posixpath.relpath(ctest.kept_folder(suite), suite.path or ".")
        steps = [f"cmake -B {folder}", f"cmake --build {folder}", f"cd {folder}", *steps]
    return " && ".join([*([f"cd {shlex.quote(suite.path)}"] if suite.path else []), *steps])


def _nearest(packages: Packages, language: str, near: Sequence[str]) -> list[Package]:
    around = (packages.enclosing(posixpath.dirname(path), language) for path in (*near, ""))
    return list(dict.fromkeys(package for found in around for package in found))
