"""QA and the jury, side by side, and what becomes of their objections."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery import fast_path
from codejury.delivery.briefing import (
    bullets,
    callers_text,
    findings_text,
    sections,
    tests_text,
    work_order,
)
from codejury.delivery.testing import environment_of
from codejury.delivery.workshop import GiveUp, Workshop
from codejury.domain.change import Change, FileChange
from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding, at_least
from codejury.domain.report import Report
from codejury.knowledge.tools import lookup_tools
from codejury.models import prompts
from codejury.models.asking import Models
from codejury.models.types import Forfeit, Prompt
from codejury.review.casefile.exclusions import exclusions
from codejury.review.casefile.listing import render_change
from codejury.review.casefile.source import Source
from codejury.review.court import Court, Extras
from codejury.review.engine import review
from codejury.review.jury.replies import JurorFinding, require_grades
from codejury.store.runs import Runs
from codejury.workspace.gate.layout import supports_tests

CONFIDENT = 0.7  # a warning this sure goes back to Dev, once
_UNREVIEWED = "No model reviewed this change: it is small, and the project's tests are green."


class _Checked(Struct, kw_only=True):
    checks: list[str] | None = None
    findings: list[JurorFinding]

    def __post_init__(self) -> None:
        require_grades(self.findings)


async def judge(delivery: Delivery, shop: Workshop) -> Delivery:
    court = replace(shop.court, environment=await environment_of(delivery, shop))
    async with shop.change(delivery, delivery.tip) as change:
        if not change.files:
            raise GiveUp(
                "Dev's edits have cancelled out: the branch does not differ from its base."
            )
        may_skip = shop.settings.fast_path_enabled and not delivery.stewarded
        if may_skip and await fast_path.qualifies(delivery, change):
            checked = await _jury(delivery, change, _without_models(court))
            if checked.verdict == "ACCEPT" and not _standing(checked):
                passed = Judgement(commit=delivery.tip, outcome="fast_path", reason=_UNREVIEWED)
                return replace(delivery, judgement=passed)
        async with asyncio.TaskGroup() as group:
            qa = group.create_task(_qa(delivery, change, shop))
            jury = group.create_task(_jury(delivery, change, court))
    return _weigh(delivery, qa.result(), jury.result(), shop)


def _weigh(
    delivery: Delivery, qa: Sequence[Finding] | Forfeit, report: Report, shop: Workshop
) -> Delivery:
    concerns = () if isinstance(qa, Forfeit) else tuple(qa)
    standing = _standing(report)
    objections = [f for f in concerns if at_least(f.severity, "CRITICAL")]
    objections += [f for f in standing if f.status == "blocking"]
    found = "has concerns that do not block" if concerns else "found every criterion met"
    judgement = Judgement(
        commit=delivery.tip,
        outcome="accepted",
        reason=f"QA {found}. The jury: {report.reason}",
        findings=(*concerns, *standing),
        review=report.run,
    )
    if objections:
        reason = "; ".join(dict.fromkeys(finding.title for finding in objections))
        judgement = replace(judgement, outcome="rejected", reason=reason)
    elif isinstance(qa, Forfeit) or report.verdict != "ACCEPT":
        reason = f"QA gave no answer: {qa.reason}" if isinstance(qa, Forfeit) else report.reason
        faults = dict.fromkeys(f"{seat.id}: {seat.error}" for seat in report.seats if seat.error)
        said = " ".join(f"{text.rstrip('.')}." for text in (reason, *faults))
        judgement = replace(judgement, outcome="inconclusive", reason=said)
        raise GiveUp(
            f"The review was inconclusive, so nothing ships. {judgement.reason} The branch is "
            f"kept: `codejury build {delivery.id}` has it reviewed again.",
            replace(delivery, judgement=judgement),
        )
    may_warn = not delivery.warned and delivery.revisions < shop.settings.max_revision_rounds
    warnings = [
        f
        for f in standing
        if may_warn
        and f.severity == "WARNING"
        and f.confidence >= CONFIDENT
        and f not in objections
    ]
    feedback = findings_text([*objections, *warnings])
    return replace(
        delivery,
        judgement=judgement,
        warned=delivery.warned or bool(warnings),
        feedback=feedback and prompts.load(__package__, "dissent", findings=feedback),
    )


def _standing(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.status != "dismissed"]


def _without_models(court: Court) -> Court:
    settings = court.settings
    jury = replace(settings.jury, enabled=True, mode="checks")
    return replace(
        court, settings=replace(settings, jury=jury, review=replace(settings.review, prove=False))
    )


async def _jury(delivery: Delivery, change: Change, court: Court) -> Report:
    """An ordinary review, recorded as a run under the delivery's."""
    runs = Runs(court.db)
    name = f"{delivery.id} {delivery.tip} {court.settings.jury.mode}"
    run = hashlib.sha256(name.encode()).hexdigest()[:12]
    runs.start(
        "review", change.label, delivery.source.repository, delivery.branch, delivery.id, run
    )
    trimmed = [
        f.base_path for f in change.files if supports_tests(f.base_path) and any(f.removed())
    ]
    context = sections(
        ("The plan", delivery.plan.summary if delivery.plan else ""),
        ("Tests", tests_text(delivery.tests)),
        ("Alert: lines of existing tests were removed in", bullets(trimmed)),
    )
    earlier = delivery.judgement.findings if delivery.judgement else ()
    extras = Extras(
        earlier=tuple(finding for finding in earlier if finding.id),
        contested=True,
        avoid_vendor=delivery.writer,
        context=f"{work_order(delivery)}\n\n{context}",
        run_gate=False,
    )
    try:
        async with Models(
            court.settings,
            court.env,
            court.db,
            run=run,
            emit=court.emit,
            max_cost=court.settings.review.max_cost,
            scope_to_run=True,
            ticket=delivery.ticket_keys,
        ) as models:
            report = await review(change, replace(court, run=run, models=models), extras)
    except BaseException:
        runs.finish(run, "interrupted")
        raise
    runs.finish(run, "done", replace(report, tests=delivery.tests))
    return report


