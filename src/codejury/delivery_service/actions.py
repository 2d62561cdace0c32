"""What a person can ask of a delivery.

Each function records a decision and returns at once. If the delivery that it returns is
`running`, a job is due: pass it to `run_here` or `enqueue` in `jobs`.
"""

import os
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.delivery.base_branch import newest_base
from codejury.delivery_service.source import clone_of, has_other_work, locate, read_issue, refreshed
from codejury.domain.deliveries import Delivery, DeliveryJob, DeliverySource, ScopeTurn
from codejury.domain.errors import UserError
from codejury.domain.findings import Finding
from codejury.domain.masking import Masker
from codejury.domain.tickets import Ticket
from codejury.models.advice import how_to_add_a_model
from codejury.models.routing import Router
from codejury.settings.variables import secret_values
from codejury.store.approvals import Approvals
from codejury.store.audit import AuditLog
from codejury.store.deliveries import QUEUED, Deliveries
from codejury.store.tickets import Tickets


class DeliveryRequest(Struct, frozen=True, kw_only=True):
    text: str  # or an issue's URL
    by: str
    repository: str | None = None  # a folder or a clone URL; default: the context's
    base: str | None = None  # default: the repository's default branch
    preapproved: bool = False  # the requester approves the tickets unseen
    builds_on_approval: bool = True
    max_cost: float | None = None
    conversation: tuple[ScopeTurn, ...] = ()  # held elsewhere, before this
    assumptions: tuple[str, ...] = ()  # approved with the tickets
    fixes: tuple[Finding, ...] = ()  # the findings that the tickets are about
    tickets: tuple[Ticket, ...] = ()  # written and approved already, so that no PM is asked


async def submit(context: AppContext, request: DeliveryRequest) -> Delivery:
    text = checked_text(context, request.text, "The request")
    require_model(context)
    issue = await read_issue(context, text)
    fallback = issue.clone_url if issue and not context.repository else None
    source = await locate(context, request.repository or fallback, request.base)
    delivery = Delivery(
        id=new_id(),
        request=checked_text(context, issue.text, "The issue") if issue else text,
        issue=issue.url if issue else None,
        closes=issue.reference_from(source, context) if issue else "",
        discussion=masked(context, issue.discussion) if issue else "",
        notes=issue.notes if issue else (),
        source=source,
        base=await _base_of(context, source),
        requester=request.by,
        preapproved=request.preapproved,
        builds_on_approval=request.builds_on_approval,
        max_cost=request.max_cost,
        conversation=tuple(replace(t, text=masked(context, t.text)) for t in request.conversation),
        assumptions=request.assumptions,
        fixes=request.fixes,
        job=DeliveryJob(number=1, kind="build" if request.tickets else "scope"),
    )
    if await has_other_work(source):
        note = (
            f"The work starts from {source.ref}, "
            "and leaves out the other changes in your checkout. See --base."
        )
        delivery = replace(delivery, notes=(*delivery.notes, note))
    delivery = with_tickets(context, delivery, request.tickets)
    Deliveries(context.db).add(delivery)
    if request.preapproved or request.tickets:
        said = f"Approved in advance: {delivery.title}"
        AuditLog(context.db).add(request.by, "approval", delivery.id, said, source.repository)
    return delivery


async def build(context: AppContext, name: str, *, max_cost: float | None = None) -> Delivery:
    """Build the approved tickets, or try again after giving up. A finished one is left as it is."""
    found = Deliveries(context.db).get(name)
    if found.status in ("dry_run", "shipped"):
        return found
    _require_idle(found)
    if found.status == "waiting" and found.started:
        raise UserError(found.message)
    if found.status == "gave_up" and not found.started:
        return _begin(context, found, "scope", max_cost)
    if not found.approved:
        raise UserError(f"No ticket of {found.id} is approved. {found.message}")
    if found.latest is None and not found.repairs:
        base = await _base_of(context, found.source)
        planned = found.plan if base == found.base else None
        return _begin(context, found, "build", max_cost, base=base, plan=planned)
    return _begin(context, found, "build", max_cost)


def revise(
    context: AppContext,
    name: str,
    text: str,
    *,
    max_cost: float | None = None,
    detail: str = "",
    fixes: Sequence[Finding] = (),
) -> Delivery:
    """Before building, this answers the PM. Afterwards it continues the same branch.

    `detail`, such as a log, is for Dev alone. `fixes` are the findings that the text is about.
    """
    text = checked_text(context, text, "The instruction")
    found = Deliveries(context.db).get(name)
    if not found.started:
        said = (*found.conversation, ScopeTurn("user", text))
        unapproved = tuple(replace(ticket, approved_by=None) for ticket in found.tickets)
        return _begin(context, found, "scope", max_cost, conversation=said, tickets=unapproved)
    feedback = f"{found.feedback}\n\nFollow the newest instruction: {text}".strip()
    feedback = f"{feedback}\n\n{masked(context, detail)}".strip()
    given = (*found.instructions, text)
    paths = tuple(dict.fromkeys(t.path for t in found.plan.targets)) if found.plan else ()
    changes = {"instructions": given, "feedback": feedback, "revisit": paths, "fixes": tuple(fixes)}
    return _begin(context, found, "build", max_cost, **changes)


