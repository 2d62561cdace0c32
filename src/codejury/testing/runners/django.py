"""Django's runner: `manage.py test`."""

import posixpath
import re
import shlex
from pathlib import PurePath

from codejury.domain.paths import relative
from codejury.testing.runners.base import Clues, Runner, RunRequest, SplitCommand
from codejury.testing.runners.clues import options_only

_WITH_VALUES = (
    *("--settings", "--pythonpath", "--testrunner", "--tag", "--exclude-tag", "--pattern", "-p"),
    *("-k", "-v", "--verbosity", "-t", "--top-level-directory", "--configuration"),
)


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    if program in ("manage", "django-admin"):
        words = ["python", *(words[:1] if program == "manage" else ["-m", "django"]), *words[1:]]
    elif not re.fullmatch(r"python[\d.]*", program):
        return None
    for at, word in enumerate(words):
        managing = PurePath(word).name == "manage.py" or words[at - 1 : at + 1] == ["-m", "django"]
        if managing and words[at + 1 : at + 2] == ["test"]:
            return words[: at + 2], words[at + 2 :]
    return None


def _detect(clues: Clues) -> list[str] | None:
    if re.search(rb"(?m)^(import pytest|from pytest)", clues.sample):
        return None
    scripts = (file for file in clues.package.files if posixpath.basename(file) == "manage.py")
    script = min(scripts, key=len, default=None)
    if not script or relative(script, clues.folder).count("/") > 2:
        return None
    folder = shlex.quote(posixpath.dirname(relative(script, clues.folder)) or ".")
    return ["sh", "-c", f"cd {folder} && python manage.py test"]


def _argv(request: RunRequest) -> list[str]:
    command = request.suite.command
    python, *script = [word for word in command.start if not word.startswith(("-W", "-X", "-u"))]
    args = [
        arg
        for before, arg in zip(("", *command.args), command.args, strict=False)
        if not arg.startswith(("--parallel", "--failfast"))
        and not (before == "--parallel" and re.fullmatch(r"\d+|auto", arg))
    ]
    folder = request.folder / request.suite.path
    modules = [file[2:-3].replace("/", ".") for file in request.files if (folder / file).is_file()]
    if modules and all(part.isidentifier() for module in modules for part in module.split(".")):
        args = [*modules, *options_only(args, _WITH_VALUES)]
    return [python, "-m", "codejury_django", *script, *args]


RUNNER = Runner(
    name="Django",
    language="python",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    hooks=("codejury_django.py", "codejury_unittest.py"),
    skips=True,
    serial=True,
    in_order=True,
)
