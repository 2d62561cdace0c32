"""The pure rules that turn findings into a verdict."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from codejury.domain.findings import SEVERITIES, Finding, Severity, Verdict, at_least, gravity
from codejury.domain.plurals import counted
from codejury.settings.schema.review import Discussion

_STATUS_ORDER = ("blocking", "advisory", "dismissed")


def screen(finding: Finding, min_confidence: float, fail_on: Severity) -> Finding:
    """Set aside a model's finding that is not confident, or that quotes no real code."""
    if finding.confidence < min_confidence:
        why = f"its confidence of {finding.confidence:g} is below {min_confidence:g}"
        return replace(finding, status="dismissed", why=why)
    if not finding.grounded and finding.status != "dismissed":
        serious = at_least(finding.severity, fail_on)
        why = "its quote is not in the code that it names"
        return replace(finding, status="dismissed", unresolved=serious, why=why)
    return finding


def registered(finding: Finding, discussion: Discussion) -> bool:
    """Whether enough seats reported it, by the threshold of its severity or a milder one."""
    needs = (discussion.threshold(s) for s in SEVERITIES if at_least(finding.severity, s))
    return any(need and len(finding.reported_by) >= need for need in needs)


def uphold(finding: Finding, why: str) -> Finding:
    return replace(finding, status="advisory", unresolved=False, why=why)


def escalate(finding: Finding, why: str) -> Finding:
    return replace(finding, status="advisory", unresolved=True, why=why)


def dismiss(finding: Finding, why: str) -> Finding:
    """Models may argue a finding down, but the gravest and the proved then go to a person."""
    if finding.proved:
        return escalate(finding, f"proved by a test, yet {why}")
    if finding.severity == "HARSHLY_CRITICAL":
        return escalate(finding, f"too grave to drop without a person, though {why}")
    return replace(finding, status="dismissed", unresolved=False, why=why)


def sentence(finding: Finding, fail_on: Severity) -> Finding:
    """Give a finding its final status."""
    if finding.status == "dismissed":
        return finding
    if not at_least(finding.severity, fail_on):
        # The gravest severity is always serious, so nothing argued down is lost here.
        why = finding.why or f"milder than {fail_on}"
        return replace(finding, status="advisory", unresolved=False, why=why)
    if finding.proof and finding.proof.result == "not_reproduced":
        return escalate(finding, "a test written to show it passes on the change")
    if finding.unresolved:
        return finding
    why = finding.why or f"reported by {', '.join(finding.reported_by)}"
    return replace(finding, status="blocking", why="proved by a test" if finding.proved else why)


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """What matters most comes first, whatever order the answers came in."""

    def rank(f: Finding) -> tuple[object, ...]:
        weight = (_STATUS_ORDER.index(f.status), not f.unresolved, -gravity(f.severity))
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