async def ship(context: AppContext, name: str, *, by: str) -> Delivery:
    """Push a reviewed change and open its pull request, with no model call."""
    found = Deliveries(context.db).get(name)
    _require_idle(found)
    if not found.cleared:
        raise UserError(
            f"Delivery {found.id} has no change that passed review, so there is nothing to ship. "
            + found.message
        )
    if found.status == "shipped" and found.pr_url:
        return found
    source = await refreshed(found.source)
    due = _begin(context, found, "ship", None, source=source, draft=None, feedback="")
    AuditLog(context.db).add(by, "approval", due.id, f"Shipped: {due.title}", source.repository)
    return due


def cancel(context: AppContext, name: str) -> Delivery:
    """Its process stops within a second. What was committed is kept."""

    def stop(delivery: Delivery) -> Delivery:
        if delivery.status not in ("running", "waiting"):
            raise UserError(f"Delivery {delivery.id} has ended already ({delivery.status}).")
        _withdraw_question(context, delivery, "The delivery was cancelled.")
        return replace(delivery, status="cancelled", message="Cancelled.", approval=None)

    deliveries = Deliveries(context.db)
    return deliveries.change(deliveries.get(name).id, stop)


def leave_to_thread(context: AppContext, id: str) -> Delivery:
    """End one whose questions or tickets are answered on its issue, and not in the inbox."""

    def leave(delivery: Delivery) -> Delivery:
        if delivery.status != "waiting":  # someone was quicker, in the inbox
            raise UserError(f"Delivery {delivery.id} no longer waits ({delivery.status}).")
        message = f"It goes on in the thread of {delivery.issue}"
        _withdraw_question(context, delivery, message)
        status = "asked" if delivery.questions else "proposed"
        return replace(delivery, status=status, message=message, approval=None)

    return Deliveries(context.db).change(id, leave)


def interrupted(context: AppContext) -> list[Delivery]:
    """Those whose process has died, oldest first."""
    deliveries = Deliveries(context.db)
    return [
        delivery
        for delivery in reversed(deliveries.list(status="running", limit=1000))
        if deliveries.executor(delivery.id) != QUEUED and not deliveries.is_attended(delivery.id)
    ]


def next_job(delivery: Delivery, kind: Literal["scope", "build", "ship"]) -> Delivery:
    job = DeliveryJob(number=delivery.job.number + 1, kind="repair" if delivery.repairs else kind)
    fresh = replace(delivery, revisions=0, dev_calls=0, install_failed=False, approval=None)
    fresh = replace(fresh, tested=None, checked=None)  # the tools may have changed since
    return replace(fresh, job=job, status="running", stage="", message="", bad_input=False)


def with_tickets(context: AppContext, delivery: Delivery, tickets: Sequence[Ticket]) -> Delivery:
    """Give keys to tickets that no PM wrote."""
    keys = Tickets(context.db)
    numbered = (
        replace(
            ticket,
            key=keys.key(delivery.id, 0, place),
            title=masked(context, ticket.title),
            description=masked(context, ticket.description),
            approved_by=ticket.approved_by or delivery.requester,
        )
        for place, ticket in enumerate(tickets)
    )
    return replace(delivery, tickets=tuple(numbered))


def checked_text(context: AppContext, text: str, what: str) -> str:
    text, limit = text.replace("\0", "").strip(), context.settings.delivery.max_request_chars
    if not text:
        raise UserError(f"{what} is empty. Say what should change.")
    if len(text) > limit:
        raise UserError(
            f"{what} has {len(text):,} characters, and the limit is {limit:,}. "
            "Split it into smaller ones, or raise MAX_REQUEST_CHARS."
        )
    return masked(context, text)


def masked(context: AppContext, text: str) -> str:
    return Masker(secret_values(context.env)).mask(text)


def require_model(context: AppContext) -> None:
    if Router(context.settings, context.env).role("pm") is None:
        raise UserError(f"A delivery needs a model. {how_to_add_a_model(context.env)}")


def new_id() -> str:
    return os.urandom(6).hex()


def _begin(
    context: AppContext,
    found: Delivery,
    kind: Literal["scope", "build", "ship"],
    max_cost: float | None,
    **changes: object,
) -> Delivery:
    def begin(now: Delivery) -> Delivery:
        _require_idle(now)
        if now != found:
            raise UserError(f"Someone has just changed delivery {now.id}. Look, and try again.")
        _withdraw_question(context, now, "The delivery went on without it.")
        ceiling = now.max_cost if max_cost is None else max_cost
        return replace(next_job(now, kind), max_cost=ceiling, **changes)

    return Deliveries(context.db).change(found.id, begin)


def _require_idle(delivery: Delivery) -> None:
    if delivery.status == "running":
        raise UserError(
            f"Delivery {delivery.id} is running or was interrupted. `codejury resume` finishes "
            f"it, and `codejury cancel {delivery.id}` stops it."
        )


def _withdraw_question(context: AppContext, delivery: Delivery, why: str) -> None:
    if delivery.approval:
        Approvals(context.db).expire(delivery.approval, why)


async def _base_of(context: AppContext, source: DeliverySource) -> str:
    live = not context.settings.delivery.demo_mode
    if base := await newest_base(clone_of(context, source), ask_origin=live):
        return base
    raise UserError(f"There is no branch {source.ref!r} to start from. Name one with --base.")
