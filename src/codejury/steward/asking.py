"""Asking the owner's permission: the exact action goes into the inbox, and runs once."""

from typing import Any

import msgspec
from msgspec.structs import replace

from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.stewardship import Action, Item
from codejury.review.context.listing import clipped
from codejury.steward.context import StewardContext
from codejury.steward.permissions import class_of
from codejury.steward.roles import describe
from codejury.store.approvals import Approval, Approvals
from codejury.store.deliveries import Deliveries

# Kinds of approval: permission to act, a question, and a finished fix that nobody has pushed.
KIND, QUESTION, SHIP = "steward", "question", "ship"
_SHOWN_BYTES = 2000


def ask_permission(steward: StewardContext, item: Item) -> Item:
    heading = f"{item.title} [{class_of(item.action, steward.settings)}]"
    title = f"{heading} {describe(item.action)}"
    with steward.db.transaction(lock="agenda"):
        approval = Approvals(steward.db).ask(
            KIND, item.id, title, item.action, repository=item.action.repository
        )
        item = steward.agenda.put(replace(item, state="asked", approval=approval.id))
        text = item.action.text if item.action.text != item.title else ""
        account = item.result or describe(item.action)
        words = (f"May I? {heading}", clipped(text, _SHOWN_BYTES), item.judgement, account)
        steward.tell("\n\n".join(filter(None, words)), approval.id)
    return item


def ask_question(steward: StewardContext, item: Item) -> Item:
    """The note that comes with a yes is the answer."""
    payload = {"question": item.question, "to_answer": "Approve, with your answer as the note."}
    with steward.db.transaction(lock="agenda"):
        approval = Approvals(steward.db).ask(
            QUESTION,
            item.id,
            f"{item.title}: {item.question}",
            payload,
            repository=item.action.repository,
        )
        return steward.agenda.put(
            replace(item, state="question", result=item.question, approval=approval.id)
        )


def offer_to_ship(steward: StewardContext, item: Item, delivery: Delivery, why: str) -> str | None:
    """Returns the approval. A repository with no origin has nowhere to push to."""
    if not delivery.source.origin:
        return None
    payload = {"commit": delivery.tip, "item": item.id, "not_pushed_because": why}
    title, repository = f"Push the fix for: {item.title}", delivery.source.repository
    with steward.db.transaction(lock="agenda"):
        asked = Approvals(steward.db).ask(SHIP, delivery.id, title, payload, repository=repository)
        Deliveries(steward.db).change(delivery.id, lambda now: replace(now, approval=asked.id))
    return asked.id


async def decide(
    steward: StewardContext, approval: Approval, approve: bool, *, by: str, note: str = ""
) -> Item:
    """Record the answer. An item that comes back `approved` is due to run."""
    if approve and approval.status == "pending":
        await expire_if_moved(steward, steward.agenda.get(approval.subject))
    with steward.db.transaction(lock="agenda"):
        Approvals(steward.db).decide(approval.id, approve, by=by, note=note)
        if not approve:
            return decline(steward, approval.subject, f"Declined by {by}. {note}")
        action = msgspec.convert(approval.payload, Action)
        item = steward.agenda.change(
            approval.subject, state="approved", action=action, permitted=True
        )
    steward.wake()
    return item


def decline(steward: StewardContext, id: str, why: str) -> Item:
    with steward.db.transaction(lock="agenda"):
        item = steward.agenda.get(id)
        if item.state == "working":
            raise UserError(f"{item.id} is being worked on. Decline it when that has ended.")
        withdraw(steward, item, "It was declined.")
        return steward.agenda.change(
            id, state="declined", permitted=False, result=steward.mask(why).strip()
        )


async def expire_if_moved(steward: StewardContext, item: Item) -> bool:
    base = item.action.base
    if base is None or base == (await steward.watched(item.action.place)).tip:
        return False
    reopen(steward, item, f"Its base has moved from {base[:12]}; the next tick asks again.")
    return True


def reopen(steward: StewardContext, item: Item, why: str, **changes: Any) -> Item:
    """Whatever approval it had or had asked for is void."""
    with steward.db.transaction(lock="agenda"):
        withdraw(steward, item, why)
        return steward.agenda.change(
            item.id, state="open", approval=None, permitted=False, **changes
        )


def withdraw(steward: StewardContext, item: Item, why: str) -> None:
    if item.approval:
        Approvals(steward.db).expire(item.approval, why)
