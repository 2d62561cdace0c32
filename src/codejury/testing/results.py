"""What to run of a suite, and what came of it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, field

from codejury.domain.paths import upwards

MAX_TEST_OUTPUT = 4000  # characters kept of one failure
Outcome = Literal["passed", "failed", "skipped", "unfinished"]
Signal = Literal["green", "red", "no_signal"]
_ERROR = (
    r"E  |[\w.:\\]*(?i:error|exception|assertion|failure)\b.{0,40}:|Failed asserting|\[ERROR\] /"
    r"|\S+:\d+(:\d+)?: (error: |\w+:FAIL)|\w+\.go:\d+(:\d+)?: |assertion .* failed"
    r"|\w+(::\w+)+: |\S+: error: |\S+:\d+:\w+:FAIL|An (unexpected )?error has occurred: "
)
_NODE_WARNING = r"\(node:\d+\) |\(Use `node --trace-"
_RAN_ALREADY = ("passed", "skipped")


class TestId(NamedTuple):
    file: str  # from the repository's root; a folder for Go and Rust
    name: str = ""  # empty for the loading of the file itself

    def __str__(self) -> str:
        return "::".join(part for part in self if part not in ("", ".")) or "the suite"


WHOLE = TestId("")  # the runner itself


class TestResult(Struct, frozen=True, gc=False):
    outcome: Outcome
    seconds: float = 0.0  # for an unfinished test, the least that it was given
    output: str = ""
    parts: dict[str, str] | None = None  # the output of each failed subtest; "" is the test itself


class TestSelection(Struct, frozen=True, kw_only=True):
    """Empty means everything. A runner that cannot be so exact runs more."""

    files: tuple[str, ...] = ()
    tests: tuple[TestId, ...] = ()  # within `files`
    skip: tuple[TestId, ...] = ()
    first: tuple[str, ...] = ()  # files to begin with
    hints: tuple[str, ...] = ()  # changed names: tests called after them go early
    types: bool = True  # with the type checks that a runner adds to its tests
    only_types: bool = False
    again: bool = False  # to confirm a failure, so with no more at once than the project runs
    insist: bool = False  # run `files` even if the project's settings would not find them

    @classmethod
    def of(cls, tests: Iterable[TestId]) -> "TestSelection":
        tests = tuple(tests)
        if not all(test.file for test in tests):
            return cls()
        return cls(files=tuple(dict.fromkeys(test.file for test in tests)), tests=tests)


class SuiteRun(Struct):
    results: dict[TestId, TestResult] = field(default_factory=dict)
    seconds: float = 0.0
    interrupted: bool = False  # a test hung or crashed, so others may not have had their turn
    types_left_out: bool = False  # the project has type checks, and they were not selected

    def record(self, test: TestId, result: TestResult) -> None:
        """Tests may share a name, and a failure of any is a failure."""
        known = self.results[test].outcome if test in self.results else None
        if known != "failed" and not (test.name and (known, result.outcome) == _RAN_ALREADY):
            self.results[test] = result

    def absorb(self, later: "SuiteRun") -> None:
        for test, result in later.results.items():
            self.record(test, result)
        self.seconds += later.seconds
        self.types_left_out |= later.types_left_out

    @property
    def signal(self) -> Signal:
        if any(test != WHOLE for test in self.having("failed")):
            return "red"
        return "green" if self.passes() and not self.troubles() else "no_signal"

    @property
    def output(self) -> str:
        """What went wrong, test by test."""
        return clip("\n\n".join(self.account(test) for test in self.troubles()[:20]))

    def account(self, test: TestId) -> str:
        result = self.results[test]
        return f"{test} {'failed' if result.outcome == 'failed' else 'timed out'}\n{result.output}"

    def files(self) -> set[str]:
        """Those in which more happened than being loaded, or checked for types."""
        ran = (t for t, result in self.results.items() if t.name or result.outcome != "passed")
        return {test.file for test in ran if not is_type_check(test)}

    def troubles(self) -> list[TestId]:
        return self.having("failed") + self.having("unfinished")

    def having(self, outcome: Outcome) -> list[TestId]:
        return [test for test, result in self.results.items() if result.outcome == outcome]

    def passes(self) -> list[TestId]:
        """A file that merely loads has passed nothing."""
        return [test for test in self.having("passed") if test.name]

    def of(self, test: TestId) -> TestResult | None:
        """A test's result, or that of whatever kept it from running. None: no such test."""
        if test in self.results:
            return self.results[test]
        for above in upwards(test.file):
            result = self.results.get(TestId(above))
            if result and result.outcome in ("failed", "unfinished"):
                return result
        return None


def is_type_check(test: TestId) -> bool:
    """As `hooks/vitest.mjs` names one."""
    return test.name.rpartition(" > ")[2] == "types"


def clip(output: str) -> str:
    """Keep both ends: runners differ in where they put the cause."""
    output, half = output.strip(), MAX_TEST_OUTPUT // 2
    return output if len(output) <= 2 * half else f"{output[:half]}\n[…]\n{output[-half:]}"


def cause(output: str) -> str:
    """The line of a failure's output that most likely says why."""
    lines = [line.strip()[:1000] for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not re.match(_NODE_WARNING, line)] or lines
    errors = [line for line in lines if re.match(_ERROR, line)]
    return (errors or lines[::-1] or ["it printed nothing"])[0].removeprefix("E ").strip()[:200]
