"""Mocha."""

from codejury.testing.runners.base import Clues, Runner, RunRequest, SplitCommand
from codejury.testing.runners.clues import is_set_up

_REPORTING = ("--reporter", "-R", "--reporter-option", "--reporter-options", "-O")


def _recognise(program: str, words: list[str]) -> SplitCommand | None:
    return (words[:1], words[1:]) if program in ("mocha", "_mocha") else None


def _detect(clues: Clues) -> list[str] | None:
    return ["mocha"] if is_set_up("mocha", clues) else None


def _argv(request: RunRequest) -> list[str]:
    command = request.suite.command
    args = [
        arg
        for before, arg in zip(("", *command.args), command.args, strict=False)
        if before not in _REPORTING
        and arg.partition("=")[0] not in (*_REPORTING, "--bail", "-b", "--watch", "-w")
    ]
    return [*command.start, *args, "--no-bail", f"--reporter={request.view.scratch / 'mocha.cjs'}"]


RUNNER = Runner(
    name="mocha",
    language="javascript",
    recognise=_recognise,
    detect=_detect,
    argv=_argv,
    hooks=("mocha.cjs", "write.cjs"),
    whole_up_to=40,  # its files share one process, and often build on each other
)
