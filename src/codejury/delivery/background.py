"""A run of the tests that outlives its step, so that nobody waits for the distant ones."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable

from codejury.testing.compare import Comparison

# It is given a function to call with what the covering tests showed.
Compare = Callable[[Callable[[Comparison], None]], Coroutine[None, None, Comparison]]


class BackgroundTests:
    """One run at a time, and none twice for a key."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, tuple[asyncio.Task[Comparison], asyncio.Future[Comparison]]] = {}

    async def result(
        self, key: Hashable, compare: Compare, *, whole: bool
    ) -> tuple[Comparison, bool]:
        """What the run for `key` shows, and whether it is still going.

        Unless `whole`, this returns as soon as the covering tests are green.
        """
        if key not in self._runs:
            await self.stop()
            early = asyncio.get_running_loop().create_future()
            self._runs[key] = asyncio.create_task(compare(early.set_result)), early
        run, covered = self._runs[key]
        if not whole:
            await asyncio.wait([run, covered], return_when=asyncio.FIRST_COMPLETED)
            if not run.done() and covered.result().signal == "green":
                return covered.result(), True
        return await run, False

    async def stop(self) -> None:
        """Cancel what is running. Only finished results are kept."""
        for key, (run, _) in list(self._runs.items()):
            run.cancel()
            await asyncio.wait([run])
            if run.cancelled() or run.exception():
                del self._runs[key]
