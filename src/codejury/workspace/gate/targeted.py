"""Running one test file, which may be new, on one tree."""

import posixpath
import re
from collections.abc import Sequence

from msgspec import structs

from codejury.domain.change import Tree
from codejury.settings.schema.gate import Tests
from codejury.workspace.gate.bench import Bench, open_copy
from codejury.workspace.gate.layout import language_of, within
from codejury.workspace.gate.packages import find_packages
from codejury.workspace.gate.results import WHOLE, Run, Selection, TestId
from codejury.workspace.gate.running import Stand
from codejury.workspace.gate.suites import Suite, affected_suites
from codejury.workspace.gate.toolchains.base import Toolchain
from codejury.workspace.gate.toolchains.find import equip


async def suite_of(bench: Bench, tree: Tree, path: str) -> tuple[Suite, Toolchain] | None:
    """The nearest suite that can run a file of the tree, by a runner that names its tests."""
    packages = await find_packages(tree)
    candidates = [
        suite
        for tests in (bench.tests, Tests())
        for suite in (await affected_suites(packages, [path], tests)).suites
        if within(path, suite.path)
    ]
    known = [suite for suite in candidates if suite.language == language_of(path)]
    opaque = [suite for suite in candidates if not suite.language]
    suite = max(known or opaque, key=lambda suite: len(suite.path), default=None)
    return await equip(bench.host, suite, packages) if suite else None


async def run_file(
    bench: Bench, tree: Tree, path: str, ready: tuple[Suite, Toolchain], only: Sequence[TestId] = ()
) -> Run:
    """Each call has a fresh copy, so one test cannot arrange the result of the next."""
    (suite, tools), timeout = ready, bench.tests.timeout
    selection = Selection(files=(path,), tests=tuple(only), insist=True)
    if suite.language == "go" and not only:  # a Go file's tests can be told apart only by name
        source = (await tree.read([path])).get(path, b"").decode(errors="replace")
        names = re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", source) or ["-"]
        tests = tuple(TestId(posixpath.dirname(path) or ".", name) for name in names)
        selection = structs.replace(selection, tests=tests)
    async with open_copy(bench, tree, tools) as copy:
        run = await Stand(suite, tools, copy).run(selection, timeout, stall=timeout / 2)
    if suite.language in ("python", "node"):  # a filter by name can match other files too
        run.results = {t: r for t, r in run.results.items() if t == WHOLE or within(path, t.file)}
    return run


async def run_test(bench: Bench, tree: Tree, path: str) -> Run:
    """An empty run means that no suite takes the file."""
    ready = await suite_of(bench, tree, path)
    return await run_file(bench, tree, path, ready) if ready else Run()
