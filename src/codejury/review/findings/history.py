"""What is new, still open and fixed since the previous review."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from codejury.domain.findings import Finding
from codejury.review.case import Case
from codejury.review.proving.evidence import GateResult


def compare_with_earlier(
    case: Case, findings: Sequence[Finding], unread: Collection[str], gate: GateResult
) -> tuple[list[Finding], tuple[Finding, ...], tuple[Finding, ...]]:
    """Today's findings, dated; the earlier ones that are fixed; and those left for next time."""
    earlier = case.extras.earlier
    if not earlier:
        return list(findings), (), ()
    known, current = {f.id for f in earlier}, {f.id for f in findings}
    gone = [finding for finding in earlier if finding.id not in current]
    fixed = tuple(finding for finding in gone if _looked_at(case, finding, unread, gate))
    unchecked = tuple(finding for finding in gone if finding not in fixed)
    if case.extras.carry_over:
        findings, unchecked = [*findings, *case.lessons.apply(unchecked)], ()
    dated = [replace(f, history="open" if f.id in known else "new") for f in findings]
    return dated, fixed, unchecked


def _looked_at(case: Case, finding: Finding, unread: Collection[str], gate: GateResult) -> bool:
    """Silence means fixed only when whoever could have raised it again has looked."""
    if case.change.narrowed and finding.path not in case.source.files:
        return False
    if finding.source == "model":
        hidden = finding.path in unread or finding.path in case.source.excluded
        return bool(case.roster.jurors) and not hidden
    if finding.source == "tool":
        seats = {opinion.seat for opinion in case.extras.opinions}
        seats |= {suite.name for suite in gate.suites if suite.signal != "no_signal"}
        return not seats.isdisjoint(finding.reported_by)
    return "tests" not in finding.reported_by or any(s.signal != "no_signal" for s in gate.suites)
