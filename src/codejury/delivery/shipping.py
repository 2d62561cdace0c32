"""Push a cleared change and open its pull request. Every step here is safe to repeat."""

from msgspec.structs import replace

from codejury.connectors.hosts.base import Host, PullRequest
from codejury.delivery.base_branch import check_base
from codejury.delivery.checklist import with_ticks_kept
from codejury.delivery.context import DeliveryContext, GiveUp
from codejury.delivery.posted_text import added_below
from codejury.delivery.pull_request import Proposal, proposal
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.store.spend import Ledger


def is_live(delivery: Delivery, context: DeliveryContext) -> bool:
    """`codejury ship` is a person's explicit wish, so it overrides `DEMO_MODE`."""
    held = (
        delivery.stewarded or delivery.job.kind == "repair" or context.settings.delivery.demo_mode
    )
    return delivery.job.kind == "ship" or not held


async def push(delivery: Delivery, context: DeliveryContext) -> Delivery:
    if not delivery.cleared:
        raise GiveUp("This commit has not passed review, so it is not pushed.")
    live = is_live(delivery, context)
    try:
        delivery = await check_base(delivery, context, ask_origin=live)
        if live:
            await context.clone.origin.push(context.clone.store, delivery.tip, delivery.branch)
    except UserError as error:
        raise _unshipped(delivery, "The branch could not be pushed", error) from None
    return replace(delivery, pushed=delivery.tip) if live else delivery


async def open_pull_request(delivery: Delivery, context: DeliveryContext) -> Delivery:
    if not (
        is_live(delivery, context) and context.settings.delivery.open_real_pr and delivery.judgement
    ):
        return delivery
    text = proposal(delivery, delivery.judgement, Ledger(context.db).total(delivery.id))
    try:
        async with context.clone.origin.host() as host:
            if host is None:
                return context.noted(delivery, "The remote `origin` is not on a configured host.")
            pull = (delivery.pr_url and await _updated(host, delivery, text)) or await host.propose(
                branch=delivery.branch,
                base=delivery.source.branch,
                title=text.title,
                body=text.body,
                draft=text.draft,
            )
    except UserError as error:
        raise _unshipped(delivery, "The branch is pushed, but has no pull request", error) from None
    return replace(delivery, pr_url=pull.url)


async def _updated(host: Host, delivery: Delivery, text: Proposal) -> PullRequest | None:
    """Its title, a person's ticks and what was added below our text stay as they are."""
    for listed in await host.open_pulls():
        if listed.head_branch == delivery.branch and not listed.from_fork:
            pull = await host.pull(listed.number)  # a list may hold only the start of its text
            body = f"{with_ticks_kept(text.body, pull.body)}\n\n{added_below(pull.body)}".strip()
            await host.edit_pull(pull.number, title=pull.title, body=body)
            return pull
    return None


async def finish(delivery: Delivery, context: DeliveryContext) -> Delivery:
    if not is_live(delivery, context):
        why = "the steward's checks come first" if delivery.stewarded else "DEMO_MODE"
        message = f"Nothing was pushed ({why}). `codejury ship {delivery.id}` opens this."
        return replace(delivery, status="dry_run", message=message)
    pushed = f"Pushed {delivery.branch}. No pull request was opened."
    return replace(delivery, status="shipped", message=delivery.pr_url or pushed)


def _unshipped(delivery: Delivery, what: str, error: UserError) -> GiveUp:
    again = f"The reviewed change is kept: `codejury ship {delivery.id}` tries again."
    return GiveUp(f"{what}: {error}\n{again}")
