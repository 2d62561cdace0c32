"""A host's webhooks: trusted only if signed, and acted on only once."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from codejury.accounts.users import Forbidden, NotSignedIn
from codejury.app.context import AppContext
from codejury.connectors.hosts.adapter import adapter_for, parse_event
from codejury.connectors.hosts.locating import events_of
from codejury.store.hooked_projects import HookedProjects
from codejury.store.tallies import Tallies
from codejury.workers import jobs, strangers

REMEMBERED_SECONDS = 30 * 86_400


class Receipt(Struct, frozen=True):
    status: Literal["queued", "duplicate", "ignored"]
    run: str | None = None


def secret_of(context: AppContext, kind: str) -> str:
    secret: str | None = getattr(context.settings.server, f"{kind}_webhook_secret")
    if not secret:
        raise Forbidden(f"This webhook is off. Set {kind.upper()}_WEBHOOK_SECRET to turn it on.")
    return secret


def check_signature(expected: str, given: str) -> None:
    if not hmac.compare_digest(expected.encode(), given.encode("latin-1")):
        raise NotSignedIn("The signature is missing or wrong. Check the webhook's secret.")


async def receive(
    context: AppContext, kind: str, headers: Mapping[str, str], body: bytes, payload: Any
) -> Receipt:
    """For a delivery whose signature has been checked. `headers` have lower-case names."""
    adapter = adapter_for(kind)
    if (heard := parse_event(kind, headers.get(adapter.event_header, ""), payload)) is None:
        return Receipt("ignored")
    if strangers.is_refused(context, heard):
        return Receipt("ignored")
    id = next(
        (headers[name].encode() for name in adapter.delivery_headers if headers.get(name)), body
    )
    tallies, tally = Tallies(context.db), f"{kind}:{hashlib.sha256(id).hexdigest()}"
    if tallies.add(tally, REMEMBERED_SECONDS) > 1:
        return Receipt("duplicate")
    try:
        HookedProjects(context.db).hear(kind, heard.project)
        events = await events_of(heard, context.settings.hosts, context.env)
        admitted = [event for event in events if await strangers.may_queue(context, event)]
        runs = [await jobs.queue_event(context, event) for event in admitted]
        return Receipt("queued", runs[-1]) if runs else Receipt("ignored")
    except BaseException:
        tallies.clear(tally)  # so that a redelivery can fix it
        raise
