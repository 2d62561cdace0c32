"""QA and the jury, side by side, and what becomes of their objections."""

import asyncio
import hashlib
from collections.abc import Sequence

from msgspec import convert
from msgspec.structs import replace

from codejury.delivery import fast_path
from codejury.delivery.briefing import (
    bullets,
    callers_text,
    findings_text,
    sections,
    verification_text,
    work_order,
)
from codejury.delivery.callers import changed_with_callers
from codejury.delivery.context import DeliveryContext, GiveUp
from codejury.delivery.conventions import contribution_rules, conventions
from codejury.delivery.describing import (
    ChangeAccount,
    described,
    masked_code,
    masked_diff,
    template_section,
)
from codejury.delivery.environments import environment_of
from codejury.delivery.reading import lookups
from codejury.delivery.testing import finish_tests
from codejury.domain.change import Change
from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding, at_least
from codejury.domain.memory import Memory
from codejury.domain.report import Report
from codejury.languages.paths import supports_tests
from codejury.models import prompts
from codejury.models.types import Forfeit, Prompt
from codejury.review.context.batching import diff_in_parts
from codejury.review.engine import review
from codejury.review.jury.replies import Findings
from codejury.review.proving.evidence import tests_line
from codejury.review.request import PreviousReview, ReviewRequest, RunOptions
from codejury.review.run import RunContext
from codejury.store.runs import Runs

CONFIDENT = 0.7  # a juror's warning this sure goes back to Dev, once; so does any of QA's
_CONVENTION_BYTES = 2000
_UNREVIEWED = "No model reviewed this change: it is small, and the project's tests are green."


class _Checked(Findings):
    """Read as a juror's reply is, so that no refusal passes and no finding is lost."""

    checks: list[str] | None = None
    subject: str | None = None
    summary: str | None = None
    template: str | None = None


async def judge(delivery: Delivery, context: DeliveryContext) -> Delivery:
    context = replace(context, installed=await environment_of(delivery, context))
    async with context.change(delivery, delivery.tip) as change:
        if not change.files:
            raise GiveUp(
                "Dev's edits cancel each other out: the branch does not differ from its base."
            )
        may_skip = context.settings.delivery.fast_path_enabled and not delivery.stewarded
        if may_skip and delivery.more_tests and await fast_path.qualifies(delivery, change):
            delivery = await finish_tests(delivery, context)
            if delivery.feedback:
                return delivery
        if may_skip and await fast_path.qualifies(delivery, change):
            checked = await _jury(delivery, change, _without_models(context))
            if checked.verdict == "ACCEPT" and not _standing(checked):
                passed = Judgement(commit=delivery.tip, outcome="fast_path", reason=_UNREVIEWED)
                diff: str | None = await masked_diff(change, context)
                return await described(replace(delivery, judgement=passed), context, diff, None)
        async with asyncio.TaskGroup() as group:
            qa = group.create_task(_qa(delivery, change, context))
            jury = group.create_task(_jury(delivery, change, context))
            tests = group.create_task(finish_tests(delivery, context))
        (concerns, account), tested = qa.result(), tests.result()
        delivery = _weigh(tested, concerns, jury.result(), context)
        if not delivery.cleared:
            return delivery
        diff = None if account else await masked_diff(change, context)
    return await described(delivery, context, diff, account)


def _weigh(
    delivery: Delivery, qa: Sequence[Finding] | Forfeit, report: Report, context: DeliveryContext
) -> Delivery:
    concerns = () if isinstance(qa, Forfeit) else tuple(qa)
    failures = delivery.feedback  # of the tests that ran meanwhile
    standing = _standing(report)
    objections = [f for f in concerns if at_least(f.severity, "CRITICAL")]
    objections += [f for f in standing if f.status == "blocking"]
    found = "has concerns that do not block" if concerns else "found every criterion met"
    # The jury counted the tests before the distant ones had ended.
    verdict = report.reason.removesuffix(tests_line(report.tests)).strip()
    judgement = Judgement(
        commit=delivery.tip,
        outcome="accepted",
        reason=f"QA {found}. The jury: {verdict} {tests_line(delivery.tests)}".strip(),
        findings=(*concerns, *standing),
        review=report.run,
    )
    if objections or failures:
        reason = "; ".join(dict.fromkeys(finding.title for finding in objections))
        judgement = replace(judgement, outcome="rejected", reason=reason or "its tests do not pass")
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
    may_warn = (
        not delivery.warned and delivery.revisions < context.settings.delivery.max_revision_rounds
    )
    sure = [*concerns, *(f for f in standing if f.confidence >= CONFIDENT and not f.intended)]
    warnings = [f for f in sure if may_warn and f.severity == "WARNING" and f not in objections]
    feedback = findings_text([*objections, *warnings])
    dissent = feedback and prompts.load(__package__, "dissent", findings=feedback)
    return replace(
        delivery,
        judgement=judgement,
        warned=delivery.warned or bool(warnings),
        feedback="\n\n".join(filter(None, [failures, dissent])),
    )


