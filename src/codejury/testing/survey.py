"""Running a project's suites once, to say whether they work and which setting is missing."""

import asyncio
import re
import time

from msgspec import Struct

from codejury.domain.change import Tree
from codejury.domain.events import ignore
from codejury.testing.commands import is_known, script_commands
from codejury.testing.covering import Coverage
from codejury.testing.environment import CORES, TestEnvironment, open_copy
from codejury.testing.packages import Packages, find_packages
from codejury.testing.plan import with_toolchains
from codejury.testing.results import WHOLE, cause
from codejury.testing.runners.base import Suite
from codejury.testing.running import ReadySuite
from codejury.testing.scheduling import FirstRun
from codejury.testing.scripts import scripts_in
from codejury.testing.services import PORTS
from codejury.testing.setup_failures import REFUSED, missing, needed_service
from codejury.testing.suites import affected_suites

SECONDS = 60
_RUN = "run codejury config-set"
_SET = _RUN.capitalize()
_VARIABLE = (
    r"""(?:KeyError: |[Ss]et the |environment variable |\n)['"`]?([A-Z][A-Z\d]*_[A-Z\d_]+)\b"""
)


class SuiteState(Struct, frozen=True):
    name: str
    works: bool
    detail: str
    remedy: str = ""


async def survey(test_env: TestEnvironment, tree: Tree) -> list[SuiteState]:
    packages = await find_packages(tree)
    own = [path for package in packages if not package.sample for path in package.files]
    affected = await affected_suites(packages, own or list(packages.paths), test_env.tests)
    if not (suites := affected.suites):
        return []
    equipped = await with_toolchains(test_env, suites, packages)
    async with open_copy(test_env, tree, equipped.tools) as copy:
        slots = asyncio.Semaphore(max(2, CORES))
        runs = [
            FirstRun(ReadySuite(suite, tools, copy), Coverage(), (), slots, ignore)
            for suite, tools in equipped.suites
        ]
        deadline = time.monotonic() + min(SECONDS, test_env.tests.timeout)
        await asyncio.gather(*(run.run_covering(deadline) for run in runs))
        await asyncio.gather(*(run.run_others(deadline, deadline) for run in runs))
    return [_state(run, await _plainer_script(packages, run.head.suite)) for run in runs]


async def _plainer_script(packages: Packages, suite: Suite) -> str:
    """Advice, where a suite is known only by its exit code and another script starts a runner."""
    if is_known(suite.command) or suite.command.results or suite.secondary or suite.path:
        return ""
    scripts, own = await scripts_in(packages, suite.path), suite.command.script or "test"
    found = [
        script.name
        for script in scripts.starting_with(own)
        if (commands := script_commands(script, scripts)) and all(map(is_known, commands))
        if any(command.args for command in commands)
    ]
    return (
        f"To have it read test by test: {_RUN} tests.command '[npm, run, {found[0]}]'"
        if found
        else ""
    )


def _state(first: FirstRun, advice: str) -> SuiteState:
    suite, run = first.head.suite, first.run
    passed, failed = len(run.passes()), run.having("failed")
    facts = [f"{passed} passed", *([f"{len(failed)} failed"] if failed else ())]
    stopped = first.cut or bool(run.having("unfinished"))
    facts += ["stopped before its end, to keep this check short"] if stopped else []
    if not failed:
        exact = is_known(suite.command) or suite.command.results or suite.secondary
        remedy = advice or f"If it can write JUnit XML: {_RUN} tests.results GLOB"
        detail = ", ".join(facts) if exact or stopped else "passed; only its exit code is read"
        return SuiteState(suite.name, bool(passed or stopped), detail, "" if exact else remedy)
    output = "\n".join(run.results[test].output for test in failed[:: len(failed) // 20 + 1])
    detail = f"{', '.join(facts)}: {cause(run.results[failed[0]].output)}"
    remedy = advice or _remedy(output, WHOLE in failed or not passed)
    return SuiteState(suite.name, False, detail, remedy)


def _remedy(output: str, all_failed: bool) -> str:
    if (service := needed_service(output)) in PORTS:
        return f"{_SET} tests.services '[{service}]'"
    if re.search(REFUSED, output):
        return "Name the server's command and port under tests.services, or review with --junit."
    if names := sorted(missing(output)):
        return f"Install the project's dependencies: {', '.join(names[:5])} cannot be found."
    if variable := re.search(_VARIABLE, output):
        return f"{_SET} tests.env.{variable[1]} VALUE"
    if re.search(r"not found|failed to execute", output) and all_failed:
        return "Install the program that it names, or put it on PATH."
    if all_failed:
        return f"If the tests are run another way: {_RUN} tests.command '[make, test]'"
    return "Tests that fail without a change block nothing, but cannot catch a fault either."
