"""Asking the owner's leave: the exact action goes into the inbox, and a yes is good for it once."""

from typing import Any

import msgspec
from msgspec.structs import replace

from codejury.domain.errors import UserError
from codejury.domain.stewardship import Action, Item
from codejury.review.casefile.listing import clipped
from codejury.steward.permissions import class_of
from codejury.steward.post import Post
from codejury.steward.roles import describe
from codejury.store.approvals import Approval, Approvals

KIND = "steward"  # of approval
_SHOWN_BYTES = 2000


def ask_leave(post: Post, item: Item) -> Item:
    heading = f"{item.title} [{class_of(item.action, post.settings)}]"
    title = f"{heading} {describe(item.action)}"
    with post.db.transaction(lock="agenda"):
        approval = Approvals(post.db).ask(
            KIND, item.id, title, item.action, repository=item.action.repository
        )
        item = post.agenda.put(replace(item, state="asked", approval=approval.id))
        text = item.action.text if item.action.text != item.title else ""
        account = item.result or describe(item.action)
        words = (f"May I? {heading}", clipped(text, _SHOWN_BYTES), item.judgement, account)
        post.tell("\n\n".join(filter(None, words)), approval.id)
    return item


async def decide(post: Post, approval: Approval, approve: bool, *, by: str, note: str = "") -> Item:
    """Record the answer. An item that comes back `approved` is due to run."""
    if approve and approval.status == "pending":
        await expire_if_moved(post, post.agenda.get(approval.subject))
    with post.db.transaction(lock="agenda"):
        Approvals(post.db).decide(approval.id, approve, by=by, note=note)
        if not approve:
            return decline(post, approval.subject, f"Declined by {by}. {note}")
        action = msgspec.convert(approval.payload, Action)
        item = post.agenda.change(approval.subject, state="approved", action=action, leave=True)
    post.wake()
    return item


def decline(post: Post, id: str, why: str) -> Item:
    with post.db.transaction(lock="agenda"):
        item = post.agenda.get(id)
        if item.state == "working":
            raise UserError(f"{item.id} is being worked on. Decline it when that has ended.")
        withdraw(post, item, "It was declined.")
        return post.agenda.change(id, state="declined", leave=False, result=post.mask(why).strip())


async def expire_if_moved(post: Post, item: Item) -> bool:
    base = item.action.base
    if base is None or base == (await post.ward(item.action.place)).tip:
        return False
    reopen(post, item, f"Its base has moved from {base[:12]}; the next tick asks again.")
    return True


def reopen(post: Post, item: Item, why: str, **changes: Any) -> Item:
    """Whatever leave it had or had asked for is void."""
    with post.db.transaction(lock="agenda"):
        withdraw(post, item, why)
        return post.agenda.change(item.id, state="open", approval=None, leave=False, **changes)


def withdraw(post: Post, item: Item, why: str) -> None:
    if item.approval:
        Approvals(post.db).expire(item.approval, why)
