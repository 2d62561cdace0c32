"""Ticking on a schedule, for `steward run` and `serve --steward`."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from codejury.app.context import Context, open_context
from codejury.app.steward import full_tick, open_post
from codejury.domain.errors import UserError
from codejury.domain.events import Event, Notice
from codejury.domain.stewardship import BACKLOG, INCIDENT, REGRESSION, UNFINISHED
from codejury.steward import messenger
from codejury.steward.post import Post
from codejury.steward.status import SCHEDULE
from codejury.steward.tick import BUSY, Tick, alone

# Seconds until the next tick, after work on a rung. After maintenance and curiosity: 180.
NEXT_WAKE = {INCIDENT: 60, UNFINISHED: 60, REGRESSION: 60, BACKLOG: 120}
WAKE_POLL_SECONDS = 0.5
_AFTER_A_FAULT = 60
_LONG_POLL_SECONDS = 25
_QUIET_SECONDS = 10

log = logging.getLogger("codejury.steward")


@asynccontextmanager
async def run_steward(
    context: Context,
    env_file: Path | None = None,
    *,
    queued: bool = False,
    report: Callable[[Tick], None] = lambda _: None,
) -> AsyncIterator[None]:
    """Ticks until the block ends. Work that is cut short then is resumed by the next tick."""
    schedule = _Schedule(context, env_file, queued, report)
    with alone(context.db, SCHEDULE):  # only for `status` to see: the ticks have their own lock
        tasks = [
            asyncio.create_task(schedule.repeat(job)) for job in (schedule.tick, schedule.listen)
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def seconds_until_next(result: Tick, heartbeat: float) -> float:
    if result.picked:
        return min(heartbeat, NEXT_WAKE.get(result.picked.rung, 180))
    return min(heartbeat, _QUIET_SECONDS) if result.result == BUSY else heartbeat


class _Schedule:
    def __init__(
        self, context: Context, env_file: Path | None, queued: bool, report: Callable[[Tick], None]
    ) -> None:
        self._context, self._env_file, self._queued, self._report = (
            context,
            env_file,
            queued,
            report,
        )

    async def repeat(self, job: Callable[[Post], Awaitable[None]]) -> None:
        """The settings are read afresh each time. No fault ends the schedule."""
        outer = self._context
        while True:
            try:
                context = await open_context(
                    outer.cwd,
                    env_file=self._env_file,
                    project_file=False,
                    look_around=outer.repository is not None,
                    store=outer.store,
                )
                with open_post(context, _log, self._env_file, queued=self._queued) as post:
                    await job(post)
            except Exception as error:
                ours = not isinstance(error, UserError)
                log.error("The steward failed", extra={"error": error}, exc_info=ours)
                await asyncio.sleep(min(_AFTER_A_FAULT, outer.settings.steward.heartbeat))

    async def tick(self, post: Post) -> None:
        bell = post.working.get("wake", str)
        result = await full_tick(post)
        self._report(result)
        title = result.picked.title if result.picked else result.result
        log.info("Tick", extra={"decision": result.decision, "title": title})
        due = time.monotonic() + seconds_until_next(result, post.settings.steward.heartbeat)
        while time.monotonic() < due and post.working.get("wake", str) == bell:  # noqa: ASYNC110
            await asyncio.sleep(WAKE_POLL_SECONDS)

    async def listen(self, post: Post) -> None:
        """Beside the ticks, so that the owner is answered while a delivery runs."""
        heard = await messenger.listen(post, _LONG_POLL_SECONDS)
        await messenger.send_waiting(post)
        await asyncio.sleep(WAKE_POLL_SECONDS if heard else _QUIET_SECONDS)


def _log(event: Event) -> None:
    if isinstance(event, Notice):
        log.warning("Notice", extra={"text": event.text})
