"""The project's own linters and type checkers, and the complaints that a change adds."""

import asyncio
import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from codejury.domain.change import Change, Tree, split_lines
from codejury.domain.paths import relative, upwards, within
from codejury.domain.report import SuiteReport
from codejury.languages.linters import LINTERS, Linter
from codejury.languages.paths import language_of
from codejury.testing.environment import TestEnvironment, open_copy
from codejury.testing.packages import Package, Packages
from codejury.testing.plan import changed_paths, renames
from codejury.testing.results import cause
from codejury.testing.runners.base import printed
from codejury.testing.toolchains.base import Toolchain
from codejury.testing.toolchains.find import toolchain

MAX_FILES = 500  # named on a command line; past this the whole folder is checked
MAX_SECONDS = 120
MAX_DIAGNOSTICS = 20_000
_AUTOMATION = (
    r"(\.(github|gitea|forgejo)/workflows/[^/]+|\.circleci/config|\.gitlab-ci|\.pre-commit-config"
    r"|\.?lefthook|Taskfile|azure-pipelines|bitbucket-pipelines)\.ya?ml|(GNU)?[Mm]akefile|[Jj]ustfile"
)


class Diagnostic(Struct, frozen=True):
    linter: str
    path: str
    line: int
    code: str
    message: str


class LintTarget(Struct, frozen=True):
    """One linter, in the folder where it runs."""

    linter: Linter
    folder: str
    package: Package
    files: tuple[str, ...]  # none: its settings say what to check
    settings: str | None = None  # the path of its own settings

    @property
    def name(self) -> str:
        return f"{self.folder} ({self.linter.name})" if self.folder else self.linter.name


class _Setup(Struct, frozen=True):
    """Where a project configures a linter."""

    folder: str
    file: str | None = None
    lists_files: bool = False


async def find_checks(change: Change, packages: Packages) -> list[LintTarget]:
    """The linters that the project uses for the changed files."""
    changed = sorted(changed_paths(change))
    names = _names_near(changed, packages)
    automation = await _automation(packages)
    targets: list[LintTarget] = []
    for linter in LINTERS:
        invoked = linter.invoked_as and re.search(linter.invoked_as, automation)
        covered = [path for path in changed if _covers(linter, path)]
        folders = {up for path in covered for up in upwards(posixpath.dirname(path))}
        setups = {folder: _setup(linter, folder, names[folder], packages) for folder in folders}
        found: dict[str, tuple[_Setup, Package, list[str]]] = {}
        for path in covered:
            folder, language = posixpath.dirname(path), linter.language or ""
            nearest = next(filter(None, map(setups.get, upwards(folder))), None)
            if not (setup := nearest or (_Setup("") if invoked else None)):
                continue
            owner = next(iter(packages.enclosing(folder, language)), None)
            if not owner and linter.standalone and not linter.in_package:
                owner = Package(setup.folder, language)
            if owner and (within(setup.folder, owner.path) or not owner.sample):
                place = owner.path if linter.in_package else setup.folder
                files = found.setdefault(place, (setup, owner, []))[2]
                files += [path] if linter.takes != "nothing" and not setup.lists_files else []
        targets += (
            LintTarget(linter, place, owner, tuple(files), setup.file)
            for place, (setup, owner, files) in found.items()
        )
    return targets


def _covers(linter: Linter, path: str) -> bool:
    if linter.covers:
        return re.fullmatch(linter.covers, path) is not None
    return language_of(path) == linter.language


def _names_near(changed: Sequence[str], packages: Packages) -> dict[str, set[str]]:
    """For each folder above a changed file: its files, and its hidden folders with theirs."""
    names: dict[str, set[str]] = {
        up: set() for path in changed for up in upwards(posixpath.dirname(path))
    }
    for path in packages.paths:
        folder, _, name = path.rpartition("/")
        if folder in names:
            names[folder].add(name)
        above, _, hidden = folder.rpartition("/")
        if hidden.startswith(".") and above in names:
            names[above] |= {hidden, f"{hidden}/{name}"}
    return names


async def _automation(packages: Packages) -> str:
    """What the project's CI, hooks and task runner do, without their comments."""
    files = await packages.tree.read(filter(re.compile(_AUTOMATION).fullmatch, packages.paths))
    lines = (line for content in files.values() for line in split_lines(content))
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))


def _setup(linter: Linter, folder: str, names: set[str], packages: Packages) -> _Setup | None:
    if linter.files and (own := sorted(filter(re.compile(linter.files).fullmatch, names))):
        return _Setup(folder, posixpath.join(folder, own[0]))
    for package in packages.enclosing(folder, linter.language or "")[:1]:
        for name, marker in linter.sections.items():
            if package.path == folder and marker in (text := package.manifests.get(name, "")):
                section = text.partition(marker)[2].partition("\n[")[0]
                return _Setup(folder, None, bool(re.search(r"(?m)^(files|packages) *=", section)))
    return None


