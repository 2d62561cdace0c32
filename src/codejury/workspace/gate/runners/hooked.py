"""Runners that load a reporter of ours: pytest, unittest, vitest, jest and `node --test`."""

import glob
import os

from codejury.workspace.gate.bench import WORKERS
from codejury.workspace.gate.layout import relative
from codejury.workspace.gate.runners.base import Request, Runner

# A newer pytest, or one without the project's plugins, warns; many projects make that an error.
_ABOUT_THE_INSTALLATION = ("Config", "Deprecation", "UnknownMark")
_NODE_OPTIONS_WITH_VALUES = (
    "--import",
    "--require",
    "-r",
    "--loader",
    "--env-file",
    "--conditions",
)


def _files(request: Request) -> list[str]:
    return [f"./{relative(file, request.suite.path)}" for file in request.selection.files]


def _workers() -> int:
    return min(WORKERS, os.cpu_count() or 1)


def _pytest(request: Request) -> list[str]:
    command = request.suite.command
    return [
        *command.start,
        *("-p", "codejury_pytest", "--continue-on-collection-errors", "--tb=short", "--color=no"),
        *("-o", f"cache_dir={request.view.scratch / 'tmp' / 'cache'}"),
        *(f"-Wignore::pytest.Pytest{kind}Warning" for kind in _ABOUT_THE_INSTALLATION),
        *command.args,
        *(["-k", "", "-m", "", *_files(request)] if request.selection.insist else ()),
    ]


def _unittest(request: Request) -> list[str]:
    command = request.suite.command
    args = () if request.selection.insist else command.args
    return [*command.start, "-m", "codejury_unittest", *args]


def _vitest(request: Request) -> list[str]:
    command, reporter = request.suite.command, request.view.scratch / "vitest.mjs"
    files = [file.removeprefix("./") for file in _files(request)]
    return [*command.start, *files, *command.args, f"--reporter={reporter}", "--passWithNoTests"]


def _jest(request: Request) -> list[str]:
    command, files = request.suite.command, _files(request)
    args = [arg for arg in command.args if not arg.startswith(("--watch", "--bail"))]
    if not any(arg.startswith(("--runInBand", "--maxWorkers", "-i", "-w")) for arg in args):
        args.append(f"--maxWorkers={_workers()}")
    present = [file for file in files if (request.folder / request.suite.path / file).is_file()]
    return [
        *command.start,
        *(["--runTestsByPath", *present] if present else ()),
        *args,
        *("--ci", "--bail=0", "--passWithNoTests", "--no-watchman", "--coverage=false"),
        f"--reporters={request.view.scratch / 'jest.cjs'}",
    ]


def _node(request: Request) -> list[str]:
    command, folder = request.suite.command, request.folder / request.suite.path
    options, paths = [], []
    for before, arg in zip(("", *command.args), command.args, strict=False):
        valued = before.startswith("--test-") and "=" not in before and before != "--test-only"
        if arg.startswith("-") or valued or before in _NODE_OPTIONS_WITH_VALUES:
            if not any(
                word.startswith("--test-reporter") for word in (arg, before if valued else "")
            ):
                options.append(arg)
        else:  # a shell would have expanded it
            paths += sorted(glob.glob(arg, root_dir=folder, recursive=True)) or [arg]
    present = [file for file in _files(request) if (folder / file).is_file()]
    reporter = (request.view.scratch / "node.mjs").as_uri()
    return [*command.start, f"--test-reporter={reporter}", *options, *(present or paths)]


PYTEST = Runner(argv=_pytest, hooks=("codejury_pytest.py",), skips=True)
UNITTEST = Runner(argv=_unittest, hooks=("codejury_unittest.py",), skips=True)
VITEST = Runner(argv=_vitest, hooks=("vitest.mjs", "write.cjs"))
JEST = Runner(argv=_jest, hooks=("jest.cjs", "write.cjs"))
NODE = Runner(argv=_node, hooks=("node.mjs", "write.cjs"))
