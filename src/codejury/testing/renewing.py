"""Putting a scratch copy back as it was, so that what one run left cannot sway the next."""

import asyncio
import contextlib
import os
import re
import stat
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from codejury.languages.base import RUN_FOLDER
from codejury.workspace.folders import remove

# What compilers write stays, or each run would build the project again.
_BUILT = re.compile(
    rf"^{re.escape(RUN_FOLDER)}$"
    r"|(^|/)(__pycache__|target/(classes|test-classes|maven-status|generated-[\w-]+))$"
)
_Listing = dict[str, tuple[int, ...]]


class Renewal:
    def __init__(self, folder: Path, fill: Callable[[], Awaitable[None]]) -> None:
        """`fill` writes the copy into the empty `folder`."""
        self._folder, self._fill, self._turn = folder, fill, asyncio.Lock()
        self._listing: _Listing = {}

    async def fill(self) -> None:
        await self._fill()
        self._listing = await asyncio.to_thread(_list, self._folder)

    @contextlib.asynccontextmanager
    async def __call__(self) -> AsyncIterator[None]:
        """Suites share a copy, so they take turns."""
        async with self._turn:
            if not await asyncio.to_thread(self._remove_additions):
                await asyncio.to_thread(self._empty)
                await self.fill()
            yield

    def _remove_additions(self) -> bool:
        """False if that is not enough."""
        now = _list(self._folder)
        if not self._listing.items() <= now.items():
            return False
        for path in sorted(now.keys() - self._listing.keys(), reverse=True):
            place = self._folder / path
            if os.path.realpath(place.parent) != str(place.parent):
                return False
            if not stat.S_ISDIR(now[path][0]):
                remove(place)
                if os.path.lexists(place):
                    return False
            else:
                with contextlib.suppress(OSError):  # it holds something built
                    place.rmdir()
        return True

    def _empty(self) -> None:
        """Nothing is written into the old folder, where links may have been left."""
        beside = self._folder.parent
        with tempfile.TemporaryDirectory("", "codejury-", beside, True) as old:
            self._folder.rename(Path(old, "copy"))
            self._folder.mkdir(mode=0o700)


def _list(root: Path) -> _Listing:
    listing: _Listing = {}
    folders = [""]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if _BUILT.search(path := folder + entry.name):
                    continue
                about = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(about.st_mode):
                    listing[path] = (about.st_mode,)
                    folders.append(f"{path}/")
                else:
                    listing[path] = (about.st_mode, about.st_mtime_ns, about.st_ctime_ns)
    return listing
