"""CTest, after configuring and building the project with CMake."""

import hashlib
import re
import shlex

from codejury.testing.runners.base import (
    IN_SCRATCH,
    MAX_NAMED_TESTS,
    Clues,
    Runner,
    RunRequest,
    SplitCommand,
    Suite,
)
from codejury.testing.sandbox.base import FIXED_VIEW
from codejury.testing.tap import INSIDE
from codejury.testing.toolchains.compiled import CMAKE_BUILDS

_MAX_OUTPUT = "200000"  # bytes of one test
_REMOVABLE = r"\( ! -type d -o -empty \)"
_HAS_TESTS = r"(?i)\benable_testing\s*\(|\binclude\s*\(\s*CTest|\badd_test\s*\("
_TESTS_OPTION = r"(?i)\boption\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)\b"


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    return (words[:1], words[1:]) if program == "ctest" else None


def _detect(clues: Clues) -> list[str] | None:
    text = clues.package.manifests.get("CMakeLists.txt", "")
    return ["ctest"] if re.search(_HAS_TESTS, text) else None


def kept_folder(suite: Suite) -> str:
    """Where its build lies in a copy."""
    return f"{CMAKE_BUILDS}/{hashlib.sha256(suite.path.encode()).hexdigest()[:8]}"


def _folder(request: RunRequest) -> str:
    """CMake refuses a build folder that has been moved, so only a fixed path is cached."""
    folder = kept_folder(request.suite)
    if request.view.copy != FIXED_VIEW.copy:
        folder = folder.replace(CMAKE_BUILDS, f"{CMAKE_BUILDS}-own")
    return (request.view.copy / folder).as_posix()


def _build(request: RunRequest) -> list[str]:
    if request.suite.command.before:  # the project's own steps build it
        return ["true"]
    text = "".join(p.manifests.get("CMakeLists.txt", "") for p in request.suite.packages[:1])
    options = [f"-D{name}=ON" for name in {"BUILD_TESTING", *re.findall(_TESTS_OPTION, text)}]
    configure = shlex.join(["cmake", "-S", ".", "-B", _folder(request), *sorted(options)])
    build = shlex.join(["cmake", "--build", _folder(request)])
    # Tests run in the build folder, and what they wrote there last time must not sway them.
    folder, mark = shlex.quote(_folder(request)), shlex.quote(f"{_folder(request)}/.built")
    clean = f"[ ! -e {mark} ] || find {folder} -newer {mark} {_REMOVABLE} -delete; rm -f {mark}"
    script = f'{clean}; {configure} >/dev/null && {build} && touch {mark} && exec "$@"'
    return ["sh", "-c", script, "sh", "env"]


def _argv(request: RunRequest) -> list[str]:
    command = request.suite.command
    names = sorted({test.name.partition(INSIDE)[0] for test in request.selection.tests})
    argv = [*command.start, *command.args, "--output-junit", str(request.reports / "ctest.xml")]
    argv += ["--timeout", f"{request.stall:g}"]
    argv += ["--test-output-size-failed", _MAX_OUTPUT, "--test-output-size-passed", _MAX_OUTPUT]
    if request.selection.again:  # programs that run side by side may clash over a port or a file
        argv += ["--parallel", "1"]
    if 0 < len(names) <= MAX_NAMED_TESTS and all(names):
        argv += ["-R", "^({})$".format("|".join(re.sub(r"[^\w ]", ".", name) for name in names))]
    return argv if command.before else [*_build(request), *argv, "--test-dir", _folder(request)]


RUNNER = Runner(
    name="CTest",
    language="c",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    reports=IN_SCRATCH,
    tap=True,
    build=_build,
    outermost=True,
    by_file=False,
)
