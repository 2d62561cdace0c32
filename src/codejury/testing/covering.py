"""Which test files bear on a change, going by names and imports."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct, structs

from codejury.domain.change import Change, Tree
from codejury.languages.paths import ecosystem_of, language_of, supports_tests
from codejury.testing.runners.base import Suite

FEW = 5  # files that all count as covering, with no further sign
MAX_FILES_READ = 10_000
_HINT = 0.5  # the weight of an import or a folder's name, beside 1 for a changed name
_NEAR = 0.1  # of the best score, to count as covering
_CLOSE = 0.4  # the weight of a file that is one of a few to call the change
_MAX_HOPS = 4
_MAX_COMMON = 20
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib", "main")
_IMPORT = (
    rb"(?m)^[ \t]*(?:from [\w.]+ import \([^)]{0,2000}"
    rb"|(?:from|import|require\w*|export|\}) .{0,300})"
    rb"""|\b(?:require|import|mock)\(["'][^"'\n]{1,200}|^\t(?:\w+ )?"[\w./-]+"$"""
)
_NEEDS_NO_IMPORT = ("java", "c_sharp", "php", "ruby")  # a class is used by its name alone


class Callers(Struct, frozen=True):
    """The code that leads to a change. Weights fall from 1 with its distance."""

    names: Mapping[str, float] = {}
    files: Mapping[str, float] = {}


class Coverage(Struct, frozen=True):
    files: tuple[str, ...] = ()  # they cover the change, and so must finish
    likely: Mapping[str, float] = {}  # of the others, those that may reach it, and how strongly
    near: Mapping[str, int] = {}  # the likeliest of those, with their sizes
    guessed: bool = False  # no test is known to be the change's own

    def among(self, tests: Collection[str]) -> "Coverage":
        def kept(files: Iterable[str]) -> tuple[str, ...]:
            return tuple(file for file in files if file in tests)

        likely = {file: self.likely[file] for file in kept(self.likely)}
        near = {file: self.near[file] for file in kept(self.near)}
        return Coverage(kept(self.files), likely, near, self.guessed)


async def find_coverage(
    suites: Sequence[Suite],
    change: Change,
    head: Tree,
    first: Sequence[str] = (),
    hints: Sequence[str] = (),
    callers: Callers | None = None,
) -> dict[str, Coverage]:
    """By suite name. `first` are files known to reach the change, `hints` the names it changes."""
    # The suites of one package are weighed together, as most have nothing to do with a change.
    groups = defaultdict(list)
    for suite in suites:
        groups[suite.path, suite.language].append(suite)
    found: dict[str, Coverage] = {}
    for group in groups.values():
        tests = tuple(dict.fromkeys(file for suite in group for file in suite.tests))
        whole = structs.replace(group[0], tests=tests)
        coverage = await _coverage(whole, change, head, first, hints, callers or Callers())
        found |= {suite.name: coverage.among(set(suite.tests)) for suite in group}
    return found


async def _coverage(
    suite: Suite,
    change: Change,
    head: Tree,
    first: Sequence[str],
    hints: Sequence[str],
    callers: Callers,
) -> Coverage:
    own, changed = set(suite.tests), [file.path for file in change.files]
    subjects = [path for path in changed if path not in own]
    files_by_name = Counter(_module(f) for p in suite.packages for f in p.files if f not in own)
    # Where several modules are called `util`, only a test that names its folder too means this one.
    common = {path for path in subjects if files_by_name[_module(path)] > 1 and _is_module(path)}
    named = _named_after(suite.tests, subjects, common)
    tests = await head.read(suite.tests[:MAX_FILES_READ])
    code = [path for path in subjects if ecosystem_of(path)]
    users = users_of(tests, [path for path in code if path not in common])
    for path in sorted(common)[:_MAX_COMMON]:
        both = {file: tests[file] for file in users_of(tests, [path])}
        users += users_of(both, [posixpath.join(posixpath.dirname(path), "index")])
    mentions = _mentioning(tests, filter(is_telling, hints))
    data = _mentioning(tests, (posixpath.basename(p) for p in subjects if not language_of(p)))
    sure = [*changed, *named, *first, *(file for file in users if file in mentions)]
    sure += (file for group in (users, mentions, data) if len(group) <= FEW for file in group)
    direct = [file for file in dict.fromkeys(sure) if file in own]
    of_folder = _named_after_folder(suite.tests, code)
    scores = _scores(tests, callers)
    borrowers = users_of(tests, own.intersection(changed))
    for group in (mentions, users, of_folder, data, borrowers):
        for file in group:
            scores[file] += _HINT / len(group)
    ranked = sorted(scores, key=lambda file: -scores[file])
    near = [file for file in ranked[: 4 * FEW] if scores[file] >= scores[ranked[0]] * _NEAR]
    indirect = []
    # A changed file with no test of its own is covered by the tests of its callers.
    has_own = all(_named_after(suite.tests, [path], common) for path in code[:_MAX_COMMON])
    # A test that only shares a common name, such as `util`, may be another module's.
    has_own &= not common or not set(named).isdisjoint(users)
    if guessed := not has_own and set(mentions).isdisjoint(direct):
        indirect = [file for file in near if file not in direct][:FEW]
        indirect += of_folder if len(of_folder) <= 2 * FEW else []
    elif set(mentions).isdisjoint(direct):
        # Its file's tests never name what changed, so it may be tested only where it is used.
        calling = [
            f for f, weight in callers.files.items() if weight >= _CLOSE and f not in changed
        ]
        theirs = set(_named_after(suite.tests, calling)).difference(direct)
        indirect = [file for file in near if file in theirs][:FEW]
    only_its_own = code and not {*direct, *indirect}.difference(changed)
    # No older test can reach a new definition, though all may import the module that exports it.
    if only_its_own and not (mentions and await _only_adds_definitions(change, code, hints)):
        indirect = await _indirect_users(suite, head, tests, code)
    files = dict.fromkeys(_whole_packages([*direct, *indirect], suite.tests))
    return Coverage(
        tuple(files),
        {file: scores[file] for file in ranked if file not in files},
        {file: len(tests.get(file, b"")) for file in near if file not in files},
        guessed,
    )


async def _only_adds_definitions(change: Change, code: Sequence[str], names: Sequence[str]) -> bool:
    if not change.base or any(any(file.removed()) for file in change.files if file.path in code):
        return False
    return not _mentioning(await change.base.read(code), names)


def is_telling(name: str) -> bool:
    """Whether a file that holds this word is likely to mean the definition."""
    return len(name) > 2 and not name.startswith(("__", "test")) and name != "constructor"


def _scores(tests: Mapping[str, bytes], callers: Callers) -> dict[str, float]:
    """Each caller's weight is shared among the tests that name it, or are named after it."""
    scores: dict[str, float] = defaultdict(float)
    wanted = {name.encode(errors="replace"): weight for name, weight in callers.names.items()}
    uses: dict[bytes, dict[str, float]] = defaultdict(dict)
    for path, text in tests.items() if wanted else ():
        words = Counter(re.findall(rb"[\w$]+", text))
        for word in wanted.keys() & words.keys():
            uses[word][path] = 1 + math.log(words[word])
    shared = [(wanted[word], files) for word, files in uses.items()]
    by_subject = defaultdict(list)
    for test in tests:
        by_subject[_subject(test).replace("_", "")].append(test)
    for name, weight in (*callers.names.items(), *callers.files.items()):
        alike = by_subject[_subject(name).replace("_", "")]
        shared.append((weight / 2, dict.fromkeys(alike, 1)))
    for weight, files in shared:
        total = sum(files.values())
        for path, share in files.items():
            scores[path] += weight * share / total
    return scores


def _whole_packages(files: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Go runs all of a folder's tests or none."""
    folders = {posixpath.dirname(file) for file in files if file.endswith(".go")}
    return [*files, *(test for test in tests if posixpath.dirname(test) in folders)]


def _named_after_folder(tests: Sequence[str], changed: Sequence[str]) -> list[str]:
    """As `test/cookie/` is after `lib/cookies/`."""
    folders = {posixpath.basename(posixpath.dirname(path)).removesuffix("s") for path in changed}
    folders -= {"", "src", "lib", "test", "spec"}

    def names(test: str) -> set[str]:
        return {_subject(test), posixpath.basename(posixpath.dirname(test))}

    return [test for test in tests if any(n.removesuffix("s") in folders for n in names(test))]


def _is_module(path: str) -> bool:
    """Whether it is imported by its own name, and not with its whole folder."""
    return bool(posixpath.dirname(path)) and ecosystem_of(path) in ("python", "javascript")


def _named_after(
    tests: Sequence[str], changed: Sequence[str], common: Collection[str] = ()
) -> list[str]:
    """Where many share a name, as `test_models.py` does, only the nearest count."""
    found, by_subject = [], defaultdict(list)
    for test in tests:
        by_subject[_subject(test)].append(test)
    for path in changed:
        folder, alike = posixpath.dirname(path), by_subject[_subject(path)]
        near = [test for test in alike if posixpath.basename(folder) in test.split("/")]
        found += near if near and (len(alike) > FEW or path in common) else alike
        if path.endswith(".go"):
            found += (test for test in tests if posixpath.dirname(test) == folder)
    return found


def _subject(path: str) -> str:
    stem = re.sub(r"^(test|spec_|Test(?=[A-Z]))|(_test|_spec|Tests?)$", "", _module(path))
    return stem.lstrip("_-0123456789").replace("-", "_").lower()


def _module(path: str) -> str:
    """The name by which others import a file."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    by_folder = stem in _NAMED_BY_FOLDER or name.endswith(".go")
    return posixpath.basename(folder) if by_folder and folder else stem


def users_of(sources: Mapping[str, bytes], used: Collection[str]) -> list[str]:
    """Those of the sources that seem to import one of these files."""
    if not (modules := {_module(path) for path in used}):
        return []
    if not any(ecosystem_of(path) in _NEEDS_NO_IMPORT for path in used):
        sources = {path: b"\n".join(re.findall(_IMPORT, text)) for path, text in sources.items()}
    classes = {m.title().replace("_", "") for m in modules if any(p.endswith(".rb") for p in used)}
    return _mentioning(sources, modules | classes)


def _mentioning(sources: Mapping[str, bytes], names: Iterable[str]) -> list[str]:
    wanted = {name.encode(errors="replace") for name in names if name}
    words = {name for name in wanted if re.fullmatch(rb"\w+", name)}
    phrases = sorted(wanted - words)[:200]
    return [
        path
        for path, text in (sources.items() if wanted else ())
        if any(phrase in text for phrase in phrases)
        or (words and not words.isdisjoint(re.findall(rb"\w+", text)))
    ]


async def _sources(suite: Suite, head: Tree) -> dict[str, bytes]:
    tests = set(suite.tests)
    paths = [file for package in suite.packages for file in package.files if file not in tests]
    return await head.read(paths[:MAX_FILES_READ])


async def _indirect_users(
    suite: Suite, head: Tree, tests: Mapping[str, bytes], changed: Sequence[str]
) -> list[str]:
    """The tests nearest to the change, by way of the modules that use it."""
    sources, reached = await _sources(suite, head), list(changed)
    for _ in range(_MAX_HOPS):
        sources = {path: text for path, text in sources.items() if path not in reached}
        reached = users_of(sources, reached)
        product = [path for path in reached if not supports_tests(path)]
        if found := _named_after(suite.tests, product) or users_of(tests, reached):
            return found
    return []
