"""The gate itself: run a change's suites, and compare whatever goes wrong with the base."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct, structs

from codejury.domain.change import Change, Tree
from codejury.domain.events import Emit, Stage, ignore
from codejury.domain.plurals import counted
from codejury.domain.report import NOT_WAITED_FOR, SuiteReport
from codejury.settings.schema.gate import Tests
from codejury.store.base_results import BaseResults, BaseVerdict
from codejury.store.database import Database
from codejury.testing.commands import is_known
from codejury.testing.covering import Callers, find_coverage
from codejury.testing.environment import CORES, ScratchCopy, TestEnvironment, open_copy
from codejury.testing.packages import Packages, find_packages, provided_names
from codejury.testing.plan import changed_paths, new_options, with_toolchains
from codejury.testing.reruns import RerunResults, Reruns
from codejury.testing.results import WHOLE, Signal, TestId
from codejury.testing.runners.base import Suite
from codejury.testing.running import ReadySuite
from codejury.testing.scheduling import STAGE, FirstRun
from codejury.testing.setup_failures import SetupFailures
from codejury.testing.stale import outdated_extension, with_rebuilds
from codejury.testing.stopped import suspects
from codejury.testing.suites import Affected, affected_suites
from codejury.testing.summary import RunScope, listed, summarise
from codejury.testing.warming import warm
from codejury.testing.withheld import withheld_variables

ONLY_PROSE = "only prose changed"
_T = TypeVar("_T")


class Regression(Struct, frozen=True):
    suite: Suite
    test: TestId
    output: str
    added: bool  # the change brought the test
    stopped: bool = False  # it no longer runs, rather than fails
    once: bool = False  # it is known from one run of each side


class Comparison(Struct, frozen=True):
    suites: tuple[SuiteReport, ...] = ()
    regressions: tuple[Regression, ...] = ()
    doubts: tuple[str, ...] = ()  # the change may be at fault, which a person must settle
    gaps: tuple[str, ...] = ()  # tests that should have spoken did not, whoever is at fault
    passed: frozenset[str] = frozenset()  # tests, files that loaded, and a suite that ran green
    cut: bool = False  # the wait for tests that don't cover the change ran out
    crowded: bool = False  # a type check and the other tests need all the cores there are

    @property
    def signal(self) -> Signal:
        signals = {suite.signal for suite in self.suites}
        return "red" if "red" in signals else "green" if signals == {"green"} else "no_signal"


async def _has_regressions(comparison: Comparison) -> bool:
    return bool(comparison.regressions)


async def compare(
    change: Change,
    test_env: TestEnvironment,
    *,
    db: Database | None = None,
    first: Sequence[str] = (),
    hints: Sequence[str] = (),
    callers: Callers | None = None,
    wait: float | None = None,
    found: tuple[Packages, Affected] | None = None,
    on_covered: Callable[[Comparison], None] = lambda _: None,
    stands: Callable[[Comparison], Awaitable[bool]] = _has_regressions,
    yield_to: asyncio.Future[Any] | None = None,
    emit: Emit = ignore,
) -> Comparison:
    """`first` are test files that reach the change, and `hints` the names that it changes.

    Tests that don't cover the change get `wait` seconds, or else what is left of `tests.timeout`.
    `on_covered` is called when their turn comes, with what is known by then. With `db`, the base's
    results are kept and reused. `found` saves looking for the suites again. `yield_to` is work that
    needs the machine more than those other tests do, so they and their wait begin after it.
    They are not run if a rejection by the covering tests `stands`.
    """
    if not (change.base and change.head):
        return Comparison()
    packages, affected = found or await find_suites(change, change.head, test_env.tests)
    if not affected.suites:
        return Comparison(untested(affected))
    suites = [structs.replace(s, new_options=new_options(change)) for s in affected.suites]
    suites = [await with_rebuilds(s, change, packages, test_env.generated) for s in suites]
    equipped = await with_toolchains(test_env, suites, packages)
    suites = [suite for suite, _ in equipped.suites]
    coverage = await find_coverage(suites, change, change.head, first, hints, callers)
    await warm(test_env, change, equipped, coverage, emit)
    async with contextlib.AsyncExitStack() as stack:
        opening = partial(open_copy, test_env, tools=equipped.tools, renewable=True)
        head = await stack.enter_async_context(opening(change.head))
        base = _once(stack, opening(change.base))
        slots = asyncio.Semaphore(max(2, CORES))
        runs = [
            FirstRun(ReadySuite(suite, tools, head), coverage[suite.name], hints, slots, emit)
            for suite, tools in equipped.suites
        ]
        gate = _Gate(change, change.base, packages, base, db, emit)
        parts = await _run_and_judge(
            gate,
            runs,
            wait,
            lambda early: stands(_joined(runs, early, affected)),
            lambda early: on_covered(_joined(runs, early, affected)),
            yield_to,
        )
    return _joined(runs, parts, affected)


def _joined(runs: list[FirstRun], parts: list[Comparison], affected: Affected) -> Comparison:
    if not parts:
        return Comparison()
    # Among several suites, those that cover nothing and were not reached are named together.
    rejected = any(part.regressions for part in parts)
    idle = [r for r in runs if (r.cut or rejected) and r.idle]
    idle = idle if len(idle) < len(runs) else []
    reports = [part.suites[0] for run, part in zip(runs, parts, strict=True) if run not in idle]
    if idle:
        names = ", ".join(run.head.suite.name for run in idle)
        detail = f"{reports[0].detail}; not finished {NOT_WAITED_FOR} either: {names}"
        reports[0] = structs.replace(reports[0], detail=detail)
    return Comparison(
        (*reports, *untested(affected)),
        # A runner at a workspace's root may run its packages' tests a second time.
        tuple({(r.test, r.output): r for part in parts for r in part.regressions}.values()),
        tuple(doubt for part in parts for doubt in part.doubts),
        tuple(gap for part in parts for gap in part.gaps),
        frozenset().union(*(part.passed for part in parts)),
        any(run.cut for run in runs),
        CORES < 4 and any(run.run.types_left_out for run in runs),
    )


async def _run_and_judge(
    gate: "_Gate",
    runs: list[FirstRun],
    wait: float | None,
    stands: Callable[[list[Comparison]], Awaitable[bool]],
    on_covered: Callable[[list[Comparison]], None],
    yield_to: asyncio.Future[Any] | None,
) -> list[Comparison]:
    began, timeout = time.monotonic(), runs[0].head.copy.test_env.tests.timeout
    await _all([run.run_covering(began + timeout) for run in runs])
    deadline = last_call = began + timeout
    covered = time.monotonic()
    parts: list[Comparison] = []
    if wait is not None and covered + wait < deadline and any(run.has_others for run in runs):
        # Somebody is waiting, and one regression is enough to reject.
        if all(run.covered for run in runs):
            parts = await _all([gate.judge(run, early=True) for run in runs])
            if await stands(parts):
                return parts
        # The time so far uses up to three quarters of the wait, except for the nearest tests.
        deadline = max(began + wait, time.monotonic() + wait / 4)
        last_call = max(covered + wait, deadline)
    on_covered(parts)
    if yield_to and parts:
        paused = time.monotonic()
        await asyncio.wait([yield_to])
        deadline, last_call = (t + time.monotonic() - paused for t in (deadline, last_call))
    await _all([run.run_others(deadline, last_call) for run in runs])
    if wait and not any(run.run.files() for run in runs):
        # A runner that starts slowly would never be heard on a change that no test covers.
        for run in [run for run in runs if run.cut and not run.head.suite.secondary][:1]:
            await run.run_likeliest(began + timeout)
    return await _all([gate.judge(run) for run in runs])


async def find_suites(change: Change, head: Tree, tests: Tests) -> tuple[Packages, Affected]:
    packages = await find_packages(head)
    return packages, await affected_suites(packages, changed_paths(change), tests)


def untested(affected: Affected) -> tuple[SuiteReport, ...]:
    names = affected.untested or (() if affected.suites else ("",))
    detail = ONLY_PROSE if affected.only_prose else "no tests found. Set tests.command to run yours"
    return tuple(
        SuiteReport(name=name or "tests", signal="no_signal", detail=detail, ran=0)
        for name in names
    )


async def _all(work: Sequence[Coroutine[None, None, _T]]) -> list[_T]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in work]
    return [task.result() for task in tasks]


def _once(
    stack: contextlib.AsyncExitStack,
    opening: contextlib.AbstractAsyncContextManager[ScratchCopy],
) -> Callable[[], Awaitable[ScratchCopy]]:
    """The base is copied only if something goes wrong on the change."""
    lock = asyncio.Lock()
    opened: list[ScratchCopy] = []

    async def get() -> ScratchCopy:
        async with lock:
            if not opened:
                opened.append(await stack.enter_async_context(opening))
        return opened[0]

    return get


class _Gate:
    def __init__(
        self,
        change: Change,
        base_tree: Tree,
        packages: Packages,
        base: Callable[[], Awaitable[ScratchCopy]],
        db: Database | None,
        emit: Emit,
    ) -> None:
        self._change, self._base_tree, self._packages = change, base_tree, packages
        self._base, self._db, self._emit = base, db, emit
        self._known: dict[str, dict[str, BaseVerdict]] = {}  # by suite

    async def judge(self, first: FirstRun, *, early: bool = False) -> Comparison:
        suite, run, test_env = first.head.suite, first.run, first.head.copy.test_env
        idle = suspects(run, first.asked, first.coverage.files, self._change)
        settled = await self._settle(first, idle) if run.troubles() or idle else RerunResults()
        regressions = tuple(
            Regression(
                suite, test, result.output, test in settled.added, result.outcome != "failed"
            )
            for test, result in settled.regressions.items()
        )
        unreached, coverage = set(first.unreached), first.coverage
        candidates = coverage.likely if coverage.guessed else coverage.near
        limits = RunScope(
            covering=first.coverage.files,
            timeout=test_env.tests.timeout,
            unreached=len(unreached) if first.cut else None,
            near=[file for file in candidates if file in unreached],
            outdated=outdated_extension(suite, self._change, test_env),
        )
        signal, detail = summarise(run, settled, limits)
        doubts = [
            f"In {suite.name}, {listed(tests)} {trouble}."
            for tests, trouble in (
                (settled.hanging, "finishes on the base but times out on the change"),
                (
                    settled.unsettled,
                    "failed on the change, and time ran out for reruns",
                ),
                (settled.renumbered, "fails in a new way, and may be a case that passed before"),
            )
            if tests
        ]
        if settled.withheld:
            why = settled.why_withheld
            doubts.append(f"In {suite.name}, {listed(settled.withheld)} failed, but {why}.")
        gaps = []
        if signal == "no_signal" and not (doubts or early):
            if not first.covered and run.having("unfinished"):
                gaps.append(f"The tests that cover the change did not finish in {suite.name}.")
            elif suite.configured and not suite.secondary:
                gaps.append(f"The configured suite {suite.name} gave no signal.")
        ran = len(run.passes()) + sum(bool(test.name) for test in run.having("failed"))
        if signal == "no_signal" and not (is_known(suite.command) or suite.command.results):
            ran = 0  # a command that fails on both sides may have run nothing
        report = SuiteReport(name=suite.name, signal=signal, detail=detail, ran=ran)
        passed = [*run.having("passed"), *([WHOLE] if signal == "green" else ())]
        return Comparison(
            (report,), regressions, tuple(doubts), tuple(gaps), frozenset(map(str, passed))
        )

    async def _settle(self, first: FirstRun, idle: list[TestId]) -> RerunResults:
        head = first.head

        async def base() -> ReadySuite:
            suite = structs.replace(head.suite, new_options=())
            return ReadySuite(suite, head.tools, await self._base())

        if troubles := first.run.troubles():
            what = f"comparing {counted(len(troubles), 'failure')} with the base"
            self._emit(Stage(STAGE, "started", f"{head.suite.name}: {what}"))
        store = self._db and BaseResults(self._db, self._fingerprint(head))
        known = self._known.setdefault(head.suite.name, {})
        known |= await asyncio.to_thread(store.load) if store else {}
        own = (name for package in self._packages for name in provided_names(package))
        reruns = Reruns(
            head,
            base,
            first.run,
            order=first.order,
            change=self._change,
            setup_failures=SetupFailures(self._change, own),
            withheld=await withheld_variables(self._change, head.copy.test_env, head.suite.path),
            known=known,
            budget=head.copy.test_env.tests.timeout,
        )
        settled = await reruns.settle(idle)
        if store and known:
            await asyncio.to_thread(store.save, known)
        return settled

    def _fingerprint(self, head: ReadySuite) -> str:
        """Installing or removing a library changes the time of the folder that holds it."""
        suite, tools = head.suite, head.tools
        untracked = (*tools.modules, *head.copy.test_env.generated.values())
        installed = [(path, path.stat().st_mtime_ns) for path in untracked if path.exists()]
        facts = (self._base_tree.id, suite.path, suite.command, tools.path, tools.env, installed)
        return hashlib.sha256(repr((facts, head.copy.test_env.tests)).encode()).hexdigest()
