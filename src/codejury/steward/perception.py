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
from codejury.review.casefile.listing import clipped
from codejury.steward import asking
from codejury.steward.intake import UNPOLLED
from codejury.steward.post import Post, Ward
from codejury.steward.signals import backlog, incidents, regressions, unfinished, upkeep
from codejury.store.deliveries import Deliveries

Reading = Callable[[], Awaitable[list[Item]]]
_DONE_SECONDS = 30 * 86_400


class Sensor(NamedTuple):
    name: str
    read: Callable[[Post, Ward], Awaitable[list[Item]]]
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


async def perceive(post: Post) -> dict[str, str]:
    """Returns the sources that are down, each with the reason."""
    down: dict[str, str] = {}

    async def consult(
        source: str, label: str, read: Reading, rung: Rung | None, recalls: bool
    ) -> None:
        try:
            reported = await read() if _is_on(post, rung) else []
            _reconcile(post, source, reported, whole=not (recalls and post.episodes.is_degraded))
        except UserError as error:
            down[label] = post.mask(str(error))

    await _follow_up(post)
    for place in post.places.values():
        try:
            ward = await post.ward(place)
        except UserError as error:
            down[f"repository {place}"] = post.mask(str(error))
            continue
        for name, read, rung, recalls in SENSORS:
            reading = partial(read, post, ward)
            await consult(f"{name} of {ward.id}", f"{name} of {place}", reading, rung, recalls)
    faults = partial(upkeep.tool_faults, post)
    await consult("faults", "past faults", faults, rungs.MAINTENANCE, recalls=True)
    _report(post, down)
    post.agenda.forget_done(UNPOLLED, time.time() - _DONE_SECONDS)
    post.facts.sweep()
    return down


def forget(post: Post, repository: str) -> None:
    """Drop what was noticed in a repository that is no longer watched."""
    for sensor in SENSORS:
        _reconcile(post, f"{sensor.name} of {repository}", [])


def _is_on(post: Post, rung: Rung | None) -> bool:
    unasked = rung in (rungs.MAINTENANCE, rungs.CURIOSITY)
    if unasked and post.settings.identity.mode != "autonomous":
        return False
    return rung is None or rung in post.settings.priorities


def _reconcile(post: Post, source: str, reported: list[Item], *, whole: bool = True) -> None:
    """Only a `whole` reading shows that something has gone."""
    limit = post.settings.delivery.max_request_chars * 3 // 4  # the rest is for what is learnt
    with post.db.transaction(lock="agenda"):
        for item in reported:
            text = clipped(post.mask(item.action.text.replace("\r\n", "\n")), limit)
            action, title = replace(item.action, text=text), post.mask(item.title)
            known = post.agenda.find(item.id)
            if known is None:
                post.agenda.put(replace(item, source=source, title=title, action=action))
            elif _has_changed(known, action):
                fresh = {"action": action, "title": title, "sortable": item.sortable}
                unjudged = {"judgement": "", "check": None, "objection": ""}
                asking.reopen(post, known, "What it asked for has changed.", **fresh, **unjudged)
        ids = {item.id for item in reported}
        for item in post.agenda.reported_by(source) if whole else ():
            begun = item.delivery and item.state not in SETTLED and item.action.worker != "fix"
            if item.id not in ids and item.state not in ("declined", "working") and not begun:
                asking.withdraw(post, item, "It is no longer needed.")
                post.agenda.remove(item.id)


def _has_changed(known: Item, action: Action) -> bool:
    same = (known.action.text, known.action.place) == (action.text, action.place)
    return not (same or known.delivery or known.state in SETTLED)


async def _follow_up(post: Post) -> None:
    for item in post.items():
        if item.state == "working":  # this tick holds the lock, so nobody is working on it
            _note_interruption(post, item)
        elif item.state in ("waiting", "proposed") and item.delivery:
            _follow_delivery(post, item, item.delivery)
        elif item.state == "asked":
            with suppress(UserError):  # its repository is down, and a yes looks again
                await asking.expire_if_moved(post, item)


def _note_interruption(post: Post, item: Item) -> None:
    if item.action.worker in ("command", "tool"):
        result = "It was interrupted, and may have taken effect, so it is not run again."
        post.agenda.change(item.id, state="failed", leave=False, result=result)
        post.tell(f"{item.title}\n\n{result}")
        post.warn(f"{item.title}: {result}")
        post.remember(
            signature=item.id,
            label="tick",
            area=item.action.repository or "",
            title=f"[{item.rung}] {item.title}",
            outcome="failed",
            detail=result,
        )
        return
    unfinished = rungs.UNFINISHED in post.settings.priorities and item.rung != rungs.INCIDENT
    post.agenda.change(
        item.id,
        state="approved" if item.leave else "open",
        rung=rungs.UNFINISHED if unfinished else item.rung,
        failures=item.failures + 1,  # it may be what killed the process
    )


def _follow_delivery(post: Post, item: Item, id: str) -> None:
    """A person may have answered, shipped or cancelled it meanwhile."""
    deliveries = Deliveries(post.db)
    status = deliveries.get(id).status if deliveries.exists(id) else "cancelled"
    if status == "cancelled":
        asking.decline(post, item.id, "Its delivery was cancelled, or has expired.")
    elif status == "shipped":
        post.agenda.change(item.id, state="done", leave=False)
    elif item.state == "waiting" and status != "waiting" and not deliveries.is_attended(id):
        post.agenda.change(item.id, state="approved" if item.leave else "open")


def _report(post: Post, down: dict[str, str]) -> None:
    """An outage is one episode, however many ticks it lasts."""
    before = post.working.get("down", dict[str, str]) or {}
    for source, why in down.items():
        post.warn(f"Cannot read the {source}: {why}")
        if source not in before:
            post.remember(
                signature=f"source:{source}",
                label="tooling",
                title=f"Reading the {source}",
                outcome="failed",
                detail=why,
            )
    if down != before:
        post.working.set("down", down)
