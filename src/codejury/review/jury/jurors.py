"""Polling the jurors: every seat reads every batch that it has not read before, all at once."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.events import Call, Notice
from codejury.domain.findings import Finding, at_least
from codejury.domain.seats import Seat
from codejury.models.prompts import load
from codejury.models.types import Answer, Forfeit, Prompt
from codejury.review.case import Case
from codejury.review.casefile.batches import Batch, make_batches
from codejury.review.casefile.listing import clipped, one_line
from codejury.review.casefile.units import Unit
from codejury.review.jury.recall import Record, file_under, recall
from codejury.review.jury.replies import Findings
from codejury.review.jury.wording import instructions
from codejury.store.readings import Reading, Readings

EARLIER_BYTES = 2000
SLOW_SECONDS = 20
_FRAMING_BYTES = 400  # headings and the role of each message


class Request(Struct, frozen=True):
    record: Record
    batch: Batch
    prompt: Prompt


class Poll(Struct, frozen=True):
    """Each juror's record, and the requests that would complete them."""

    records: list[Record]
    requests: list[Request]

    def forecast(self, case: Case) -> tuple[float | None, float]:
        """Dollars, and seconds of queueing for rate limits."""
        sizes = [(request.record.juror.seat, request.prompt.size) for request in self.requests]
        return case.court.models.forecast(sizes)


async def plan_poll(case: Case) -> Poll:
    records = [await recall(case, juror, _system(case)) for juror in case.roster.jurors]
    alike: dict[tuple[Unit, ...], list[Record]] = defaultdict(list)
    for record in records:
        alike[tuple(record.unread)].append(record)
    requests = []
    for units, group in alike.items():
        if units:
            budget = min(case.court.models.budget(record.juror.seat) for record in group)
            requests += _requests(case, group, units, budget)
    return Poll(records, requests)


async def poll_jurors(case: Case) -> Poll:
    poll, emit = await plan_poll(case), case.court.emit
    for record in poll.records:
        if record.keys and not record.unread:
            emit(Call(record.juror.seat.id, str(record.juror.seat.route), "replayed"))
    if poll.requests and (wait := poll.forecast(case)[1]) > SLOW_SECONDS:
        emit(Notice(f"The provider's rate limit will make this review take about {wait:.0f} s."))
    await asyncio.gather(*(_read(case, request) for request in poll.requests))
    return poll


def _system(case: Case) -> str:
    return instructions("juror", case.court.settings.language)


def _requests(
    case: Case, records: Sequence[Record], units: Sequence[Unit], budget: int
) -> list[Request]:
    """One case file for all these jurors, byte for byte, with each one's brief after it."""
    briefs = [_brief(record, budget) for record in records]
    fixed = max(Prompt(_system(case), "", brief).size for brief in briefs) + _FRAMING_BYTES
    return [
        Request(record, batch, Prompt(_system(case), batch.text, brief))
        for batch in make_batches(case, units, budget - fixed)
        for record, brief in zip(records, briefs, strict=True)
    ]


def _brief(record: Record, budget: int) -> str:
    if not (earlier := [finding for finding in record.findings() if finding.grounded]):
        return record.juror.seat.brief
    # Those that a new reading replaces come first: silence drops them, so they must be seen.
    at_stake = {f.id for unit in record.unread for f in record.pending.get(unit, ())}
    earlier.sort(key=lambda f: (f.id not in at_stake, not at_least(f.severity, "CRITICAL")))
    listed = clipped(_listed(earlier), min(EARLIER_BYTES, budget // 10))
    return f"{record.juror.seat.brief}\n\n{load(__package__, 'earlier')}\n{listed}"


def _listed(findings: Iterable[Finding]) -> str:
    return "\n".join(
        one_line(f"{f.id} {f.path}:{f.line} {f.title} (quote: {f.quote.strip()[:160]})")
        for f in findings
    )


async def _ask(case: Case, seat: Seat, prompt: Prompt) -> Answer[Findings] | Forfeit:
    lookups = case.court.settings.jury.tool_calls
    return await case.court.models.ask(
        seat,
        prompt,
        Findings,
        stage="review",
        tools=case.related.tools if lookups else (),
        max_lookups=lookups,
        tree=case.change.head,
    )


async def _grounded(case: Case, seat: Seat, reply: Findings) -> list[Finding]:
    return await case.grounder.ground([found.finding(seat.id) for found in reply.findings])


async def _read(case: Case, request: Request) -> None:
    record, units, seat = request.record, request.batch.units, request.record.juror.seat
    outcome = await _ask(case, seat, request.prompt)
    if isinstance(outcome, Forfeit):
        await _recover(case, request, outcome)
        return
    findings, complete = await _repaired(case, request, await _grounded(case, seat, outcome.value))
    filed = file_under(findings, units)
    # A juror clears only what it was shown as earlier and does not report again.
    cleared = {id for id in outcome.value.cleared or () if id in request.prompt.brief}
    cleared -= {finding.id for finding in findings}
    readings = {u: Reading(tuple(filed.get(u, ())), u.first, tuple(sorted(cleared))) for u in units}
    record.readings |= readings
    if complete and outcome.route == seat.route:
        by_key = {record.keys[unit]: reading for unit, reading in readings.items()}
        await asyncio.to_thread(Readings(case.court.db).save, by_key)


async def _recover(case: Case, request: Request, forfeit: Forfeit) -> None:
    """Batch again if the request was too large. Otherwise its hunks stay unread."""
    record, units = request.record, request.batch.units
    if forfeit.fits:
        budget = min(forfeit.fits, request.prompt.size * 9 // 10)
        smaller = _requests(case, [record], units, budget)
        if all(again.prompt.size <= budget for again in smaller):
            await asyncio.gather(*(_read(case, again) for again in smaller))
            return
    record.errors.append(forfeit.reason)
    if forfeit.partial:
        salvaged = await _grounded(case, record.juror.seat, forfeit.partial)
        for unit, findings in file_under(salvaged, units).items():
            record.pending.setdefault(unit, []).extend(findings)


async def _repaired(
    case: Case, request: Request, findings: list[Finding]
) -> tuple[list[Finding], bool]:
    """Give serious findings with a wrong quote one more chance. False if that call failed."""
    settings, seat = case.court.settings, request.record.juror.seat

    def could_block(finding: Finding) -> bool:
        confident = finding.confidence >= settings.jury.min_confidence
        return confident and at_least(finding.severity, settings.review.fail_on)

    astray = [finding for finding in findings if not finding.grounded and could_block(finding)]
    if not astray:
        return findings, True
    brief = f"{seat.brief}\n\n{load(__package__, 'repair')}\n{_listed(astray)}"
    outcome = await _ask(case, seat, replace(request.prompt, brief=brief))
    if isinstance(outcome, Forfeit):
        return findings, False
    known = {finding.id for finding in findings}
    mended = [
        f for f in await _grounded(case, seat, outcome.value) if f.grounded and f.id not in known
    ]
    titles = {finding.title for finding in mended}
    everything_mended = sum(map(could_block, mended)) >= len(astray)
    kept = [f for f in findings if f not in astray or not (everything_mended or f.title in titles)]
    withdrawn = {finding.id for finding in astray}.intersection(outcome.value.cleared or ())
    why = "its juror withdrew it"
    kept = [replace(f, status="dismissed", why=why) if f.id in withdrawn else f for f in kept]
    return kept + mended, True
