"""The tools that a suite needs."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from codejury.workspace.gate.commands import Command
from codejury.workspace.gate.layout import Language
from codejury.workspace.gate.packages import Package, Packages
from codejury.workspace.gate.suites import Suite
from codejury.workspace.gate.toolchains.base import COPY, Host, Toolchain
from codejury.workspace.gate.toolchains.compiled import go_toolchain, rust_toolchain
from codejury.workspace.gate.toolchains.node import node_toolchain
from codejury.workspace.gate.toolchains.python import has_module, python_toolchain


async def equip(host: Host, suite: Suite, packages: Packages) -> tuple[Suite, Toolchain]:
    """A detected suite of `unittest` cases is run by pytest, where the project has that."""
    command, program = suite.command, suite.command.start[0]
    python = os.path.basename(program).startswith("python")
    languages = [suite.language] if suite.language else [p.language for p in suite.packages]
    tools = Toolchain()
    if python:
        languages.append("python")
    for language in dict.fromkeys(languages):
        tools |= await toolchain(
            host,
            language,
            suite.path,
            suite.packages,
            packages,
            named=program if python else None,
            pytest=command.runner == "pytest",
        )
    if suite.detected and command.runner == "unittest" and has_module(tools.modules, "pytest"):
        suite = structs.replace(suite, command=Command("pytest", ("python", "-m", "pytest")))
    # A repository's file can name the program, so only the user's own PATH is searched for it.
    found = await host.find(os.path.basename(program)) if command.runner == "other" else None
    if found and not python and program in (found.name, str(found)):
        tools |= Toolchain(path=(str(found.parent),), readable=host.installation(found))
    env = dict(command.env)
    if "PYTHONPATH" in env and "PYTHONPATH" in tools.env:
        given = (str(Path(COPY, suite.path, entry)) for entry in env["PYTHONPATH"].split(":"))
        env["PYTHONPATH"] = os.pathsep.join([*given, tools.env["PYTHONPATH"]])
    return suite, tools | Toolchain(env=env)


async def toolchain(
    host: Host,
    language: Language,
    folder: str,
    used: Sequence[Package],
    packages: Packages,
    *,
    named: str | None = None,
    pytest: bool = False,
) -> Toolchain:
    match language:
        case "python":
            paths = packages.paths
            return await python_toolchain(host, folder, used, paths, named=named, pytest=pytest)
        case "node":
            return await node_toolchain(host, folder, packages)
        case "go":
            return await go_toolchain(host)
        case "rust":
            return await rust_toolchain(host)
