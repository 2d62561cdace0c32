"""A tree's files for the graph alone, which is all that a review needs until a model searches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from codejury.domain.change import Repository, Tree
from codejury.domain.events import Emit, ignore
from codejury.knowledge.indexing.entries import key_of, read_facts
from codejury.knowledge.indexing.index import Index, index_file
from codejury.knowledge.indexing.library import WORTH_A_PROCESS, IndexedFiles
from codejury.knowledge.indexing.sources import FileSource, TreeSource
from codejury.languages.facts import Facts


class ParsedFiles(IndexedFiles):
    """`ensure` parses a file and leaves out its search terms, which cost as much again."""

    def __init__(
        self,
        index: Index,
        source: FileSource,
        blobs: Mapping[str, str],
        emit: Emit,
        hidden: Callable[[str], bool] | None = None,
    ) -> None:
        super().__init__(index, source, blobs, emit, lazy=True)
        self._too_large: set[str] = set()
        self._hidden = hidden

    def has_facts(self, path: str) -> bool:
        return path in self.ids or path in self._facts

    def facts(self, path: str) -> Facts:
        return Facts(dynamic=True) if path in self._too_large else super().facts(path)

    async def ensure(self, paths: Iterable[str] | None = None) -> int:
        due = self.unindexed.intersection(self.unindexed if paths is None else paths)
        if len(due - self._facts.keys()) >= WORTH_A_PROCESS:
            return await super().ensure(due)
        async with self._indexing:
            due -= self._facts.keys() | self._too_large
            self._facts |= await self.facts_in(self.source, {p: self.blobs[p] for p in due})
            self._too_large |= due - self._facts.keys()
        return len(due)

    async def facts_in(self, source: FileSource, blobs: Mapping[str, str]) -> dict[str, Facts]:
        """Of any tree's files, such as the base's, without those that are too large."""
        found, keys = {}, {path: key_of(path, blob) for path, blob in blobs.items()}
        for path, key in keys.items():
            if entry := self.index.find(key):
                found[path] = self.index.facts(entry[0])
            elif kept := self.index.recall(f"facts:{key}"):
                found[path] = msgspec.msgpack.decode(kept, type=Facts)
        if files := await source.read(keys.keys() - found.keys()):
            read = await asyncio.to_thread(lambda: {p: read_facts(p, files[p]) for p in files})
            shown = (path for path in read if not (self._hidden and self._hidden(path)))
            self.index.remember(
                {f"facts:{keys[p]}": msgspec.msgpack.encode(read[p]) for p in shown}
            )
            found |= read
        return found

    def searchable(self) -> IndexedFiles:
        return IndexedFiles(self.index, self.source, self.blobs, self._emit, lazy=True)


@contextlib.asynccontextmanager
async def open_parsed(
    home: Path,
    repository: Repository,
    tree: Tree,
    emit: Emit = ignore,
    hidden: Callable[[str], bool] | None = None,
) -> AsyncIterator[ParsedFiles]:
    """Files that are `hidden` are as if absent."""
    blobs = {p: blob for p, blob in (await tree.blobs()).items() if not (hidden and hidden(p))}
    with contextlib.closing(Index(index_file(home, repository))) as index:
        yield ParsedFiles(index, TreeSource(tree), blobs, emit, hidden)
