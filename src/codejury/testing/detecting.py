"""How each package is tested, where no setting says."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import structs

from codejury.domain.paths import relative, within
from codejury.languages.paths import is_test_file
from codejury.languages.table import LANGUAGES
from codejury.testing.commands import commands_of, is_known, recognise, script_commands
from codejury.testing.packages import Package, Packages
from codejury.testing.runners import jest, pytest, vitest
from codejury.testing.runners.base import Clues, TestCommand
from codejury.testing.runners.clues import matches_glob
from codejury.testing.runners.table import RUNNERS
from codejury.testing.scripts import Scripts, scripts_in

_SAMPLED_TESTS = 20
_JS_SETTINGS = r"(vitest|vite|jest)\.(config|workspace)\.\w+|package\.json"
_PYTEST_SETTINGS = r"(?m)^\[(tool[.:])?pytest\b"
# What a project adds for its CI, and a plugin that may not be installed must provide.
_FOR_CI = r"--(no-)?(cov|junit|color|durations|numprocesses|dist|xml|report).*|-n.*"


async def detect(
    packages: Packages, languages: Collection[str]
) -> dict[Package, list[TestCommand]]:
    """A package without a runner of its own is tested by the one around it."""
    found: dict[Package, list[TestCommand]] = {}
    wanted = sorted((p for p in packages if p.language in languages), key=lambda p: len(p.path))
    built_from_the_top = {runner.language for runner in RUNNERS if runner.outermost}
    for package in (p for p in wanted if p.language in built_from_the_top):
        above = packages.enclosing(package.path, package.language)
        if found.keys().isdisjoint(above) and (own := await _commands(packages, package)):
            found[package] = own
    for package in (p for p in reversed(wanted) if p.language not in built_from_the_top):
        inner = [p.path for p in found if p.language == package.language]
        if own := await _commands(packages, package, inner=inner):
            found[package] = own
            for project in await _projects(packages, package, own, found) if inner else ():
                found.pop(project, None)
    return found


async def _projects(
    packages: Packages,
    root: Package,
    commands: Sequence[TestCommand],
    found: Mapping[Package, Sequence[TestCommand]],
) -> list[Package]:
    """The packages that vitest or jest runs from a workspace's root, with the root's settings.

    The root lists them, or they have neither a script nor settings to run the same runner with.
    """
    runners = {command.runner for command in commands} & {vitest.RUNNER, jest.RUNNER}
    if not runners:
        return []
    names = (name for name in packages.paths if posixpath.dirname(name) == root.path)
    files = [name for name in names if re.fullmatch(_JS_SETTINGS, posixpath.basename(name))]
    patterns = []
    for name, content in (await packages.tree.read(files)).items():
        opening = r"\[" if ".workspace." in name else r"""\b(?:projects|workspace)"?\s*:\s*\["""
        for listed in re.findall(rf"{opening}([^\]]*)", content.decode(errors="replace")):
            patterns += re.findall(r"""["'](?:<rootDir>/)?([^"'!][^"']*)["']""", listed)
    folders = [re.sub(r"/[^/]*\.config[^/]*$", "", pattern) for pattern in patterns]
    inner = (p for p in found if p is not root and p.language == root.language)
    return [
        package
        for package in inner
        if within(package.path, root.path)
        if any(matches_glob(relative(package.path, root.path), folder) for folder in folders)
        or (found[package][0].runner in runners and not _runs_itself(package))
    ]


def _runs_itself(package: Package) -> bool:
    manifest = package.manifests.get("package.json", "")
    beside = (relative(file, package.path) for file in package.files)
    configured = any(re.fullmatch(r"(vitest|vite|jest)\.config\.\w+", name) for name in beside)
    return configured or package.sample or bool(re.search(r'"(test|jest)"\s*:', manifest))


async def fallback(packages: Packages, folder: str = "") -> list[TestCommand]:
    """For a folder that need not be a package: a runner, or else its `make test` or the like."""
    found = [
        command
        for package in around(packages, folder)
        for command in await _commands(packages, package, folder)
    ]
    if found:
        return found
    scripts = await scripts_in(packages, folder)
    for script in scripts.entry_points()[:1]:
        found = script_commands(script, scripts)
        if found and not any(map(is_known, found)) and script.call:
            return [recognise(script.call.split())]
    rakefile = posixpath.join(folder, "Rakefile")
    if not found and b"TestTask" in (await packages.tree.read([rakefile])).get(rakefile, b""):
        return [recognise(["rake", "test"])]
    return found


