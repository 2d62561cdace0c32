"""Results that are kept, so that nothing runs twice on the same tree."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T")


class Once:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __call__(self, key: Hashable, work: Callable[[], Awaitable[_T]]) -> _T:
        """Work that failed or was cancelled is done again by the next to ask."""
        async with self._locks[key]:
            if key not in self._results:
                self._results[key] = await work()
        result: _T = self._results[key]
        return result
