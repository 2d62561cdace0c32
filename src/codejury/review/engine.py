"""One review. Every mode is a preset of this pipeline."""

import asyncio
import time
from collections.abc import Sequence

from codejury.domain.change import Change
from codejury.domain.findings import Finding, Opinion
from codejury.domain.report import Forecast, Report, SeatForecast
from codejury.review import coverage
from codejury.review.case import Case, open_case
from codejury.review.checks.builtin import run_checks
from codejury.review.court import Court, Extras
from codejury.review.findings.history import compare_with_earlier
from codejury.review.findings.merging import inherit_ids, merge
from codejury.review.findings.suggestions import verify_suggestions
from codejury.review.findings.tools import on_changed_lines
from codejury.review.jury.deliberation import deliberate
from codejury.review.jury.hearing import Hearing
from codejury.review.jury.jurors import Poll, plan_poll, poll_jurors
from codejury.review.proving.evidence import GateResult, ProofResult
from codejury.review.record import keep
from codejury.review.verdict import decide, in_order, screen, sentence

NO_EXTRAS = Extras()


async def review(change: Change, court: Court, extras: Extras = NO_EXTRAS) -> Report:
    started, settings = time.monotonic(), court.settings
    async with open_case(change, court, extras) as case:
        poll, gate, checked = await asyncio.gather(poll_jurors(case), _gate(case), _checks(case))
        findings = _merged(case, poll, [*checked, *gate.findings])
        if settings.review_context.verify_suggestions:
            findings = await verify_suggestions(findings, change)
        proof = await _proof(case, findings)
        hearing = Hearing(case)
        findings = await deliberate(case, case.lessons.apply(proof.findings), hearing)

    unread = coverage.unread_files(case, poll.records)
    findings, fixed, unchecked = compare_with_earlier(case, findings, unread.keys(), gate)
    judged = in_order(sentence(finding, settings.review.fail_on) for finding in findings)
    verdict, reason = decide(judged, [*coverage.doubts(case, unread), *gate.doubts])
    if verdict == "ACCEPT":
        reason = " ".join([reason, *coverage.limits(case, poll.records)])
        reason = reason if change.files else "There are no changes to review."
    report = Report(
        run=court.run,
        verdict=verdict,
        reason=reason,
        mode=case.roster.mode,
        change=change.label,
        files=coverage.file_reports(case, unread),
        findings=judged,
        fixed=fixed,
        unchecked=unchecked,
        seats=(*coverage.seat_reports(poll.records), *proof.seats, *hearing.reports()),
        tests=tuple(gate.suites),
        notes=(*_notes(case, poll), *gate.notes, *proof.notes, *hearing.notes()),
        usage=court.models.usage,
        unseated=case.roster.unseated,
        language=settings.language,
        seconds=round(time.monotonic() - started, 2),
        read=tuple(r.keys[unit] for r in poll.records for unit in r.keys if unit in r.readings),
    )
    await keep(case, report)
    return report


async def forecast(change: Change, court: Court, extras: Extras = NO_EXTRAS) -> Forecast:
    """What `review` would ask of the jurors. Nothing is called and nothing is run."""
    async with open_case(change, court, extras) as case:
        poll = await plan_poll(case)
    seats = []
    for record in poll.records:
        sizes = [request.prompt.size for request in poll.requests if request.record is record]
        seat = record.juror.seat
        seats.append(
            SeatForecast(
                id=seat.id, model=str(seat.route), requests=len(sizes), prompt_bytes=sum(sizes)
            )
        )
    cost, wait = poll.forecast(case)
    return Forecast(
        mode=case.roster.mode,
        change=change.label,
        files=coverage.file_reports(case, {}),
        seats=tuple(seats),
        requests=len(poll.requests),
        cost_usd=cost,
        wait_seconds=round(wait),
        unseated=case.roster.unseated,
        language=court.settings.language,
        notes=_notes(case, poll),
    )


async def _checks(case: Case) -> list[Finding]:
    masker = case.court.models.masker
    found = await run_checks(case.change, case.guidance.rules, case.source.excluded, masker)
    return [*found, *case.extras.checked, *await case.related.broken_callers()]


async def _gate(case: Case) -> GateResult:
    if not (case.extras.run_gate and case.court.settings.review.prove):
        return GateResult()
    from codejury.review.proving.gate import run_gate

    return await run_gate(case.change, case.court, case.related.covering_tests())


async def _proof(case: Case, findings: Sequence[Finding]) -> ProofResult:
    if not case.court.settings.review.prove:
        return ProofResult(tuple(findings))
    from codejury.review.proving.proof import prove

    return await prove(findings, case.change, case.court, case.roster.first)


def _merged(case: Case, poll: Poll, checked: Sequence[Finding]) -> list[Finding]:
    settings = case.court.settings
    floor, fail_on = settings.jury.min_confidence, settings.review.fail_on
    opinions = [
        Opinion(record.juror.seat.id, tuple(screen(f, floor, fail_on) for f in record.findings()))
        for record in poll.records
    ]
    for seat in dict.fromkeys(finding.reported_by[0] for finding in checked):
        opinions.append(Opinion(seat, tuple(f for f in checked if f.reported_by[0] == seat)))
    opinions += on_changed_lines(case.extras.opinions, case.source)
    return inherit_ids(merge(opinions, floor), case.extras.earlier)


def _notes(case: Case, poll: Poll) -> tuple[str, ...]:
    notes = [*case.change.notes, *case.roster.notes]
    if any(request.batch.trimmed for request in poll.requests):
        notes.append("The project's rule files were shortened to leave room for the whole diff.")
    return tuple(notes)
