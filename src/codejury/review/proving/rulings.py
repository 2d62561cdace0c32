"""What a prover's ruling does to a finding. One that sets it aside must rest on something."""

import re

from msgspec.structs import replace

from codejury.domain.findings import Decision, Finding, ProverRuling, at_least, severity_rank
from codejury.review.findings.decisions import dismiss, escalate, is_serious, uphold
from codejury.review.findings.grounding import spellings
from codejury.review.prepared import PreparedReview
from codejury.review.proving.replies import WrittenRuling

_SHORTEST_QUOTE = 6  # characters other than white space
_HOLE = (
    r"(?i)\b(?:(?:sql|command|shell|code|template|header) injection|xss|csrf|ssrf|rce"
    r"|path traversal|code execution|privilege escalation|auth\w* bypass|unauthenticated"
    r"|security hole|vulnerab\w+)\b"
)


async def source_of(prepared: PreparedReview, finding: Finding, quote: str) -> str | None:
    """The file in which the quoted code stands, on either side of the change."""
    if len("".join(quote.split())) < _SHORTEST_QUOTE:
        return None
    for path in await prepared.related.lookups.likely_files(quote, finding.path):
        [found] = await prepared.grounder.ground([Finding(path=path, quote=quote, title="")])
        if found.grounded:
            return path
    return prepared.related.lookups.shown_in(list(spellings(quote)))


async def still_stands(prepared: PreparedReview, finding: Finding) -> bool:
    [now] = await prepared.grounder.ground([finding])
    serious = is_serious(finding, prepared.context.settings.review.fail_on)
    return serious and now.grounded and now.removed == finding.removed


def lacking(finding: Finding, said: WrittenRuling, *, supported: bool) -> str:
    """Why a ruling that would set the finding aside cannot stand. Empty if it can."""
    if said.decision == "intended" and not supported:
        return "it quotes no words of the author's description that say what is to happen"
    if said.decision in ("dismiss", "fixed"):
        if finding.proved:
            return "an experiment proves the finding"
        if not supported:
            return "it rests on no quoted code, and on no experiment that reaches the line"
    return ""


def ruled(
    finding: Finding, said: WrittenRuling, *, supported: bool, cleared: bool, path: str | None
) -> Finding:
    """`cleared`: by an experiment. `path`: where its quote was found."""
    reason = " ".join((said.reason or "").split())
    ruling = ProverRuling(said.decision, reason, (said.quote or "") if supported else "", path)
    finding, gravest = replace(finding, ruling=ruling), finding.severity == "HARSHLY_CRITICAL"

    def because(text: str) -> str:
        return f"{text}: {reason}" if reason else text

    def to_a_person(why: str) -> Finding:
        return escalate(replace(finding, ruling=replace(ruling, decision="escalate")), because(why))

    if gap := lacking(finding, said, supported=supported):
        return to_a_person(f"the prover would set it aside, but {gap}")
    match said.decision:
        case "escalate":
            return to_a_person("the prover could not settle it")
        case "intended" if gravest or _is_hole(finding):
            return to_a_person("the description asks for it, but it may do harm")
        case "intended":
            return uphold(finding, because("intended, as the description asks for it"))
        case "dismiss" | "fixed":
            why = because("the prover dismissed it")
            return finding.decided(Decision("dismiss", why)) if cleared else dismiss(finding, why)
    severity = said.rated() or finding.severity
    if not (finding.proved or at_least(finding.severity, "CRITICAL")):
        severity = min(severity, finding.severity, key=severity_rank)  # only proof raises a warning
    if at_least(finding.severity, "CRITICAL") and not at_least(severity, "CRITICAL"):
        if finding.proved and (gravest or _is_hole(finding) or _worked_before(finding)):
            return to_a_person(f"it is reproduced, but the prover rates it only {severity}")
        if gravest:
            return to_a_person(
                f"the prover rates it only {severity}, with no experiment to show it"
            )
    how = "the prover upheld it" if finding.proved else "the prover upheld it by reading"
    return uphold(replace(finding, severity=severity), because(how))


def _is_hole(finding: Finding) -> bool:
    return re.search(_HOLE, f"{finding.title} {finding.body}") is not None


def _worked_before(finding: Finding) -> bool:
    return bool(finding.proof and finding.proof.on_base and finding.proof.on_base.passed)
