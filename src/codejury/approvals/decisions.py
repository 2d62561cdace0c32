"""A person's yes or no, handed to whatever asked for it."""

from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from codejury.accounts.users import Forbidden
from codejury.app.context import AppContext
from codejury.delivery.scoping import TICKETS, awaiting_approval
from codejury.delivery.testing import INSTALL
from codejury.delivery.tracker import file_tickets
from codejury.delivery_service.actions import build, next_job, ship
from codejury.delivery_service.tickets import find_ticket
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, ignore
from codejury.domain.stewardship import Item
from codejury.domain.tickets import Ticket
from codejury.steward import asking, owner
from codejury.store.approvals import Approval, Approvals
from codejury.store.audit import AuditLog
from codejury.store.deliveries import Deliveries


class ApprovalAnswer(Struct, frozen=True, kw_only=True):
    approve: bool
    by: str
    note: str = ""
    emit: Emit = ignore
    owner: bool = True  # false for a user of the dashboard who is no admin


async def decide(context: AppContext, name: str, answer: ApprovalAnswer) -> Delivery | Item:
    """`name` is an approval's id, a delivery's, or the key of one ticket.

    If the delivery that comes back is `running`, the answer has made a job due. An item of the
    steward's that comes back `approved` runs on its next tick.
    """
    name = name.strip().upper()
    if name.startswith("A-"):
        approval = Approvals(context.db).get(f"A-{name[2:].lower()}")
        return await _DECIDERS[approval.kind](context, approval, answer)
    delivery = Deliveries(context.db).get(name)
    if delivery.approval:
        approval = Approvals(context.db).get(delivery.approval)
        if approval.kind == TICKETS and name.startswith("TASK-"):
            return await _tickets(context, approval, answer, find_ticket(delivery, name).key)
        return await _DECIDERS[approval.kind](context, approval, answer)
    if answer.approve and delivery.approved:
        await _file(context, delivery, answer)
        if delivery.status != "running":
            return delivery
    raise UserError(
        f"Delivery {delivery.id} is not waiting for approval. {delivery.message}".strip()
    )


async def _tickets(
    context: AppContext, approval: Approval, answer: ApprovalAnswer, only: str | None = None
) -> Delivery:
    """A ticket that is declined leaves the question, which closes once no other is undecided."""

    def decided(ticket: Ticket) -> Ticket:
        if answer.approve:
            return replace(ticket, approved_by=answer.by, declined_by=None)
        return replace(ticket, approved_by=None, declined_by=answer.by)

    def settle(delivery: Delivery) -> Delivery:
        if approval.status != "pending" or approval.id != delivery.approval:
            _close(context, approval, answer)  # refuses, and says what became of it
        chosen = [t for t in delivery.tickets if t.key == only or not (only or t.declined_by)]
        tickets = tuple(decided(t) if t in chosen else t for t in delivery.tickets)
        delivery = replace(delivery, tickets=tickets)
        if delivery.declined == tickets:
            _close(context, approval, answer)
            return _declined(delivery, answer)
        approvals, repository = Approvals(context.db), delivery.source.repository
        for ticket in () if answer.approve else chosen:
            wording = [replace(ticket, approved_by=None)]
            asked = approvals.ask(TICKETS, ticket.key, ticket.title, wording, repository=repository)
            _close(context, asked, answer)
        delivery = awaiting_approval(delivery, context.db)
        if not (delivery.approval and all(t.approved_by or t.declined_by for t in tickets)):
            for ticket in chosen if answer.approve else ():  # as yet, no question has closed
                said = f"Approved: {ticket.title}\n{answer.note}".strip()
                AuditLog(context.db).add(answer.by, "approval", ticket.key, said, repository)
            return delivery
        yes = (
            answer
            if answer.approve
            else ApprovalAnswer(approve=True, by=delivery.approved[0].approved_by or "")
        )
        _close(context, approvals.get(delivery.approval), yes)
        message = f"Approved. `codejury build {delivery.id}` builds it."
        return replace(delivery, approval=None, message=message)

    delivery = Deliveries(context.db).change(approval.subject, settle)
    await _file(context, delivery, answer)
    if delivery.status == "waiting" and not delivery.approval and delivery.builds_on_approval:
        return await build(context, delivery.id)
    return delivery


async def _install(context: AppContext, approval: Approval, answer: ApprovalAnswer) -> Delivery:
    def settle(delivery: Delivery) -> Delivery:
        _close(context, approval, answer)
        if not answer.approve:
            return _declined(delivery, answer)
        return replace(next_job(delivery, "build"), installs_from=approval.payload["commit"])

    return Deliveries(context.db).change(approval.subject, settle)


async def _steward(context: AppContext, approval: Approval, answer: ApprovalAnswer) -> Item:
    from codejury.steward_service.actions import open_steward

    if not answer.owner and approval.payload["worker"] in ("command", "tool"):
        raise Forbidden("Only an admin can answer for a command or a tool call.")
    with open_steward(context, answer.emit) as steward:
        return await asking.decide(
            steward, approval, answer.approve, by=answer.by, note=answer.note
        )


async def _question(context: AppContext, approval: Approval, answer: ApprovalAnswer) -> Item:
    from codejury.steward_service.actions import open_steward

    with open_steward(context, answer.emit) as steward:
        if not answer.approve or approval.status != "pending":
            _close(context, approval, answer)
            return asking.decline(
                steward, approval.subject, f"Declined by {answer.by}. {answer.note}"
            )
        if not answer.note.strip():
            raise UserError(
                "This is a question, and needs an answer: "
                f'`codejury steward answer {approval.subject} "ANSWER"` gives one.'
            )
        return owner.answer(steward, approval.subject, answer.note, by=answer.by)


async def _ship(context: AppContext, approval: Approval, answer: ApprovalAnswer) -> Delivery | Item:
    """Whatever changes the delivery withdraws this question, so a yes is for the commit shown."""
    from codejury.steward_service.actions import open_steward

    _close(context, approval, answer)
    if answer.approve:
        return await ship(context, approval.subject, by=answer.by)
    with open_steward(context, answer.emit) as steward:
        why = f"Declined by {answer.by}. {answer.note}"
        return asking.decline(steward, approval.payload["item"], why)


def _close(context: AppContext, approval: Approval, answer: ApprovalAnswer) -> None:
    Approvals(context.db).decide(approval.id, answer.approve, by=answer.by, note=answer.note)


def _declined(delivery: Delivery, answer: ApprovalAnswer) -> Delivery:
    message = f"Declined by {answer.by}. {answer.note}".strip()
    return replace(delivery, status="cancelled", approval=None, message=message)


async def _file(context: AppContext, delivery: Delivery, answer: ApprovalAnswer) -> None:
    await file_tickets(delivery, context.settings.delivery.jira, context.db, answer.emit)


_DECIDERS: dict[
    str, Callable[[AppContext, Approval, ApprovalAnswer], Awaitable[Delivery | Item]]
] = {
    TICKETS: _tickets,
    INSTALL: _install,
    asking.KIND: _steward,
    asking.QUESTION: _question,
    asking.SHIP: _ship,
}
