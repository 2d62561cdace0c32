"""The owner's switches, which the command line, the dashboard and Telegram share."""

from codejury.domain.errors import UserError
from codejury.domain.stewardship import Item
from codejury.steward import asking
from codejury.steward.chat import MAX_CHARS
from codejury.steward.context import PAUSED, StewardContext
from codejury.store.approvals import Approvals
from codejury.store.audit import AuditLog


def pause(steward: StewardContext, paused: bool) -> None:
    """A tick that is running finishes first."""
    if paused:
        steward.facts.set(PAUSED, b"")
    else:
        steward.facts.delete(PAUSED)
        steward.wake()


def tick_now(steward: StewardContext) -> None:
    """It never undoes a pause, which may be someone else's."""
    if steward.paused:
        raise UserError("The steward has been paused. Resume it first.")
    steward.wake()


def answer(steward: StewardContext, id: str, text: str, *, by: str = "owner") -> Item:
    item = steward.agenda.get(id)
    if item.state != "question":
        raise UserError(f"{item.id} is not waiting for an answer: it is {item.state}.")
    if not text.strip() or len(text) > MAX_CHARS:
        raise UserError(f"An answer must have from 1 to {MAX_CHARS:,} characters.")
    text = steward.mask(text.strip())
    with steward.db.transaction(lock="agenda"):
        if item.approval:
            Approvals(steward.db).decide(item.approval, True, by=by, note=text)
        item = asking.reopen(steward, item, "", answer=text, judgement="", result="")
    steward.wake()
    return item


def decline(steward: StewardContext, id: str, *, by: str) -> Item:
    with steward.db.transaction(lock="agenda"):
        return _audited(steward, by, "Declined", asking.decline(steward, id, f"Declined by {by}."))


def retry(steward: StewardContext, id: str, *, by: str, revert: bool = False) -> Item:
    """Start afresh, also on what was declined. `revert`: by undoing the commit that is to blame."""
    with steward.db.transaction(lock="agenda"):
        item = steward.agenda.get(id)
        if item.state == "working":
            raise UserError(f"{item.id} is being worked on.")
        if revert and not item.culprit:
            raise UserError(
                f"{item.id} has no commit to revert. Only an item about a failing branch has one."
            )
        if item.state == "declined":
            _audited(steward, by, "Restored", item)
        if item.action.worker != "ship":  # which keeps the red team's verdict on its diff
            steward.agenda.put(item.undoing(item.culprit if revert else ""))
        fresh = {"result": "", "failures": 0, "not_before": 0.0, "delivery": None}
        item = asking.reopen(steward, item, "It starts afresh.", **fresh)
    steward.wake()
    return item


def _audited(steward: StewardContext, by: str, deed: str, item: Item) -> Item:
    AuditLog(steward.db).add(
        by, "approval", item.id, f"{deed}: {item.title}", item.action.repository
    )
    return item
