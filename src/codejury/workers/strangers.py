"""Anyone may comment on a public project, and only a job finds out that they can't write to it."""

import logging

from codejury.app.context import AppContext
from codejury.connectors.hosts.events import HostEvent, Notification, SubmittedReview
from codejury.connectors.hosts.locating import open_host
from codejury.store.leases import Leases
from codejury.store.tallies import Tallies

log = logging.getLogger(__name__)

UNCHECKED_PER_HOUR = 30  # comments on one project that are queued whoever wrote them
_REFUSED_SECONDS = 600


def is_refused(context: AppContext, heard: Notification) -> bool:
    """Whether this is from someone who was turned away lately. The host is not asked again."""
    if not (isinstance(heard, HostEvent | SubmittedReview) and heard.author):
        return False
    return Leases(context.db).holder(_refusal(heard)) is not None


async def may_queue(context: AppContext, event: HostEvent) -> bool:
    """Past a project's allowance the host is asked first, so a writer is never turned away."""
    if event.comment is None:
        return True
    if is_refused(context, event):
        return False
    tally = f"comments:{event.kind}:{event.project.lower()}"
    if Tallies(context.db).add(tally, 3600) <= UNCHECKED_PER_HOUR:
        return True
    async with open_host(event.address, context.settings.hosts, context.env) as host:
        if event.author and await host.can_write(event.author):
            return True
    Leases(context.db).acquire(_refusal(event), "webhooks", _REFUSED_SECONDS)
    log.warning("comments turned away", extra={"project": event.project, "author": event.author})
    return False


def _refusal(heard: HostEvent | SubmittedReview) -> str:
    return f"refused:{heard.kind}:{heard.project.lower()}:{heard.author}"
