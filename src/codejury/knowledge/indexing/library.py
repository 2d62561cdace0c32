"""One set of files as the index knows them. A file is indexed when it is first needed."""

import asyncio
import functools
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec

from codejury.domain.events import Emit, Progress
from codejury.knowledge.indexing.entries import Passage, key_of, make_entry, masked
from codejury.knowledge.indexing.grep import PER_FILE, Match, scan
from codejury.knowledge.indexing.index import Index
from codejury.knowledge.indexing.patterns import literal
from codejury.knowledge.indexing.sources import FileSource
from codejury.knowledge.indexing.terms import whole_term
from codejury.languages.facts import Facts
from codejury.languages.paths import is_bulk, is_readable
from codejury.workspace.process import run
from codejury.workspace.trees import blob_id

T = TypeVar("T")
WORTH_A_PROCESS = 400  # files
_LARGEST_SHARE = 2500


class IndexedFiles:
    def __init__(
        self, index: Index, source: FileSource, blobs: Mapping[str, str], emit: Emit, *, lazy: bool
    ) -> None:
        self._lazy = lazy
        self.index = index
        self.source = source
        self.blobs = {path: blob for path, blob in blobs.items() if is_readable(path)}
        self.ids: dict[str, int] = {}
        self.lengths: dict[int, int] = {}
        self.unindexed: set[str] = set()
        self._paths: dict[int, list[str]] = defaultdict(list)
        self._emit = emit
        self._facts: dict[str, Facts] = {}
        self._passages = functools.lru_cache(maxsize=400)(index.passages)
        self._texts: dict[str, list[str]] = {}
        self._wanted: set[str] = set()
        self._indexing = asyncio.Lock()
        known = index.known()
        for path, blob in self.blobs.items():
            if entry := known.get(key_of(path, blob)):
                self._admit(path, *entry)
            elif not is_bulk(path):
                self.unindexed.add(path)

    def leave_out_unindexed(self) -> int:
        stale, self.unindexed = self.unindexed, set()
        self.blobs = {path: blob for path, blob in self.blobs.items() if path not in stale}
        return len(stale)

    def paths_of(self, ids: Iterable[int]) -> list[str]:
        return [path for number in ids for path in self._paths.get(number, ())]

    def facts(self, path: str) -> Facts:
        """Nothing, for a file not indexed yet: ask inside `settle`."""
        if path not in self._facts:
            if path not in self.ids:
                self._wanted.update(self.unindexed & {path})
                return Facts(dynamic=True)
            self._facts[path] = self.index.facts(self.ids[path])
        return self._facts[path]

    def passages(self, path: str) -> list[Passage]:
        return self._passages(self.ids[path]) if path in self.ids else []

    async def settle(self, question: Callable[[], T]) -> T:
        """Ask again, indexing the files whose facts it wanted, until it wants no more."""
        while True:
            self._wanted = wanted = set[str]()
            answer = question()
            if not wanted:
                return answer
            await self.ensure(wanted)

    async def lines(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """Masked, and only of files that belong to the library."""
        wanted = [path for path in paths if path in self.blobs]
        read = await self.source.read({path for path in wanted if path not in self._texts})
        for path, content in read.items():
            self._texts[path] = masked(content).removesuffix("\n").split("\n")
        return {path: self._texts[path] for path in wanted if path in self._texts}

    async def grep(self, pattern: str, paths: Collection[str]) -> list[Match]:
        """The matched text is not masked."""
        return await self.source.grep(pattern, paths) if paths else []

    async def mentioning(
        self, names: Collection[str], among: Callable[[str], bool]
    ) -> dict[str, set[str]]:
        """For each name, the files that may use it, whether or not they are indexed."""
        found: dict[str, set[str]] = {}
        for name in names:
            term = whole_term(name)
            ids = (n for _, group in self.index.holding(term) for n in group)
            found[name] = set(filter(among, self.paths_of(ids) if term else self.ids))
        ordered = sorted(names, key=len, reverse=True)
        searched = set(filter(among, self.unindexed)) if names else set()
        if self._lazy:
            # Terms are stemmed and match more than a search does. The answer must not depend on
            # which files earlier questions indexed, or a repeated review would see other code.
            searched = searched.union(*found.values())
            found = {name: set() for name in names}
        for start in range(0, len(ordered), 300):
            pattern = "|".join(map(literal, ordered[start : start + 300]))
            bounded = rf"\b(?:{pattern})\b" if pattern.isascii() and "$" not in pattern else pattern
            matches = await self.grep(bounded, searched)
            counts = Counter(match.path for match in matches)
            cut_short = await self.source.read(p for p, n in counts.items() if n >= PER_FILE)
            for match in matches + await asyncio.to_thread(scan, bounded, cut_short, None):
                found.get(match.text, set()).add(match.path)
        return found

    async def ensure(self, paths: Iterable[str] | None = None) -> int:
        """Index these files, or all. Returns how many had to be read."""
        async with self._indexing:
            due = sorted(self.unindexed if paths is None else self.unindexed.intersection(paths))
            if len(due) >= WORTH_A_PROCESS:
                keys = await self._index_on_all_cores(due)
            else:
                files = await self._read(due)
                await self._index_here(files)
                keys = {path: key for key, path, _ in files}
            find = self.index.known().get if len(due) >= WORTH_A_PROCESS else self.index.find
            for path, key in keys.items():
                if entry := find(key):
                    self._admit(path, *entry)
            self.unindexed.difference_update(due)
            return len(due)

    def _admit(self, path: str, number: int, length: int) -> None:
        self.ids[path] = number
        self.lengths[number] = length
        self._paths[number].append(path)

    async def _read(self, paths: Sequence[str]) -> list[tuple[str, str, bytes]]:
        read = await self.source.read(paths) if paths else {}
        files = []
        for path, content in read.items():
            # It may have been edited since it was listed, or checked out with other line ends.
            blob = blob_id(content)
            if blob != self.blobs[path] == blob_id(content.replace(b"\r\n", b"\n")):
                blob = self.blobs[path]
            files.append((key_of(path, blob), path, content))
        return files

    async def _index_here(self, files: Sequence[tuple[str, str, bytes]]) -> None:
        if files:
            self.index.add(await asyncio.to_thread(lambda: [make_entry(*file) for file in files]))

    async def _index_on_all_cores(self, paths: Sequence[str]) -> dict[str, str]:
        cores = min(_cores(), len(paths) // (WORTH_A_PROCESS // 2))
        count = cores * -(-len(paths) // (cores * _LARGEST_SHARE))
        shares = iter([paths[start::count] for start in range(count)])
        keys: dict[str, str] = {}

        async def work() -> None:
            for share in shares:
                files = await self._read(share)
                keys.update({path: key for key, path, _ in files})
                done = await run(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        "codejury.knowledge.indexing.worker",
                        self.index.file,
                    ],
                    env=os.environ,
                    stdin=msgspec.msgpack.encode(files),
                )
                if done.code:  # done here, the same work shows what went wrong, or succeeds
                    await self._index_here(files)

        before = self.index.count()
        workers = asyncio.gather(*(work() for _ in range(cores)))
        try:
            while not workers.done():
                done = min(self.index.count() - before, len(paths))
                self._emit(Progress("Indexing", done, len(paths)))
                await asyncio.wait([workers], timeout=0.5)
            await workers
        finally:
            workers.cancel()
        self._emit(Progress("Indexing", len(paths), len(paths)))
        return keys


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
