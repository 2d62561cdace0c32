"""pytest."""

from pathlib import PurePath

from codejury.testing.runners.base import (
    Clues,
    Runner,
    RunRequest,
    SplitCommand,
)
from codejury.testing.runners.clues import python_module_at

# A newer pytest, or one without the project's plugins, warns; many projects make that an error.
_ABOUT_THE_INSTALLATION = ("Config", "Deprecation", "UnknownMark")


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    if PurePath(words[0] if words else "").name in ("pytest", "py.test", "pytest.exe"):
        return [str(PurePath(words[0]).with_name("python")), "-m", "pytest"], words[1:]
    at = python_module_at("pytest", program, words)
    return (words[: at + 2], words[at + 2 :]) if at else None


def _detect(clues: Clues) -> list[str] | None:
    return ["python", "-m", "pytest"]


def _argv(request: RunRequest) -> list[str]:
    command = request.suite.command
    return [
        *command.start,
        *("-p", "codejury_pytest", "--continue-on-collection-errors", "--tb=short", "--color=no"),
        *("-o", f"cache_dir={request.view.scratch / 'tmp' / 'cache'}"),
        *(f"-Wignore::pytest.Pytest{kind}Warning" for kind in _ABOUT_THE_INSTALLATION),
        *command.args,
        *(["-k", "", "-m", "", *request.files] if request.selection.insist else ()),
    ]


RUNNER = Runner(
    name="pytest",
    language="python",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    hooks=("codejury_pytest.py",),
    skips=True,
    serial=True,
    clean_exits=(0, 5),  # 5: it found no tests
)
