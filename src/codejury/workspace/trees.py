"""Sets of files: a commit's, the index's, the working tree's, or one of those with edits."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from codejury.domain.change import Repository, Tree
from codejury.domain.errors import UserError
from codejury.workspace.git import GitError, decode_path, git, try_git
from codejury.workspace.untracked import untracked_kind

REGULAR, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
_BATCH_BYTES = 16 << 20
_KEPT_BYTES = 2 << 20


class File(Struct, frozen=True):
    content: bytes
    mode: str = REGULAR


class GitTree:
    """A tree in git's object store. `env` points git at scratch objects, where it has some."""

    def __init__(self, root: Path, id: str, env: Mapping[str, str] | None = None) -> None:
        self.root, self.id, self.env = root, id, env
        self._blobs: dict[str, str] | None = None
        self._links: dict[str, str] = {}
        self._targets: dict[str, str] | None = None
        self.executables: set[str] = set()  # known once `blobs` has been called
        self.nested: list[str] = []  # repositories inside a working tree that have no commit
        # Untracked data. Only `export` has it, for the tests: no lookup lists or reads it.
        self.withheld: frozenset[str] = frozenset()
        self.maybe_work: frozenset[str] = frozenset()  # those of them that may not be data
        self._withheld_blobs: dict[str, str] = {}
        self._listing = asyncio.Lock()
        self._kept: dict[str, bytes] = {}  # a review reads its changed files in several stages

    async def blobs(self) -> Mapping[str, str]:
        async with self._listing:
            if self._blobs is None:
                self._blobs = await self._list()
        return self._blobs

    async def links(self) -> Mapping[str, str]:
        await self.blobs()
        if self._targets is None:
            contents = await self._contents(self._links)
            self._targets = {path: decode_path(target) for path, target in contents.items()}
        return self._targets

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        blobs = await self.blobs()
        wanted = [path for path in paths if path in blobs]
        fresh = await self._contents({p: blobs[p] for p in wanted if p not in self._kept})
        if sum(map(len, [*self._kept.values(), *fresh.values()])) <= _KEPT_BYTES:
            self._kept |= fresh
        return {path: fresh[path] if path in fresh else self._kept[path] for path in wanted}

    async def export(self, folder: Path) -> None:
        async for batch in self.batches(await self.blobs()):
            modes = dict.fromkeys(batch.keys() & self.executables, EXECUTABLE)
            files = {path: File(data, modes.get(path, REGULAR)) for path, data in batch.items()}
            await asyncio.to_thread(_write, folder, files)
        async for path, content in self.withheld_contents():
            _write(folder, {path: File(content)})
        links = await self._contents(self._links)
        _write(folder, {path: File(target, SYMLINK) for path, target in links.items()})

    async def withheld_contents(self) -> AsyncIterator[tuple[str, bytes]]:
        await self.blobs()
        for path, blob in self._withheld_blobs.items():
            yield path, (await self._contents({path: blob}))[path]

    async def batches(
        self, paths: Iterable[str], largest: int | None = None
    ) -> AsyncIterator[dict[str, bytes]]:
        """Like `read`, a few megabytes at a time, leaving out files over `largest` bytes."""
        blobs = await self.blobs()
        wanted = {path: blobs[path] for path in paths if path in blobs}
        sizes = await self._cat("--batch-check=%(objectsize)", wanted.values())
        batch, held = {}, 0
        for (path, blob), size in zip(wanted.items(), map(int, sizes.split()), strict=True):
            if largest is None or size <= largest:
                batch[path] = blob
                held += size
            if held > _BATCH_BYTES:
                yield await self._contents(batch)
                batch, held = {}, 0
        yield await self._contents(batch)

    async def _list(self) -> dict[str, str]:
        blobs = {}
        listed = await git(self.root, "ls-tree", "-r", "-z", self.id, env=self.env)
        for entry in decode_path(listed).split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            mode, _, blob = about.split()
            if mode == SYMLINK:
                self._links[path] = blob
            elif path in self.withheld:
                self._withheld_blobs[path] = blob
            elif mode != SUBMODULE:
                blobs[path] = blob
            if mode == EXECUTABLE:
                self.executables.add(path)
        return blobs

    async def _contents(self, blobs: Mapping[str, str]) -> dict[str, bytes]:
        output = await self._cat("--batch=%(objectsize)", blobs.values())
        contents, at = {}, 0
        for path in blobs:
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start])
            contents[path], at = output[start:end], end + 1
        return contents

    async def _cat(self, how: str, blobs: Iterable[str]) -> bytes:
        wanted = "\n".join(blobs).encode()
        return wanted and await git(self.root, "cat-file", how, stdin=wanted, env=self.env)


