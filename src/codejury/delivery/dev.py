"""Dev: an agent CLI in the working folder, or the built-in edit loop, one round at a time."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.checks import lint_base, run_formatters
from codejury.delivery.commit_messages import commit_message, revision_subject
from codejury.delivery.context import DeliveryContext, GiveUp
from codejury.delivery.describing import SUMMARY_BYTES
from codejury.delivery.dev_prompt import dev_prompt
from codejury.delivery.edits import ProposedEdit, Seen, apply_edits
from codejury.delivery.reading import lookups
from codejury.delivery.running import run_for_dev
from codejury.delivery.testing import build_base, finish_tests, inspect, with_environment
from codejury.domain.deliveries import Delivery, Insight
from codejury.domain.errors import UserError
from codejury.domain.masking import has_mask
from codejury.domain.plurals import counted
from codejury.domain.seats import Seat
from codejury.knowledge.shim import write_shim
from codejury.models.types import Forfeit
from codejury.review.checks.buried import buried_secrets
from codejury.review.context.listing import clipped
from codejury.workspace.diffing import commit_diffs

_FACT_BYTES = 400
_LOOKUPS_PER_CALL = 8
_T = TypeVar("_T")


class _DevReply(Struct):
    summary: str | None = None
    edits: list[ProposedEdit] | None = None
    run: list[str] | None = None
    unfinished: bool | None = None
    pitfalls: tuple[str, ...] | None = None
    wiring: tuple[str, ...] | None = None


def has_work(delivery: Delivery) -> bool:
    return delivery.head is None or bool(delivery.feedback)


async def dev_seat(delivery: Delivery, context: DeliveryContext) -> Seat:
    """Raises if it cannot be asked, so that a delivery can stop before it spends anything."""
    has_fixer = delivery.stewarded and "fixer" in context.settings.llm.routing
    seat = await context.seat("fixer" if has_fixer else "dev")
    lacks = [context.models.router.missing(route) for route in (seat.route, *seat.fallbacks)]
    if all(lacks):
        raise UserError(
            f"Dev cannot work: {str(lacks[0]).rstrip('.')}. Fix that or change CODING_PROVIDER, "
            f"then run `codejury build {delivery.id}`."
        )
    return seat


async def develop(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """One round. When Dev has done, `head` has moved and `has_work` is false."""
    seat = await dev_seat(delivery, context)
    router = context.models.router
    delivery = replace(delivery, writer=router.vendor(seat.route))
    if router.is_agent(seat.route):
        delivery = await _agent_round(delivery, context, seat)
    else:
        delivery = await _edit_round(delivery, context, seat)
    if delivery.cleared and not (delivery.draft or has_work(delivery)):
        # The accepted commit ships, and must not do so with the results of a dropped draft.
        delivery, _ = await inspect(delivery, context, delivery.tip)
        delivery = replace(await finish_tests(delivery, context), feedback="")
    return delivery


async def _meanwhile(delivery: Delivery, context: DeliveryContext, call: Awaitable[_T]) -> _T:
    """The machine is idle during Dev's call, so it does the base's share of the gate."""

    async def lint() -> None:
        await asyncio.wait([building])  # a compiled language's linter uses that build
        await lint_base(delivery, context)

    async with asyncio.TaskGroup() as group:
        building = group.create_task(
            context.once(("built", delivery.base), lambda: build_base(delivery, context))
        )
        linting = group.create_task(lint())
        answer = await call
        linting.cancel()  # it is of no use if the change turns out to have no complaints
        if isinstance(answer, Forfeit):
            building.cancel()
    return answer


async def _agent_round(delivery: Delivery, context: DeliveryContext, seat: Seat) -> Delivery:
    start, first = delivery.draft or delivery.tip, not delivery.latest
    folder = await context.clone.check_out(delivery, start, for_agent=True)
    await write_shim(folder, context.home, context.clone.repository, start)
    prompt, _ = await dev_prompt(delivery, context, seat, "agent")
    call = context.models.edit(seat, prompt, folder, stage="dev", ticket=delivery.ticket_keys)
    said = await _meanwhile(delivery, context, call)
    delivery = await _drafted(delivery, context, await context.clone.capture(folder, start))
    if isinstance(said, Forfeit):
        return _failed(delivery, context, said.reason)
    patch = await context.clone.diff(delivery.tip, delivery.draft or delivery.tip)
    added = b"\n".join(line for line in patch.split(b"\n") if line.startswith(b"+"))
    if has_mask(added.decode(errors="replace")):
        return _failed(
            replace(delivery, draft=None), context, "It wrote a masked secret into a file."
        )
    return await _committed(await _formatted(delivery, context), context, said.value, whole=first)


def _calls_allowed(delivery: Delivery, context: DeliveryContext) -> int:
    own, steps = context.settings.delivery, len(delivery.plan.steps) if delivery.plan else 1
    return own.dev_max_rounds * len(delivery.approved) + own.dev_rounds_per_step * steps


async def _edit_round(delivery: Delivery, context: DeliveryContext, seat: Seat) -> Delivery:
    models, start = context.models, delivery.draft or delivery.tip
    allowed, first = _calls_allowed(delivery, context), not (delivery.latest or delivery.setback)
    left = allowed - delivery.dev_calls
    turns = left - 1 if left > 2 else left  # lookups leave one call to correct an edit
    budget = (
        f"You have {counted(left, 'call')} left. An answer takes one, as do lookups made together."
    )
    tree = await context.clone.tree(start)
    prompt, seen = await dev_prompt(delivery, context, seat, "dev", budget)
    async with context.knowledge(start) as knowledge:
        call = models.ask(
            seat,
            prompt,
            _DevReply,
            verbatim=True,
            stage="dev",
            tools=lookups(knowledge, tree, models.masker),
            max_lookups=(turns - 1) * _LOOKUPS_PER_CALL,
            max_turns=turns,
            ticket=delivery.ticket_keys,
        )
        answer = await _meanwhile(delivery, context, call)
    if isinstance(answer, Forfeit):
        return _failed(delivery, context, answer.reason)
    reply = answer.value
    delivery = replace(
        delivery,
        dev_calls=delivery.dev_calls + answer.turns,
        insight=_insight(delivery.insight or Insight(), reply, context),
    )
    # After a lookup or an earlier turn, there is no telling what else it has seen.
    seen = seen if first and answer.turns == 1 else {}
    delivery, setback = await _carried_out(delivery, context, reply, seen)
    spent = delivery.dev_calls >= allowed
    if setback and spent:
        return _failed(delivery, context, f"It did not finish in {allowed} calls. {setback}")
    if not setback and delivery.draft:
        delivery = await _formatted(delivery, context)
        if not spent and (reply.edits or reply.run) and context.settings.delivery.dev_run_tests:
            delivery, setback = await _inspected(delivery, context)
    if setback:
        said = context.mask(reply.summary or "(nothing)")
        return replace(delivery, setback=f"You last said: {said}\n{setback}")
    return await _committed(delivery, context, reply.summary or "", whole=first)


async def _carried_out(
    delivery: Delivery, context: DeliveryContext, reply: _DevReply, seen: Seen
) -> tuple[Delivery, str]:
    """After the answer's edits and commands, with what calls for another turn."""
    start = delivery.draft or delivery.tip
    tree = await context.clone.tree(start)
    edited = await apply_edits(reply.edits or (), tree, context.models.masker, seen)
    tree_id = await context.clone.with_files(start, edited.files, edited.moved)
    delivery = replace(await _drafted(delivery, context, tree_id), revisit=edited.refused)
    if edited.problems:
        rest = "All other edits were applied." + (" Nothing was run." if reply.run else "")
        return delivery, "\n".join([*edited.problems, rest])
    told, goes_on = "", reply.unfinished
    if reply.run:
        ran, installed = await run_for_dev(delivery, context, reply.run), delivery.installs_from
        if ran.lacked_tools:
            delivery = await with_environment(delivery, context)
        if delivery.installs_from != installed:
            ran = await run_for_dev(delivery, context, reply.run)
        delivery, told = await _with_files(delivery, context, ran.files), ran.account
        goes_on = goes_on or not ran.passed or not (edited.files or ran.files)
    if not goes_on:
        return delivery, ""
    # After its edits, a command that failed concerns only the files that its output names.
    rereads = delivery.plan and (reply.unfinished or not edited.files)
    planned = tuple(t.path for t in delivery.plan.targets) if delivery.plan and rereads else ()
    return replace(delivery, revisit=planned), told or "You asked for another turn. Go on."


