"""From a request to a pull request: scoping, tickets and approvals."""

from typing import Literal

from fastapi import BackgroundTasks, Response
from msgspec.structs import asdict

from codejury.accounts import repositories
from codejury.accounts.users import Forbidden, may_ship
from codejury.app.context import AppContext
from codejury.approvals import decisions
from codejury.connectors.hosts.locating import locate_url
from codejury.delivery_service import actions as delivery
from codejury.delivery_service import tickets
from codejury.delivery_service.merges import look_for_merges
from codejury.delivery_service.outcome import DeliveryOutcome, outcome
from codejury.delivery_service.retrying import carry_on
from codejury.domain.deliveries import Delivery
from codejury.steward import asking
from codejury.store.accounts import User
from codejury.store.approvals import Approval, Approvals
from codejury.store.deliveries import Deliveries
from codejury.web import downloads
from codejury.web.access import Caller, Db, Here, NamedDelivery
from codejury.web.routes import ApiRoutes, Body, Name
from codejury.workers import jobs

api = ApiRoutes("deliveries")


class NewRequest(Body):
    repository: Name
    text: str


class ChatMessage(Body):
    text: str


class TicketEdit(Body):
    title: str | None = None
    description: str | None = None
    acceptance: list[str] | None = None
    seen: tickets.TicketWording | None = None  # what you started from, so that no edit is lost
    overwrite: bool = False  # a part that someone else has changed since


class ApprovalDecision(Body):
    decision: Literal["approve", "deny"]
    note: Name = ""


@api.route("POST", "/deliveries", "member", 202)
async def request_change(context: Here, user: Caller, body: NewRequest) -> DeliveryOutcome:
    """The PM turns the text, or an issue's URL, into tickets that wait for approval."""
    source = repositories.find(context, body.repository)
    # As `submit` will read it: masking can join several words into one URL.
    text = delivery.checked_text(context, body.text, "The request")
    if address := locate_url(text, context.settings.hosts):
        repositories.of_address(context, user, address)
    request = delivery.DeliveryRequest(
        text=body.text,
        by=user.handle,
        repository=repositories.location(context, source),
        base=source.ref,
    )
    return await _carried_on(context, await delivery.submit(context, request))


@api.route("GET", "/deliveries/{id}", "viewer")
def get_delivery(found: NamedDelivery, context: Here) -> DeliveryOutcome:
    return outcome(context, found)


@api.route("GET", "/deliveries/{id}/patch", "viewer")
def download_change(found: NamedDelivery, context: Here) -> Response:
    """Its diff so far, with secrets masked."""
    return downloads.attachment(f"delivery-{found.id}.patch", outcome(context, found).diff)


@api.route("POST", "/deliveries/{id}/messages", "member", 202)
async def revise_delivery(
    found: NamedDelivery, context: Here, body: ChatMessage
) -> DeliveryOutcome:
    """Before building, this answers the PM. Afterwards it continues the same branch."""
    return await _carried_on(context, delivery.revise(context, found.id, body.text))


@api.route("POST", "/deliveries/{id}/build", "member", 202)
async def build_delivery(found: NamedDelivery, context: Here) -> DeliveryOutcome:
    """Also tries again. Tickets that were declined go back to the inbox."""
    return await _carried_on(context, await carry_on(context, found))


@api.route("POST", "/deliveries/{id}/ship", "member", 202)
async def ship_delivery(found: NamedDelivery, context: Here, user: Caller) -> DeliveryOutcome:
    """Push a dry run's branch and open its pull request. Under `DEMO_MODE` it takes an admin."""
    _check_may_ship(context, user)
    return await _carried_on(context, await delivery.ship(context, found.id, by=user.handle))


@api.route("GET", "/tickets", "viewer")
def list_tickets(
    context: Here, afterwards: BackgroundTasks, repository: str | None = None
) -> list[tickets.Card]:
    """Those of the newest hundred deliveries. A merge that this finds shows in the next answer."""
    afterwards.add_task(look_for_merges, context)
    return tickets.board(context, repository or None)


@api.route("PATCH", "/tickets/{key}", "member")
def edit_ticket(key: str, context: Here, body: TicketEdit) -> DeliveryOutcome:
    """Any change withdraws the ticket's approval."""
    return outcome(context, tickets.edit_ticket(context, key, **asdict(body)))


@api.route("GET", "/approvals", "viewer")
def list_approvals(db: Db, user: Caller) -> list[Approval]:
    """What waits for a yes or no."""
    return Approvals(db, user.visible).list()


@api.route("POST", "/approvals/{id}", "member")
async def decide(id: str, context: Here, user: Caller, body: ApprovalDecision) -> None:
    """`id` is an approval's, a delivery's, or the key of one ticket."""
    if (name := id.strip()).upper().startswith("A-"):
        asked: str | None = f"A-{name[2:].lower()}"
    else:
        asked = Deliveries(context.db, context.visible).get(name).approval
    approval = Approvals(context.db, context.visible).get(asked) if asked else None
    if approval and approval.kind == asking.SHIP and body.decision == "approve":
        _check_may_ship(context, user)
    answer = decisions.ApprovalAnswer(
        approve=body.decision == "approve", by=user.handle, note=body.note, owner=user.may("admin")
    )
    decided = await decisions.decide(context, id, answer)
    if isinstance(decided, Delivery):
        await _carried_on(context, decided)


def _check_may_ship(context: AppContext, user: User) -> None:
    if not may_ship(context, user):
        raise Forbidden("DEMO_MODE is on, so only an admin can push this.")


async def _carried_on(context: AppContext, due: Delivery) -> DeliveryOutcome:
    if due.status == "running":
        await jobs.queue_delivery(context, due)
    return outcome(context, due)
