"""The pure rules that turn findings into a verdict."""

from collections.abc import Iterable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from codejury.domain.findings import (
    Finding,
    Severity,
    Status,
    Verdict,
    at_least,
    severity_rank,
)
from codejury.domain.plurals import counted

_STATUS_ORDER = ("blocking", "advisory", "dismissed")


def final_status(finding: Finding, fail_on: Severity) -> Finding:
    """The only place where a review sets a finding's status."""
    decision = finding.latest_decision
    status: Status = "advisory"
    why, unresolved = decision.why, False
    if finding.dismissed:
        status, unresolved = "dismissed", decision.action == "unverified"
    elif not at_least(finding.severity, fail_on):
        why = why or f"less severe than {fail_on}"
    elif finding.intended:
        pass
    elif finding.proof and finding.proof.result == "not_reproduced":
        why, unresolved = "the experiment written to reproduce it passes on the change", True
    elif decision.action == "escalate":
        unresolved = True
    else:
        status = "blocking"
        why = (
            "proved by a test"
            if finding.proved
            else why or f"reported by {', '.join(finding.reported_by)}"
        )
    return replace(finding, status=status, why=why, unresolved=unresolved, decision=UNSET)


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """What matters most comes first, whatever order the answers came in."""

    def rank(f: Finding) -> tuple[object, ...]:
        weight = (_STATUS_ORDER.index(f.status), not f.unresolved, -severity_rank(f.severity))
        return (*weight, not f.proved, f.path or "", f.line or 0, f.id, f.reported_by)

    return tuple(sorted(findings, key=rank))


def decide(findings: Sequence[Finding], doubts: Sequence[str] = ()) -> tuple[Verdict, str]:
    """`doubts` are the reasons why the review itself is incomplete."""
    if blocking := sum(f.status == "blocking" for f in findings):
        return "REJECT", f"{counted(blocking, 'blocking finding')}."
    reasons = list(doubts)
    if unresolved := sum(f.unresolved for f in findings):
        reasons.append(f"{counted(unresolved, 'serious finding')} left unresolved.")
    if reasons:
        return "NEEDS_HUMAN", " ".join(reasons)
    advisory = sum(f.status == "advisory" for f in findings)
    remark = f"; {counted(advisory, 'advisory finding')}" if advisory else ""
    return "ACCEPT", f"Nothing blocks{remark}."