async def lint(
    change: Change,
    test_env: TestEnvironment,
    packages: Packages,
    check: LintTarget,
    foreseen: Sequence[str] = (),
) -> tuple[SuiteReport, list[Diagnostic]] | None:
    """None where the linter is not installed. The base may have been checked for `foreseen`."""
    base, head = change.base, change.head
    tools = await linter_tools(test_env, packages, check)
    if not (tools and base and head):
        return None
    moved = renames(change)
    after = await complaints(test_env, head, tools, check, check.files)
    before: list[Diagnostic] | str = []
    if after and not isinstance(after, str):
        files = [moved.get(file, file) for file in check.files]
        files += foreseen if files else ()
        before = await complaints(test_env, base, tools, check, files)
    if isinstance(after, str) or isinstance(before, str):
        detail = after if isinstance(after, str) else f"on the base, {before}"
        return SuiteReport(name=check.name, signal="no_signal", detail=detail), []

    def kind(diagnostic: Diagnostic, path: str) -> tuple[str, ...]:
        return path, diagnostic.code, re.sub(r"\d+", "", diagnostic.message)

    # Lines move, so complaints are counted by kind; those on added lines are the new ones.
    added = {(file.path, line.new) for file in change.files for line in file.added()}
    old, new = Counter(kind(d, d.path) for d in before), []
    for diagnostic in sorted(after, key=lambda d: (d.path, d.line) in added):
        old[key := kind(diagnostic, moved.get(diagnostic.path, diagnostic.path))] -= 1
        if old[key] < 0 and diagnostic.path in packages.paths:
            new.append(diagnostic)
    fatal = check.linter.fatal
    if (
        fatal
        and not new
        and (stop := next((d for d in after if re.fullmatch(fatal, d.code)), None))
    ):
        place = f"{stop.path.rpartition('site-packages/')[2]}:{stop.line}"
        detail = f"it stops at an old error, in {place}: {stop.message}"
        return SuiteReport(name=check.name, signal="no_signal", detail=detail), []
    detail = f"{len(new)} new" if new else "nothing new"
    detail += f"; {old_count} on the base too" if (old_count := len(after) - len(new)) else ""
    return SuiteReport(name=check.name, signal="red" if new else "green", detail=detail), new


async def linter_tools(
    test_env: TestEnvironment, packages: Packages, check: LintTarget
) -> Toolchain | None:
    linter, machine, package = check.linter, test_env.machine, check.package
    used = [package, *package.uses]
    tools = await toolchain(machine, package.language, package.path, used, packages)
    name = linter.argv[0]
    if linter.language == "javascript":
        installed = any((modules / ".bin" / name).exists() for modules in tools.modules)
        return tools if installed else None
    if not machine.tools or any(Path(folder, name).is_file() for folder in tools.path):
        # mypy would take the snapshot's own code on the search path for an untyped library.
        own_code = tools.env.get("PYTHONPATH", "")
        return tools | Toolchain(env={"MYPYPATH": own_code, "PYTHONPATH": ""})
    if linter.standalone and (program := await machine.find(name)):
        with program.open("rb") as file:
            interpreter = re.match(rb"#!(/\S+)", file.readline(500))
        parts = [program, *([Path(os.fsdecode(interpreter[1]))] if interpreter else [])]
        readable = tuple(place for part in parts for place in machine.installation(part))
        path = (str(program.resolve().parent), str(program.parent))
        return tools | Toolchain(path=path, readable=readable, env={"PYTHONPATH": ""})
    return None


async def complaints(
    test_env: TestEnvironment, tree: Tree, tools: Toolchain, check: LintTarget, files: Sequence[str]
) -> list[Diagnostic] | str:
    """The diagnostics, or why there are none to be had."""
    present = frozenset((await tree.blobs()).keys() & files) if files else None
    key = (tree.id, check.name, check.settings, present)
    return await test_env.once(key, lambda: _run(test_env, tree, tools, check, files))


async def _run(
    test_env: TestEnvironment, tree: Tree, tools: Toolchain, check: LintTarget, files: Sequence[str]
) -> list[Diagnostic] | str:
    linter, paths = check.linter, await tree.blobs()
    present = [f"./{relative(file, check.folder)}" for file in sorted(set(files)) if file in paths]
    if linter.takes == "folders":
        present = sorted({posixpath.dirname(file) for file in present})
    if (files and not present) or not any(within(path, check.folder) for path in paths):
        return []
    argv = list(linter.argv)
    if linter.settings_option and check.settings:
        if not any(within(path, check.settings) for path in paths):
            return []  # the change brings the rules
        argv += [linter.settings_option, relative(check.settings, check.folder)]
    whole = "./..." if linter.takes == "folders" else "."
    argv += present if len(present) <= MAX_FILES else [whole]
    async with open_copy(test_env, tree, tools) as copy:
        with copy.scratch() as (scratch, view):
            done = await copy.run(
                argv,
                tools,
                scratch,
                cwd=check.folder,
                timeout=min(test_env.tests.timeout, MAX_SECONDS),
                services=False,
            )
    if done.timed_out or done.truncated:
        return "it timed out" if done.timed_out else "it printed too much to compare"
    said = (done.stderr if linter.on_stderr else done.stdout).decode(errors="replace")
    rows = await asyncio.to_thread(list, linter.read(said))
    if done.code and not rows:
        return f"it could not run: {cause(printed(done))}"
    found = []
    for path, line, code, message in rows[:MAX_DIAGNOSTICS]:
        # Some name files from their workspace's root, or from where their settings are.
        places = [
            posixpath.relpath(view.copy / up / path, view.copy) for up in upwards(check.folder)
        ]
        path = next((place for place in places if place in paths), places[0])
        message = message.replace(f"{view.copy}/", "")[:500]
        found.append(Diagnostic(linter.name, path, max(int(line), 1), code[:80], message))
    return found
