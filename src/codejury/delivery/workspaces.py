"""The working folders that deliveries leave for people to look at."""

import asyncio
import time
from pathlib import Path

from codejury.delivery.clone import Clone
from codejury.delivery.workshop import Workshop
from codejury.domain.deliveries import Delivery
from codejury.store.database import Database
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Runs
from codejury.workspace.folders import remove

DIFF = "diff"  # the name of the run's attachment


async def leave_workspace(delivery: Delivery, shop: Workshop) -> None:
    """The branch checked out, and its diff kept with the run."""
    if latest := delivery.latest:
        await shop.clone.check_out(delivery, latest)
        diff = (await shop.clone.diff(delivery.base, latest)).decode(errors="replace")
        Runs(shop.court.db).attach(delivery.id, DIFF, shop.mask(diff).encode())


async def clear_workspaces(delivery: Delivery, shop: Workshop) -> Delivery:
    """Make way for a job, and remove old folders. One that a person has edited is never lost."""
    clone = shop.clone
    for folder in await stale_workspaces(clone, shop.court.db, shop.settings.workspace_days):
        await asyncio.to_thread(remove, folder)
    if await clone.was_edited(delivery):
        folder = clone.workspace(delivery)
        aside = folder.rename(folder.with_name(f"{folder.name}-edited-{delivery.job.number}"))
        return shop.noted(delivery, f"Edits made by hand are no part of this. They are in {aside}.")
    return delivery


async def stale_workspaces(clone: Clone, db: Database, days: float) -> list[Path]:
    """Those that are old, and that no job uses and nobody has edited."""
    oldest, found = time.time() - days * 86_400, []
    for delivery in Deliveries(db).list(repository=clone.repository.id, limit=1000):
        folder = clone.workspace(delivery)
        stale = delivery.status != "running" and folder.is_dir() and folder.stat().st_mtime < oldest
        if stale and not await clone.was_edited(delivery):
            found.append(folder)
    return found
