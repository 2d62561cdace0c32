"""Tests that a change removes, skips, or strips of assertions. Moving or renaming one is fine."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from msgspec import Struct

from codejury.domain.change import FileChange, split_lines
from codejury.knowledge.languages import family_of
from codejury.review.checks.subject import Hit, Subject
from codejury.workspace.gate.layout import is_test_file

CHECK = "tests"
_ANNOTATED = (
    r"(?:@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"
)
# How a test begins; the last group is its name.
_STARTS = {
    "python": r"(?:async )?def (test\w*)",
    "javascript": r"""[xf]?(?:it|test)(?:\.\w+)*\(\s*(["'`])(.{1,300}?)\1""",
    "go": r"func (?:\([^)\n]*\) )?((?:Test|Fuzz)\w*)",
    "ruby": r"""(?:x?it|test)[ (](["'])(.{1,300}?)\1|def (test_\w+)""",
    "php": r"(?:public )?function (test\w*)",
    **dict.fromkeys(
        ("rust", "java", "c_sharp"), _ANNOTATED + r"(?s:.{0,400}?)\b(?:fn|void|Task) (\w+)"
    ),
}
_NEXT_DEFINITION = r"(async |pub |export )?(def|class|func|fn|function|describe)\b|@|#\["
_ASSERTION = (
    r"(?i)\b_?(assert|expect|verify|check_|should\b|require\.|refute)|\.(raises|warns|fail)\w*\("
    r"|\bt\.(Error|Fatal|is\b|true\b|throws|\w*equal)|\braise AssertionError"
)
_EMPTY_LINE = r"#(?!\[)|//|/?\*|pass$|\.\.\.$|$|assert\(? ?(True|true|1)\b[);]*$|expect\(true\)"
_SKIP = (
    r"(@|pytestmark = \[?)(pytest\.)?mark\.(skip\b|xfail($|\((reason|strict|\))))"
    r"|@(\w+\.)*skip(\(|$)|@(\w+\.)*(skip_?[iI]f\((True|1)\b|skipUnless\(False|expectedFailure)"
    r"""|(it|test|describe|suite)\.(skip|only|todo)(\.each\b|\(\s*["'`])|x(it|test|describe)[( ]"""
    r"|#\[ignore\b|@(Disabled|Ignore)(\(|$)|\[Ignore\b|\[(Fact|Theory)\(Skip"
)
_SKIP_CALL = r"(pytest\.(skip|xfail)|self\.skipTest|raise (\w+\.)?SkipTest|t\.Skip\w*|this\.skip)\("
_GUARD = r"(\} ?)?(if|elif|else|except|case|catch|default)\b|[)\]].*[:{]$"
_ALIKE = 0.6  # the share of words that a renamed and edited test keeps
_MOST_CANDIDATES = 200


class _Test(Struct, frozen=True, eq=False):
    file: FileChange
    name: str  # empty where a hunk begins inside a test
    line: int
    opening: str
    body: tuple[str, ...]  # stripped, without blank lines and comments

    def assertions(self) -> int:
        return _count_assertions(self.body)


def holds_tests(path: str) -> bool:
    family = family_of(path)
    if family in ("python", "javascript", "go"):
        return is_test_file(path)
    return family == "rust" or (family in _STARTS and bool(re.search(r"(?i)test|spec", path)))


def check_tests(subjects: Sequence[Subject]) -> Iterator[Hit]:
    subjects = [s for s in subjects if holds_tests(s.path) or holds_tests(s.file.base_path)]
    before = [test for s in subjects if s.file.status != "copied" for test in _tests(s, old=True)]
    after = [test for subject in subjects for test in _tests(subject, old=False)]
    pairs = _pair(before, after)
    gone = defaultdict(list)
    for test in before:
        if test not in pairs and test.name:
            gone[test.file.path].append(test)
    yield from map(_removed, gone.values())
    thinner = {subject.path for subject in subjects if _loses_assertions(subject.file)}
    for old, new in pairs.items():
        if old.file.path in thinner and new.assertions() < old.assertions():
            rewritten = new.assertions() and set(new.body) - set(old.body)
            if not rewritten:
                yield _stripped(old, new)
    yield from _skips(subjects)


def _tests(subject: Subject, old: bool) -> Iterator[_Test]:
    file = subject.file
    path, content = (file.base_path, subject.old) if old else (file.path, subject.new)
    if not holds_tests(path):
        return
    if content is not None:
        yield from _split(file, path, split_lines(content), 1)
        return
    for hunk in file.hunks:
        lines = [line.text for line in hunk.lines if line.kind != ("+" if old else "-")]
        start = hunk.old_start if old else hunk.new_start
        tests = list(_split(file, path, lines, start))
        if is_test_file(path):
            unnamed = lines[: tests[0].line - start] if tests else lines
            yield _Test(file, "", hunk.new_start, f"@@ {hunk.new_start}", _code(unnamed))
        yield from tests


def _split(file: FileChange, path: str, lines: list[str], first: int) -> Iterator[_Test]:
    text = "\n".join(lines)
    found, row, at = [], 0, 0
    for start in _starts(path, text):
        row += text.count("\n", at, start.start())
        at = start.start()
        found.append((row, row + start[0].count("\n"), start[start.lastindex or 0]))
    for (row, named_at, name), end in zip(
        found, [f[0] for f in found[1:]] + [len(lines)], strict=False
    ):
        indent = _indent(lines[row])
        body = lines[named_at + 1 : end]
        ends = (
            n
            for n, line in enumerate(body)
            if _indent(line) <= indent and re.match(_NEXT_DEFINITION, line.lstrip())
        )
        rest_of_line = lines[named_at].partition(name)[2]
        code = _code([rest_of_line, *body[: next(ends, None)]])
        yield _Test(file, name, first + named_at, lines[named_at], code)


def _pair(before: list[_Test], after: list[_Test]) -> dict[_Test, _Test]:
    """What each test became: by the surest sign first, and each new test only once."""
    signs: tuple[Callable[[_Test], Hashable], ...] = (
        lambda test: (test.file.path, test.name or test.opening, test.body),
        lambda test: (test.file.path, test.name or test.opening),
        lambda test: test.name or test,
        lambda test: test.body if test.name else test,
    )
    pairs: dict[_Test, _Test] = {}
    for sign in signs:
        waiting = defaultdict(list)
        for test in reversed(after):
            waiting[sign(test)].append(test)
        for test in before:
            if test not in pairs and (same := waiting.get(sign(test))):
                pairs[test] = same.pop()
        taken = set(pairs.values())
        after = [test for test in after if test not in taken]
    words = {test: _words(test) for test in after[:_MOST_CANDIDATES] if test.name}
    for test in before:
        if words and test.name and test not in pairs:
            own = _words(test)
            kept, best = max(((len(own & w), t) for t, w in words.items()), key=lambda c: c[0])
            if kept >= _ALIKE * max(len(own), len(words[best]) / 2):
                pairs[test] = best
                del words[best]
    return pairs


def _skips(subjects: Sequence[Subject]) -> Iterator[Hit]:
    """Unconditional skips that weren't there before. One that a platform needs is ordinary."""
    moved = Counter(line.text.strip() for subject in subjects for line in subject.file.removed())
    for subject in subjects:
        previous, in_string = "", False
        for line in subject.shown():
            text = line.text.strip()
            in_string = line.kind == "+" and in_string != bool(text.count('"""') % 2)
            if line.kind == "+" and not in_string and _switches_off(text, previous):
                moved[text] -= 1
                if moved[text] < 0:
                    yield _skipped(subject.path, line.new, text)
            if not re.match(_EMPTY_LINE, text):
                previous = text


def _switches_off(text: str, previous: str) -> bool:
    unguarded_call = re.match(_SKIP_CALL, text) and not re.match(_GUARD, previous)
    return bool(unguarded_call or re.match(_SKIP, text))


def _removed(tests: list[_Test]) -> Hit:
    first = tests[0]
    names = ", ".join(f"`{test.name}`" for test in tests[:10]) + (", …" if tests[10:] else "")
    lines = (line for hunk in first.file.hunks for line in hunk.lines)
    above = [line.new for line in lines if line.new and line.old and line.old <= first.line]
    return Hit(
        check=CHECK,
        path=first.file.path,
        line=None if first.file.status == "deleted" else max(above, default=1),
        title=f"Test removed: {first.name}" if len(tests) == 1 else f"{len(tests)} tests removed",
        body=f"No test in the change takes the place of {names}.",
        severity="WARNING",
        suggestion="Keep each test unless the behaviour that it checks is gone too.",
        quote=first.opening,
        removed=True,
    )


def _stripped(old: _Test, new: _Test) -> Hit:
    return Hit(
        check=CHECK,
        path=new.file.path,
        line=new.line,
        title=f"Assertions removed from {new.name or 'a test'}",
        body=f"It had {old.assertions()} and now has {new.assertions()}, so it catches less.",
        severity="WARNING",
        suggestion="Update the assertions to the new behaviour instead of removing them.",
    )


def _skipped(path: str, line: int | None, text: str) -> Hit:
    return Hit(
        check=CHECK,
        path=path,
        line=line,
        title="Other tests skipped by `.only`" if ".only" in text[:15] else "Test skipped",
        body="A test that is switched off can't report what it was written to catch.",
        severity="WARNING",
        suggestion="Make the test pass, or skip it only under the condition that needs it.",
    )


def _starts(path: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?m)^[ \t]*(?:{_STARTS[family_of(path) or '']})", text)


def _code(lines: Iterable[str]) -> tuple[str, ...]:
    empty = re.compile(_EMPTY_LINE).match
    return tuple(text for text in map(str.strip, lines) if not empty(text))


def _count_assertions(code: Iterable[str]) -> int:
    return sum(map(bool, map(re.compile(_ASSERTION).search, code)))


def _loses_assertions(file: FileChange) -> bool:
    removed = _count_assertions(_code(line.text for line in file.removed()))
    return removed > 0 and removed > _count_assertions(_code(line.text for line in file.added()))


def _words(test: _Test) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join((test.name, *test.body)))) - {
        "test",
        "self",
        "assert",
    }


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