class EditedTree:
    """Another tree, or none, with some files replaced and some (None) removed."""

    def __init__(self, under: Tree | None, edits: Mapping[str, File | None]) -> None:
        self._under, self._edits = under, edits
        self._files = {
            path: file.content for path, file in edits.items() if file and file.mode != SYMLINK
        }
        self._blobs: dict[str, str] | None = None

    @property
    def id(self) -> str:
        edits = [(p, f and (f.mode, blob_id(f.content))) for p, f in sorted(self._edits.items())]
        return hashlib.sha256(repr((self._under and self._under.id, edits)).encode()).hexdigest()

    async def blobs(self) -> Mapping[str, str]:
        if self._blobs is None:
            under = await self._under.blobs() if self._under else {}
            kept = {path: blob for path, blob in under.items() if path not in self._edits}
            self._blobs = kept | {path: blob_id(data) for path, data in self._files.items()}
        return self._blobs

    async def links(self) -> Mapping[str, str]:
        under = await self._under.links() if self._under else {}
        return {path: target for path, target in under.items() if path not in self._edits} | {
            path: decode_path(file.content)
            for path, file in self._edits.items()
            if file and file.mode == SYMLINK
        }

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        unedited = [path for path in wanted if path not in self._edits]
        found = await self._under.read(unedited) if self._under else {}
        return found | {path: self._files[path] for path in wanted if path in self._files}

    async def export(self, folder: Path) -> None:
        if self._under:
            await self._under.export(folder)
        await asyncio.to_thread(_write, folder, self._edits)


def rewritten(tree: Tree, contents: Mapping[str, bytes]) -> EditedTree:
    """The tree with new content in some files. A script stays one that can be run."""
    modes = {path: EXECUTABLE for path, content in contents.items() if content.startswith(b"#!")}
    return EditedTree(tree, {p: File(c, modes.get(p, REGULAR)) for p, c in contents.items()})


def withheld_from(tree: Tree | None) -> frozenset[str]:
    """The files that only `export` writes. A copy that a model can look into must lose them."""
    if isinstance(tree, EditedTree):
        return withheld_from(tree._under)
    return tree.withheld if isinstance(tree, GitTree) else frozenset()


def blob_id(content: bytes) -> str:
    """The hash that git gives a file."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def is_inside(path: str) -> bool:
    """Whether a relative path names a project file: not above the root, and not in `.git`."""
    parts = path.lower().replace("\\", "/").split("/")
    return "\0" not in path and not Path(path).anchor and not {"..", ".git"} & set(parts)


async def commit_tree(repository: Repository, ref: str | None) -> GitTree:
    """The files of a commit. None stands for the empty tree before the first one."""
    if ref is None:
        found = await git(repository.root, "hash-object", "-t", "tree", "--stdin")
    else:
        name = f"{ref}^{{tree}}"
        found = await git(repository.root, "rev-parse", "--verify", "--end-of-options", name)
    return GitTree(repository.root, found.decode().strip())


@contextlib.asynccontextmanager
async def working_tree(repository: Repository) -> AsyncIterator[GitTree]:
    """The files on disk that git doesn't ignore, as they are now."""
    async with _scratch_index(repository.root) as env:
        large_files = ("-c", f"lfs.storage={env['GIT_OBJECT_DIRECTORY']}/lfs")
        listing = ("-v", "-z", "--cached", "--others", "--exclude-standard")
        entries = (await git(repository.root, "ls-files", *listing, env=env)).split(b"\0")
        untracked = (entry[2:] for entry in entries if entry.startswith(b"? "))
        kinds = {decode_path(n): untracked_kind(repository.root, os.fsdecode(n)) for n in untracked}
        await _uncover_edits(repository.root, entries, env)
        options = ("--all", "--sparse", "--ignore-errors")
        added = await try_git(repository.root, *large_files, "add", *options, env=env)
        # A nested repository without a commit is no part of this one; any other failure is a
        # file that would go unread.
        errors = [line for line in added.stderr.splitlines() if line.startswith(b"error:")]
        nested = re.findall(rb"error: '(.*)' does not have a commit checked out", added.stderr)
        unindexed = sum(b"unable to index file" in line for line in errors)
        if added.code and not (nested and unindexed <= len(nested)):
            raise GitError("add", added)
        tree = await _indexed_tree(repository.root, env)
        tree.nested = [decode_path(path) for path in nested]
        tree.withheld = frozenset(path for path in kinds if kinds[path] != "work")
        tree.maybe_work = frozenset(path for path in kinds if kinds[path] == "either")
        yield tree


