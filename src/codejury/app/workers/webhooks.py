"""Deliveries from GitHub and GitLab: believed only if signed, and acted on only once."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from codejury.app.accounts import Forbidden, NotSignedIn
from codejury.app.context import Context
from codejury.app.workers import jobs
from codejury.connectors.host import Kind
from codejury.connectors.host_events import parse_event
from codejury.store.tallies import Tallies

REMEMBERED_SECONDS = 30 * 86_400
_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key", "x-gitlab-event-uuid")


class Receipt(Struct, frozen=True):
    status: Literal["queued", "duplicate", "ignored"]
    run: str | None = None


def secret_of(context: Context, kind: Kind) -> str:
    secret: str | None = getattr(context.settings.server, f"{kind}_webhook_secret")
    if not secret:
        raise Forbidden(f"This webhook is off. Set {kind.upper()}_WEBHOOK_SECRET to turn it on.")
    return secret


def check_signature(secret: str, body: bytes, signature: str) -> None:
    """As GitHub signs: `sha256=` and the body's HMAC."""
    check_token(f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}", signature)


def check_token(expected: str, given: str) -> None:
    if not hmac.compare_digest(expected.encode(), given.encode("latin-1")):
        raise NotSignedIn("The signature is missing or wrong. Check the webhook's secret.")


async def receive(
    context: Context, kind: Kind, headers: Mapping[str, str], body: bytes, payload: Any
) -> Receipt:
    """For a delivery whose signature has been checked. `headers` have lower-case names."""
    if (event := parse_event(kind, headers.get("x-github-event", ""), payload)) is None:
        return Receipt("ignored")
    id = next((headers[name].encode() for name in _DELIVERY_HEADERS if headers.get(name)), body)
    tallies, tally = Tallies(context.db), f"{kind}:{hashlib.sha256(id).hexdigest()}"
    if tallies.add(tally, REMEMBERED_SECONDS) > 1:
        return Receipt("duplicate")
    try:
        return Receipt("queued", await jobs.queue_event(context, event))
    except BaseException:
        tallies.clear(tally)  # so that a redelivery can mend it
        raise
