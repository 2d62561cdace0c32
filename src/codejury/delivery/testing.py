"""The project's own tests and checks, compared with the base. A new failure goes back to Dev."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from codejury.delivery.briefing import bullets
from codejury.delivery.checks import Checked, run_checks
from codejury.delivery.context import DeliveryContext
from codejury.delivery.environments import environment_of, is_before_code, test_environment_for
from codejury.delivery.fixes import check_fixes
from codejury.delivery.new_tests import failing_on_base, run_new_tests_on_base
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.report import SuiteReport
from codejury.languages.paths import EXAMPLE_FOLDERS, is_test_file
from codejury.review.proving.blame import changed_names, edits_of
from codejury.review.proving.callers import find_callers
from codejury.store.approvals import Approvals
from codejury.testing.compare import Comparison, compare, find_suites
from codejury.testing.covering import Coverage, find_coverage
from codejury.testing.manifests import installer_inputs
from codejury.testing.plan import with_toolchains
from codejury.testing.runners.base import Suite
from codejury.testing.warming import warm

INSTALL = "install"  # the kind of approval
_FAILURES_SHOWN = 4
_OUTPUT_CHARS = 1500
_NO_SANDBOX = SuiteReport(
    name="tests", signal="no_signal", detail="no sandbox works here; `codejury doctor` says why"
)


async def gate(delivery: Delivery, context: DeliveryContext) -> Delivery:
    delivery, found = await inspect(delivery, context, delivery.tip)
    suites = delivery.tests
    ran = Comparison(suites).signal != "green" and _NO_SANDBOX not in suites
    if ran and not delivery.install_failed and (changed := await _new_manifests(delivery, context)):
        return _awaiting_install(delivery, context, changed)
    if found.failures:
        return replace(delivery, feedback=found.failures)
    return await check_fixes(delivery, context)


async def inspect(
    delivery: Delivery, context: DeliveryContext, commit: str, *, correcting: bool = False
) -> tuple[Delivery, Checked]:
    """Tests and checks side by side, leaving out what this tree has already been through.

    When `correcting`, files that the checks rewrite will replace this tree, so they end its tests.
    """
    tree, installed = (await context.clone.tree(commit)).id, delivery.installs_from

    async def checks(delivery: Delivery) -> Checked:
        if delivery.checked == tree and delivery.installs_from == installed:
            return Checked(delivery.checks)
        key = ("checks", tree, delivery.base, delivery.installs_from)
        return await context.once(key, lambda: run_checks(delivery, context, commit))

    failures, result = "", None
    async with asyncio.TaskGroup() as group:
        checking = group.create_task(checks(delivery))
        if delivery.tested != tree:
            on_base = group.create_task(run_new_tests_on_base(delivery, context, commit))
            untested = replace(delivery, tested=None)
            tests = group.create_task(_run_tests(untested, context, commit, checks=checking))
            if correcting and (await checking).files:
                on_base.cancel()
                tests.cancel()
                return delivery, checking.result()
            delivery, result = await tests
            if failures := await failures_text(delivery, context, result):
                on_base.cancel()
    # An environment that was built meanwhile may hold linters that the checkout lacked.
    found = checking.result() if delivery.installs_from == installed else await checks(delivery)
    delivery = replace(delivery, checks=found.reports, checked=None if found.failures else tree)
    if result and not (failures or found.failures):
        new_test = await failing_on_base(delivery, context, commit, result.passed)
        delivery = replace(delivery, tested=tree, new_test=new_test)
    return delivery, replace(found, failures="\n\n".join(filter(None, [failures, found.failures])))


async def build_base(delivery: Delivery, context: DeliveryContext) -> None:
    """Compile what the planned files' tests need, which can be done while Dev is at work."""
    if not delivery.plan or not (test_env := await test_environment_for(delivery, context)):
        return
    base = await context.clone.tree(delivery.base)
    async with context.planned_change(delivery) as change:
        with suppress(UserError):  # the gate reports it, with Dev's work kept
            packages, affected = await find_suites(change, base, test_env.tests)
            equipped = await with_toolchains(test_env, affected.suites, packages)
            if built := [suite for suite, _ in equipped.suites if suite.command.runner.build]:
                coverage = await find_coverage(built, change, base, delivery.plan.tests)
                await warm(
                    test_env, change, equipped, defaultdict(Coverage, coverage), context.emit
                )


