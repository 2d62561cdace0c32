"""One item's way from being picked to being done: think, pass the permissions, work."""

import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from codejury.domain.errors import UserError
from codejury.domain.stewardship import CURIOSITY, MAINTENANCE, Decision, Item, State
from codejury.models.routing import Router
from codejury.steward import asking, ladder, roles, self_protection, tools
from codejury.steward.budget import open_models
from codejury.steward.context import StewardContext
from codejury.steward.permissions import Ruling, class_of, ruling_on
from codejury.steward.red_team import RedTeamVerdict, attack
from codejury.steward.workers import commands, fixing, housekeeping, research
from codejury.steward.workers.outcome import Cancelled, WorkResult

WORKERS: dict[str, Callable[[StewardContext, Item], Awaitable[WorkResult]]] = {
    **dict.fromkeys(("fix", "revise", "resume"), fixing.fix),
    "ship": fixing.ship,
    "research": research.research,
    "audit": research.audit,
    "index": housekeeping.index,
    "prune": housekeeping.prune,
    "command": commands.command,
    "tool": tools.approved_call,
}
MAX_FAILURES = 4
FIRST_BACKOFF = 900  # seconds; each further failure makes it four times as long
_THOUGHT_ABOUT = ("fix", "revise", "research", "command")


async def take_up(steward: StewardContext, item: Item) -> tuple[Decision, Item]:
    """Returns the item as it then stands. Whatever goes wrong makes it back off."""
    try:
        if item.failures >= MAX_FAILURES:
            raise UserError("It was interrupted too often.")
        if item.permitted and not item.delivery and await asking.expire_if_moved(steward, item):
            item = steward.agenda.get(item.id)
        if not (item.permitted or item.delivery):
            item = await _considered(steward, await _pinned(steward, item))
        return await _decided(steward, item)
    except Cancelled as reason:  # a person's decision, and no failure
        declined = {
            "state": "declined",
            "permitted": False,
            "approval": None,
            "result": str(reason),
        }
        return "executed", steward.agenda.change(item.id, **declined)
    except UserError as error:
        item = steward.agenda.find(item.id) or item
        return "executed" if item.state == "working" else "idle", _failed(steward, item, str(error))
    except Exception:
        _failed(steward, steward.agenda.find(item.id) or item, "CodeJury hit an internal error.")
        raise


def _ruling(steward: StewardContext, item: Item) -> Ruling:
    return ruling_on(item.action, steward.settings, approved=item.permitted)


async def _pinned(steward: StewardContext, item: Item) -> Item:
    """With its action made exact."""
    action = item.action
    if action.place:
        watched = await steward.watched(action.place)
        action = replace(
            action, base=watched.tip, own_source=await self_protection.is_own_source(watched)
        )
    if action.worker == "command" and (
        worker := steward.settings.steward.workers.get(action.target)
    ):
        action = replace(action, command=worker.command)
    return replace(item, action=action)


async def _considered(steward: StewardContext, item: Item) -> Item:
    """Sorted, judged and attacked. A broken judgement is revised once."""
    worker, ruling = item.action.worker, _ruling(steward, item)
    if worker not in _THOUGHT_ABOUT or ruling == "deny":
        return item
    thinks = steward.settings.llm.think_on_tick and item.rung not in (MAINTENANCE, CURIOSITY)
    may_run = worker == "command" and ruling in ("run", "ask")  # nothing checks it afterwards
    if not (may_run or (thinks and not item.judgement and _has_model(steward))):
        why = (
            "the orchestrator has not assessed it"
            if _has_model(steward)
            else "no model is configured"
        )
        return item if item.judgement else _unchecked(item, why)
    async with open_models(steward, item.title, item.action.repository) as (models, _):
        if thinks and item.sortable and worker == "fix":
            item = await roles.triage(steward, models, item)
        verdict = RedTeamVerdict("unchecked")
        for last in (False, True):
            if thinks:
                item = await roles.think(steward, models, item, verdict.reason)
            if _has_question(item) or not (item.judgement or may_run):
                return _unchecked(item, "the orchestrator gave no usable answer")
            plan = f"{roles.describe(item.action)}\n{item.judgement}"
            verdict = await attack(steward, models, item, plan)
            if verdict.check != "broken" or last or not thinks:
                break
    return replace(item, check=verdict.check, objection=verdict.reason)


def _unchecked(item: Item, why: str) -> Item:
    return replace(item, check="unchecked", objection=why)


async def _decided(steward: StewardContext, item: Item) -> tuple[Decision, Item]:
    with steward.db.transaction(lock="agenda"):
        now = steward.agenda.find(item.id)
        if now is None or now.state == "declined":  # while the models were thinking
            return "idle", replace(item, result="It was withdrawn meanwhile.")
        decision, item = _ruled(steward, item)
    return decision, await _worked(steward, item) if decision == "executed" else item


