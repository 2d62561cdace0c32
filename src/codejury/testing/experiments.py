"""Running any files and any command on a tree, in the sandbox."""

import posixpath
import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from codejury.domain.change import Tree
from codejury.domain.experiments import Execution, Experiment
from codejury.domain.paths import upwards
from codejury.testing.coverage_tables import without_coverage
from codejury.testing.environment import TestEnvironment, open_copy
from codejury.testing.experiments_tools import experiment_tools
from codejury.testing.toolchains.base import Toolchain
from codejury.workspace.process import Finished
from codejury.workspace.trees import EXECUTABLE, EditedTree, File, is_inside, withheld_from

MAX_FILES = 20
MAX_BYTES = 100_000  # of the files and the command together
MAX_PATH_BYTES = 200
MAX_SECONDS = 120
MAX_OUTPUT_CHARS = 6000
_NOT_FOUND = re.compile(
    r"(?:failed to execute (\S+): No such file|env: .?([^\s'’]+).?: No such file"
    r"|(\S+): (?:command )?not found)"
)
# Frames of a runtime or a test runner, which crowd out the assertion.
_FOREIGN_FRAME = re.compile(
    r"(?m)^\s+at (?:.*(?:\(| |^)node:|node:|.*/node_modules/"
    r"|(?:java\.base/|org\.junit\.|org\.apache\.maven\.|org\.gradle\.)).*\n"
    r"|^ +(?:[\w.<> ]+ \()?node:[\w/]+:\d+:\d+\)?\n"
)


async def run_experiment(
    test_env: TestEnvironment,
    tree: Tree,
    experiment: Experiment,
    *,
    near: Iterable[str] = (),
    tools: Toolchain | None = None,
    again: bool = False,
) -> Execution:
    """Each run has a fresh copy of the tree, so none can arrange the result of the next.

    `near` are the files in question, whose packages' tools come first. The output is not masked.
    One that is run `again` has twice the time, so that a busy machine doesn't change its result.
    """
    if problem := malformed(experiment, await tree.blobs()):
        return Execution(2, not_run=problem)
    if tools is None:
        tools = await experiment_tools(test_env, tree, [*near, *experiment.files])
    # What it printed before a time-out must not be lost in a buffer.
    tools |= Toolchain(env={"PYTHONUNBUFFERED": "1"})
    more = (name for name in experiment.services if name not in test_env.tests.services)
    services = (*test_env.tests.services, *dict.fromkeys(more))
    test_env = replace(test_env, tests=replace(test_env.tests, services=services))
    timeout = time_limit(test_env) * (2 if again else 1)
    files = {
        posixpath.normpath(path): File(text.encode(errors="replace"), EXECUTABLE)
        for path, text in experiment.files.items()
    }
    unseen: dict[str, File | None] = dict.fromkeys(withheld_from(tree))
    try:
        async with open_copy(test_env, EditedTree(tree, unseen | files), tools) as copy:
            with copy.scratch() as (scratch, view):
                done = await copy.run(experiment.command, tools, scratch, cwd="", timeout=timeout)
    except OSError as error:
        return Execution(2, not_run=f"{experiment.command[0]} did not start: {error.strerror}")
    output = _readable(done, view.copy.as_posix(), " ".join(experiment.command))
    return Execution(done.code, output, done.timed_out, _missing_program(done, output))


def time_limit(test_env: TestEnvironment) -> float:
    return min(test_env.tests.timeout, MAX_SECONDS)


def malformed(experiment: Experiment, existing: Collection[str] = ()) -> str | None:
    """Why it cannot be run on a tree that has these files."""
    command, files = experiment.command, experiment.files
    if not command or not command[0].strip() or any("\0" in word for word in command):
        return "the command must be a list of words, the first of them a program"
    size = sum(len(text.encode(errors="replace")) for text in (*files.values(), *command))
    if len(files) > MAX_FILES or size > MAX_BYTES:
        return f"an experiment may have {MAX_FILES} files and {MAX_BYTES:,} bytes at most"
    paths = {posixpath.normpath(path) for path in files}
    for path in files:
        plain = path.isprintable() and "\\" not in path and len(path.encode()) <= MAX_PATH_BYTES
        if not (plain and is_inside(path)) or (normal := posixpath.normpath(path)) == ".":
            return f"{path[:80]!r} is not a short path inside the repository"
        above = upwards(posixpath.dirname(normal))
        if any(folder in existing or folder in paths for folder in above):
            return f"a file is in the way of {path}"
        if any(other.startswith(f"{normal}/") for other in existing):
            return f"{path} is a folder"
    return None


def _missing_program(done: Finished, output: str) -> str | None:
    if done.code == 126 and (
        failed := re.search(r"error: (the service .* did not start)$", output)
    ):
        return failed[1]
    found = _NOT_FOUND.findall(output) if done.code == 127 else []
    name = "".join(found[-1]) if found else ""
    # A program with a path is one that the experiment should have built.
    return f"{name} is not installed" if name and "/" not in name else None


def _readable(done: Finished, root: str, command: str) -> str:
    """Both ends are kept, since tools differ in where they put the cause."""
    streams = (stream.decode(errors="replace").strip("\n") for stream in (done.stdout, done.stderr))
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r(?=\n)|\x00", "", "\n".join(filter(None, streams)))
    text = without_coverage(text, command)
    lines = (line[:1000] for line in text.replace(f"{root}/", "").split("\n"))
    text = _FOREIGN_FRAME.sub("", "\n".join(lines) + "\n").rstrip()
    if len(text) <= MAX_OUTPUT_CHARS:
        return text
    half = MAX_OUTPUT_CHARS // 2
    # Cut between lines, so that masking never meets half of a secret.
    start, end = text[:half].rpartition("\n")[0], text[-half:].partition("\n")[2]
    return f"{start}\n[…]\n{end}"
