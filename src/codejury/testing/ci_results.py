"""Judging a change by the JUnit results that CI already has, in place of running its suites."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

from msgspec import field

from codejury.domain.change import Change
from codejury.domain.errors import UserError
from codejury.domain.report import SuiteReport
from codejury.domain.text import decode
from codejury.languages.paths import language_of, supports_tests
from codejury.testing.compare import Comparison, Regression
from codejury.testing.junit import BadReport, Locator, read_report
from codejury.testing.plan import renames
from codejury.testing.reruns import RerunResults
from codejury.testing.results import Outcome, SuiteRun, TestId, TestResult, clip
from codejury.testing.runners import exit_code
from codejury.testing.runners.base import Suite, TestCommand
from codejury.testing.running import MAX_RESULT_BYTES
from codejury.testing.summary import RunScope, listed, summarise

NAME = "CI's results"
_SUITE = Suite(path="", command=TestCommand(exit_code.RUNNER, ()), title=NAME)


class _Results(SuiteRun):
    counts: Counter[tuple[TestId, str]] = field(default_factory=Counter)  # tests may share a name


def read_results(patterns: Sequence[str], paths: Iterable[str] = ()) -> _Results:
    """Each pattern is a file, a folder or a glob. `paths` are the files that tests may lie in."""
    run, locator, left = _Results(), Locator(paths), MAX_RESULT_BYTES
    for name in dict.fromkeys(name for pattern in patterns for name in _files(pattern)):
        try:
            with open(name, "rb") as stream:
                content = stream.read(left + 1)
            if (left := left - len(content)) < 0:
                raise BadReport(f"the results are over {MAX_RESULT_BYTES >> 20} MB in all")
            events = read_report(content, locator)
        except (OSError, BadReport) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise UserError(f"Cannot read {name}: {why}. Give a JUnit XML file.") from None
        for event in events:
            outcome = cast("Outcome", event.outcome)
            result = TestResult(outcome, event.seconds or 0, clip(event.output))
            run.record(test := TestId(event.file, event.name), result)
            run.counts[test, outcome] += 1
    return run


def _files(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        pattern = os.path.join(glob.escape(pattern), "**", "*.xml")
    found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    if not found:
        raise UserError(f"No test results match {pattern}. Check that the tests wrote them.")
    return found


async def compare_results(change: Change, head: Sequence[str], base: Sequence[str]) -> Comparison:
    """Nothing can be run again, so what the two do not settle goes to a person."""
    after = read_results(head, _sources(await change.head.blobs() if change.head else ()))
    before = read_results(base, _sources(await change.base.blobs() if change.base else ()))
    moved, settled = renames(change), RerunResults()
    written = {word for f in change.files for x in f.added() for word in re.findall(r"\w+", x.text)}
    loaded, unknown = {test.file for test in before.passes()}, []
    for test in after.having("failed"):
        earlier = before.of(old := test._replace(file=moved.get(test.file, test.file)))
        own_name = re.findall(r"\w+", _own_name(test))
        if 0 < before.counts[old, "failed"] < after.counts[test, "failed"]:
            if after.counts[test, "passed"] < before.counts[old, "passed"]:
                settled.regressions[test] = after.results[test]
            else:
                unknown.append(test)
        elif earlier and earlier.outcome == "failed":
            settled.old.append(test)
        elif (earlier and earlier.outcome == "passed") or (not test.name and test.file in loaded):
            settled.regressions[test] = after.results[test]
        elif before.results and not earlier and own_name and written.issuperset(own_name):
            settled.regressions[test] = after.results[test]
            settled.added.add(test)
        else:
            unknown.append(test)
    signal, detail = summarise(after, settled, RunScope())
    doubts = _doubts(before, unknown, await _idle(change, after, before))
    if doubts and signal != "red":
        signal, detail = "no_signal", "; ".join([*doubts, detail])
    ran = len(after.passes()) + len(after.having("failed"))
    return Comparison(
        (SuiteReport(name=NAME, signal=signal, detail=detail, ran=ran),),
        tuple(
            Regression(_SUITE, test, result.output, test in settled.added, once=True)
            for test, result in settled.regressions.items()
        ),
        tuple(f"In {NAME}, {doubt}." for doubt in doubts),
        (f"{NAME} give no signal.",) if signal == "no_signal" and not doubts else (),
        frozenset(map(str, [*after.passes(), *{TestId(t.file) for t in after.passes()}])),
    )


def _sources(paths: Iterable[str]) -> list[str]:
    """Test files, where there are any, so that a class isn't taken for the one that it tests."""
    code = [path for path in paths if language_of(path)]
    return [path for path in code if supports_tests(path) or "spec" in path] or code


def _own_name(test: TestId) -> str:
    """Without its classes and parameters."""
    return re.split(r"[\[(]", test.name)[0].rpartition("::")[2].strip()


async def _idle(change: Change, after: SuiteRun, before: SuiteRun) -> list[TestId]:
    """Tests that passed on the base and did not run, though the change leaves them alone."""
    edited = {path for file in change.files for path in (file.path, file.base_path)}
    passed = [test for test in before.passes() if test.file not in edited]
    had, has = (Counter(test.file for test in run.results) for run in (before, after))
    remaining = {(test.file, _own_name(test)) for test in after.results}
    gone = [test for test in passed if (test.file, _own_name(test)) not in remaining]
    files = await change.head.read({t.file for t in gone} - {"."}) if change.head else {}
    sources = {path: decode(content) for path, content in files.items()}
    removed = "\n".join(line.text for file in change.files for line in file.removed())

    def still_written(test: TestId) -> bool:
        """A name that is made from data may come and go with it."""
        if test.file == ".":
            return has["."] < had["."] and _own_name(test) not in removed
        return not has[test.file] or _own_name(test) in sources.get(test.file, "")

    idle = {*after.having("skipped"), *filter(still_written, gone)}
    return [test for test in passed if test in idle]


def _doubts(before: SuiteRun, unknown: list[TestId], idle: list[TestId]) -> list[str]:
    why = "the base's results don't show whether that is new"
    why = why if before.results else "there are none of the base (--junit-base) to compare with"
    doubts = [f"{listed(unknown)} failed, and {why}"] if unknown else []
    return doubts + ([f"{listed(idle)} passed on the base and did not run"] if idle else [])
