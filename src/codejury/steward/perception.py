"""Bringing the agenda in line with what is true. A source that is down keeps its items."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from codejury.domain import stewardship as rungs
from codejury.domain.errors import UserError
from codejury.domain.stewardship import SETTLED, Action, Item, Rung
from codejury.review.context.listing import clipped
from codejury.steward import asking
from codejury.steward.context import StewardContext, WatchedRepository
from codejury.steward.intake import UNPOLLED
from codejury.steward.signals import backlog, incidents, regressions, unfinished, upkeep
from codejury.store.deliveries import Deliveries

Reading = Callable[[], Awaitable[list[Item]]]
_DONE_SECONDS = 30 * 86_400


class Sensor(NamedTuple):
    name: str
    read: Callable[[StewardContext, WatchedRepository], Awaitable[list[Item]]]
    rung: Rung | None  # None: read even when its rung is off
    recalls: bool = False  # it reads episodes, of which the ledger may hold only the latest


SENSORS = (
    Sensor("tests", incidents.red_tests, rungs.INCIDENT),
    Sensor("CI", incidents.red_ci, rungs.INCIDENT),
    Sensor("interrupted runs", unfinished.interrupted_runs, rungs.UNFINISHED),
    Sensor("pull requests", unfinished.own_pulls, None),  # it keeps the count of open ones
    Sensor("reverts", regressions.reverts, rungs.REGRESSION),
    Sensor("recurring defects", regressions.recurring_defects, rungs.REGRESSION, recalls=True),
    Sensor("issues", backlog.labelled_issues, rungs.BACKLOG),
    Sensor("tasks", backlog.task_files, rungs.BACKLOG),
    Sensor("index", upkeep.stale_index, rungs.MAINTENANCE),
    Sensor("working folders", upkeep.old_workspaces, rungs.MAINTENANCE),
    Sensor("history", upkeep.risky_files, rungs.CURIOSITY),
)


async def perceive(steward: StewardContext) -> dict[str, str]:
    """Returns the sources that are down, each with the reason."""
    down: dict[str, str] = {}

    async def consult(
        source: str, label: str, read: Reading, rung: Rung | None, recalls: bool
    ) -> None:
        try:
            reported = await read() if _is_on(steward, rung) else []
            _reconcile(
                steward, source, reported, whole=not (recalls and steward.episodes.is_degraded)
            )
        except UserError as error:
            down[label] = steward.mask(str(error))

    await _follow_up(steward)
    for place in steward.places.values():
        try:
            watched = await steward.watched(place)
        except UserError as error:
            down[f"repository {place}"] = steward.mask(str(error))
            continue
        for name, read, rung, recalls in SENSORS:
            reading = partial(read, steward, watched)
            await consult(f"{name} of {watched.id}", f"{name} of {place}", reading, rung, recalls)
    faults = partial(upkeep.tool_faults, steward)
    await consult("faults", "past faults", faults, rungs.MAINTENANCE, recalls=True)
    _report(steward, down)
    steward.agenda.forget_done(UNPOLLED, time.time() - _DONE_SECONDS)
    steward.facts.sweep()
    return down


def forget(steward: StewardContext, repository: str) -> None:
    """Drop what was noticed in a repository that is no longer watched."""
    for sensor in SENSORS:
        _reconcile(steward, f"{sensor.name} of {repository}", [])


def _is_on(steward: StewardContext, rung: Rung | None) -> bool:
    unasked = rung in (rungs.MAINTENANCE, rungs.CURIOSITY)
    if unasked and steward.settings.identity.mode != "autonomous":
        return False
    return rung is None or rung in steward.settings.priorities


def _reconcile(
    steward: StewardContext, source: str, reported: list[Item], *, whole: bool = True
) -> None:
    """Only a `whole` reading shows that something has gone."""
    limit = steward.settings.delivery.max_request_chars * 3 // 4  # the rest is for what is learnt
    with steward.db.transaction(lock="agenda"):
        for item in reported:
            text = clipped(steward.mask(item.action.text.replace("\r\n", "\n")), limit)
            action, title = replace(item.action, text=text), steward.mask(item.title)
            known = steward.agenda.find(item.id)
            if known and known.still_red != item.still_red:
                known = steward.agenda.change(item.id, still_red=item.still_red)
            if known is None:
                steward.agenda.put(replace(item, source=source, title=title, action=action))
            elif _has_changed(known, action):
                fresh = {"action": action, "title": title, "sortable": item.sortable}
                unjudged = {"judgement": "", "check": None, "objection": ""}
                asking.reopen(steward, known, "What it asked for has changed.", **fresh, **unjudged)
        ids, red = {item.id for item in reported}, any(item.still_red for item in reported)
        for item in steward.agenda.reported_by(source) if whole else ():
            begun = item.delivery and item.state not in SETTLED and item.action.worker != "fix"
            # A later breakage can hide an earlier one, whose fix must not be built a second time.
            kept = item.state in ("declined", "working") or begun or (red and item.state == "done")
            if item.id not in ids and not kept:
                asking.withdraw(steward, item, "It is no longer needed.")
                steward.agenda.remove(item.id)
            elif item.id not in ids and item.still_red:
                steward.agenda.change(item.id, still_red=False)


def _has_changed(known: Item, action: Action) -> bool:
    same = (known.action.text, known.action.place) == (action.text, action.place)
    return not (same or known.delivery or known.state in SETTLED)


async def _follow_up(steward: StewardContext) -> None:
    for item in steward.items():
        if item.state == "working":  # this tick holds the lock, so nobody is working on it
            _note_interruption(steward, item)
        elif item.state in ("waiting", "proposed") and item.delivery:
            _follow_delivery(steward, item, item.delivery)
        elif item.state == "question" and not item.approval:  # from before they had an inbox
            asking.ask_question(steward, item)
        elif item.state == "asked":
            with suppress(UserError):  # its repository is down, and a yes looks again
                await asking.expire_if_moved(steward, item)


def _note_interruption(steward: StewardContext, item: Item) -> None:
    if item.action.worker in ("command", "tool"):
        result = "It was interrupted, and may have taken effect, so it is not run again."
        steward.agenda.change(item.id, state="failed", permitted=False, result=result)
        steward.tell(f"{item.title}\n\n{result}")
        steward.warn(f"{item.title}: {result}")
        steward.remember(
            signature=item.id,
            label="tick",
            area=item.action.repository or "",
            title=f"[{item.rung}] {item.title}",
            outcome="failed",
            detail=result,
        )
        return
    unfinished = rungs.UNFINISHED in steward.settings.priorities and item.rung != rungs.INCIDENT
    steward.agenda.change(
        item.id,
        state="approved" if item.permitted else "open",
        rung=rungs.UNFINISHED if unfinished else item.rung,
        failures=item.failures + 1,  # it may be what killed the process
    )


def _follow_delivery(steward: StewardContext, item: Item, id: str) -> None:
    """A person may have answered, shipped or cancelled it meanwhile."""
    deliveries = Deliveries(steward.db)
    status = deliveries.get(id).status if deliveries.exists(id) else "cancelled"
    if status == "cancelled":
        asking.decline(steward, item.id, "Its delivery was cancelled, or has expired.")
    elif status == "shipped":
        steward.agenda.change(item.id, state="done", permitted=False)
    elif item.state == "waiting" and status != "waiting" and not deliveries.is_attended(id):
        steward.agenda.change(item.id, state="approved" if item.permitted else "open")


def _report(steward: StewardContext, down: dict[str, str]) -> None:
    """An outage is one episode, however many ticks it lasts."""
    before = steward.working.get("down", dict[str, str]) or {}
    for source, why in down.items():
        steward.warn(f"Cannot read the {source}: {why}")
        if source not in before:
            steward.remember(
                signature=f"source:{source}",
                label="tooling",
                title=f"Reading the {source}",
                outcome="failed",
                detail=why,
            )
    if down != before:
        steward.working.set("down", down)
