"""Work that was begun: interrupted deliveries, and comments on the steward's pull requests."""

from msgspec import Struct

from codejury.connectors.hosts.base import Comment, Host, Topic
from codejury.connectors.hosts.markers import is_marked, is_remark, unmark
from codejury.domain.deliveries import Delivery
from codejury.domain.stewardship import UNFINISHED, Item, item_id
from codejury.review.context.listing import clipped
from codejury.steward import pulls
from codejury.steward.asking import decline
from codejury.steward.comments import asks_for_something
from codejury.steward.context import StewardContext, WatchedRepository

_COMMENT_BYTES = 2000
_COMMENTS_AT_ONCE = 10


class _Reply(Struct):
    """What concerns us of a reply that the conversation gave."""

    to: str = ""
    at_limit: bool = False


async def interrupted_runs(steward: StewardContext, watched: WatchedRepository) -> list[Item]:
    """Those of the steward's own items are resumed with the item."""
    held = {item.delivery for item in steward.items() if item.action.worker != "resume"}
    return [
        Item(
            id=item_id("resume", delivery.id, str(delivery.job.number)),
            rung=UNFINISHED,
            title=f"Finish the interrupted delivery: {delivery.title}",
            action=watched.action(worker="resume", target=delivery.id, pushes=_pushes(delivery)),
        )
        for delivery in steward.delivery_service.interrupted()
        if delivery.source.repository == watched.id and delivery.id not in held
    ]


def _pushes(delivery: Delivery) -> bool:
    return delivery.job.kind == "ship" or not (delivery.stewarded or delivery.repairs)


async def own_pulls(steward: StewardContext, watched: WatchedRepository) -> list[Item]:
    """Also notes which have ended. One that was closed unmerged was declined."""
    items = []
    if opened := pulls.open_pulls(steward, watched.id):
        async with watched.clone.origin.host() as host:
            for delivery in opened if host else ():
                assert host
                pull = await host.pull(pulls.number_of(delivery))
                if pull.state != "open":
                    _note_end(steward, delivery, pull.state)
                elif comments := await _unanswered(steward, host, pull.topic, delivery):
                    items.append(_revision(watched, delivery, comments))
    return items


def _note_end(steward: StewardContext, delivery: Delivery, state: str) -> None:
    steward.facts.set(pulls.ENDED + delivery.id, state.encode())
    if state == "closed":
        for item in steward.agenda.having("done"):
            if item.delivery == delivery.id:
                decline(steward, item.id, f"{delivery.pr_url} was closed without merging.")


async def _unanswered(
    steward: StewardContext, host: Host, topic: Topic, delivery: Delivery
) -> list[Comment]:
    """Only those who may push can steer a branch."""
    refused = (item.action.text for item in steward.agenda.having("declined", "failed"))
    handled = "\n".join([*delivery.instructions, *refused])
    comments = await host.comments(topic)
    me = await host.me()
    replies = (unmark(comment, _Reply) for comment in comments if is_marked(comment, me, "reply"))
    answered = {reply.to for reply in replies if reply and not reply.at_limit}
    fresh = [
        comment
        for comment in comments
        if is_remark(comment) and comment.id not in answered
        if _mark(delivery, comment) not in handled
    ]
    writers = {name for name in {c.author for c in fresh} if await host.can_write(name)}
    repository = delivery.source.repository
    return [
        comment
        for comment in fresh
        if comment.author in writers and await asks_for_something(steward, comment, repository)
    ][:_COMMENTS_AT_ONCE]


def _revision(watched: WatchedRepository, delivery: Delivery, comments: list[Comment]) -> Item:
    quoted = (
        f"{_mark(delivery, c)} {c.author}{f' on {c.path}:{c.line}' if c.path else ''}: "
        + clipped(c.body, _COMMENT_BYTES)
        for c in comments
    )
    text = "\n\n".join(["Address these comments on the pull request.", *quoted])
    return Item(
        id=item_id("comments", delivery.id, comments[0].id),
        rung=UNFINISHED,
        title=f"Answer the comments on {delivery.pr_url}",
        action=watched.action(worker="revise", target=delivery.id, text=text),
    )


def _mark(delivery: Delivery, comment: Comment) -> str:
    return f"[comment {pulls.number_of(delivery)}.{comment.id}]"
