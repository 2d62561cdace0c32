"""What CodeJury must know of a test runner, and the suites that one runs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from codejury.domain.paths import relative
from codejury.testing.packages import Package
from codejury.testing.results import TestSelection
from codejury.testing.sandbox.base import View
from codejury.workspace.process import Finished

MAX_NAMED_TESTS = 500  # on one command line
IN_SCRATCH = "reports/*"  # as `Runner.reports`: the files in `RunRequest.reports`
# A command's words, split where our own options go: the start, and the project's options.
SplitCommand = tuple[Sequence[str], Sequence[str]]


class Event(Struct, gc=False):
    """One step of a run. `started` has no result yet, and `done` ends the whole."""

    file: str
    name: str
    outcome: str
    output: str = ""
    seconds: float | None = None
    part: str = ""  # the label of a subtest


class Clues(Struct, frozen=True):
    """What shows which runner a package uses, when no command names one."""

    package: Package
    folder: str
    paths: Collection[str]  # of the whole repository
    sample: bytes  # the text of some of its test files


class Runner(Struct, frozen=True, kw_only=True, eq=False):
    name: str
    language: str | None
    recognise: Callable[[str, list[str]], SplitCommand | None]  # given program name and command
    detect: Callable[[Clues], list[str] | None]  # the command, if the package uses this runner
    argv: Callable[["RunRequest"], list[str]]
    hooks: tuple[str, ...] = ()  # reporters in `hooks/`, which write their events to a file
    read: Callable[["RunRequest", Finished], Iterable[Event]] | None = None  # else, from output
    skips: bool = False  # honours `TestSelection.skip`
    by_file: bool = True  # honours `TestSelection.files`
    whole_up_to: int = 0  # test files; a suite that is no larger is not run by file
    reports: str | None = None  # else, from the XML files that this glob matches in the suite
    tap: bool = False  # a test in those files may be a program that lists its own
    takes: Callable[["TestCommand", str], bool] | None = None  # whether it runs a file of the suite
    build: Callable[["RunRequest"], list[str]] | None = None  # compiles the tests, and runs none
    serial: bool = False  # it uses one core, so its files are shared among several runs
    in_order: bool = False  # however many files it is given, the first of them runs at once
    outermost: bool = False  # one run at the top builds and tests the packages under it
    clean_exits: tuple[int, ...] = (0,)

    def __repr__(self) -> str:  # part of the key under which the base's results are stored
        return self.name


class TestCommand(Struct, frozen=True):
    runner: Runner
    start: tuple[str, ...]  # up to where our own options go
    args: tuple[str, ...] = ()  # the project's options
    env: dict[str, str] = {}
    before: tuple[str, ...] = ()  # shell commands that build what the tests need
    folder: str = ""  # where it runs, from the folder that declares it
    script: str = ""  # the name of the script that holds it
    results: str | None = None  # a glob of the JUnit XML files that it writes
    watches: tuple[str, ...] = ()  # it is run only for files with these endings


class Suite(Struct, frozen=True, kw_only=True):
    path: str
    command: TestCommand
    title: str | None = None  # the name that the user gave it
    packages: tuple[Package, ...] = ()  # its own first, then those that it uses
    tests: tuple[str, ...] = ()
    inner: tuple[str, ...] = ()  # folders under it that are suites of their own
    detected: bool = False  # its command was
    configured: bool = False  # the user named it, and so expects it to run
    secondary: bool = False  # a further command of a script, of which nothing is known
    new_options: tuple[str, ...] = ()  # those that the change adds to the project's settings

    @property
    def name(self) -> str:
        label = ": ".join(filter(None, [self.command.script, self.command.runner.name]))
        return self.title or (f"{self.path} ({label})" if self.path else label)

    @property
    def language(self) -> str | None:
        return self.command.runner.language


class RunRequest(Struct, frozen=True):
    suite: Suite
    selection: TestSelection
    view: View
    folder: Path  # the snapshot, on this machine
    stall: float  # seconds that one test may take
    workers: int = 1

    @property
    def files(self) -> list[str]:
        """The selected files, as arguments to a command in the suite's folder."""
        return [f"./{relative(file, self.suite.path)}" for file in self.selection.files]

    @property
    def reports(self) -> Path:
        return self.view.scratch / "reports"


def printed(done: Finished) -> str:
    return (done.stdout[-8000:] + b"\n" + done.stderr[-8000:]).decode(errors="replace")