def around(packages: Packages, folder: str) -> list[Package]:
    languages = dict.fromkeys(runner.language for runner in RUNNERS if runner.language)
    return [p for language in languages for p in packages.enclosing(folder, language)[:1]]


def members(packages: Packages, folder: str, inner: Sequence[str]) -> list[Package]:
    under = (p for p in packages if within(p.path, folder) and (p.path == folder or not p.sample))
    own = (p for p in under if not any(within(p.path, i) for i in inner if within(i, folder)))
    return list(dict.fromkeys([*around(packages, folder), *own]))


def _test_files(package: Package) -> list[str]:
    if LANGUAGES[package.language].inline_tests:
        return package.files
    # A manifest can say that there are tests when no file's name does.
    pattern = r"""\bpython_files\b|--doctest-|"test"\s*:|\benable_testing\b|\(CTest\)|Test\.Sdk"""
    telling = [name for name, text in package.manifests.items() if re.search(pattern, text)]
    found = [path for path in package.files if is_test_file(path)]
    return found or [posixpath.join(package.path, name) for name in telling]


async def _commands(
    packages: Packages, package: Package, folder: str | None = None, inner: Sequence[str] = ()
) -> list[TestCommand]:
    folder, language = package.path if folder is None else folder, package.language
    own = (p for p in members(packages, folder, inner) if p.language == language)
    tests = [path for member in own for path in _test_files(member) if within(path, folder)]
    if not tests:
        return []
    scripts = await scripts_in(packages, package.path)
    if language == "javascript" and (script := scripts.named("package.json", "test")):
        found = script_commands(script, scripts)
        # A workspace's root script that only calls its packages' scripts is no suite.
        delegates = any(within(path, package.path) for path in inner)
        if found:
            return [command for command in found if is_known(command) or not delegates]
    step = max(1, len(tests) // _SAMPLED_TESTS)
    sample = b"\n".join((await packages.tree.read(tests[::step][:_SAMPLED_TESTS])).values())
    if language == "javascript" and all(path.endswith("package.json") for path in tests):
        return []
    declared = _declared(scripts, language) if language in ("python", "php") else []
    if language == "python" and _configures_pytest(package):
        env = next((command.env for command in declared if command.runner is pytest.RUNNER), {})
        return [structs.replace(recognise(["pytest"]), env=env)]
    if declared and folder == package.path:
        return declared
    clues = Clues(package, folder, packages.paths, sample)
    detected = (runner.detect(clues) for runner in RUNNERS if runner.language == language)
    return next((commands_of(words, Scripts({})) for words in detected if words), [])


def _configures_pytest(package: Package) -> bool:
    """Then its settings say what to run, and a script only adds what CI wants."""
    manifests = package.manifests
    settings = "pytest.ini" in manifests or re.search(
        _PYTEST_SETTINGS, "\n".join(manifests.values())
    )
    return bool(settings) or any(file.endswith("conftest.py") for file in package.files)


def _declared(scripts: Scripts, language: str) -> list[TestCommand]:
    for script in (*scripts.entry_points(), *scripts.automation()):
        found = [c for c in script_commands(script, scripts) if c.runner.language == language]
        if found and (script.call or not _narrowed(found[0])):
            return [_for_here(command) for command in found]
    return []


def _narrowed(command: TestCommand) -> bool:
    """One of CI's jobs may run a small part of the suite."""
    return any("/" in arg.strip("./") and not arg.startswith("-") for arg in command.args)


def _for_here(command: TestCommand) -> TestCommand:
    if command.runner is not pytest.RUNNER:
        return command
    args: list[str] = []
    for before, arg in zip(("", *command.args), command.args, strict=False):
        is_value = (
            re.fullmatch(r"--cov(-report|-config)?|-n|--junit-?xml", before) and arg[:1] != "-"
        )
        args += [] if is_value or re.fullmatch(_FOR_CI, arg) else [arg]
    return structs.replace(command, args=tuple(args))
