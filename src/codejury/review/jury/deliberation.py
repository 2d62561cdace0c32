"""Deliberation: a foreperson's rulings, or a debate. A failure here never dismisses a finding."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from codejury.domain.findings import Finding, Position, Remark, Role, at_least, gravity
from codejury.domain.seats import Seat
from codejury.models.prompts import load
from codejury.review.case import Case
from codejury.review.jury.hearing import Hearing
from codejury.review.verdict import dismiss, escalate, registered, uphold

# A lone warning on one of these subjects is debated too.
RISKY_SUBJECTS = ("authenticat", "authoriz", "authoris", "injection", "payment")


async def deliberate(case: Case, findings: Sequence[Finding], hearing: Hearing) -> list[Finding]:
    """Only models' findings are heard. In the other modes one juror's word upholds them."""
    open_, rest = _split(findings, lambda f: f.source == "model" and f.status != "dismissed")
    if case.roster.mode == "panel":
        open_ = await _panel(case, open_, hearing)
    elif case.roster.mode == "debate":
        open_ = await _debate(case, open_, hearing)
    return open_ + rest


async def _panel(case: Case, findings: list[Finding], hearing: Hearing) -> list[Finding]:
    ruled = await _rule(hearing, case.roster.foreperson, "foreperson", findings)
    by_id = {finding.id: finding for finding in ruled}
    for copy_id, original_id in hearing.duplicates:
        copy, original = by_id.get(copy_id), by_id.get(original_id)
        if copy and original and _can_absorb(original, copy):
            seats = tuple(sorted({*original.reported_by, *copy.reported_by}))
            claims = original.claims + copy.claims
            by_id[original_id] = replace(original, reported_by=seats, claims=claims)
            by_id[copy_id] = replace(copy, status="dismissed", why=f"the same as {original_id}")
    return list(by_id.values())


def _can_absorb(original: Finding, copy: Finding) -> bool:
    """Calling a finding a duplicate must not be a way to lose it."""
    standing = all(f.status != "dismissed" and not f.unresolved for f in (original, copy))
    as_strong = gravity(original.severity) >= gravity(copy.severity) and not copy.proved
    doubted = original.proof is not None and original.proof.result == "not_reproduced"
    return original.id != copy.id and standing and as_strong and not doubted


async def _debate(case: Case, findings: list[Finding], hearing: Hearing) -> list[Finding]:
    settings, roster = case.court.settings, case.roster
    proved, findings = _split(findings, lambda f: f.proved)
    docket, lone = _split(findings, lambda f: registered(f, settings.discussion) or _risky(f))
    lone = [escalate(f, "too few jurors reported it for a debate") for f in lone]
    unconfirmed, minor = _split(lone, lambda f: at_least(f.severity, settings.review.fail_on))

    upheld, dropped, split = await _rounds(case, docket, hearing)
    votes = len(roster.voters) * settings.discussion.max_rounds
    short = {finding.id for finding in split if len(finding.remarks) < votes}
    moderated = await _rule(hearing, roster.moderator, "moderator", split)
    overruled, standing = _split(moderated, lambda f: _last_word(f) == "dismiss")
    # The missing votes might have upheld these before the moderator was asked.
    unheard, overruled = _split(overruled, lambda f: f.id in short)
    standing += [escalate(f, f"votes were missing, though {f.why}") for f in unheard]
    final = await _rule(hearing, roster.head, "head", proved + upheld + standing + unconfirmed)
    return final + dropped + overruled + minor


async def _rounds(
    case: Case, docket: list[Finding], hearing: Hearing
) -> tuple[list[Finding], list[Finding], list[Finding]]:
    """Findings upheld, argued down and still split. A settled one leaves the debate."""
    roster, rounds = case.roster, case.court.settings.discussion.max_rounds
    voters: list[tuple[Seat, Role]] = [(seat, "supporter") for seat in roster.supporters]
    voters += [(roster.advocate, "devils_advocate")] if roster.advocate else []
    if not voters or not rounds:
        return ([], [], docket) if roster.moderator else (docket, [], [])
    upheld, dropped, seated = [], [], len(voters)
    for round in range(1, rounds + 1):
        voters = [(seat, role) for seat, role in voters if not hearing.failed(seat)]
        asked = (
            hearing.stances(_briefed(s, role, round), role, docket, round) for s, role in voters
        )
        said, split = await asyncio.gather(*asked), []
        for finding in docket:
            remarks = [stances[finding.id] for stances in said if finding.id in stances]
            votes = Counter(remark.position for remark in remarks)
            finding = _with(finding, *remarks)
            if votes["agree"] * 2 > seated:
                upheld.append(
                    uphold(finding, f"{votes['agree']} of {seated} agreed in round {round}")
                )
            elif votes["disagree"] * 2 > seated:
                why = f"{votes['disagree']} of {seated} disagreed in round {round}"
                dropped.append(dismiss(finding, why))
            else:
                split.append(finding)
        docket = split
    failed = ", ".join(seat.id for seat in roster.voters if hearing.failed(seat))
    why = f"unsettled, as {failed} did not answer" if failed else "the debate stayed split"
    return upheld, dropped, [escalate(finding, why) for finding in docket]


def _briefed(seat: Seat, role: Role, round: int) -> Seat:
    if role != "devils_advocate":
        return seat
    duty = load(__package__, "advocate-first" if round == 1 else "advocate-later")
    return replace(seat, brief=f"{seat.brief}\n{duty}".strip())


async def _rule(
    hearing: Hearing, seat: Seat | None, role: Role, findings: list[Finding]
) -> list[Finding]:
    """A finding that gets no ruling stays as it was."""
    rulings = await hearing.rulings(seat, role, findings) if seat else {}
    ruled = []
    for finding in findings:
        if remark := rulings.get(finding.id):
            act, verb = _ACTS[remark.position]
            finding = act(
                _with(finding, remark), f"the {role} {verb} it: {remark.reason}".rstrip(": ")
            )
        ruled.append(finding)
    return ruled


_ACTS = {
    "uphold": (uphold, "upheld"),
    "dismiss": (dismiss, "dismissed"),
    "escalate": (escalate, "escalated"),
}


def _with(finding: Finding, *remarks: Remark) -> Finding:
    return replace(finding, remarks=finding.remarks + remarks)


def _last_word(finding: Finding) -> Position | None:
    return finding.remarks[-1].position if finding.remarks else None


def _risky(finding: Finding) -> bool:
    title = finding.title.lower()
    return finding.severity == "WARNING" and any(word in title for word in RISKY_SUBJECTS)


def _split(
    findings: Sequence[Finding], test: Callable[[Finding], bool]
) -> tuple[list[Finding], list[Finding]]:
    return [f for f in findings if test(f)], [f for f in findings if not test(f)]
