"""Running the project's own formatters on the files that a change touches."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from codejury.domain.change import Tree
from codejury.domain.paths import relative, upwards
from codejury.domain.report import SuiteReport
from codejury.languages.formatters import FORMATTERS, PROJECT_FILES, Formatter
from codejury.testing.environment import TestEnvironment
from codejury.testing.results import cause
from codejury.testing.shell import Ran, run_commands, run_once
from codejury.testing.toolchains.base import Toolchain

Jobs = dict[tuple[Formatter, str], list[str]]  # a formatter in a folder, and its files


async def find_formatters(base: Tree, paths: Sequence[str]) -> Jobs:
    """By the base's settings, so that a change cannot choose its own."""
    names: dict[str, list[str]] = {up: [] for p in paths for up in upwards(posixpath.dirname(p))}
    blobs = await base.blobs()
    for path in blobs:
        folder, name = posixpath.split(path)
        names.get(folder, []).append(name)
    texts = {}
    for folder, held in names.items():
        telling = [posixpath.join(folder, n) for n in held if re.fullmatch(PROJECT_FILES, n)]
        telling += [p for p in blobs if p.startswith(".github/workflows/")] if not folder else []
        texts[folder] = b"\n".join((await base.read(telling)).values()).decode(errors="replace")

    def configures(folder: str, formatter: Formatter) -> bool:
        own = formatter.files and any(re.fullmatch(formatter.files, n) for n in names[folder])
        return bool(own or (formatter.mention and re.search(formatter.mention, texts[folder])))

    jobs: Jobs = {}
    for formatter in FORMATTERS:
        folders = {folder for folder in names if configures(folder, formatter)}
        for path in (p for p in paths if p.rpartition(".")[2] in formatter.suffixes.split()):
            for folder in [up for up in upwards(posixpath.dirname(path)) if up in folders][:1]:
                jobs.setdefault((formatter, folder), []).append(path)
    return jobs


async def format_files(
    test_env: TestEnvironment, base: Tree, head: Tree, tools: Toolchain, jobs: Jobs
) -> tuple[list[SuiteReport], dict[str, bytes | None]]:
    """A file that was not formatted before is left alone, or the diff would hold all of it."""
    done = await run_commands(test_env, head, tools, _commands(jobs))
    wanted = {path for paths in jobs.values() for path in paths}
    files = {path: content for path, content in done.files.items() if path in wanted and content}
    existing, untidy = files.keys() & (await base.blobs()).keys(), set[str]()
    if existing:
        earlier = {job: [p for p in paths if p in existing] for job, paths in jobs.items()}
        untidy = existing & (await run_once(test_env, base, tools, _commands(earlier))).files.keys()
    reports = [
        _report(formatter.name, ran, sorted(untidy.intersection(paths)))
        for ((formatter, _), paths), ran in zip(jobs.items(), done.runs, strict=True)
    ]
    return reports, {path: content for path, content in files.items() if path not in untidy}


def _commands(jobs: Jobs) -> list[str]:
    commands = []
    for (formatter, folder), paths in jobs.items():
        files = [f"./{relative(path, folder)}" for path in paths if formatter.takes_files]
        if paths:
            commands.append(
                f"cd {shlex.quote(f'./{folder}')} && {shlex.join([*formatter.argv, *files])}"
            )
    return commands


def _report(name: str, ran: Ran, untidy: list[str]) -> SuiteReport:
    if not ran.passed:
        why = "not installed" if ran.not_installed else f"it could not run: {cause(ran.output)}"
        return SuiteReport(name=name, signal="no_signal", detail=why)
    left = f", except to what was unformatted before: {', '.join(untidy)}" if untidy else ""
    return SuiteReport(name=name, signal="green", detail=f"applied{left}")
