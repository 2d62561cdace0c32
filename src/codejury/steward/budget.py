"""The daily spend ceiling. All that the steward spends lies under one run."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from codejury.domain.deliveries import Delivery
from codejury.domain.events import Event
from codejury.models.asking import Models
from codejury.settings.schema import Settings
from codejury.steward.post import Post
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Runs
from codejury.store.spend import Ledger

ROOT = "steward"


def spent_today(post: Post) -> float:
    return _charged(post, ROOT, time.time() // 86_400 * 86_400)


def left_today(post: Post) -> float:
    return max(0.0, post.settings.steward.daily_cost - spent_today(post))


@asynccontextmanager
async def open_models(
    post: Post, title: str, repository: str | None = None, settings: Settings | None = None
) -> AsyncIterator[tuple[Models, str]]:
    """Models that may spend what is left of the day, and the run that records them."""
    runs = Runs(post.db)
    run = runs.start("steward", title, repository, parent=ROOT)
    record, status = runs.recorder(run), "failed"

    def emit(event: Event) -> None:
        record(event)
        post.emit(event)

    try:
        async with Models(
            settings or post.settings,
            post.env,
            post.db,
            run=run,
            emit=emit,
            max_cost=left_today(post),
            scope_to_run=True,
        ) as models:
            yield models, run
        status = "done"
    finally:
        runs.finish(run, status)


async def run_delivery(post: Post, delivery: Delivery) -> Delivery:
    """Its due job, on the steward's account."""
    if delivery.status != "running":
        return delivery
    Ledger(post.db).bill_to(ROOT, delivery.id)
    ceiling = min(post.settings.delivery.max_cost, _charged(post, delivery.id) + left_today(post))
    capped = Deliveries(post.db).change(delivery.id, lambda now: replace(now, max_cost=ceiling))
    return await post.crew.run(capped)


def _charged(post: Post, run: str, since: float = 0) -> float:
    return Ledger(post.db).charged(run, since=since)
