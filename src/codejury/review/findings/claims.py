"""Merging goes by likeness of words, so one finding may hold claims about different faults.

Whatever clears a finding clears only the claim that speaks for it.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from codejury.domain.findings import Claim, Decision, Finding, Severity, at_least, finding_id
from codejury.review.findings.decisions import is_serious, original_of
from codejury.review.findings.likeness import cosine, texts_of

_REWORDED = 0.5  # the likeness from which a claim is taken for the same in other words
_MOST_CLAIMS = 6


def unheard(ruled: Iterable[Finding], said: Iterable[Finding], fail_on: Severity) -> list[Finding]:
    """The serious findings that were merged into one that a model has since cleared."""

    def is_cleared(f: Finding) -> bool:
        gone = f.latest_decision.action == "dismiss" and not original_of(f)
        return bool(f.ruling or f.remarks) and (gone or f.intended or not is_serious(f, fail_on))

    cleared = list(filter(is_cleared, ruled))
    claims = {(f.path, c.seat, c.title) for f in cleared for c in f.claims if c.title != f.title}
    merged = (f for f in said if (f.path, *f.reported_by, f.title) in claims and not f.dismissed)
    return list({f.id: f for f in merged if is_serious(f, fail_on)}.values())


def other_claims(finding: Finding) -> list[Claim]:
    """The grave ones that may be about another fault than the finding's own words."""
    return _unlike(finding, finding.claims, [(finding.title, finding.body)])


def claims_beyond(finding: Finding, other: Finding) -> list[Claim]:
    """The other's grave claims that this finding doesn't make."""
    own = Claim(next(iter(other.reported_by), ""), other.title, other.severity, other.confidence)
    made = [(finding.title, finding.body), *((claim.title, claim.body) for claim in finding.claims)]
    return _unlike(finding, [replace(own, body=other.body), *other.claims], made)


def with_claims_of(finding: Finding, other: Finding) -> Finding:
    room = max(_MOST_CLAIMS - len(finding.claims), 1)
    return replace(finding, claims=(*finding.claims, *claims_beyond(finding, other)[:room]))


def as_finding(claim: Claim, finding: Finding) -> Finding:
    return Finding(
        id=finding_id(finding.path, finding.id, 0, claim.title),
        path=finding.path,
        line=finding.line,
        end_line=finding.end_line,
        quote=finding.quote,
        removed=finding.removed,
        code=finding.code,
        title=claim.title,
        body=claim.body,
        severity=claim.severity,
        confidence=claim.confidence,
        reported_by=(claim.seat,),
        decision=Decision("uphold"),
    )


def _unlike(about: Finding, claims: Iterable[Claim], known: list[tuple[str, str]]) -> list[Claim]:
    def is_known(claim: Claim, title: str, body: str) -> bool:
        if claim.title == title:
            return True
        pair = ((claim.title, claim.body), (title, body))
        return cosine(*texts_of([replace(about, title=t, body=b) for t, b in pair])) >= _REWORDED

    found = []
    for claim in claims:
        if at_least(claim.severity, "CRITICAL") and not any(is_known(claim, *k) for k in known):
            found.append(claim)
            known = [*known, (claim.title, claim.body)]
    return found