async def _qa(delivery: Delivery, change: Change, shop: Workshop) -> list[Finding] | Forfeit:
    court, seat = shop.court, await shop.seat("qa")
    excluded = await exclusions(change, court.trusted, court.settings)
    source = Source(change, excluded, court.models.masker)
    await source.load()
    background = sections(
        ("Callers of what changed", callers_text(delivery.plan)),
        ("Tests", tests_text(delivery.tests)),
        ("Changed too, but not shown", bullets(excluded)),
    )
    prompt = Prompt(prompts.load(__package__, "qa"), f"{work_order(delivery)}\n\n{background}")
    room = (court.models.budget(seat) - prompt.size) * 3 // 4
    parts = list(_parts(change, list(source.files.values()), room))
    brief = prompts.load(__package__, "qa-part") if len(parts) > 1 else ""
    async with shop.knowledge(delivery.tip) as knowledge:
        answers = await asyncio.gather(
            *(
                court.models.ask(
                    seat,
                    Prompt(prompt.system, f"{prompt.shared}\n\n# The change\n{part}", brief),
                    _Checked,
                    stage="qa",
                    tools=lookup_tools(knowledge),
                    max_lookups=court.settings.jury.tool_calls,
                    tree=change.head,
                    ticket=delivery.ticket_keys,
                )
                for part in parts
            )
        )
    findings = []
    for answer in answers:
        if isinstance(answer, Forfeit):
            return answer
        findings += [claim.finding(seat.id) for claim in answer.value.findings]
    # A doubt about a criterion sends nothing back, but the pull request must not hide it.
    floor = court.settings.jury.min_confidence
    return [
        f if f.confidence >= floor else replace(f, severity="WARNING")
        for f in findings
        if f.confidence >= floor or at_least(f.severity, "CRITICAL")
    ]


def _parts(change: Change, files: Sequence[FileChange], room: int) -> Iterator[str]:
    """The diff in pieces that fit, cut between lines. None of it is left out."""
    part: list[str] = []
    used = 0
    for file in files:
        heading, *lines = render_change(replace(change, files=(file,))).split("\n")
        for line in (heading, *lines):
            size = len(line.encode(errors="replace")) + 1
            if part and used + size > room:
                yield "\n".join(part)
                part, used = ([] if line is heading else [heading]), len(heading)
            part.append(line)
            used += size
    yield "\n".join(part)
