"""Filling the build cache from the base, so that a change compiles only what it touches."""

import asyncio
from collections.abc import Mapping

from msgspec import structs

from codejury.domain.change import Change
from codejury.domain.events import Emit, Stage
from codejury.testing.caches import BuildCache
from codejury.testing.covering import Coverage
from codejury.testing.environment import TestEnvironment, open_copy
from codejury.testing.packages import find_packages
from codejury.testing.plan import SuitesWithTools, changed_paths
from codejury.testing.results import TestSelection
from codejury.testing.running import ReadySuite
from codejury.testing.scheduling import STAGE
from codejury.testing.suites import affected_suites
from codejury.testing.targeted import suite_of
from codejury.testing.toolchains.base import Toolchain
from codejury.workspace.git import default_branch, try_git


async def warm(
    test_env: TestEnvironment,
    change: Change,
    equipped: SuitesWithTools,
    coverage: Mapping[str, Coverage],
    emit: Emit,
) -> None:
    """`coverage` is by suite name. No code of the change is in the copy that is built."""
    if not (test_env.kept and change.base):
        return
    cache, due = BuildCache(test_env.kept), []
    for suite, tools in equipped.suites:
        runner = suite.command.runner
        # Go builds by package, and a large repository need never be built whole.
        files = coverage[suite.name].files if runner.language == "go" else ()
        parts = {file.rpartition("/")[0] for file in files} or {"*"}
        keys = [repr((suite.path, suite.command, tools.modules, part)) for part in parts]
        if runner.build and tools.caches and not all(map(cache.has_built, keys)):
            due.append((suite, tools, TestSelection(files=files), keys))
    if not (due and await _is_trusted(change)):
        return
    # The commands were read from the change, which may have written its own.
    on_base = await affected_suites(
        await find_packages(change.base), changed_paths(change), test_env.tests
    )
    merged = [(suite.path, suite.command) for suite in on_base.suites]
    if not (due := [each for each in due if (each[0].path, each[0].command) in merged]):
        return
    test_env = structs.replace(test_env, generated={}) if change.foreign else test_env
    all_tools = equipped.tools | Toolchain(caches=tuple(cache.index.folders))
    async with open_copy(test_env, change.base, all_tools) as copy:
        built = []  # a build that ran out of time is kept, and goes on next time
        for suite, tools, selection, keys in due:
            emit(Stage(STAGE, "started", f"{suite.name}: building the base, to keep"))
            if await ReadySuite(suite, tools, copy).build(selection, test_env.tests.timeout):
                built += keys
        blobs = await change.base.blobs()
        await asyncio.to_thread(cache.replace, copy.folder, all_tools.caches, blobs, built)


async def warm_around(
    test_env: TestEnvironment, change: Change, path: str, seconds: float, emit: Emit
) -> None:
    """For experiments on one file, whether or not the project's tests have run."""
    if change.head and (ready := await suite_of(test_env, change.head, path)):
        tests = structs.replace(test_env.tests, timeout=seconds)
        equipped, coverage = SuitesWithTools([ready], ready[1]), {ready[0].name: Coverage((path,))}
        await warm(structs.replace(test_env, tests=tests), change, equipped, coverage, emit)


async def _is_trusted(change: Change) -> bool:
    """Only what has been merged is: a base can itself be a commit of a stranger's branch."""
    if not (change.repository and change.base_commit):
        return False
    root = change.repository.root
    if not (branch := await default_branch(root)):
        return False
    return not (await try_git(root, "merge-base", "--is-ancestor", change.base_commit, branch)).code
