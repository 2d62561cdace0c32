"""An experiment: some files and a command, and what came of running them."""

import shlex
from typing import Literal

from msgspec import Struct

Server = Literal["postgres", "redis"]


class Experiment(Struct, frozen=True, omit_defaults=True):
    """The command runs at the repository's root, and fails while the fault stands."""

    files: dict[str, str]  # by path from the root
    command: tuple[str, ...]
    services: tuple[Server, ...] = ()  # started for it, beside those of `tests.services`

    def __hash__(self) -> int:
        return hash((frozenset(self.files.items()), self.command, self.services))

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)

    @property
    def source(self) -> str:
        """All of it as one text. A lone file is given as it is."""
        if len(self.files) == 1:
            return next(iter(self.files.values()))
        listed = (f"==> {path} <==\n{text.rstrip()}\n" for path, text in self.files.items())
        return "\n".join(listed) or self.command_line


class Execution(Struct, frozen=True):
    """One run of an experiment on one tree."""

    exit_code: int
    output: str = ""
    timed_out: bool = False
    # Why it says nothing about the code, such as "cargo is not installed".
    not_run: str | None = None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.not_run

    @property
    def failed(self) -> bool:
        return not self.passed and not self.not_run

    @property
    def summary(self) -> str:
        if self.not_run:
            return f"could not run: {self.not_run}"
        if self.timed_out:
            return "timed out"
        return "passed" if self.passed else f"failed with exit code {self.exit_code}"
