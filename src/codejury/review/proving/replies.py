"""What the prover answers, and what it passes to the experiment tool."""

import posixpath
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.experiments import Experiment, Server
from codejury.domain.findings import Edit, Severity
from codejury.review.jury.replies import JurorFinding, require_one_each

Decision = Literal["uphold", "dismiss", "intended", "fixed", "escalate"]


class WrittenFile(Struct):
    path: str
    content: str
    old: str | None = None  # the text that `content` replaces, in a file of the one it extends


class WrittenExperiment(Struct, omit_defaults=True):
    command: list[Any] | str = ""
    files: dict[str, str] | list[WrittenFile] | None = None
    fix: list[Edit] | None = None
    extends: int | None = None  # an earlier one, which gives whatever this one leaves out
    services: list[Server] | None = None

    def in_full(self, tried: Sequence["WrittenExperiment"]) -> "WrittenExperiment":
        """With all that it takes from the one that it extends. Raises `ValueError`."""
        if self.extends and not 0 < self.extends <= len(tried):
            raise ValueError(f"there is no experiment {self.extends}")
        start = tried[self.extends - 1] if self.extends else WrittenExperiment()
        files = start.experiment().files
        for file in self._files():
            text = files.get(path := posixpath.normpath(file.path), "")
            if file.old and (times := text.count(file.old)) != 1:
                raise ValueError(f"the text to replace stands {times} times in {path}, not once")
            files[path] = text.replace(file.old, file.content) if file.old else file.content
        if not (command := self.command or start.command):
            raise ValueError("it has no command")
        services = start.services if self.services is None else self.services
        return WrittenExperiment(command, files, self.fix or start.fix, services=services)

    def experiment(self) -> Experiment:
        words = ["sh", "-c", self.command] if isinstance(self.command, str) else self.command
        return Experiment(
            {posixpath.normpath(file.path): file.content for file in self._files()},
            tuple(map(str, words)),
            tuple(self.services or ()),
        )

    def _files(self) -> list[WrittenFile]:
        given = self.files or []
        return [WrittenFile(*each) for each in given.items()] if isinstance(given, dict) else given


class WrittenRuling(Struct):
    id: str
    decision: Decision
    reason: str | None = None
    severity: str | None = None
    quote: str | None = None
    experiment: WrittenExperiment | int | None = None  # a number names one that it has run
    fix: list[Edit] | None = None
    same_as: str | None = None  # the finding whose ruling a duplicate shares

    def __post_init__(self) -> None:
        self.rated()  # an unreadable severity fails validation, and is asked for again

    def rated(self) -> Severity | None:
        """The severity, read as a juror's is."""
        worded = self.severity and JurorFinding(title="", severity=self.severity)
        return worded.finding("").severity if worded else None


class GivenRuling(WrittenRuling):
    """As it comes. A duplicate is then given the ruling on the finding that `same_as` names."""

    decision: Literal[Decision, "duplicate"]  # type: ignore[assignment]


class ProverReply(Struct):
    rulings: list[GivenRuling]

    def __post_init__(self) -> None:
        require_one_each((ruling.id, ruling.decision) for ruling in self.rulings)

    def unfinished(self) -> "ProverReply":
        """What counts of a cut or faulty reply: nothing that makes a finding milder."""
        kept = (r for r in self.rulings if r.decision in ("uphold", "escalate"))
        return ProverReply([replace(ruling, severity=None) for ruling in kept])
