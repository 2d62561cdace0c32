"""Which suites a change calls for."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct, structs

from codejury.domain.errors import UserError
from codejury.domain.paths import relative, within
from codejury.languages.paths import ecosystem_of, is_test_file
from codejury.settings.schema.gate import SuiteSpec, Tests
from codejury.testing.commands import commands_of, is_known
from codejury.testing.detecting import detect, fallback, members
from codejury.testing.packages import Package, Packages, is_example, reachable
from codejury.testing.runners import exit_code
from codejury.testing.runners.base import Suite, TestCommand
from codejury.testing.scripts import scripts_in

_DOCUMENT = r"(?i).*\.(md|mdx|markdown|rst|adoc|txt|png|jpe?g|gif|svg)"
_ABOUT = r"(?i)(readme|licen[cs]e|copying|notice|authors|changes|changelog|history|contribut\w+)"
_DOCUMENTS_FOLDER = r"(?i)(docs?|documentation|changes|changelog(\.d)?|news|\.\w+)(/.*)?"
_TESTED_DOCUMENTS = r"--doctest-glob|(?i:sybil|phmdoctest|mktestdocs|markdown-docs)"


class Affected(Struct, frozen=True):
    suites: tuple[Suite, ...]
    untested: tuple[str, ...] = ()  # affected packages that no suite covers
    only_prose: bool = False  # nothing is run, as nothing else changed


async def affected_suites(packages: Packages, changed: Collection[str], tests: Tests) -> Affected:
    """The suites of the changed packages and of all that depend on them."""
    specs = tests.suites or ((SuiteSpec(command=tests.command),) if tests.command else ())
    watched = [_folder(path) for spec in specs for path in spec.depends_on]
    code = [
        path
        for path in changed
        if not _is_prose(path, packages) or any(within(path, folder) for folder in watched)
    ]
    if changed and not code:
        return Affected((), only_prose=True)
    touched = packages.touched(code)
    await packages.link({package.language for package in (packages if specs else touched)})
    users = defaultdict(set)
    for package in packages:
        for used in package.uses if specs or not (package.benchmark or package.sample) else ():
            users[used].add(package)
    affected = sorted(reachable(touched, users), key=lambda p: (p.path, p.language))
    if specs:
        found = await _configured(packages, specs, affected, code, tests.results)
    else:
        found = await _detected(packages, affected, tests.results)
    # A data file lies in every package around it, and a stray script makes one of its language.
    tested = {suite.path for suite in found.suites}
    languages = {ecosystem_of(path) for path in code} - {s.language for s in found.suites}
    meant = {package.path for package in affected if package.language in languages}
    untested = tuple(path for path in found.untested if path in meant or path not in tested)
    watching = (
        suite
        for suite in found.suites
        if not suite.command.watches or any(path.endswith(suite.command.watches) for path in code)
    )
    return Affected(tuple(watching), untested)


def _is_prose(path: str, packages: Packages) -> bool:
    """A document among the code or the tests may be their input."""
    folder, name = posixpath.split(path)
    if re.search(r"(^|/)(tests?|testdata|fixtures)/|requirements|CMake", path):
        return False
    if re.fullmatch(_ABOUT, name):
        return True
    above = [package for package in packages if within(path, package.path)]
    places = {relative(folder, root) for root in ("", *(package.path for package in above))}
    about = re.fullmatch(_ABOUT, name.partition(".")[0])
    among_documents = any(re.fullmatch(_DOCUMENTS_FOLDER, place) for place in places)
    beside_manifest = "." in places and name.endswith((".md", ".rst", ".adoc"))
    if not ((about or among_documents or beside_manifest) and re.fullmatch(_DOCUMENT, name)):
        return False
    tested = any(re.search(_TESTED_DOCUMENTS, text) for p in above for text in p.manifests.values())
    return not tested


async def _detected(
    packages: Packages, affected: Sequence[Package], results: str | None
) -> Affected:
    detected = await detect(packages, {package.language for package in affected})
    chosen: dict[Package, list[Suite]] = {}
    untested = set()
    for package in affected:
        near = packages.enclosing(package.path, package.language)
        owner = next((p for p in near if p in detected and p.sample == package.sample), None)
        if owner and owner not in chosen:
            others = (p for p in detected if p.language == owner.language and p is not owner)
            inner = [p.path for p in others if within(p.path, owner.path)]
            commands = [_reporting(command, results) for command in detected[owner]]
            chosen[owner] = _suites(packages, owner.path, commands, inner, detected=True)
        elif not owner and package.files and not package.sample:  # else, a workspace's root
            untested.add(package.path)
    suites = [suite for group in chosen.values() for suite in group]
    only_examples = affected and all(package.sample for package in affected)
    if not (suites or detected or only_examples) and (commands := await fallback(packages)):
        commands = [_reporting(command, results) for command in commands]
        return Affected(tuple(_suites(packages, "", commands, detected=True)))
    return Affected(tuple(suites), tuple(sorted(untested)))


def _reporting(command: TestCommand, results: str | None) -> TestCommand:
    return command if is_known(command) else structs.replace(command, results=results)


async def _configured(
    packages: Packages,
    specs: Sequence[SuiteSpec],
    affected: Sequence[Package],
    changed: Collection[str],
    results: str | None,
) -> Affected:
    suites: list[Suite] = []
    untested = set()
    for spec in specs:
        folder, watched = _folder(spec.path), [_folder(p) for p in (spec.path, *spec.depends_on)]
        reached = [*changed, *(package.path for package in affected)]
        if not any(within(path, place) for path in reached for place in watched):
            continue
        reports = spec.results or results
        if spec.command and reports:
            commands = [TestCommand(exit_code.RUNNER, spec.command, results=reports)]
        elif spec.command:
            commands = commands_of(spec.command, await scripts_in(packages, folder))
        else:
            commands = [_reporting(c, reports) for c in await fallback(packages, folder)]
        found = _suites(packages, folder, commands, detected=not spec.command)
        titled = spec.name and len(found) == 1
        suites += (
            structs.replace(s, configured=True, title=spec.name if titled else s.title)
            for s in found
        )
        if not found:
            untested.add(folder)
    folders = [_folder(path) for spec in specs for path in (spec.path, *spec.depends_on)]
    testable = (p for p in affected if p.files and not (p.benchmark or p.sample))
    outside = (p for p in testable if not any(within(p.path, f) for f in folders))
    untested |= {p.path for p in outside if not any(within(f, p.path) for f in folders)}
    return Affected(tuple(suites), tuple(sorted(untested)))


def _folder(path: str) -> str:
    folder = posixpath.normpath(path.replace("\\", "/"))
    if folder.startswith("/") or folder.partition("/")[0] == "..":
        raise UserError(f"tests.suites names {path}, outside the repository. Use a folder in it.")
    return "" if folder == "." else folder


def _suites(
    packages: Packages,
    folder: str,
    commands: Sequence[TestCommand],
    inner: Sequence[str] = (),
    *,
    detected: bool = False,
) -> list[Suite]:
    suites = []
    for command in commands:
        path, runner = _folder(posixpath.join(folder, command.folder)), command.runner
        own = [p for p in members(packages, path, inner) if runner.language in (None, p.language)]
        used = reachable(own, {package: package.uses for package in packages}).difference(own)
        files = (file for package in own for file in package.files if within(file, path))
        tests = sorted(
            file
            for file in filter(is_test_file, files)
            if not is_example(posixpath.dirname(relative(file, path)))
            if not runner.takes or runner.takes(command, relative(file, path))
        )
        if runner.whole_up_to and len(tests) <= runner.whole_up_to:
            command = structs.replace(command, runner=structs.replace(runner, by_file=False))
        unknown_among_known = not is_known(command) and any(map(is_known, commands))
        suites.append(
            Suite(
                path=path,
                command=command,
                packages=(*own, *sorted(used, key=lambda p: p.path)),
                tests=tuple(tests),
                inner=tuple(inner),
                detected=detected,
                secondary=unknown_among_known and not command.watches,
            )
        )
    return _named_apart(suites)


def _named_apart(suites: list[Suite]) -> list[Suite]:
    """A script may run one command in several time zones, say, and results are kept by name."""
    seen: Counter[str] = Counter()
    named = []
    for suite in suites:
        seen[name := suite.name] += 1
        again = f"{name} ({seen[name]})" if seen[name] > 1 else None
        named.append(structs.replace(suite, title=again))
    return named
