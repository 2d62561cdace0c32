"""The project's own formatters, linters, type checks and hooks, on Dev's work."""

import asyncio
import re

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import both_ends
from codejury.delivery.context import DeliveryContext
from codejury.delivery.environments import confined_environment
from codejury.domain.deliveries import Delivery
from codejury.domain.report import SuiteReport
from codejury.testing.experiments_tools import experiment_tools
from codejury.testing.formatting import find_formatters, format_files
from codejury.testing.lint_fixes import corrected_files
from codejury.testing.linters import LintTarget, complaints, find_checks, lint, linter_tools
from codejury.testing.packages import find_packages
from codejury.testing.project_checks import (
    CheckResult,
    ProjectCheck,
    find_project_checks,
    run_project_check,
)
from codejury.testing.toolchains.base import Toolchain

_AT_ONCE = 3
_DIAGNOSTICS = 25
_OUTPUT_CHARS = 2500


class Checked(Struct, frozen=True):
    reports: tuple[SuiteReport, ...] = ()
    failures: str = ""  # for Dev
    files: dict[str, bytes | None] = {}  # as formatters, linters or hooks rewrote them


async def run_formatters(delivery: Delivery, context: DeliveryContext, commit: str) -> Checked:
    async with context.change(_own_work(delivery), commit) as change:
        paths = [file.path for file in change.files if file.status != "deleted"]
        base, head = change.base, change.head
        if not (base and head and (jobs := await find_formatters(base, paths))):
            return Checked()
        if not (test_env := await confined_environment(delivery, context)):
            return Checked(tuple(_unrun(formatter.name, "no sandbox") for formatter, _ in jobs))
        tools = await experiment_tools(test_env, head, paths)
        reports, files = await format_files(test_env, base, head, tools, jobs)
    return Checked(await context.mask_reports(delivery, reports), files=files)


async def run_checks(delivery: Delivery, context: DeliveryContext, commit: str) -> Checked:
    """Only what the base does not fail counts."""
    async with context.change(_own_work(delivery), commit) as change:
        base, head = change.base, change.head
        if not (base and head and context.settings.tests.linters):
            return Checked()
        paths = [file.path for file in change.files if file.status != "deleted"]
        packages, commands = await find_packages(head), await find_project_checks(base, paths)
        scripted = set(re.findall(r"&& ([\w-]+)", " ".join(check.command for check in commands)))
        linters = [t for t in await find_checks(change, packages) if t.linter.name not in scripted]
        checks: list[LintTarget | ProjectCheck] = [*linters, *commands]
        test_env = await confined_environment(delivery, context) if checks else None
        if test_env is None:
            return Checked(tuple(_unrun(check.name, "no sandbox") for check in checks))
        slots = asyncio.Semaphore(_AT_ONCE)
        async with context.planned_change(delivery) as planned:
            foreseen = {t.name: t.files for t in await find_checks(planned, packages)}
        tools = await experiment_tools(test_env, head, paths) if commands else Toolchain()

        async def run(check: LintTarget | ProjectCheck) -> CheckResult:
            async with slots:
                if isinstance(check, ProjectCheck):
                    return await run_project_check(test_env, base, head, tools, check, paths)
                linted = await lint(change, test_env, packages, check, foreseen.get(check.name, ()))
                if not linted:
                    return CheckResult(_unrun(check.name, "not installed"))
                files = await corrected_files(change, test_env, packages, check, linted[1])
            said = (f"{d.path}:{d.line}: {d.code} {d.message}" for d in linted[1][:_DIAGNOSTICS])
            return CheckResult(linted[0], "\n".join(said), files)

        results = await asyncio.gather(*map(run, checks))
    failures = []
    for result in results:
        if said := await context.mask_output(delivery, result.complaints):
            failures.append(f"## {result.report.name}\n{both_ends(said, _OUTPUT_CHARS)}")
    heading = ["The project's checks reject your change. Fix the code, not their settings."]
    return Checked(
        await context.mask_reports(delivery, (result.report for result in results)),
        "\n".join(heading + failures) if failures else "",
        {path: content for result in results for path, content in result.files.items()},
    )


async def lint_base(delivery: Delivery, context: DeliveryContext) -> None:
    """Learn the planned files' old complaints, which can be done while Dev is at work."""
    if not (delivery.plan and context.settings.tests.linters):
        return
    base = await context.clone.tree(delivery.base)
    async with context.planned_change(delivery) as planned:
        checks = await find_checks(planned, packages := await find_packages(base))
    if checks and (test_env := await confined_environment(delivery, context)):
        for check in checks:
            if tools := await linter_tools(test_env, packages, check):
                await complaints(test_env, base, tools, check, check.files)


def _own_work(delivery: Delivery) -> Delivery:
    """A proof's test is not Dev's to change."""
    return replace(delivery, base=delivery.red or delivery.base)


def _unrun(name: str, why: str) -> SuiteReport:
    return SuiteReport(name=name, signal="no_signal", detail=why)
