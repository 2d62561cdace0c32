"""The fixer: a delivery that stays in its clone until the steward's own checks have passed it."""

from codejury.delivery.briefing import bullets, sections
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.stewardship import UNFINISHED, Item, item_id
from codejury.review.casefile.listing import clipped
from codejury.steward import seatbelt
from codejury.steward.budget import open_models, run_delivery
from codejury.steward.intake import FOLLOW_UPS
from codejury.steward.post import Post, Ward
from codejury.steward.red_team import Verdict, attack_change
from codejury.steward.roles import episodes_text, task_text
from codejury.steward.testing import bench_of, fails, passes, run_tests
from codejury.steward.workers.outcome import Outcome
from codejury.steward.workers.reverting import submit_revert
from codejury.store.deliveries import Deliveries
from codejury.workspace.gate.results import TestId


async def fix(post: Post, item: Item) -> Outcome:
    """Also revises and resumes. After an interruption it goes on from where its delivery stands."""
    ward = await post.ward(item.action.place)
    delivery = await _begin(post, item, ward)
    post.agenda.change(item.id, delivery=delivery.id)
    delivery = await _built(post, delivery)
    if not delivery.stewarded:
        return Outcome(f"Delivery {delivery.id}: {delivery.message}")  # a person's, on their terms
    for last in (False, True):
        if delivery.status == "waiting":
            return Outcome(f"Delivery {delivery.id} waits. {delivery.message}", "waiting")
        objection, verdict = await _examine(post, item, ward, delivery)
        if objection is None or last:
            break
        try:
            delivery = await _built(post, post.crew.revise(delivery.id, objection))
        except UserError as error:
            raise UserError(f"{objection}\nThat was not mended. {error}") from None
    if verdict is None:
        raise UserError(f"Delivery {delivery.id} is refused. {objection}")
    return _proposal(post, item, ward, delivery, verdict)


async def ship(post: Post, item: Item) -> Outcome:
    delivery = Deliveries(post.db).get(item.action.target)
    if post.settings.delivery.demo_mode:
        return Outcome(_kept("DEMO_MODE is on", delivery))
    if delivery.head != item.action.arguments["commit"]:
        return Outcome(_kept("it has changed since the red team passed it", delivery))
    post.agenda.change(item.id, delivery=delivery.id)
    if delivery.status != "running":
        delivery = await post.crew.ship(delivery.id)
    return Outcome((await _built(post, delivery)).message, check=item.check)


async def _begin(post: Post, item: Item, ward: Ward) -> Delivery:
    action, deliveries = item.action, Deliveries(post.db)
    if item.delivery or action.worker == "resume":
        return deliveries.get(item.delivery or action.target)
    if action.worker == "revise":
        return post.crew.revise(action.target, task_text(item))
    limit = post.settings.delivery.max_request_chars
    failed = [e for e in post.episodes.recall(signature=item.id, limit=10) if e.outcome == "failed"]
    learnt = sections(
        ("The steward's judgement", item.judgement), ("Earlier attempts", episodes_text(failed[:3]))
    )
    text = clipped(f"{task_text(item, 4 * limit)}\n\n{learnt}", limit)
    if action.undoes:
        return await submit_revert(post, item, ward, text)
    return await post.crew.submit(ward, text, action.target)


async def _built(post: Post, delivery: Delivery) -> Delivery:
    delivery = await run_delivery(post, delivery)
    if delivery.status in ("gave_up", "cancelled"):
        raise UserError(f"Delivery {delivery.id} did not finish. {delivery.message}")
    return delivery


async def _examine(
    post: Post, item: Item, ward: Ward, delivery: Delivery
) -> tuple[str | None, Verdict | None]:
    """What is wrong with the change, and the red team's verdict if it got that far."""
    objection = await _still_red(post, item, ward, delivery)
    if objection is None and item.action.own_source:
        objection = await seatbelt.objection(post, ward, delivery)
    if objection:
        return objection, None
    async with open_models(post, f"Red team: {item.title}", ward.id) as (models, _):
        verdict = await attack_change(post, models, item, ward, delivery)
    return str(verdict) if verdict.check == "broken" else None, verdict


async def _still_red(post: Post, item: Item, ward: Ward, delivery: Delivery) -> str | None:
    """A delivery's gate forgives what fails on the base too, which here is the whole point."""
    if not (tests := [TestId(*test) for test in item.action.failing]):
        return None
    if (bench := await bench_of(post, ward)) is None:
        raise UserError("No sandbox works here, so the fix cannot be tested.")
    run = await run_tests(bench, await ward.clone.tree(delivery.tip), tests)
    if item.action.undoes and delivery.attempts == 1:  # a commit's own tests go with it
        red = [str(test) for test in tests if fails(run, test)]
    else:
        red = [str(test) for test in tests if not passes(run, test)]
    return f"These tests must pass:\n{bullets(red[:20])}\n\n{run.output}" if red else None


def _proposal(post: Post, item: Item, ward: Ward, delivery: Delivery, verdict: Verdict) -> Outcome:
    done = (
        f"Reviewed and accepted: {delivery.branch} in {ward.clone.workspace(delivery)}. {verdict}"
    )
    if verdict.check != "survived":
        kept = _kept("it is only proposed", delivery)
        return Outcome(f"{done} {kept}", "proposed", verdict.check)
    if post.settings.delivery.demo_mode:
        return Outcome(f"{done} {_kept('DEMO_MODE is on', delivery)}", check=verdict.check)
    arguments = {"commit": delivery.tip, "update": bool(delivery.pr_url)}
    shipping = Item(
        id=item_id("ship", delivery.id, delivery.tip),
        source=FOLLOW_UPS,
        rung=UNFINISHED if UNFINISHED in post.settings.priorities else item.rung,
        title=f"Ship: {delivery.title}",
        action=ward.action(worker="ship", target=delivery.id, arguments=arguments),
        check=verdict.check,
    )
    return Outcome(done, check=verdict.check, then=(shipping,))


def _kept(why: str, delivery: Delivery) -> str:
    return f"Nothing was pushed, as {why}; `codejury ship {delivery.id}` does so on your word."
