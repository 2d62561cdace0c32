"""A panel: the foreperson rules on every finding, and may merge duplicates."""

from msgspec.structs import replace

from codejury.domain.findings import Finding, severity_rank
from codejury.review.deliberation.asking import DeliberationClient
from codejury.review.deliberation.rulings import apply_rulings
from codejury.review.findings.decisions import fold_into
from codejury.review.prepared import PreparedReview


async def foreperson_rules(
    prepared: PreparedReview, findings: list[Finding], client: DeliberationClient
) -> list[Finding]:
    ruled = await apply_rulings(client, prepared.roster.foreperson, "foreperson", findings)
    by_id = {finding.id: finding for finding in ruled}
    for copy_id, original_id in client.duplicates:
        copy, original = by_id.get(copy_id), by_id.get(original_id)
        if copy and original and can_absorb(original, copy):
            seats = tuple(sorted({*original.reported_by, *copy.reported_by}))
            claims = original.claims + copy.claims
            by_id[original_id] = replace(original, reported_by=seats, claims=claims)
            by_id[copy_id] = fold_into(copy, original_id)
    return list(by_id.values())


def can_absorb(original: Finding, copy: Finding) -> bool:
    """Calling a finding a duplicate must not be a way to lose it."""
    standing = all(f.latest_decision.action == "uphold" for f in (original, copy))
    as_strong = severity_rank(original.severity) >= severity_rank(copy.severity) and not copy.proved
    doubted = original.proof is not None and original.proof.result == "not_reproduced"
    intended = original.ruling is not None and original.ruling.decision == "intended"
    return standing and as_strong and not (doubted or intended)
