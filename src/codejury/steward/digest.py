"""The daily digest, for Telegram and for a webhook."""

import time

from codejury.connectors.http import Api, ServiceError
from codejury.delivery.briefing import bullets
from codejury.domain.plurals import counted
from codejury.steward.post import Post
from codejury.steward.status import status, status_text
from codejury.steward.tick import alone

_DAY = 86_400
_LISTED = 40


def digest(post: Post) -> str:
    recent = post.episodes.recall(label="tick", since=time.time() - _DAY, limit=1000)
    work = [f"{e.outcome}: {e.title}" for e in recent if e.signature != "idle"]
    done = bullets(work[:_LISTED]) or "Nothing was taken up."
    heading = f"The last 24 hours: {counted(len(work), 'piece')} of work."
    return f"{heading}\n{done}\n\n{status_text(status(post))}"


async def send_if_due(post: Post) -> None:
    """Once a day for each destination, from `digestHour` on. One that fails is tried again."""
    own, now = post.settings.steward, time.gmtime(time.time())
    today = time.strftime("%Y-%m-%d", now).encode()
    wanted = {"telegram": post.has_telegram, "webhook": own.digest_webhook}
    if now.tm_hour < own.digest_hour or not any(wanted.values()):
        return
    with alone(post.db, "steward:digest") as mine:
        for place in filter(wanted.get, wanted) if mine else ():
            if post.facts.get(f"digest:{place}") != today and await _send(post, place):
                post.facts.set(f"digest:{place}", today)


async def _send(post: Post, place: str) -> bool:
    if place == "telegram":
        post.tell(digest(post))
        return True
    # Chat services read these signs as mentions and links.
    text = digest(post).replace("<", "‹").replace("@", "@\u200b")
    try:
        async with Api("the digest's webhook", "", {}) as api:
            await api.send("POST", str(post.settings.steward.digest_webhook), {"text": text})
    except ServiceError as error:
        if not 200 <= error.status < 300:  # its answer need not be JSON
            post.warn(f"The digest's webhook failed ({error.status or 'no answer'}).")
            return False
    return True
