"""A repository's own tests, run in the sandbox on any of its trees."""

from collections.abc import Collection

from codejury.domain.change import Tree
from codejury.steward.post import Post, Ward
from codejury.workspace.gate.bench import Bench, open_bench, open_copy
from codejury.workspace.gate.layout import within
from codejury.workspace.gate.packages import find_packages
from codejury.workspace.gate.plan import equip_all
from codejury.workspace.gate.results import Run, Selection, TestId
from codejury.workspace.gate.running import Stand
from codejury.workspace.gate.suites import affected_suites


async def bench_of(post: Post, ward: Ward) -> Bench | None:
    settings, _ = await post.crew.rules_of(ward)
    return await open_bench(settings, post.env, ward.clone.project)


async def run_tests(bench: Bench, tree: Tree, only: Collection[TestId] = ()) -> Run:
    """Every suite, or just the files that hold some tests."""
    paths, total = await tree.blobs(), Run()
    wanted = Selection.of(only).files
    present = [file for file in wanted if file == "." or any(within(p, file) for p in paths)]
    packages = await find_packages(tree)
    suites = (await affected_suites(packages, paths, bench.tests)).suites
    if not suites or (wanted and not present):
        return total
    equipped = await equip_all(bench, suites, packages)
    async with open_copy(bench, tree, equipped.tools) as copy:
        for suite, tools in equipped.suites:
            files = tuple(file for file in present if within(file, suite.path))
            if files or not wanted:
                stand, timeout = Stand(suite, tools, copy), bench.tests.timeout
                total.absorb(await stand.run(Selection(files=files), timeout, timeout / 2))
    return total


def fails(run: Run, test: TestId) -> bool:
    result = run.of(test)
    return result is not None and result.outcome == "failed"


def passes(run: Run, test: TestId) -> bool:
    """A test that is gone or skipped has not passed."""
    result = run.of(test)
    if test.name:
        return result is not None and result.outcome == "passed"
    return not fails(run, test) and bool(run.passes())