async def _formatted(delivery: Delivery, context: DeliveryContext) -> Delivery:
    if not delivery.draft:
        return delivery
    done = await run_formatters(delivery, context, delivery.draft)
    return await _with_files(replace(delivery, formats=done.reports), context, done.files)


async def _inspected(delivery: Delivery, context: DeliveryContext) -> tuple[Delivery, str]:
    """What a linter or a hook fixes by itself is taken, and costs no call."""
    commit = delivery.draft or delivery.tip
    delivery, found = await inspect(delivery, context, commit, correcting=True)
    if found.files:
        delivery = await _formatted(await _with_files(delivery, context, found.files), context)
        delivery, found = await inspect(delivery, context, delivery.draft or delivery.tip)
    return delivery, found.failures


async def _with_files(
    delivery: Delivery, context: DeliveryContext, files: dict[str, bytes | None]
) -> Delivery:
    if not files:
        return delivery
    tree = await context.clone.with_files(delivery.draft or delivery.tip, files)
    return await _drafted(delivery, context, tree)


def _insight(earlier: Insight, reply: _DevReply, context: DeliveryContext) -> Insight:
    """The first summary tells of the change itself. The newest facts are the likeliest to hold."""

    def joined(new: tuple[str, ...] | None, old: tuple[str, ...] | None) -> tuple[str, ...]:
        facts = (clipped(context.mask(fact).strip(), _FACT_BYTES) for fact in new or ())
        return tuple(filter(None, dict.fromkeys([*facts, *(old or ())])))

    return Insight(
        earlier.summary or clipped(context.mask(reply.summary or ""), _FACT_BYTES),
        joined(reply.pitfalls, earlier.pitfalls),
        joined(reply.wiring, earlier.wiring),
    )


