"""Tests that pass on the base, and that a change keeps from running without touching them."""

import posixpath
import re
from collections.abc import Sequence

from codejury.domain.change import Change
from codejury.domain.paths import within
from codejury.languages.paths import is_test_file, manifest_language, record_of
from codejury.testing.results import SuiteRun, TestId, TestResult

MAX_SUSPECTS = 500
_ABSENT_LIBRARY = r"could not import '(\w+)[\w.]*': No module named '\1'"
_SETTINGS = (
    r"conftest\.py|\.rspec|(spec|test|rails)_helper\.rb|\.borp\.yaml"
    r"|(vitest|vite|jest)\.(config|workspace)\.\w+|\.mocharc.*"
)


def suspects(
    run: SuiteRun, asked: Sequence[str], covering: Sequence[str], change: Change
) -> list[TestId]:
    """What did not run on the change, where the change could be the cause."""
    changed = [file.path for file in change.files]
    names = map(posixpath.basename, changed)
    configures = any(manifest_language(name) or re.fullmatch(_SETTINGS, name) for name in names)
    edited = [path for path in changed if is_test_file(path) or _holds_tests(path)]
    near = {*covering, *(posixpath.dirname(file) or "." for file in covering)}

    def matters(test: TestId) -> bool:
        said = run.results[test].output
        imports = not test.name or bool(re.search(r"(?i)import|install", said))
        absent = re.search(_ABSENT_LIBRARY, said)
        if absent and not any(absent[1] in f"{f.path} {f.base_path}" for f in change.files):
            imports = False
        return configures or test.file in near or imports

    found = [test for test in run.having("skipped") if test.file and matters(test)]
    if configures:
        seen = run.files()
        silent = (f for f in asked if f not in seen and (posixpath.dirname(f) or ".") not in seen)
        found += map(TestId, silent)
    touched = {t.file for t in found if any(_lies_in(path, t.file) for path in edited)}
    return [test for test in found if test.file not in touched][:MAX_SUSPECTS]


def stopped(tests: Sequence[TestId], base: SuiteRun, head: SuiteRun) -> dict[TestId, TestResult]:
    """`base` and `head` are runs of the same selection."""
    passed = set(base.passes())
    passing_files = {test.file for test in passed}
    running = {test.file for test in (*head.passes(), *head.troubles())}
    found = {}
    for test in tests:
        result = head.of(test)
        ran_before = test in passed if test.name else test.file in passing_files
        idle = not result or result.outcome == "skipped" if test.name else test.file not in running
        if ran_before and idle and not (result and result.outcome in ("failed", "unfinished")):
            why = (result and result.output) or "The runner no longer finds it."
            found[test] = TestResult("skipped", 0, why)
    return found


def _holds_tests(path: str) -> bool:
    language = record_of(path)
    return bool(language and language.inline_tests)


def _lies_in(path: str, place: str) -> bool:
    """Go and Rust name a test by its folder."""
    return within(path, "" if place == "." else place)
