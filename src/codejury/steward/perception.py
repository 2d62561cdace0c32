"""Bringing the agenda in line with what is true. A source that is down keeps its items."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from codejury.domain import stewardship as rungs
from codejury.domain.errors import UserError
from codejury.domain.stewardship import SETTLED, Action, Item, Rung
from codejury.review.listing import clipped
from codejury.steward import asking
from codejury.steward.intake import UNPOLLED
from codejury.steward.post import Post, Ward
from codejury.steward.signals import backlog, incidents, regressions, unfinished, upkeep
from codejury.store.deliveries import Deliveries

_DONE_SECONDS = 30 * 86_400


class Sensor(NamedTuple):
    name: str
    read: Callable[[Post, Ward], Awaitable[list[Item]]]
    rung: Rung | None  # None: read even when its rung is off


SENSORS = (
    Sensor("tests", incidents.red_tests, rungs.INCIDENT),
    Sensor("CI", incidents.red_ci, rungs.INCIDENT),
    Sensor("interrupted runs", unfinished.interrupted_runs, rungs.UNFINISHED),
    Sensor("pull requests", unfinished.own_pulls, None),  # it keeps the count of open ones
    Sensor("reverts", regressions.reverts, rungs.REGRESSION),
    Sensor("recurring defects", regressions.recurring_defects, rungs.REGRESSION),
    Sensor("issues", backlog.labelled_issues, rungs.BACKLOG),
    Sensor("tasks", backlog.task_files, rungs.BACKLOG),
    Sensor("index", upkeep.stale_index, rungs.MAINTENANCE),
    Sensor("working folders", upkeep.old_workspaces, rungs.MAINTENANCE),
    Sensor("history", upkeep.risky_files, rungs.CURIOSITY),
)


async def perceive(post: Post) -> dict[str, str]:
    """Returns the sources that are down, each with the reason."""
    down: dict[str, str] = {}

    async def consult(source: str, read: Callable[[], Awaitable[list[Item]]], on: bool) -> None:
        try:
            _reconcile(post, source, await read() if on else [])
        except UserError as error:
            down[source] = post.mask(str(error))

    await _follow_up(post)
    for place in post.places.values():
        try:
            ward = await post.ward(place)
        except UserError as error:
            down[f"repository {place}"] = post.mask(str(error))
            continue
        for name, read, rung in SENSORS:
            await consult(f"{name} of {ward.id}", partial(read, post, ward), _is_on(post, rung))
    await consult("tool faults", partial(upkeep.tool_faults, post), _is_on(post, rungs.MAINTENANCE))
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


def _reconcile(post: Post, source: str, reported: list[Item]) -> None:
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
                asking.reopen(post, known, "What it asked for has changed.", judgement="", **fresh)
        ids = {item.id for item in reported}
        for item in post.agenda.reported_by(source):
            begun = item.delivery and item.state not in SETTLED and item.action.worker != "fix"
            if item.id not in ids and item.state != "declined" and not begun:
                asking.withdraw(post, item, "It is no longer needed.")
                post.agenda.remove(item.id)


def _has_changed(known: Item, action: Action) -> bool:
    return known.state not in SETTLED and not known.delivery and known.action.text != action.text


async def _follow_up(post: Post) -> None:
    """The tick holds the lock, so whatever is still `working` was interrupted."""
    for item in post.items():
        if item.state == "working" and item.action.worker in ("command", "tool"):
            result = "It was interrupted, and may have taken effect, so it is not run again."
            post.agenda.change(item.id, state="failed", leave=False, result=result)
            post.tell(f"{item.title}\n\n{result}")
        elif item.state == "working":
            failures = item.failures + 1  # it may be what killed the process
            post.agenda.change(
                item.id, state="approved" if item.leave else "open", failures=failures
            )
            if rungs.UNFINISHED in post.settings.priorities and item.rung != rungs.INCIDENT:
                post.agenda.change(item.id, rung=rungs.UNFINISHED)
        elif item.state == "waiting" and item.delivery:
            deliveries = Deliveries(post.db)
            kept = deliveries.exists(item.delivery)
            status = deliveries.get(item.delivery).status if kept else "cancelled"
            if status == "cancelled":
                asking.decline(post, item.id, "Its delivery was cancelled.")
            elif status != "waiting" and not deliveries.is_attended(item.delivery):
                post.agenda.change(item.id, state="approved" if item.leave else "open")
        elif item.state == "asked":
            try:
                await asking.expire_if_moved(post, item)
            except UserError as error:
                post.warn(str(error))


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
