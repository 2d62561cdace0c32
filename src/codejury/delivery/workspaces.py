"""The working folders that deliveries leave for people to look at."""

import asyncio
import re
import time
from pathlib import Path

from codejury.delivery.clone import Clone
from codejury.delivery.context import DeliveryContext
from codejury.domain.deliveries import Delivery
from codejury.store.database import Database
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Runs
from codejury.workspace.folders import remove

DIFF = "diff"  # the name of the run's attachment


async def leave_workspace(delivery: Delivery, context: DeliveryContext) -> None:
    """The branch checked out, and its diff kept with the run."""
    if latest := delivery.latest:
        await context.clone.check_out(delivery, latest)
        diff = (await context.clone.diff(delivery.base, latest)).decode(errors="replace")
        diff = re.sub(r"(?m)^(@@ [-+\d, ]+ @@).*", r"\1", diff)  # a heading may hold half a secret
        Runs(context.db).attach(delivery.id, DIFF, context.mask(diff).encode())


async def clear_workspaces(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """Make way for a job, and remove old folders. One that a person has edited is never lost."""
    clone = context.clone
    for folder in await stale_workspaces(
        clone, context.db, context.settings.delivery.workspace_days
    ):
        await asyncio.to_thread(remove, folder)
    if await clone.was_edited(delivery):
        folder = clone.workspace(delivery)
        aside = folder.rename(folder.with_name(f"{folder.name}-edited-{delivery.job.number}"))
        return context.noted(
            delivery, f"Your own edits in the working folder are not included. They are in {aside}."
        )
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
