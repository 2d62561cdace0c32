"""Taking up our own pull request on a machine that did not build it, such as a CI runner."""

from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.connectors.hosts.base import PullRequest
from codejury.delivery.base_branch import newest_base
from codejury.delivery.posted_text import brief_in
from codejury.delivery_service.actions import masked, require_model, with_tickets
from codejury.delivery_service.source import clone_of, locate
from codejury.domain.deliveries import Delivery, DeliveryJob
from codejury.domain.errors import UserError
from codejury.domain.tickets import Ticket
from codejury.store.deliveries import Deliveries
from codejury.workspace.git import ask_git


async def adopt(context: AppContext, id: str, pull: PullRequest, clone_url: str) -> Delivery:
    """The stored delivery, or else one rebuilt from the branch and the pull request's text."""
    deliveries = Deliveries(context.db)
    if deliveries.exists(id):
        return deliveries.get(id)
    require_model(context)
    source = await locate(context, clone_url, pull.base_branch)
    clone = clone_of(context, source)
    tip = await newest_base(clone, ask_origin=True)
    head = await clone.origin.tip(clone.store, pull.head_branch)
    if head:
        await clone.obtain(head)
    if not (tip and head and (base := await ask_git(clone.store, "merge-base", tip, head))):
        raise UserError(
            f"{pull.head_branch} is gone, or shares no history with {pull.base_branch}."
        )
    brief, closes = brief_in(masked(context, pull.body))
    delivery = Delivery(
        id=id,
        request=brief.replace("\u200b", "") or pull.title,
        brief=brief,
        closes=closes,
        source=source,
        base=base,
        requester=pull.author,
        job=DeliveryJob(number=1, kind="build"),
        status="shipped",
        head=head,
        pushed=head,
        attempts=1,
        pr_url=pull.url,
    )
    delivery = with_tickets(context, delivery, [Ticket(key="", title=pull.title)])
    deliveries.add(delivery)
    return delivery


async def drop_failed_revision(context: AppContext, delivery: Delivery) -> None:
    """Go back to what is pushed, which is all that the pull request's readers have before them."""
    pushed, stopped = delivery.pushed, delivery.status in ("gave_up", "cancelled", "waiting")
    if not (pushed and stopped and (delivery.latest != pushed or delivery.feedback)):
        return
    clone = clone_of(context, delivery.source)
    for commit in (pushed, delivery.base):
        await clone.obtain(commit)
    if clone.workspace(delivery).is_dir() and not await clone.was_edited(delivery):
        await clone.check_out(delivery, pushed)  # or the dropped edits would pass for a person's
    restored = replace(
        delivery,
        base=await ask_git(clone.store, "merge-base", delivery.base, pushed) or delivery.base,
        head=pushed,
        draft=None,
        instructions=delivery.instructions[:-1],
        plan=None if delivery.brief else delivery.plan,  # an adopted one's is for that revision
        feedback="",
        setback="",
        judgement=None,
        tests=(),
        checks=(),
    )
    Deliveries(context.db).change(delivery.id, lambda now: restored if now == delivery else now)
