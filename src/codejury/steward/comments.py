"""Whether a comment on the steward's pull request asks for anything."""

import re

from msgspec import Struct

from codejury.connectors.hosts.base import Comment
from codejury.domain.stewardship import item_id
from codejury.models.routing import Router
from codejury.models.types import Forfeit
from codejury.review.context.listing import clipped
from codejury.steward.budget import left_today, open_models
from codejury.steward.context import StewardContext
from codejury.steward.roles import consult

_READ_BYTES = 8000
_KEPT_SECONDS = 90 * 86_400
_COURTESY = (
    r"(?i)(?:(?:(?:many )?thanks(?: a lot)?|thank you|thx|cheers|lgtm|looks good(?: to me)?"
    r"|(?:nice|great)(?: work)?)\b[\s.,!]*|(?:\+1|:\+1:|:tada:|[👍🎉🙏🚀])[\s.,!]*)+"
)


class _Reading(Struct):
    asks: bool


async def asks_for_something(steward: StewardContext, comment: Comment, repository: str) -> bool:
    """Triage reads each wording once. What it cannot read counts as a request, so none is lost."""
    words = comment.body.strip()
    if re.fullmatch(_COURTESY, words):
        return False
    fact = f"comment asks:{item_id(repository, comment.id, words)}"
    if known := steward.facts.get(fact):
        return known == b"yes"
    seat = Router(steward.settings, steward.env).role("triage")
    shown = clipped(words, _READ_BYTES)
    if not (seat and steward.settings.llm.think_on_tick and left_today(steward) and shown == words):
        return True
    async with open_models(steward, "Read a comment", repository) as (models, _):
        reading = await consult(steward, models, "triage", steward.mask(words), _Reading, "comment")
    asks = isinstance(reading, Forfeit) or reading.asks
    steward.facts.set(fact, b"yes" if asks else b"no", _KEPT_SECONDS)
    return asks