async def finish_tests(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """Hear the tests that `inspect` did not wait for. Their failures become the feedback."""
    if not delivery.more_tests:
        return delivery
    delivery, result = await _run_tests(delivery, context, delivery.tip, whole=True)
    failures = await failures_text(delivery, context, result)
    return replace(delivery, feedback=failures, tested=None) if failures else delivery


async def with_environment(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """Build the tests' environment ahead of the gate, if running them shows that they need one."""
    if delivery.tests or delivery.installs_from or delivery.install_failed:
        return delivery  # that is known already
    planned = await is_before_code(delivery, context)
    commit = delivery.base if planned else delivery.draft or delivery.tip
    tried, _ = await _run_tests(delivery, context, commit, planned=planned)
    return replace(tried, tests=delivery.tests, more_tests=delivery.more_tests)


async def _run_tests(
    delivery: Delivery,
    context: DeliveryContext,
    commit: str,
    *,
    whole: bool = False,
    planned: bool = False,
    checks: asyncio.Task[Checked] | None = None,
) -> tuple[Delivery, Comparison]:
    """With the tools at hand; an environment is built only for a suite that those cannot run.

    If `planned`, the suites are those of the plan's files, and `commit` is the base.
    """
    test_env = await test_environment_for(delivery, context)
    if test_env is None:
        return replace(delivery, tests=(_NO_SANDBOX,), more_tests=False), Comparison((_NO_SANDBOX,))
    tree = await context.clone.tree(commit)
    opening = context.planned_change(delivery) if planned else context.change(delivery, commit)
    async with opening as change:
        found = await find_suites(change, tree, test_env.tests)
        named = [*(delivery.plan.tests if delivery.plan else ()), *(f.path for f in change.files)]
        edits = await edits_of(change)
        callers = await find_callers(edits, found[1].suites, tree)
        result, more = await context.test_runs.result(
            (tree.id, delivery.base, delivery.installs_from, planned),
            lambda on_covered: compare(
                change,
                test_env,
                db=context.db,
                first=[path for path in dict.fromkeys(named) if is_test_file(path)],
                hints=changed_names(edits),
                callers=callers,
                # No model reviews a verified fix, so all of the tests must speak for it.
                wait=None if delivery.repairs else test_env.tests.wait,
                found=found,
                on_covered=on_covered,
                yield_to=checks,  # the review waits for those, and not for the distant tests
                emit=context.emit,
            ),
            whole=whole,
        )
    own = [s for s in result.suites if s.signal != "no_signal" or not _is_example(s.name)]
    suites = await context.mask_reports(delivery, own or result.suites)
    delivery = replace(delivery, tests=suites, more_tests=more)
    lacking = any(_lacks_tools(suite, result) for suite in found[1].suites)
    settled = result.regressions or result.doubts or not lacking
    if settled or delivery.installs_from or delivery.install_failed:
        return delivery, result
    installing = replace(delivery, installs_from=delivery.base)
    try:
        if await environment_of(installing, context):
            return await _run_tests(installing, context, commit, whole=whole, planned=planned)
    except UserError as error:
        delivery = context.noted(delivery, f"No test environment could be built: {error}")
        return replace(delivery, install_failed=True), result
    return installing, result


def _lacks_tools(suite: Suite, result: Comparison) -> bool:
    """Installing cures no slow suite, and an example is not worth it."""
    silent = (r for r in result.suites if r.name == suite.name and r.signal == "no_signal")
    return not _is_example(suite.path) and any("timed out" not in r.detail for r in silent)


def _is_example(folder: str) -> bool:
    return not EXAMPLE_FOLDERS.isdisjoint(folder.split("/"))


async def failures_text(delivery: Delivery, context: DeliveryContext, result: Comparison) -> str:
    failures = [
        f"## {r.test}\n{(await context.mask_output(delivery, r.output))[-_OUTPUT_CHARS:]}"
        for r in result.regressions[:_FAILURES_SHOWN]
    ]
    rest = bullets(str(r.test) for r in result.regressions[_FAILURES_SHOWN:][:20])
    text = "\n".join(filter(None, [*failures, rest, *result.doubts]))
    heading = "These tests fail with your change, and did not before."
    return text and f"{heading}\n{await context.mask_output(delivery, text)}"


async def _new_manifests(delivery: Delivery, context: DeliveryContext) -> list[str]:
    trusted = await context.clone.tree(delivery.installs_from or delivery.base)
    before = await installer_inputs(trusted)
    now = await installer_inputs(await context.clone.tree(delivery.tip))
    return [path for path, said in now.items() if said != before.get(path, [])]


def _awaiting_install(
    delivery: Delivery, context: DeliveryContext, manifests: list[str]
) -> Delivery:
    title = f"Install the dependencies that Dev changed in {', '.join(manifests)}"
    asked = Approvals(context.db).ask(
        INSTALL,
        delivery.id,
        title,
        {"commit": delivery.tip, "manifests": manifests},
        repository=delivery.source.repository,
    )
    message = (
        f"The tests are not green, and Dev changed {', '.join(manifests)}. Installing from that "
        f"runs with the network on: read the diff, then `codejury approve {delivery.id}`."
    )
    return replace(delivery, status="waiting", approval=asked.id, message=message)
