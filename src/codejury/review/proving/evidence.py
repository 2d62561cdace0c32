"""What running the code showed. A review that runs none loads these, and no sandbox."""

from collections.abc import Sequence

from msgspec import Struct

from codejury.domain.findings import Finding
from codejury.domain.plurals import counted
from codejury.domain.report import BY_EXIT_CODE, MAY_REACH, NOT_WAITED_FOR, SeatReport, SuiteReport


class GateResult(Struct, frozen=True):
    findings: tuple[Finding, ...] = ()
    suites: tuple[SuiteReport, ...] = ()
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # each bars ACCEPT
    passed: frozenset[str] = frozenset()  # the tests that passed on the change, as in `Proof.test`


class ProvingResult(Struct, frozen=True):
    findings: tuple[Finding, ...]
    seats: tuple[SeatReport, ...] = ()
    notes: tuple[str, ...] = ()


def tests_line(suites: Sequence[SuiteReport]) -> str:
    """For the verdict's own line: how many tests ran, or why none did."""
    tests = [suite for suite in suites if suite.ran is not None]
    silent = [suite for suite in tests if suite.signal == "no_signal"]
    ran = sum(suite.ran or 0 for suite in tests)
    why = silent[0].detail.partition(";")[0].partition(". Set ")[0].rstrip(".") if silent else ""
    if not ran:
        why = "the change stops them" if any(s.signal == "red" for s in tests) else why
        return f"No tests ran: {why}." if why else ""
    line = f"{counted(ran, 'test')} ran"
    if all(suite.detail.startswith(BY_EXIT_CODE) for suite in tests):
        return "The test command passed."
    if any(NOT_WAITED_FOR in suite.detail for suite in tests):
        line += ", but not the whole suite"
    if any(MAY_REACH in suite.detail for suite in tests):
        line += ". Some that were left may reach the change: `codejury test --all` runs them"
    return f"{line}. No signal from {silent[0].name}: {why}." if silent else f"{line}."
