"""Checks that a project spells as commands: package scripts, pre-commit hooks, `make lint`."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from codejury.domain.change import Tree
from codejury.domain.report import SuiteReport
from codejury.testing.environment import TestEnvironment
from codejury.testing.packages import Package, find_packages
from codejury.testing.results import cause
from codejury.testing.shell import Ran, run_commands, run_once
from codejury.testing.toolchains.base import Toolchain

PRE_COMMIT = "pre-commit"
_CHECK_SCRIPT = (
    r"((test|check):)?(lint|eslint|markdownlint|stylelint|type-?check|check-?types|tsc|tsd)([:-].+)?"
    r"|(test|check):((types?|typescript|typings)(:[\w-]+)?|format|style)"
    r"|(format|fmt|prettier)[:-]check"
)
_WRITES = r"\b(fix|write|watch|staged)\b"
_CALLS_SCRIPT = r"(?:npm run|npm run-script|pnpm(?: run)?|yarn(?: run)?) (?:-s |--silent )?(\S+)"


class ProjectCheck(Struct, frozen=True):
    name: str
    command: str  # for a shell at the root
    on_base: str  # the same, without the files that the base lacks


class CheckResult(Struct, frozen=True):
    report: SuiteReport
    complaints: str = ""  # what the change newly fails
    files: dict[str, bytes | None] = {}  # as a hook rewrote them


async def find_project_checks(base: Tree, paths: Sequence[str]) -> list[ProjectCheck]:
    """By the base's settings, so that a change cannot switch one off."""
    packages, blobs = await find_packages(base), await base.blobs()
    around = (packages.enclosing(posixpath.dirname(path), "javascript") for path in paths)
    owners = dict.fromkeys(package for found in around for package in found if not package.sample)
    checks = [check for package in owners for check in _scripts(package)]
    if ".pre-commit-config.yaml" in blobs and paths:
        old = [path for path in paths if path in blobs]
        checks.append(ProjectCheck(PRE_COMMIT, _hooks(paths), _hooks(old)))
    makefile = (await base.read(["Makefile"])).get("Makefile", b"")
    if not checks and re.search(rb"(?m)^lint *:", makefile):
        checks.append(ProjectCheck("make lint", "make lint", "make lint"))
    return checks


def _scripts(package: Package) -> Iterator[ProjectCheck]:
    listed = package.manifest("package.json").get("scripts")
    chosen = {
        name: text
        for name, text in (listed.items() if isinstance(listed, dict) else ())
        if isinstance(text, str) and re.fullmatch(_CHECK_SCRIPT, name)
        if not re.search(_WRITES, f"{name} {text}")
    }
    for name, text in chosen.items():
        calls = [re.fullmatch(_CALLS_SCRIPT, part.strip()) for part in text.split("&&")]
        if not all(call and call[1] in chosen for call in calls):
            command = f"cd {shlex.quote(f'./{package.path}')} && {text}"
            where = f" in {package.path}" if package.path else ""
            yield ProjectCheck(f"npm run {name}{where}", command, command)


def _hooks(paths: Sequence[str]) -> str:
    """pre-commit needs a repository, and a list of installed hooks that it may write to."""
    return (
        'export PRE_COMMIT_HOME="$HOME/hooks" SKIP=no-commit-to-branch; mkdir "$PRE_COMMIT_HOME"; '
        '[ -z "$INSTALLED_HOOKS" ] || cp "$INSTALLED_HOOKS" "$PRE_COMMIT_HOME"; '
        "command -v pre-commit >/dev/null || exit 127; git init -q && git add -A && "
        f"pre-commit run --color=never --files {shlex.join(f'./{path}' for path in paths)}"
    )


def _installed_hooks(test_env: TestEnvironment) -> Toolchain:
    """Not the whole of pre-commit's folder, which also holds other projects' unstaged work."""
    machine = test_env.machine
    cache = Path(machine.env.get("XDG_CACHE_HOME") or machine.home / ".cache")
    store = Path(machine.env.get("PRE_COMMIT_HOME") or cache / PRE_COMMIT)
    shown = machine.showable([store / "db.db", *store.glob("repo*")])
    return Toolchain(readable=shown, env={"INSTALLED_HOOKS": str(store / "db.db") if shown else ""})


async def run_project_check(
    test_env: TestEnvironment,
    base: Tree,
    head: Tree,
    tools: Toolchain,
    check: ProjectCheck,
    paths: Collection[str],
) -> CheckResult:
    """The base is run only if the change fails."""
    tools |= _installed_hooks(test_env) if check.name == PRE_COMMIT else Toolchain()
    done = await run_commands(test_env, head, tools, [check.command])
    (after,) = done.runs
    if after.passed:
        return CheckResult(SuiteReport(name=check.name, signal="green", detail="passed"))
    why = "not installed" if after.not_installed else "it timed out" if after.timed_out else ""
    if not why:
        (before,) = (await run_once(test_env, base, tools, [check.on_base])).runs
        said = after.output or f"It exits with {after.code}, and prints nothing."
        if complaints := said if before.passed else _new_lines(before, after, paths):
            report = SuiteReport(name=check.name, signal="red", detail="fails on the change")
            fixed = {p: c for p, c in done.files.items() if p in paths and check.name == PRE_COMMIT}
            return CheckResult(report, complaints, fixed)
        why = f"it fails on the base too: {cause(after.output)}"
    return CheckResult(SuiteReport(name=check.name, signal="no_signal", detail=why))


def _new_lines(before: Ran, after: Ran, paths: Collection[str]) -> str:
    """Numbers are ignored, as lines move. Output that names no changed file is not about it."""
    if before.timed_out or not any(posixpath.basename(path) in after.output for path in paths):
        return ""

    def kind(line: str) -> str:
        return " ".join(re.sub(r"(?<![A-Za-z\d])\d+|s\b", "", line).split())

    old, new = Counter(map(kind, before.output.splitlines())), []
    for line in after.output.splitlines():
        old[kind(line)] -= 1
        if old[kind(line)] < 0 and line.strip():
            new.append(line)
    return "\n".join(new)
