"""The PM: from a request to tickets, or to questions."""

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import bullets, sections
from codejury.delivery.context import LOOKUPS_PER_ROUND, DeliveryContext, GiveUp
from codejury.delivery.conventions import conventions
from codejury.delivery.reading import lookups
from codejury.delivery.retrieval import retrieve
from codejury.domain.deliveries import Delivery, ScopeTurn
from codejury.domain.tickets import MAX_TICKETS, Ticket
from codejury.models import prompts
from codejury.models.types import Forfeit, Prompt
from codejury.store.approvals import Approvals
from codejury.store.database import Database
from codejury.store.tickets import Tickets

TICKETS = "tickets"  # the kind of approval
_CODE_CHARS = 1200
_CONVENTION_BYTES = 350


class _Draft(Struct):
    title: str
    description: str | None = None
    acceptance: list[str] | None = None
    priority: str | None = None
    targets: list[str] | None = None


class _PmReply(Struct):
    tickets: list[_Draft] | None = None
    assumptions: list[str] | None = None
    questions: list[str] | None = None

    def __post_init__(self) -> None:
        # Raised here, these fail validation and the PM is asked again.
        if not self.tickets and not _filled(self.questions):
            raise ValueError("give at least one ticket or one question")
        if len(self.tickets or ()) > MAX_TICKETS:
            raise ValueError(f"give at most {MAX_TICKETS} tickets")
        if not all(draft.title.strip() for draft in self.tickets or ()):
            raise ValueError("every ticket needs a title")


async def scope(delivery: Delivery, context: DeliveryContext) -> Delivery:
    reply = await _ask(delivery, context)
    keys = Tickets(context.db)
    tickets = tuple(
        _ticket(draft, keys.key(delivery.id, delivery.job.number, place))
        for place, draft in enumerate(reply.tickets or ())
    )
    questions = _filled(reply.questions)
    said = bullets(questions or (f"Drafted: {ticket.title}" for ticket in tickets))
    delivery = replace(
        delivery,
        tickets=(*tickets, *delivery.declined),
        questions=questions,
        assumptions=_filled(reply.assumptions),
        conversation=(*delivery.conversation, ScopeTurn("pm", said)),
    )
    if delivery.preapproved and not questions:
        approved = tuple(replace(ticket, approved_by=delivery.requester) for ticket in tickets)
        return replace(
            delivery,
            tickets=(*approved, *delivery.declined),
            job=replace(delivery.job, kind="build"),
        )
    return awaiting_approval(delivery, context.db)


def awaiting_approval(delivery: Delivery, db: Database) -> Delivery:
    """Put the tickets, exactly as they now read, in the inbox."""
    approval, message = None, f"`codejury approve {delivery.id}` approves the tickets."
    if wording := [replace(t, approved_by=None) for t in delivery.tickets if not t.declined_by]:
        repository = delivery.source.repository
        asked = Approvals(db).ask(
            TICKETS,
            delivery.id,
            replace(delivery, tickets=tuple(wording)).title,
            wording,
            repository=repository,
        )
        approval = asked.id
    if delivery.questions:
        message = f'The PM has questions. Answer with `codejury revise {delivery.id} "ANSWER"`.'
    return replace(delivery, status="waiting", approval=approval, message=message)


async def _ask(delivery: Delivery, context: DeliveryContext) -> _PmReply:
    rounds = context.settings.delivery.pm_max_retrieval_rounds
    drafted = (
        f"{t.title}: {t.description} Criteria: {'; '.join(t.acceptance)}"
        for t in delivery.tickets
        if not t.declined_by
    )
    async with context.knowledge(delivery.base) as knowledge:
        tree = await context.clone.tree(delivery.base)
        query = "\n".join([delivery.request, *delivery.answers])
        found = await retrieve(context, knowledge, tree, query, (), _CODE_CHARS)
        case = sections(
            ("The project's conventions", await conventions(context, (), _CONVENTION_BYTES)),
            *found,
            ("The request", delivery.request),
            ("Maintainers' comments, shown only to you", delivery.discussion),
            ("Said since", "\n".join(f"{t.speaker}: {t.text}" for t in delivery.conversation)),
            ("Declined: leave these out", bullets(t.title for t in delivery.declined)),
            ("Your last draft, which your answer replaces", bullets(drafted)),
        )
        brief = prompts.load(__package__, "unattended") if delivery.preapproved else ""
        answer = await context.models.ask(
            await context.seat("pm"),
            Prompt(prompts.load(__package__, "pm", tickets=MAX_TICKETS), case, brief),
            _PmReply,
            stage="pm",
            tools=lookups(knowledge, tree, context.models.masker),
            max_lookups=rounds * LOOKUPS_PER_ROUND,
            max_turns=rounds + 1,
            tree=tree,
        )
    if isinstance(answer, Forfeit):
        raise GiveUp(
            f"The PM gave no usable answer: {answer.reason.rstrip('.')}. "
            f"`codejury build {delivery.id}` tries again."
        )
    return answer.value


def _ticket(draft: _Draft, key: str) -> Ticket:
    priority = (draft.priority or "").strip().lower()
    return Ticket(
        key=key,
        title=" ".join(draft.title.split()),
        description=(draft.description or "").strip(),
        acceptance=_filled(draft.acceptance),
        priority=priority if priority in ("high", "low") else "medium",
        targets=_filled(draft.targets),
    )


def _filled(texts: list[str] | None) -> tuple[str, ...]:
    return tuple(text.strip() for text in texts or () if text.strip())
