"""Test results in XML: JUnit's, which nearly every runner can write, and .NET's TRX."""

import contextlib
import glob
import math
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from codejury.testing.runners.base import Event
from codejury.testing.tap import split

MAX_REPORTS = 20_000
_AROUND_TESTS = "set-up or clean-up"
_TRX_OUTCOMES = {"Passed": "passed", "NotExecuted": "skipped", "Inconclusive": "skipped"}


class BadReport(Exception):
    pass


class Locator:
    """Finds a test's file from what a report calls it: a path, a module or a class."""

    def __init__(self, paths: Iterable[str], folder: str = "") -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._unknown = folder or "."
        for path in paths:
            name = posixpath.basename(path)
            self._by_name[name].append(path)
            self._by_stem[name.rpartition(".")[0]].append(path)

    def find(self, owner: str, *hints: str) -> tuple[str, list[str]]:
        """The file, and the classes within it. `hints` may be paths."""
        if file := self._by_path(owner):
            return file, []
        parts = re.split(r"[.\\$+]|::", owner)[:50]
        hinted = next(filter(None, map(self._by_path, hints)), None)
        stems = [end for end in range(len(parts)) if parts[end] in self._by_stem]
        for end in reversed(stems):
            files = self._by_stem[parts[end]]
            return hinted if hinted in files else _closest(files, parts[:end]), parts[end + 1 :]
        return hinted or self._unknown, [owner] if owner else []

    def _by_path(self, text: str) -> str | None:
        *folders, name = text.replace("\\", "/").split("/")
        return _closest(self._by_name[name], folders) if name in self._by_name else None


def _closest(files: list[str], folders: list[str]) -> str:
    def shared(file: str) -> tuple[int, int]:
        pairs = zip(file.split("/")[-2::-1], reversed(folders), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), -len(file)

    return max(files, key=shared)


def report_files(root: Path, pattern: str | None) -> list[Path]:
    """None that a link leads to, since the code under test can make links."""
    if not pattern:
        return []
    fixed = re.sub(r"[^/]*[*?\[].*", "", pattern)
    start = root / posixpath.dirname(posixpath.normpath(f"{fixed}x"))
    if os.path.realpath(start) != str(start) or not start.is_relative_to(root):
        return []
    found: list[Path] = []
    for folder, inner, _ in os.walk(start):
        inner[:] = [name for name in inner if name not in ("node_modules", ".codejury-run")]
        names = glob.glob(posixpath.basename(pattern), root_dir=folder, include_hidden=True)
        files = (Path(folder, name) for name in sorted(names))
        found += (f for f in files if _matches(f.relative_to(root).parts, Path(pattern).parts))
    return [file for file in found[:MAX_REPORTS] if file.is_file() and not file.is_symlink()]


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    reached = {0}
    for wanted in pattern:
        if wanted == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if parts[at:] and Path(parts[at]).match(wanted)}
    return len(parts) in reached


def read_report(content: bytes, locator: Locator, *, tap: bool = False) -> list[Event]:
    """With `tap`, a test that prints a list of its own tests is read as those."""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise BadReport("it declares entities, which no test report needs")
    if b"\0" not in content[:4]:  # runners copy a test's colour codes into it, which XML forbids
        content = re.sub(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:27|x1[bB]|0);", b"", content).lstrip()
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadReport(f"it is not XML ({error})") from None
    if root.tag.endswith("}TestRun"):
        return list(_trx(root, locator))
    if root.tag not in ("testsuites", "testsuite"):
        raise BadReport(f"it begins with <{root.tag[:40]}>, not with <testsuites> or <testsuite>")
    suites = (each for each in root.iter() if each.tag in ("testsuites", "testsuite"))
    events = []
    for suite in suites:
        outside_tests = [*suite.findall("failure"), *suite.findall("error")]
        if problems := outside_tests or _only_counted(suite):
            events.append(_case(_as_case(suite, problems), suite, locator))
        for case in suite.findall("testcase"):
            event = _case(case, suite, locator)
            events += split(event, case.findtext("system-out", "")) if tap else [event]
    return events


def _only_counted(suite: Element) -> list[Element]:
    """A failure that a suite's totals hold, and that nothing within it accounts for."""

    def counts_one(each: Element) -> bool:
        return any(re.fullmatch(r"[1-9]\d*", each.get(key, "")) for key in ("failures", "errors"))

    def accounts_for_it(each: Element) -> bool:
        # Some runners also count a failure that a rerun made good, as in <flakyFailure>.
        is_problem = each.tag.lower().endswith(("failure", "error"))
        return is_problem or _says_failed(each) or counts_one(each)

    if not counts_one(suite) or any(map(accounts_for_it, suite.iterfind(".//*"))):
        return []
    return [Element("error", message="The suite counts a failure, and names no test that failed.")]


def _says_failed(case: Element) -> bool:
    return case.get("status", "").lower().startswith(("fail", "error"))


def _as_case(suite: Element, problems: list[Element]) -> Element:
    case = Element("testcase", classname=suite.get("name", ""), name=_AROUND_TESTS)
    case.extend(problems)
    return case


def _case(case: Element, suite: Element, locator: Locator) -> Event:
    name, owner = case.get("name", ""), case.get("classname") or case.get("class") or ""
    hints = (case.get("file", ""), suite.get("file", ""), suite.get("name", ""))
    problems = [*case.iter("failure"), *case.iter("error")]
    if not owner and any(each.get("message") == "collection failure" for each in problems):
        owner, name = name, ""  # pytest's way to say that a file did not load
    file, classes = locator.find("" if owner == name else owner, *hints)
    skipped = case.findall("skipped")
    outcome = "failed" if problems or _says_failed(case) else "skipped" if skipped else "passed"
    if outcome == "passed" and case.get("status") in ("notrun", "disabled"):
        outcome = "skipped"
    said = []
    for each in problems or skipped:
        message, text = each.get("message", ""), each.text or ""
        said += [text] if message[:80] in text else [message, text]
    if problems and not any(each.text for each in problems):
        said += (case.findtext(stream, "") for stream in ("system-out", "system-err"))
    title = "::".join(filter(None, [*classes, name]))
    return Event(file, title, outcome, "\n".join(filter(None, said)), _seconds(case.get("time")))


def _trx(root: Element, locator: Locator) -> Iterator[Event]:
    owners = {
        test.get("id"): method.get("className", "").partition(",")[0]
        for test in root.iterfind(".//{*}UnitTest")
        for method in test.iterfind("{*}TestMethod")
    }
    for result in root.iterfind("{*}Results/{*}UnitTestResult"):
        owner = owners.get(result.get("testId"), "")
        file, classes = locator.find(owner)
        name = result.get("testName", "").removeprefix(f"{owner}.")
        outcome = _TRX_OUTCOMES.get(result.get("outcome", ""), "failed")
        said = (each.text or "" for each in result.iterfind("{*}Output/{*}ErrorInfo/*"))
        clock = reversed(result.get("duration", "").split(":")[-3:])
        seconds = sum(_seconds(part) * 60**place for place, part in enumerate(clock))
        yield Event(file, "::".join([*classes, name]), outcome, "\n".join(said), seconds)


def _seconds(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(seconds := float((text or "").replace(",", ""))):
            return max(seconds, 0)
    return 0