def _standing(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.status != "dismissed"]


def _without_models(context: RunContext) -> RunContext:
    settings = context.settings
    jury = replace(settings.jury, enabled=True, mode="checks")
    return replace(
        context, settings=replace(settings, jury=jury, review=replace(settings.review, prove=False))
    )


def _previous(delivery: Delivery, context: RunContext) -> PreviousReview:
    """The jury's own findings, which have ids as QA's do not."""
    judged = delivery.judgement
    report = Runs(context.db).result(judged.review, Report) if judged and judged.review else None
    return PreviousReview(
        findings=tuple(finding for finding in (judged.findings if judged else ()) if finding.id),
        memory=report.memory if report else Memory(),
        answered=True,
    )


async def _jury(delivery: Delivery, change: Change, context: RunContext) -> Report:
    """An ordinary review, recorded as a run under the delivery's."""
    trimmed = [
        f.base_path for f in change.files if supports_tests(f.base_path) and any(f.removed())
    ]
    background = sections(
        ("The plan", delivery.plan.summary if delivery.plan else ""),
        ("Conventions", await contribution_rules(context.trusted, _CONVENTION_BYTES // 2)),
        ("Tests and checks", verification_text(delivery)),
        ("Alert: lines of existing tests were removed in", bullets(trimmed)),
    )
    background = f"{work_order(delivery)}\n\n{background}"
    request = ReviewRequest(
        replace(
            change, description=delivery.title, background=background, written_by=delivery.writer
        ),
        previous=_previous(delivery, context),
        test_results=delivery.tests,
    )
    name = f"{delivery.id} {delivery.tip} {context.settings.jury.mode}"
    options = RunOptions(
        id=hashlib.sha256(name.encode()).hexdigest()[:12],
        parent=delivery.id,
        ticket=delivery.ticket_keys,
        share_answers=False,
    )
    return await review(request, context, options)


async def _qa(
    delivery: Delivery, change: Change, context: DeliveryContext
) -> tuple[list[Finding] | Forfeit, ChangeAccount | None]:
    """Its findings, and its account of the change if it read the whole in one request."""
    seat, tree = await context.seat("qa"), await context.clone.tree(delivery.tip)
    source, excluded = await masked_code(change, context)
    paths = [file.path for file in change.files]
    async with context.knowledge(delivery.tip) as knowledge:
        changed = await changed_with_callers(knowledge, change)
    background = sections(
        ("The project's conventions", await conventions(context, paths, _CONVENTION_BYTES)),
        await template_section(context),
        ("Callers of what changed", callers_text(changed)),
        ("Tests and checks", verification_text(delivery)),
        ("Changed too, but not shown", bullets(excluded)),
    )
    prompt = Prompt(prompts.load(__package__, "qa"), f"{work_order(delivery)}\n\n{background}")
    room = (context.models.budget(seat) - prompt.size) * 3 // 4
    parts = diff_in_parts(source, room)
    brief = prompts.load(__package__, "qa-part") if len(parts) > 1 else ""
    async with context.knowledge(delivery.tip) as knowledge:
        answers = await asyncio.gather(
            *(
                context.models.ask(
                    seat,
                    Prompt(prompt.system, f"{prompt.shared}\n\n# The change\n{part}", brief),
                    _Checked,
                    stage="qa",
                    tools=lookups(knowledge, tree, context.models.masker),
                    max_lookups=context.settings.jury.tool_calls,
                    tree=change.head,
                    ticket=delivery.ticket_keys,
                )
                for part in parts
            )
        )
    findings, account = [], None
    for answer in answers:
        if isinstance(answer, Forfeit):
            return answer, None
        if len(parts) == 1:
            account = convert(answer.value, ChangeAccount, from_attributes=True)
        findings += [claim.finding(seat.id) for claim in answer.value.findings]
    # A doubt about a criterion blocks nothing, but the pull request must not hide it.
    floor = context.settings.jury.min_confidence
    return [
        f if f.confidence >= floor else replace(f, severity="WARNING")
        for f in findings
        if f.confidence >= floor or at_least(f.severity, "CRITICAL")
    ], account
