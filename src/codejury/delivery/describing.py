"""The account of a change that passed, written from its final diff, and its commit."""

import sys

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import bullets, sections, verification_text
from codejury.delivery.checklist import with_true_boxes
from codejury.delivery.claims import template_without_claims, without_claims
from codejury.delivery.commit_messages import commit_message, revision_subject
from codejury.delivery.context import DeliveryContext
from codejury.delivery.conventions import pull_request_template
from codejury.domain.change import Change
from codejury.domain.deliveries import Delivery
from codejury.models import prompts
from codejury.models.types import Forfeit, Prompt
from codejury.review.context.batching import diff_in_parts
from codejury.review.context.exclusions import exclusions
from codejury.review.context.listing import clipped
from codejury.review.context.source import MaskedCode

SUMMARY_BYTES = 2000
_SUBJECT_CHARS = 120
_FILLED_BYTES = 8000
_DIFF_BYTES = 24_000


class ChangeAccount(Struct, kw_only=True):
    subject: str | None = None
    summary: str | None = None
    template: str | None = None  # the project's, filled in

    @property
    def first_line(self) -> str:
        return without_claims(" ".join((self.subject or "").split())).rstrip(".")[:_SUBJECT_CHARS]

    @property
    def body(self) -> str:
        return clipped((self.summary or "").strip(), SUMMARY_BYTES)


async def masked_code(change: Change, context: DeliveryContext) -> tuple[MaskedCode, list[str]]:
    excluded = await exclusions(change, context.trusted, context.settings)
    source = MaskedCode(change, excluded, context.models.masker)
    await source.load()
    return source, list(excluded)


async def masked_diff(change: Change, context: DeliveryContext) -> str:
    return "\n".join(diff_in_parts((await masked_code(change, context))[0], sys.maxsize))


async def template_section(context: DeliveryContext) -> tuple[str, str]:
    template = await pull_request_template(context.trusted)
    asked = template and prompts.load(__package__, "template", template=template)
    return "The pull-request template", asked


async def described(
    delivery: Delivery, context: DeliveryContext, diff: str | None, account: ChangeAccount | None
) -> Delivery:
    """`account` is QA's, where it read the whole diff. Dev's stands only if it made one answer."""
    template = await template_section(context)
    untitled = len(delivery.approved) > 1 and not delivery.subject
    if account is None and diff is not None and (template[1] or untitled or not delivery.summary):
        titles = bullets(ticket.title for ticket in delivery.approved)
        checked = ("What was checked", verification_text(delivery))
        account = await _ask(context, diff, ("What was wanted", titles), checked, template)
    account = account or ChangeAccount()
    subject = account.first_line if untitled else delivery.subject
    delivery = replace(delivery, subject=subject, summary=account.body or delivery.summary)
    filled = clipped((account.template or "").strip(), _FILLED_BYTES) if template[1] else ""
    filled = template_without_claims(filled, await pull_request_template(context.trusted))
    async with context.change(delivery, delivery.tip) as change:
        filled = with_true_boxes(filled, delivery, [file.path for file in change.files])
    return await _recommitted(replace(delivery, template=filled), context)


async def _revision_message(delivery: Delivery, context: DeliveryContext, start: str) -> str:
    async with context.change(replace(delivery, base=start), delivery.tip) as change:
        diff = await masked_diff(change, context)
    asked = clipped("".join(delivery.instructions[-1:]), SUMMARY_BYTES) or delivery.title
    account = await _ask(context, diff, ("What was wanted", asked)) or ChangeAccount()
    return commit_message(delivery, account.first_line or revision_subject(delivery), account.body)


async def _ask(
    context: DeliveryContext, diff: str, *background: tuple[str, str]
) -> ChangeAccount | None:
    seat = replace(await context.seat("knowledge"), id="describe")
    case = sections(
        *background,
        ("The change", clipped(diff, min(_DIFF_BYTES, context.models.budget(seat) // 2))),
    )
    prompt = Prompt(prompts.load(__package__, "describe"), case)
    answer = await context.models.ask(seat, prompt, ChangeAccount, stage="describe", repair=False)
    return None if isinstance(answer, Forfeit) else answer.value


async def _recommitted(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """This job's attempts become one commit. Nobody has seen them, and the tree is the same."""
    start, clone = delivery.job_start, context.clone
    if not (start and delivery.judgement) or start == delivery.tip:
        return delivery
    if not await clone.contains(delivery.tip, start):  # rewritten, to drop a secret
        return delivery
    if start == delivery.base:
        message = commit_message(delivery, delivery.title, delivery.summary)
    else:
        message = await _revision_message(delivery, context, start)
    head = await clone.commit((await clone.tree(delivery.tip)).id, [start], message, delivery.id)
    return replace(delivery, head=head, judgement=replace(delivery.judgement, commit=head))
