"""What a seat says about a change, and what becomes of it."""

import hashlib
from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from codejury.domain.experiments import Execution, Experiment

Severity = Literal["HARSHLY_CRITICAL", "CRITICAL", "WARNING", "SUGGESTION"]
SEVERITIES: tuple[Severity, ...] = ("HARSHLY_CRITICAL", "CRITICAL", "WARNING", "SUGGESTION")
Status = Literal["blocking", "advisory", "dismissed"]
Verdict = Literal["ACCEPT", "REJECT", "NEEDS_HUMAN"]
Role = Literal["supporter", "devils_advocate", "moderator", "head", "foreperson"]
Position = Literal["agree", "disagree", "unsure", "uphold", "dismiss", "escalate"]


def severity_rank(severity: Severity) -> int:
    return len(SEVERITIES) - SEVERITIES.index(severity)


def at_least(severity: Severity, floor: Severity) -> bool:
    return severity_rank(severity) >= severity_rank(floor)


class Edit(Struct, frozen=True):
    """Part of a fix. `old` stands exactly once in the file."""

    path: str
    old: str
    new: str


class Proof(Struct, frozen=True):
    result: Literal["proved", "not_reproduced", "inconclusive"]
    test: str  # the test's source, or the name of an existing test
    output: str
    path: str | None = None  # where a new test belongs in the project
    experiment: Experiment | None = None  # None when one of the project's own tests showed it
    on_change: Execution | None = None
    on_base: Execution | None = None
    with_fix: Execution | None = None
    summary: str = ""  # the line of output that shows the fault, or why nothing was settled
    fix_verified: bool = False  # the experiment passes with `edits`, else with the `replacement`
    edits: tuple[Edit, ...] = ()  # a fix that is more than a replacement of the finding's lines
    borrowed: bool = False  # written for another finding, so its passing doesn't show this one gone


class ProverRuling(Struct, frozen=True):
    """Whether the prover held a finding to be real, new and unwanted."""

    decision: Literal["uphold", "dismiss", "intended", "fixed", "escalate"]
    reason: str = ""
    quote: str = ""  # the code, or the description's words, that it rests on
    path: str | None = None  # the file in which we found that code


class Remark(Struct, frozen=True):
    """One thing said about a finding in deliberation."""

    seat: str
    role: Role
    position: Position
    reason: str
    round: int = 0


class Claim(Struct, frozen=True):
    """What one seat said, before merging."""

    seat: str
    title: str
    severity: Severity
    confidence: float
    body: str = ""


class Decision(Struct, frozen=True):
    """What a step of the review concluded about a finding. The verdict turns it into a status."""

    # `escalate` needs a person. So does `unverified`: serious, but its quote is not in the code.
    action: Literal["uphold", "dismiss", "escalate", "unverified"]
    why: str = ""


class Finding(Struct, frozen=True, kw_only=True):
    id: str = ""
    path: str | None = None
    line: int | None = None  # in the new file
    end_line: int | None = None
    quote: str = ""
    removed: bool = False  # the quote is of code that the change deletes
    grounded: bool = True  # false when the quote is not in the code that it names
    title: str
    body: str = ""
    suggestion: str | None = None  # advice in words, or the same text as `replacement`
    replacement: str | None = None  # code that can stand in for lines `line` to `end_line`
    code: tuple[str, ...] = ()  # those lines as they are now, masked
    severity: Severity = "WARNING"
    confidence: float = 1.0
    testable: bool = False  # its juror thinks that a short script could show it
    reported_by: tuple[str, ...] = ()
    source: Literal["model", "check", "tool"] = "model"  # no model can dismiss a check's finding
    decision: Decision | UnsetType = UNSET  # the latest; unset once the next three fields are final
    status: Status = "advisory"
    why: str = ""
    unresolved: bool = False  # a person must decide it, which bars ACCEPT
    proof: Proof | None = None
    ruling: ProverRuling | None = None
    claims: tuple[Claim, ...] = ()
    remarks: tuple[Remark, ...] = ()
    one_model: bool = False  # all who reported it or agreed are seats of one model
    history: Literal["new", "open"] | None = None  # against the branch's previous review

    def decided(self, decision: Decision) -> "Finding":
        return replace(self, decision=decision)

    @property
    def latest_decision(self) -> Decision:
        """For a finding from a finished review, the decision that its status stands for."""
        if self.decision is not UNSET:
            return self.decision
        if self.status == "dismissed":
            return Decision("unverified" if self.unresolved else "dismiss", self.why)
        return Decision("escalate" if self.unresolved else "uphold", self.why)

    @property
    def dismissed(self) -> bool:
        return self.latest_decision.action in ("dismiss", "unverified")

    @property
    def intended(self) -> bool:
        """The prover found that the change's description asks for it."""
        return self.ruling is not None and self.ruling.decision == "intended"

    @property
    def proved(self) -> bool:
        return self.proof is not None and self.proof.result == "proved"

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.proof.edits if self.proof else ()

    @property
    def has_fix(self) -> bool:
        """Whether it comes with code that `codejury fix` can apply."""
        return self.replacement is not None or bool(self.edits)

    @property
    def evidence(self) -> Literal["proved", "corroborated", "checked", "unchecked"]:
        if self.proved:
            return "proved"
        if self.source == "check":
            return "checked"
        seconded = len(self.reported_by) > 1 or any(r.position == "agree" for r in self.remarks)
        return "corroborated" if seconded and not self.one_model else "unchecked"


class Opinion(Struct, frozen=True):
    """All that one seat reported."""

    seat: str
    findings: tuple[Finding, ...]


def finding_id(path: str | None, quote: str, occurrence: int, title: str) -> str:
    """No line number goes in, so the id survives a rebase."""
    parts = (path or "", " ".join(quote.split()), str(occurrence), title)
    return "F-" + hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]
