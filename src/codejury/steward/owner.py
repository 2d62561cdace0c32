"""The owner's switches, which the command line, the dashboard and Telegram share."""

from codejury.domain.errors import UserError
from codejury.domain.stewardship import Item
from codejury.steward import asking
from codejury.steward.chat import MAX_CHARS
from codejury.steward.post import PAUSED, Post


def pause(post: Post, paused: bool) -> None:
    """A tick that is running finishes first."""
    if paused:
        post.facts.set(PAUSED, b"")
    else:
        post.facts.delete(PAUSED)
        post.wake()


def answer(post: Post, id: str, text: str) -> Item:
    item = post.agenda.get(id)
    if item.state != "question":
        raise UserError(f"{item.id} waits for no answer: it is {item.state}.")
    if not text.strip() or len(text) > MAX_CHARS:
        raise UserError(f"An answer must have from 1 to {MAX_CHARS:,} characters.")
    item = asking.reopen(post, item, "", answer=post.mask(text.strip()), judgement="", result="")
    post.wake()
    return item


def retry(post: Post, id: str, *, revert: bool = False) -> Item:
    """Start afresh, also on what was declined. `revert`: by undoing the commit that is to blame."""
    with post.db.transaction(lock="agenda"):
        item = post.agenda.get(id)
        if item.state == "working":
            raise UserError(f"{item.id} is being worked on.")
        if revert and not item.culprit:
            raise UserError(f"{item.id} blames no commit. Only a red branch's item does.")
        if item.action.worker != "ship":  # which keeps the red team's verdict on its diff
            post.agenda.put(item.undoing(item.culprit if revert else ""))
        fresh = {"result": "", "failures": 0, "not_before": 0.0, "delivery": None}
        item = asking.reopen(post, item, "It starts afresh.", **fresh)
    post.wake()
    return item
