"""Scope chat, the ticket board and the inbox."""

from typing import Annotated, get_args

from fastapi import BackgroundTasks, Depends, Request, Response
from msgspec import convert
from msgspec.structs import replace

from codejury.accounts import users
from codejury.app.context import AppContext
from codejury.delivery_service.outcome import outcome
from codejury.delivery_service.retrying import can_ship
from codejury.domain.change import FileChange
from codejury.domain.stewardship import Action, Item
from codejury.domain.tickets import Lane
from codejury.steward import asking
from codejury.steward.pulls import awaiting_merge
from codejury.store.agenda import Agenda
from codejury.store.approvals import Approval, Approvals
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Runs
from codejury.web import diffs
from codejury.web.access import Caller, Here, NamedDelivery
from codejury.web.api.deliveries import list_tickets
from codejury.web.pages.reviews import file_rows
from codejury.web.pages.runs import activity
from codejury.web.rendering import page
from codejury.web.routes import Pages
from codejury.workspace.patch import parse_patch

pages = Pages()
_RECENT, _INBOX_SIZE = 15, 30


@pages.get("/chat", "viewer")
def new_chat(request: Request, context: Here) -> Response:
    return page(
        request,
        context,
        "chats.html",
        recent=Deliveries(context.db, context.visible).list(limit=_RECENT),
    )


async def _shippable(delivery: NamedDelivery, context: Here) -> bool:
    return await can_ship(context, delivery)


@pages.get("/chat/{id}", "viewer")
def chat(
    delivery: NamedDelivery,
    shippable: Annotated[bool, Depends(_shippable)],
    request: Request,
    context: Here,
    user: Caller,
) -> Response:
    runs = Runs(context.db)
    run, result = runs.get(delivery.id), outcome(context, delivery)
    return page(
        request,
        context,
        "chat.html",
        delivery=delivery,
        outcome=result,
        shippable=shippable,
        may_ship=users.may_ship(context, user),
        run=run,
        activity=activity(run, runs.events(run.id)),
        approval=Approvals(context.db).get(delivery.approval) if delivery.approval else None,
        files=diffs.file_views(_files(result.diff)),
    )


@pages.get("/chat/{id}/files/{index}", "viewer")
def late_file(delivery: NamedDelivery, index: int, request: Request, context: Here) -> Response:
    return file_rows(request, _files(outcome(context, delivery).diff), index)


@pages.get("/board", "viewer")
def board(
    request: Request, context: Here, afterwards: BackgroundTasks, repository: str = ""
) -> Response:
    cards = list_tickets(context, afterwards, repository)
    lanes = {lane: [card for card in cards if card.lane == lane] for lane in get_args(Lane)}
    return page(request, context, "board.html", lanes=lanes, cards=cards, repository=repository)


@pages.get("/inbox", "viewer")
def inbox(request: Request, context: Here, user: Caller) -> Response:
    approvals = Approvals(context.db, context.visible)
    waiting = Deliveries(context.db, context.visible).list(status="waiting")
    past = [a for a in approvals.list(status=None, limit=100) if a.decided_by]
    shown = approvals.list()[::-1][:_INBOX_SIZE]  # no new one may slide under a pointer
    return page(
        request,
        context,
        "inbox.html",
        approvals=shown,
        items={approval.id: _stewards_item(context, approval) for approval in shown},
        may_ship=users.may_ship(context, user),
        questions=[d for d in waiting if d.only_asks],
        pulls=awaiting_merge(context.db, context.visible),
        decided=past[:_RECENT],
    )


def _stewards_item(context: AppContext, approval: Approval) -> Item | None:
    """With the action exactly as it was asked for, which is what a yes allows."""
    is_offer = approval.kind == asking.SHIP
    item = Agenda(context.db).find(approval.payload["item"] if is_offer else approval.subject)
    if item and approval.kind == asking.KIND:
        return replace(item, action=convert(approval.payload, Action))
    return item


def _files(diff: str) -> list[FileChange]:
    return list(parse_patch(diff.encode())) if diff.strip() else []
