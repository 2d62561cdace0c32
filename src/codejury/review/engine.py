"""The one entry point of a review, for every caller and every mode."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from codejury.domain.errors import full_disk
from codejury.domain.findings import Finding, Opinion
from codejury.domain.report import Forecast, Report, SeatForecast, SuiteReport
from codejury.models.advice import how_to_add_a_model
from codejury.review import coverage
from codejury.review.checks.builtin import run_checks
from codejury.review.checks.buried import secrets_in_history
from codejury.review.deliberation.asking import DeliberationClient
from codejury.review.deliberation.steps import deliberate
from codejury.review.findings.claims import unheard
from codejury.review.findings.decisions import (
    doubt_unchecked,
    is_worth_an_experiment,
    screen_for_checking,
)
from codejury.review.findings.merging import merge
from codejury.review.findings.suggestions import verify_suggestions
from codejury.review.findings.tools import on_changed_lines
from codejury.review.history.earlier import locate
from codejury.review.history.evidence import failed_test
from codejury.review.history.previous import with_history
from codejury.review.history.tracking import History
from codejury.review.jury.jurors import JuryRound, plan_poll, poll_jurors
from codejury.review.prepared import PreparedReview, prepare_review
from codejury.review.proving.evidence import GateResult, ProvingResult, tests_line
from codejury.review.record import keep, keep_failure, keep_source
from codejury.review.request import ReviewRequest, RunOptions
from codejury.review.run import RunContext, RunEnvironment, open_run
from codejury.review.turns import wait_for_turn
from codejury.review.verdict import decide, final_status, in_order
from codejury.store.attendance import attending
from codejury.store.runs import Runs
from codejury.workspace.trust import TrustedTree


async def review(
    request: ReviewRequest, environment: RunEnvironment, options: RunOptions | None = None
) -> Report:
    """Review a change and record the run. If publishing fails, the report is still stored."""
    change, runs, options = request.change, Runs(environment.db), options or RunOptions()
    repository = change.repository.id if change.repository else None
    run = runs.start(
        options.kind, change.label, repository, change.branch, options.parent, options.id
    )
    if local := not (options.queued or options.parent):
        keep_source(runs, run, request)
    recorded = replace(environment, emit=runs.recorder(run, environment.emit))
    # A worker answers for a queued run, and may try it again after a crash.
    with attending(environment.db, None if options.queued else run) as process:
        try:
            waited = await wait_for_turn(change, recorded, process)
            if options.kind == "review":
                request = await with_history(request, runs, waited=waited, local=local)
            async with open_run(
                recorded, run, share_answers=options.share_answers, ticket=options.ticket
            ) as context:
                report = await _review(request, context)
            # The database has its own table of readings.
            stored = replace(report, memory=replace(report.memory, readings={}))
            if options.publish:
                await asyncio.to_thread(runs.keep_result, run, stored)
                await options.publish(report)
        except BaseException as error:
            if not options.queued:
                keep_failure(environment, run, error)
            raise
        await asyncio.to_thread(runs.finish, run, "done", stored)
    return stored


async def _review(request: ReviewRequest, context: RunContext) -> Report:
    started, settings = time.monotonic(), context.settings
    floor, fail_on = settings.jury.min_confidence, settings.review.fail_on
    async with prepare_review(request, context) as prepared:
        history = History(prepared, await locate(prepared))
        poll, gate, (checked, unsearched) = await asyncio.gather(
            poll_jurors(prepared), _gate(prepared), _checks(prepared)
        )
        findings = _merged(prepared, poll, [*checked, *gate.findings])
        if settings.review_context.verify_suggestions:
            findings = await verify_suggestions(findings, request.change)
        just_said = {(f.path, f.title) for record in poll.records for f in record.fresh}
        settled, findings = await history.restore(findings, just_said)
        client = DeliberationClient(prepared)
        proof = await _examined(prepared, findings, poll, client)
        findings = [doubt_unchecked(finding, floor, fail_on) for finding in proof.findings]
        provers = {seat.id: seat for seat in proof.seats}
        seats = [*coverage.seat_reports(poll.records), *client.reports()]
        seats = coverage.with_stand_ins(seats, context.models.stand_ins)
        findings = [coverage.with_independence(finding, seats) for finding in findings]
        findings = await history.reconcile([*settled, *findings], gate)

    provers |= {s.id: s for s in history.rulings.seats if s.id not in provers or s.error}
    jurors = sum(seat.role == "juror" for seat in seats)
    seats[jurors:jurors] = coverage.with_stand_ins(provers.values(), context.models.stand_ins)
    unread = coverage.unread_files(prepared, poll.records)
    judged = in_order(final_status(finding, fail_on) for finding in findings)
    doubts = [*coverage.doubts(prepared, unread), *unsearched, *gate.doubts]
    verdict, reason = decide(judged, doubts)
    if verdict == "ACCEPT":
        reason = " ".join([reason, *coverage.limits(prepared, poll.records)])
        reason = reason if request.change.files else "There are no changes to review."
    readings = {key: r for record in poll.records for key, r in record.reusable.items()}
    complete = all(seat.outcome == "answered" and not seat.instead_of for seat in seats)
    notes = (*gate.notes, *proof.notes, *history.rulings.notes, *client.notes())
    if request.change.files:
        reason = f"{reason} {tests_line(gate.suites) or _why_no_tests(prepared)}".strip()
    report = Report(
        run=context.run,
        verdict=verdict,
        reason=reason,
        mode=prepared.roster.mode,
        change=request.change.label,
        files=coverage.file_reports(prepared, unread),
        findings=judged,
        fixed=tuple(history.fixed),
        unchecked=tuple(final_status(finding, fail_on) for finding in history.unchecked),
        seats=tuple(seats),
        tests=tuple(gate.suites),
        notes=_notes(prepared, poll, *notes),
        usage=context.models.usage,
        unseated=prepared.roster.unseated,
        language=settings.language,
        seconds=round(time.monotonic() - started, 2),
        memory=history.memory(judged, readings, complete=complete),
    )
    await keep(prepared, report)
    return report


async def forecast(request: ReviewRequest, environment: RunEnvironment) -> Forecast:
    """What `review` would ask of the jurors. Nothing is called and nothing is run."""
    request = await with_history(request, Runs(environment.db))
    async with open_run(environment, "") as context, prepare_review(request, context) as prepared:
        poll = await plan_poll(prepared)
        cost, wait = poll.forecast(prepared)
    seats = []
    for record in poll.records:
        sizes = [request.prompt.size for request in poll.requests if request.record is record]
        seat = record.juror.seat
        seats.append(
            SeatForecast(
                id=seat.id, model=str(seat.route), requests=len(sizes), prompt_bytes=sum(sizes)
            )
        )
    return Forecast(
        mode=prepared.roster.mode,
        change=request.change.label,
        files=coverage.file_reports(prepared, {}),
        seats=tuple(seats),
        requests=len(poll.requests),
        cost_usd=cost,
        wait_seconds=round(wait),
        unseated=prepared.roster.unseated,
        language=environment.settings.language,
        notes=_notes(prepared, poll),
    )


async def _checks(prepared: PreparedReview) -> tuple[list[Finding], list[str]]:
    """Their findings, and what they could not read."""
    masker = prepared.context.models.masker
    found = await run_checks(
        prepared.change, prepared.guidance.rules, prepared.source.excluded, masker
    )
    buried, unsearched = await secrets_in_history(prepared.change)
    return [*found, *buried, *await prepared.related.broken_callers()], unsearched


async def _gate(prepared: PreparedReview) -> GateResult:
    if (given := prepared.request.test_results) is not None:
        return GateResult(suites=given)
    settings = prepared.context.settings
    if not (settings.review.prove or settings.tests.junit):
        return GateResult()
    from codejury.review.proving.gate import run_gate

    failed = [test[0] for f in prepared.request.previous.findings if (test := failed_test(f))]
    first = list(dict.fromkeys([*failed, *prepared.related.covering_tests()]))
    try:
        return await run_gate(prepared.change, prepared.context, first, prepared.lessons.apply)
    except Exception as error:  # the jurors' answers are paid for, and must still be reported
        if not (cause := full_disk(error)):
            raise
        unrun = SuiteReport(name="tests", signal="no_signal", detail=cause, ran=0)
        return GateResult(suites=(unrun,), doubts=("The tests could not run.",))


def _why_no_tests(prepared: PreparedReview) -> str:
    if prepared.request.test_results is not None:
        return ""
    if not prepared.change.head:
        return "No tests ran: the patch came without its project."
    return "No tests ran: they are turned off."


async def _examined(
    prepared: PreparedReview, findings: list[Finding], poll: JuryRound, client: DeliberationClient
) -> ProvingResult:
    """Proof, then deliberation. A ruling clears one claim, so any merged with it gets its own."""

    async def examine(some: list[Finding]) -> ProvingResult:
        proof = await _proof(prepared, some, poll)
        return replace(proof, findings=tuple(await deliberate(prepared, proof.findings, client)))

    first = await examine(findings)
    said = (finding for record in poll.records for finding in record.findings())
    if not (rest := unheard(first.findings, said, prepared.context.settings.review.fail_on)):
        return first
    second = await examine(prepared.lessons.apply(rest))
    by_id = {finding.id: finding for finding in (*first.findings, *second.findings)}
    seats = sorted((*first.seats, *second.seats), key=lambda seat: bool(seat.error))
    return ProvingResult(tuple(by_id.values()), tuple(seats), first.notes + second.notes)


async def _proof(
    prepared: PreparedReview, findings: Sequence[Finding], poll: JuryRound
) -> ProvingResult:
    fail_on = prepared.context.settings.review.fail_on
    if not any(is_worth_an_experiment(f, fail_on) for f in findings):
        return ProvingResult(tuple(findings))
    from codejury.review.proving.proof import prove

    try:
        return await prove(prepared, findings, poll)
    except Exception as error:
        if not (cause := full_disk(error)):
            raise
        return ProvingResult(tuple(findings), notes=(f"Nothing could be proved. {cause}",))


def _merged(prepared: PreparedReview, poll: JuryRound, checked: Sequence[Finding]) -> list[Finding]:
    settings = prepared.context.settings
    floor, fail_on = settings.jury.min_confidence, settings.review.fail_on
    opinions = [
        Opinion(
            record.juror.seat.id,
            tuple(screen_for_checking(f, floor, fail_on) for f in record.findings()),
        )
        for record in poll.records
    ]
    for seat in dict.fromkeys(finding.reported_by[0] for finding in checked):
        opinions.append(Opinion(seat, tuple(f for f in checked if f.reported_by[0] == seat)))
    opinions += on_changed_lines(prepared.request.opinions, prepared.source)
    return merge(opinions, 0)


def _notes(prepared: PreparedReview, poll: JuryRound, *later: str) -> tuple[str, ...]:
    notes, trusted = [*prepared.change.notes, *prepared.roster.notes], prepared.context.trusted
    notes += (
        f"The link {link} was not followed: "
        "it points outside the repository, to a secret file or to itself."
        for link in (sorted(trusted.barred_links) if isinstance(trusted, TrustedTree) else ())
    )
    if isinstance(trusted, TrustedTree) and (names := ", ".join(sorted(trusted.ignored_rules))):
        notes.append(
            f"The rules in {names} were not applied: .reviewignore keeps them from models."
        )
    if any(request.batch.trimmed for request in poll.requests):
        notes.append("The project's rule files were shortened to leave room for the whole diff.")
    advice = [how_to_add_a_model(prepared.context.env)] if prepared.roster.unseated else []
    return (*notes, *later, *advice)