def _ruled(steward: StewardContext, item: Item) -> tuple[Decision, Item]:
    ruling, action_class = _ruling(steward, item), class_of(item.action, steward.settings)
    if ruling == "deny":
        needed = action_class + (" or propose, and it needs both" if item.action.pushes else "")
        return "denied", _withheld(steward, item, "denied", f"The settings deny {needed}.")
    if _has_question(item):
        steward.tell(
            f"{item.id} {item.title}\n\n{item.question}\n\nReply to this message to answer."
        )
        return "asked", asking.ask_question(steward, item)
    if why := _only_proposed(steward, item, ruling):
        return "proposed", _withheld(steward, item, "proposed", f"Only proposed: {why}.")
    if ruling == "ask":
        return "asked", asking.ask_permission(steward, replace(item, result=_account(item)))
    return "executed", steward.agenda.put(replace(item, state="working"))


def _only_proposed(steward: StewardContext, item: Item, ruling: Ruling) -> str | None:
    """A change of code may be written unchecked, since its diff is attacked before it goes out."""
    worker = item.action.worker
    if ruling == "propose":
        return "the mode is shadow"
    if item.permitted:
        return None
    if item.check == "broken" or (
        ruling == "run" and worker == "command" and item.check != "survived"
    ):
        return "the red team has not passed it"
    if ruling == "run" and worker not in ladder.NEED_NO_MODEL and not _has_model(steward):
        return "no model is configured (see `codejury init`)"
    return None


def _withheld(steward: StewardContext, item: Item, state: State, why: str) -> Item:
    result = _account(item, why)
    item = replace(
        item, state=state, stance=ladder.stance(steward, item), result=result, permitted=False
    )
    steward.tell("\n\n".join(filter(None, [f"{item.id} {item.title}", item.judgement, result])))
    return steward.agenda.put(item)


async def _worked(steward: StewardContext, item: Item) -> Item:
    steward.working.set("doing", item.title)
    outcome = await WORKERS[item.action.worker](steward, item)
    result = steward.mask(outcome.result).strip()
    with steward.db.transaction(lock="agenda"):
        for further in outcome.then:
            if steward.agenda.find(further.id) is None:
                steward.agenda.put(further)
        item = steward.agenda.change(
            item.id,
            state=outcome.state,
            stance=ladder.stance(steward, item),
            result=result,
            check=outcome.check,
            permitted=item.permitted and outcome.state == "waiting",
            approval=outcome.approval,
        )
    steward.tell(f"{item.title}\n\n{result}")
    return await _shipped(steward, item) if outcome.then else item


async def _shipped(steward: StewardContext, fix: Item) -> Item:
    """A fix's pull request follows in the same tick, though with its own approval."""
    for item, hold in ladder.Ladder(steward).holds:
        if item.action.worker == "ship" and item.action.target == fix.delivery:
            shipping = item if hold else (await take_up(steward, item))[1]
            said = f"Its pull request is {hold}." if hold else shipping.result
            return replace(fix, result=f"{fix.result}\n{said}".strip(), approval=shipping.approval)
    return fix


def _failed(steward: StewardContext, item: Item, why: str) -> Item:
    """A yes was for one attempt. What may have had its effect is never tried again unasked."""
    failures = item.failures + 1
    effectual = item.state == "working" and item.action.worker in ("command", "tool")
    final = effectual or failures >= MAX_FAILURES
    wait = FIRST_BACKOFF * 4 ** (failures - 1)
    next_step = (
        f"`codejury steward retry {item.id}` tries again."
        if final
        else f"Next try in {wait // 60} min."
    )
    if item.action.undoes or (item.culprit and item.state == "working" and failures == 1):
        item = item.undoing("" if item.action.undoes else item.culprit)
    instead = "That will revert the commit." if item.action.undoes else _remedy(item)
    result = steward.mask(f"{why.strip()} {next_step} {instead}").strip()
    steward.tell(f"{item.title}\n\n{result}")
    failed = replace(
        item,
        state="failed" if final else "open",
        failures=failures,
        not_before=time.time() + wait,
        result=result,
        permitted=False,
        approval=None,
        delivery=None,
    )
    return item if item.state == "declined" else steward.agenda.put(failed)


def _account(item: Item, why_not: str = "") -> str:
    """What would be done, and all that the owner needs to decide on it."""
    verdict = str(RedTeamVerdict(item.check, item.objection)) if item.check else ""
    return "\n".join(filter(None, [roles.describe(item.action), why_not, verdict, _remedy(item)]))


def _remedy(item: Item) -> str:
    if not item.culprit or item.action.undoes:
        return ""
    ways = f"`codejury steward revert {item.id}`, or `git revert {item.culprit[:12]}`"
    return f"To undo the commit instead: {ways}."


def _has_question(item: Item) -> bool:
    return bool(item.question and not item.answer)


def _has_model(steward: StewardContext) -> bool:
    return Router(steward.settings, steward.env).role("orchestrator") is not None