async def _drafted(delivery: Delivery, context: DeliveryContext, tree: str) -> Delivery:
    if tree == (await context.clone.tree(delivery.tip)).id:
        return replace(delivery, draft=None)
    message = f"Unfinished: {delivery.title}"
    return replace(
        delivery, draft=await context.clone.commit(tree, [delivery.tip], message, delivery.id)
    )


async def _committed(
    delivery: Delivery, context: DeliveryContext, said: str, *, whole: bool
) -> Delivery:
    """What Dev `said` describes the change only if that one answer made the `whole` of it."""
    said = clipped(context.mask(said).strip(), SUMMARY_BYTES)
    if delivery.draft is None:
        edited = delivery.job_start not in (None, delivery.tip)
        what = "It made no further change." if edited else "It changed nothing."
        return _failed(delivery, context, what + (said and f" It said: {said}"))
    parents = await _parents(delivery, context, delivery.draft)
    tree = await context.clone.tree(delivery.draft)
    delivery = replace(delivery, summary=said if whole else "", template="")
    if delivery.attempts and parents != [delivery.base]:
        message = commit_message(delivery, revision_subject(delivery), "")
    else:
        message = commit_message(delivery, delivery.title, delivery.summary)
    head = await context.clone.commit(tree.id, parents, message, delivery.id)
    return replace(_rested(delivery), head=head, attempts=delivery.attempts + 1)


async def _parents(delivery: Delivery, context: DeliveryContext, draft: str) -> list[str]:
    """The tip, unless unpushed commits hold a secret that Dev has now removed: those are folded."""
    if delivery.head is None:
        return [delivery.base]
    pushed, base = delivery.pushed, delivery.base
    public = [pushed] if pushed else []
    public += [] if pushed and await context.clone.contains(pushed, base) else [base]
    commits, _ = await commit_diffs(context.clone.store, (delivery.head, "--not", *public, "--"))
    async with context.change(delivery, draft) as change:
        return public if await buried_secrets(change, commits) else [delivery.head]


def _failed(delivery: Delivery, context: DeliveryContext, reason: str) -> Delivery:
    """Nothing of a failed round goes on to review. Only warnings may be left unanswered."""
    if delivery.cleared and delivery.revisions:
        return context.noted(_rested(delivery), f"Dev left the warnings open. {reason}")
    kept = " Its unfinished edits are kept." if delivery.draft else ""
    raise GiveUp(
        f"Dev stopped. {reason.strip().rstrip('.')}.{kept} "
        f'`codejury revise {delivery.id} "TEXT"` goes on with your guidance.',
        delivery,
    )


def _rested(delivery: Delivery) -> Delivery:
    return replace(delivery, draft=None, feedback="", setback="", revisit=(), dev_calls=0)
