"""Runs `unittest` cases and reports each. Arguments are those of `python -m unittest`."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SCRATCH = Path(__file__).parents[1]
SELECTION = json.loads((SCRATCH / "selection.json").read_bytes())
RESULTS = os.open(SCRATCH / "results.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def write(file: str, name: str, outcome: str, **more: Any) -> None:
    event = {"file": file, "name": name, "outcome": outcome, **more}
    os.write(RESULTS, json.dumps(event, ensure_ascii=False).encode(errors="replace") + b"\n")


def identify(test: Any) -> tuple[str, str]:
    """A module that failed to load, or a class that failed to set up, stands as its file."""
    test = getattr(test, "test_case", test)  # of a subtest
    module, name = type(test).__module__, "::".join(test.id().split(".")[-2:])
    if module == "unittest.loader":
        ending = os.sep + test._testMethodName.replace(".", os.sep) + ".py"
        known = [file for file in SELECTION["known"] if file.endswith(ending)]
        return min(known, key=len, default=os.getcwd() + ending), ""
    if module == "unittest.suite":
        module, name = test.id().partition("(")[2].rstrip(")"), ""
        module = module if module in sys.modules else module.rpartition(".")[0]
    return os.path.abspath(getattr(sys.modules.get(module), "__file__", None) or "."), name


class ReportingResult(unittest.TestResult):
    began = time.monotonic()

    def note(self, test: Any, outcome: str, error: Any = None, **more: str) -> None:
        output = self._exc_info_to_string(error, test)[-8000:] if error else ""  # type: ignore[attr-defined]
        seconds = time.monotonic() - self.began
        write(*identify(test), outcome, output=output, seconds=seconds, **more)

    def startTest(self, test: Any) -> None:
        self.began = time.monotonic()
        self.note(test, "started")

    def stopTest(self, test: Any) -> None:
        self.note(test, "ended")

    def addSuccess(self, test: Any) -> None:
        self.note(test, "passed")

    def addError(self, test: Any, err: Any) -> None:
        self.note(test, "failed", err)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.note(test, "failed", err, part=subtest.id()[len(test.id()) :][:1000])

    def addSkip(self, test: Any, reason: str) -> None:
        if not hasattr(test, "test_case"):  # a subtest's skip leaves the test standing
            write(*identify(test), "skipped", output=str(reason))

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.note(test, "failed")


def chosen(tests: Any) -> list[Any]:
    named = {tuple(test) for test in SELECTION["tests"]}
    skip = {tuple(test) for test in SELECTION["skip"]}
    narrowed = {file for file, name in named if (file, "") not in named}
    files = set(SELECTION["files"])
    every = [(test, identify(test)) for test in flatten(tests)]
    # A test whose name differs from run to run is found by running its file.
    narrowed -= {file for file, _ in named - {key for _, key in every}}

    def wanted(file: str, name: str) -> bool:
        picked = not name or not files or file in files
        exact = not name or file not in narrowed or (file, name) in named
        return picked and exact and skip.isdisjoint([(file, name), (file, "")])

    return [test for test, key in every if wanted(*key)]


class ReportingRunner:
    def run(self, tests: Any) -> ReportingResult:
        result = ReportingResult()
        unittest.TestSuite(chosen(tests)).run(result)
        write("", "", "done")
        return result


def flatten(tests: Any) -> Iterator[Any]:
    for test in tests:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def load(file: str) -> unittest.TestSuite:
    """Import a file by the name that its packages give it. Discovery needs `__init__.py`."""
    path = Path(file)
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    if str(root) not in sys.path:
        sys.path.append(str(root))
    write(file, "", "started")
    try:
        module = importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    except unittest.SkipTest as skipped:
        write(file, "", "skipped", output=str(skipped))
    except (Exception, SystemExit):
        write(file, "", "failed", output=traceback.format_exc()[-8000:])
    else:
        write(file, "", "passed")
        return unittest.defaultTestLoader.loadTestsFromModule(module)
    return unittest.TestSuite()


if __name__ == "__main__":
    if sys.argv[1:]:
        unittest.main(module=None, testRunner=ReportingRunner())
    else:
        skipped = {file for file, name in SELECTION["skip"] if not name}
        files = dict.fromkeys(SELECTION["files"] or SELECTION["first"] + SELECTION["known"])
        ReportingRunner().run(
            load(file) for file in files if file not in skipped and os.path.isfile(file)
        )
