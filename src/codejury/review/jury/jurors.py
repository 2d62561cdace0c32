"""Polling the jurors: every seat reads every batch that it has not read before, all at once."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.events import Call, Notice
from codejury.domain.findings import Decision, Finding, at_least, severity_rank
from codejury.domain.memory import Lookup, Reading
from codejury.domain.seats import Seat
from codejury.models.prompts import load
from codejury.models.types import Answer, Forfeit, Prompt
from codejury.review.context.listing import one_line
from codejury.review.context.units import Unit
from codejury.review.findings.merging import restates
from codejury.review.jury.batches import Batch, make_batches
from codejury.review.jury.instructions import shared_instructions, shared_tools
from codejury.review.jury.readings import JurorProgress, file_under, lessons_in, recall, recording
from codejury.review.jury.replies import Findings
from codejury.review.prepared import PreparedReview
from codejury.store.readings import Readings

SLOW_SECONDS = 20
LOOKUP_ROUNDS = 4
_LOOKUP_BYTES = 10_000  # of the diff, for each allowance of lookups
_MOST_ALLOWANCES = 5
_FRAMING_BYTES = 400  # headings and the role of each message


class JurorRequest(Struct, frozen=True):
    record: JurorProgress
    batch: Batch
    prompt: Prompt
    lookups: int


class JuryRound(Struct, frozen=True):
    """Each juror's record, and the requests that would complete them."""

    records: list[JurorProgress]
    requests: list[JurorRequest]

    def forecast(self, prepared: PreparedReview) -> tuple[float | None, float]:
        """Dollars, and seconds of queueing for rate limits."""
        sizes = [(request.record.juror.seat, request.prompt.size) for request in self.requests]
        return prepared.context.models.forecast(sizes)


async def plan_poll(prepared: PreparedReview) -> JuryRound:
    instructions = juror_instructions(prepared.context.settings.language)
    records = await recall(prepared, instructions, shared_tools(prepared))
    alike: dict[tuple[Unit, ...], list[JurorProgress]] = defaultdict(list)
    for record in records:
        alike[tuple(record.unread)].append(record)
    requests = []
    for units, group in alike.items():
        if units:
            budget = min(prepared.context.models.budget(record.juror.seat) for record in group)
            requests += _requests(prepared, group, units, budget)
    return JuryRound(records, requests)


async def poll_jurors(prepared: PreparedReview) -> JuryRound:
    poll, emit = await plan_poll(prepared), prepared.context.emit
    for record in poll.records:
        if record.keys and not record.unread:
            emit(Call(record.juror.seat.id, str(record.juror.seat.route), "replayed"))
    if poll.requests and (wait := poll.forecast(prepared)[1]) > SLOW_SECONDS:
        emit(Notice(f"The provider's rate limit will make this review take about {wait:.0f} s."))
    await asyncio.gather(*(_read(prepared, request) for request in poll.requests))
    return poll


def juror_instructions(language: str) -> str:
    return f"{shared_instructions(language)}\n\n{load(__package__, 'juror')}"


def _requests(
    prepared: PreparedReview, records: Sequence[JurorProgress], units: Sequence[Unit], budget: int
) -> list[JurorRequest]:
    """One context for all these jurors, byte for byte, with each one's brief after it."""
    system = shared_instructions(prepared.context.settings.language)
    briefs = [record.juror.seat.brief for record in records]
    fixed = max(Prompt(system, _role(1), brief).size for brief in briefs) + _FRAMING_BYTES
    return [
        JurorRequest(record, batch, Prompt(system, batch.text, _role(lookups) + brief), lookups)
        for batch in make_batches(prepared, units, budget - fixed)
        for lookups in [_lookups(prepared, batch)]
        for record, brief in zip(records, briefs, strict=True)
    ]


