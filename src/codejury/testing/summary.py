"""One suite's signal, and the line that explains it."""

from collections.abc import Sequence

from msgspec import Struct

from codejury.domain.plurals import counted
from codejury.domain.report import BY_EXIT_CODE, MAY_REACH, NOT_WAITED_FOR, SuiteReport
from codejury.testing.reruns import RerunResults
from codejury.testing.results import WHOLE, Signal, SuiteRun, TestId, cause
from codejury.testing.runners.exit_code import WHOLE_COMMAND

_FAILING_BEFORE = "failing on the base too"


class RunScope(Struct, frozen=True, kw_only=True):
    """What a run was to cover, and what kept it from saying all."""

    covering: Sequence[str] = ()
    timeout: float = 0
    unreached: int | None = None  # files, if the wait for tests that don't cover the change ran out
    near: Sequence[str] = ()  # of those files, the ones that may reach the change, likeliest first
    outdated: str | None = None  # a changed source of an extension that was not rebuilt


def summarise(run: SuiteRun, settled: RerunResults, limits: RunScope) -> tuple[Signal, str]:
    """Green takes a run that ended, in which something that bears on the change passed."""
    passed = run.passes()
    by_exit_code = [test.name for test in passed] == [WHOLE_COMMAND]
    facts = [BY_EXIT_CODE if by_exit_code else f"{len(passed)} passed"] if passed else []
    if old := [test for test in settled.old if test != WHOLE]:
        why = cause(run.results[min(old)].output)
        facts.append(f"{_FAILING_BEFORE}: {listed(old)} ({why})")
    if settled.flaky:
        facts.append(f"flaky: {listed(settled.flaky)}")
    if limits.unreached is not None:
        some = counted(limits.unreached, "more test file") if limits.unreached else "the last tests"
        facts.append(f"{some} did not finish {NOT_WAITED_FOR}")
    if limits.near:
        more = f" and {len(limits.near) - 3} more" if limits.near[3:] else ""
        facts.append(f"{MAY_REACH}: {', '.join(limits.near[:3])}{more}")
    if broken := list(settled.regressions):
        return "red", "; ".join([f"broken by the change: {listed(broken)}", *facts])
    gaps = _gaps(run, settled, limits)
    return "no_signal" if gaps else "green", "; ".join([*gaps, *facts])


def _gaps(run: SuiteRun, settled: RerunResults, limits: RunScope) -> list[str]:
    passed, whole, gaps = run.passes(), run.results.get(WHOLE), sorted(settled.setup_failures)
    if unfinished := [test for test in run.having("unfinished") if test != WHOLE]:
        gaps.append(f"timed out in {listed(unfinished)} (tests.timeout is {limits.timeout:g} s)")
    elif whole and whole.outcome == "unfinished":
        gaps.append(f"timed out (tests.timeout is {limits.timeout:g} s)")
    elif whole:
        gaps.append(f"the runner could not start or did not finish: {cause(whole.output)}")
    if settled.unsettled:
        gaps.append(f"not compared with the base in time: {listed(settled.unsettled)}")
    if settled.renumbered:
        gaps.append(f"failing, perhaps as another case than before: {listed(settled.renumbered)}")
    if limits.outdated:
        gaps.append(f"the checkout's compiled extension was not rebuilt from {limits.outdated}")
    if gaps:
        return gaps
    failing = [test for test in settled.old if test.file in limits.covering or not passed]
    if failing and not any(test.file in limits.covering for test in passed):
        return ["none of the tests that cover the change can pass in the sandbox"]
    unloaded = sum(not test.name for test in settled.old)
    if len(settled.old) > len(passed) or unloaded > len({test.file for test in passed}):
        return ["most of the suite fails on both sides"]
    return [] if passed else ["no test passed"]


def quotes_output(report: SuiteReport) -> bool:
    """Whether its detail may hold something that the project's code printed."""
    return report.signal != "green" or _FAILING_BEFORE in report.detail


def listed(tests: Sequence[TestId], most: int = 3) -> str:
    """One of a test's parametrised cases stands for the others."""
    firsts = {(test.file, test.name.partition("[")[0]): test for test in reversed(tests)}
    named = sorted(firsts.values())[:most]
    more = f" and {len(tests) - len(named)} more" if len(tests) > len(named) else ""
    return ", ".join(str(test)[:200] for test in named) + more
