"""Where files come from: the checkout as it is on disk, or a tree."""

import asyncio
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Protocol

from codejury.domain.change import Tree
from codejury.knowledge.indexing.entries import LARGEST_FILE
from codejury.knowledge.indexing.grep import Match, git_grep, ripgrep, scan
from codejury.languages.paths import is_readable
from codejury.workspace.git import decode_path, git
from codejury.workspace.trees import EXECUTABLE, REGULAR, GitTree, blob_id
from codejury.workspace.untracked import untracked_kind

_FEW = 150  # files that are quicker read than handed to git


class FileSource(Protocol):
    async def blobs(self) -> Mapping[str, str]: ...

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Without the files that are too large or cannot be read."""

    async def grep(self, pattern: str, paths: Collection[str]) -> list[Match]: ...


class Checkout:
    """The files on disk that git doesn't ignore. Only those that differ from git's are hashed."""

    def __init__(self, root: Path, ripgrep_path: str | None) -> None:
        self._root = root.resolve()
        self._ripgrep = ripgrep_path
        self._plain_folders: dict[str, bool] = {}

    async def blobs(self) -> Mapping[str, str]:
        options = ("-z", "-v", "--stage", "--modified", "--others", "--exclude-standard")
        listed = decode_path(await git(self._root, "ls-files", *options))
        blobs, unhashed = {}, set()
        for entry in listed.split("\0")[:-1]:
            if entry[0] == "?":
                if untracked_kind(self._root, entry[2:]) == "work":
                    unhashed.add(entry[2:])
                continue
            about, _, path = entry.partition("\t")
            if about[0] != "H":
                unhashed.add(path)
            elif about[2:8] in (REGULAR, EXECUTABLE):
                blobs[path] = about[9:-2]
        for path in unhashed:
            blobs.pop(path, None)
            if is_readable(path) and (content := self._read(path)) is not None:
                blobs[path] = blob_id(content)
        return blobs

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: content for path in paths if (content := self._read(path)) is not None}

    async def grep(self, pattern: str, paths: Collection[str]) -> list[Match]:
        program = self._ripgrep and shutil.which(self._ripgrep)
        found = await ripgrep(program, self._root, pattern, paths) if program else None
        if found is None:
            found = await git_grep(self._root, pattern, paths)
        return await _scanned(self, pattern, paths) if found is None else found

    def _read(self, path: str) -> bytes | None:
        """A link is never followed, be it the file or a folder above it."""
        place = os.path.join(self._root, os.path.normpath(path))
        folder = os.path.dirname(place)
        if folder not in self._plain_folders:
            self._plain_folders[folder] = os.path.realpath(folder) == folder
        try:
            about = os.lstat(place)
            small = stat.S_ISREG(about.st_mode) and about.st_size <= LARGEST_FILE
            if small and self._plain_folders[folder]:
                with open(place, "rb", buffering=0) as file:
                    return file.read()
        except OSError:
            pass
        return None


class TreeSource:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    async def blobs(self) -> Mapping[str, str]:
        return await self._tree.blobs()

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        if isinstance(self._tree, GitTree) and len(wanted) > _FEW:
            batches = [batch async for batch in self._tree.batches(wanted, LARGEST_FILE)]
        else:
            batches = [await self._tree.read(wanted)]
        return {
            p: data for batch in batches for p, data in batch.items() if len(data) <= LARGEST_FILE
        }

    async def grep(self, pattern: str, paths: Collection[str]) -> list[Match]:
        tree, found = self._tree, None
        if isinstance(tree, GitTree) and len(paths) > _FEW:
            found = await git_grep(tree.root, pattern, paths, tree)
        return await _scanned(self, pattern, paths) if found is None else found


async def _scanned(source: FileSource, pattern: str, paths: Collection[str]) -> list[Match]:
    ordered, found = sorted(paths), []
    for start in range(0, len(ordered), 1000):
        files = await source.read(ordered[start : start + 1000])
        found += await asyncio.to_thread(scan, pattern, files)
    return found