def _lookups(prepared: PreparedReview, batch: Batch) -> int:
    allowances = min(1 + sum(unit.size for unit in batch.units) // _LOOKUP_BYTES, _MOST_ALLOWANCES)
    return prepared.context.settings.jury.tool_calls * allowances if prepared.related.tools else 0


def _role(lookups: int) -> str:
    budget = load(__package__, "budget", lookups=lookups, rounds=LOOKUP_ROUNDS) + "\n\n"
    return f"{load(__package__, 'juror')}\n\n{budget if lookups else ''}"


def _listed(findings: Iterable[Finding]) -> str:
    return "\n".join(
        one_line(f"{f.id} {f.path}:{f.line} {f.title} (quote: {f.quote.strip()[:160]})")
        for f in findings
    )


async def _ask(
    prepared: PreparedReview, request: JurorRequest, log: list[Lookup]
) -> Answer[Findings] | Forfeit:
    return await prepared.context.models.ask(
        request.record.juror.seat,
        request.prompt,
        Findings,
        stage="review",
        tools=recording(shared_tools(prepared), log),
        max_lookups=request.lookups,
        max_turns=LOOKUP_ROUNDS + 1,
        tree=prepared.change.head,
    )


async def _grounded(prepared: PreparedReview, seat: Seat, reply: Findings) -> list[Finding]:
    return await prepared.grounder.ground([found.finding(seat.id) for found in reply.findings])


async def _read(prepared: PreparedReview, request: JurorRequest) -> None:
    record, units, seat = request.record, request.batch.units, request.record.juror.seat
    log: list[Lookup] = []
    outcome = await _ask(prepared, request, log)
    if isinstance(outcome, Forfeit):
        await _recover(prepared, request, outcome)
        return
    findings, complete = await _repaired(
        prepared, request, await _grounded(prepared, seat, outcome.value), log
    )
    filed = file_under(findings, units)
    rested_on = tuple(dict.fromkeys(log)), lessons_in(prepared, request.batch.text)
    readings = {u: Reading(tuple(filed.get(u, ())), u.first, *rested_on) for u in units}
    record.readings |= readings
    record.fresh += findings
    if complete and outcome.route == seat.route:
        by_key = {record.keys[unit]: reading for unit, reading in readings.items()}
        record.reusable |= by_key
        await asyncio.to_thread(Readings(prepared.context.db).save, by_key)


async def _recover(prepared: PreparedReview, request: JurorRequest, forfeit: Forfeit) -> None:
    """Batch again if the request was too large. Otherwise its hunks stay unread."""
    record, units = request.record, request.batch.units
    said = await _grounded(prepared, record.juror.seat, forfeit.partial) if forfeit.partial else []
    if forfeit.fits:
        budget = min(forfeit.fits, request.prompt.size * 9 // 10)
        smaller = _requests(prepared, [record], units, budget)
        if all(again.prompt.size <= budget for again in smaller):
            await asyncio.gather(*(_read(prepared, again) for again in smaller))
            record.fresh += [f for f in said if not any(_covers(x, f) for x in record.fresh)]
            return
    record.errors.append(forfeit.reason)
    record.fresh += said


def _covers(one: Finding, other: Finding) -> bool:
    same_place = (one.path, one.line) == (other.path, other.line)
    return same_place and at_least(one.severity, other.severity) and restates(one, other)


async def _repaired(
    prepared: PreparedReview, request: JurorRequest, findings: list[Finding], log: list[Lookup]
) -> tuple[list[Finding], bool]:
    """Give serious findings with a wrong quote one more chance. False if that call failed."""
    settings, seat = prepared.context.settings, request.record.juror.seat

    def could_block(finding: Finding) -> bool:
        return at_least(finding.severity, settings.review.fail_on)

    misquoted = [finding for finding in findings if not finding.grounded and could_block(finding)]
    if not misquoted:
        return findings, True
    brief = f"{request.prompt.brief}\n\n{load(__package__, 'repair')}\n{_listed(misquoted)}"
    outcome = await _ask(
        prepared, replace(request, prompt=replace(request.prompt, brief=brief)), log
    )
    failed = isinstance(outcome, Forfeit)
    if not (reply := outcome.partial if isinstance(outcome, Forfeit) else outcome.value):
        return findings, False
    known = {finding.id for finding in findings}
    again = [f for f in await _grounded(prepared, seat, reply) if f.id not in known]

    def corrects(new: Finding, old: Finding) -> bool:
        return new.title == old.title or (could_block(new) and restates(new, old))

    # A wrong quote once more adds nothing, unless it is of another fault.
    again = [f for f in again if f.grounded or not any(corrects(f, old) for old in misquoted)]
    kept, titles = [], {old.title for old in misquoted}
    for old in findings:
        if old not in misquoted:
            kept.append(old)
            continue
        own = [f for f in again if f.title == old.title]
        reworded = [f for f in again if f.title not in titles and corrects(f, old)]
        if new := next(iter(own or reworded), None):
            again.remove(new)
            # It was asked for a quote. Only the prover may rate the fault lower.
            kept.append(replace(new, severity=max(old.severity, new.severity, key=severity_rank)))
        elif old.id in (reply.cleared or ()) and old.severity != "HARSHLY_CRITICAL":
            kept.append(old.decided(Decision("dismiss", "its juror withdrew it")))
        else:
            kept.append(old)
    return kept + again, not failed