@contextlib.asynccontextmanager
async def staged_tree(repository: Repository) -> AsyncIterator[GitTree]:
    """What `git commit` would record."""
    async with _scratch_index(repository.root) as env:
        yield await _indexed_tree(repository.root, env)


@contextlib.asynccontextmanager
async def snapshot(tree: Tree) -> AsyncIterator[Path]:
    """A scratch copy of a tree, removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="codejury-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        await tree.export(folder)
        yield folder


@contextlib.asynccontextmanager
async def _scratch_index(root: Path) -> AsyncIterator[dict[str, str]]:
    """Variables under which git reads the repository but writes to a scratch folder."""
    places = await git(root, "rev-parse", "--git-path", "index", "--git-path", "objects")
    index, objects = ((root / os.fsdecode(place)).resolve() for place in places.splitlines())
    # During `git commit -a` or `git commit FILE`, hooks are given an index beside the usual one.
    given = (root / os.environ.get("GIT_INDEX_FILE", index)).resolve()
    if given.parent == index.parent:
        index = given
    with tempfile.TemporaryDirectory(prefix="codejury-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "objects/info").mkdir(parents=True)
        (folder / "objects/info/alternates").write_bytes(bytes(objects) + b"\n")
        if index.exists():
            # Git tells a file edited in the second it was staged by the index's own time.
            shutil.copy2(index, folder / "index")
        yield {
            "GIT_INDEX_FILE": str(folder / "index"),
            "GIT_OBJECT_DIRECTORY": str(folder / "objects"),
        }


async def _uncover_edits(root: Path, entries: list[bytes], env: Mapping[str, str]) -> None:
    """Clear the flags under which git doesn't look at a file. One that a sparse checkout has left
    off the disk keeps them, or it would count as deleted."""
    flagged = [
        entry[2:]
        for entry in entries
        if entry.startswith(b"h ")
        or (entry.startswith((b"S ", b"s ")) and os.path.lexists(root / os.fsdecode(entry[2:])))
    ]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if flagged else ():
        await git(root, "update-index", flag, "-z", "--stdin", stdin=b"\0".join(flagged), env=env)


async def _indexed_tree(root: Path, env: Mapping[str, str]) -> GitTree:
    written = await try_git(root, "write-tree", env=env)
    if b"unmerged" in written.stderr:
        raise UserError(
            "The index holds unresolved merge conflicts. Resolve and `git add` them, "
            "or review the working tree, without --staged."
        )
    if written.code:
        raise GitError("write-tree", written)
    return GitTree(root, written.stdout.decode().strip(), env)


def _write(folder: Path, files: Mapping[str, File | None]) -> None:
    """Write and remove files, never outside the folder, and leave no link that leads out."""
    folder = folder.resolve()
    links = []
    for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
        place = folder / path
        if not is_inside(path) or not _leads_into(folder, place.parent):
            continue
        if place.is_symlink() or place.is_file():
            place.unlink()
        elif place.is_dir():
            shutil.rmtree(place)
        if file is None:
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if file.mode == SYMLINK:
            with contextlib.suppress(OSError, ValueError):  # Windows may not allow links
                place.symlink_to(os.fsdecode(file.content))
                links.append(place)
        else:
            place.write_bytes(file.content)
            if file.mode == EXECUTABLE:
                place.chmod(0o755)
    # A new link can change where an older one leads, so all are looked at together.
    every_link = [place for place in folder.rglob("*") if place.is_symlink()] if links else []
    for link in [link for link in every_link if not _leads_into(folder, link)]:
        link.unlink()


def _leads_into(folder: Path, place: Path) -> bool:
    return Path(os.path.realpath(place)).is_relative_to(folder)
