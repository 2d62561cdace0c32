"""From what the user asked to have reviewed, to a `Change`."""

import contextlib
import posixpath
import re
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import Change, ChangeSource, FileChange, Repository
from codejury.domain.errors import UserError
from codejury.domain.globs import matcher
from codejury.workspace.applying import Placed, place, recognise
from codejury.workspace.bulk import diff_around_bulk
from codejury.workspace.diffing import changed_files, diff
from codejury.workspace.edits import FilePatch
from codejury.workspace.git import (
    ask_git,
    current_branch,
    decode_path,
    default_branch,
    find_commit,
    find_repository,
    git,
    resolve_commit,
)
from codejury.workspace.patch import MAX_PATCH_BYTES, PatchTooLarge, read_patch
from codejury.workspace.transcribing import is_notebook, transcribed
from codejury.workspace.trees import GitTree, commit_tree, staged_tree, working_tree

_MOST_MESSAGES = 50
_UNSURE = "untracked, and may be private data: `git add -N` it, or have git ignore it"


class Selection(Struct, frozen=True):
    """At most one source; with none, all that differs from the default branch."""

    patch: bytes | None = None
    staged: bool = False
    base: str | None = None
    commit: str | None = None  # or a range
    paths: tuple[str, ...] = ()
    patch_file: str | None = None  # from which `patch` was read


class _Scope(Struct, frozen=True):
    """The `--path` globs, and the folder of the repository in which they were typed."""

    globs: Sequence[str] = ()
    folder: str = ""
    root: str = ""

    def narrow(self, files: Sequence[FileChange]) -> tuple[tuple[FileChange, ...], tuple[str, ...]]:
        """The files that match, and a note on the rest."""
        if not self.globs or not files:
            return tuple(files), ()
        chosen = self.chosen(files)
        asked = " ".join(f"--path {glob}" for glob in self.globs)
        if not chosen:
            some = ", ".join(file.path for file in files[:5]) + (", …" if files[5:] else "")
            raise UserError(f"{asked} matches none of the changed files ({some}).")
        kept = tuple(file for file in files if file.path in chosen)
        left = len(files) - len(kept)
        note = f"{asked} left out {left} of the {len(files)} changed files."
        return kept, (note,) if left else ()

    def chosen(self, files: Sequence[FileChange]) -> set[str]:
        chosen: set[str] = set()
        for glob in self.globs:
            chosen |= self._matching(self._from_folder(glob), files) or self._matching(glob, files)
        return chosen

    def _from_folder(self, glob: str) -> str:
        if self.root and Path(glob).is_relative_to(self.root):
            return "/" + Path(glob).relative_to(self.root).as_posix()
        anywhere = "/" not in glob.rstrip("/") and "*" in glob
        joined = posixpath.normpath(posixpath.join("/", self.folder, "**" * anywhere, glob))
        return "*" if joined == "/" else joined

    def _matching(self, glob: str, files: Sequence[FileChange]) -> set[str]:
        matches = matcher(glob, source="--path")
        plain = glob.strip("/") + "/"  # a name such as `app/[id].tsx` is also itself
        return {
            file.path
            for file in files
            if any(matches(p) or f"{p}/".startswith(plain) for p in (file.path, file.base_path))
        }


@contextlib.asynccontextmanager
async def open_change(cwd: Path, selection: Selection) -> AsyncIterator[Change]:
    """The change's trees can be read until the block ends."""
    sources = (selection.patch, selection.staged or None, selection.base, selection.commit)
    if sum(source is not None for source in sources) > 1:
        raise UserError("Give only one of a patch, --staged, --base and --commit.")
    repository = await find_repository(cwd)
    scope = _Scope(selection.paths)
    if repository and cwd.resolve().is_relative_to(repository.root):
        folder = "/".join(cwd.resolve().relative_to(repository.root).parts)
        scope = _Scope(selection.paths, folder, str(repository.root))
    async with contextlib.AsyncExitStack() as stack:
        if selection.patch is not None:
            change = await _patch(stack, repository, selection.patch, scope)
        elif repository is None:
            raise UserError(
                f"{cwd} is not in a git repository. Run this inside one, or give a patch: "
                "codejury review FILE"
            )
        elif selection.commit is not None:
            change = await _commits(repository, selection.commit, scope)
        elif selection.staged:
            change = await _staged(stack, repository, scope)
        else:
            change = await _branch(stack, repository, selection.base, scope)
        yield replace(change, source=_source_of(change, cwd, selection))


@contextlib.asynccontextmanager
async def between(
    repository: Repository,
    base_ref: str,
    head_ref: str,
    *,
    merge_base: bool = True,
    paths: Sequence[str] = (),
) -> AsyncIterator[Change]:
    """What `head_ref` changes since it left `base_ref`, or how the two differ."""
    change = await _range(repository, base_ref, head_ref, _Scope(paths), merge_base)
    yield replace(change, source=_source_of(change, repository.root, Selection(paths=tuple(paths))))


def selection_of(source: ChangeSource) -> Selection:
    """A branch, uncommitted work or a patch's file is read as it is now."""
    selection = Selection(paths=source.paths)
    if source.kind == "commits":
        return replace(selection, commit=source.name)
    if source.kind != "patch":
        return replace(selection, staged=source.kind == "staged", base=source.name)
    try:
        with Path(str(source.name)).open("rb") as file:
            return replace(selection, patch=file.read(MAX_PATCH_BYTES + 1))
    except OSError as error:
        raise UserError(f"Cannot read {source.name}: {error.strerror}. Paste the diff.") from None


def _source_of(change: Change, cwd: Path, selection: Selection) -> ChangeSource:
    source = ChangeSource(kind="commits", folder=str(cwd.absolute()), paths=selection.paths)
    if selection.patch is not None:
        return replace(source, kind="patch", name=selection.patch_file)
    if selection.staged:
        return replace(source, kind="staged")
    if not change.head_commit:
        return replace(source, kind="uncommitted", name=selection.base)
    head = f"refs/heads/{change.branch}" if change.branch else change.head_commit
    return replace(source, name=f"{change.base_commit}..{head}" if change.base_commit else head)


async def _branch(
    stack: contextlib.AsyncExitStack, repository: Repository, ref: str | None, scope: _Scope
) -> Change:
    root = repository.root
    tip = await find_commit(root, "HEAD")
    if ref is None and tip:
        ref = await default_branch(root)
    start = tip
    if ref is not None:
        named = await resolve_commit(root, ref)
        start = await _merge_base(root, ref, named, tip) if tip else named
        start = await _base_of_merge(root, named) or start
    head = await stack.enter_async_context(working_tree(repository))
    label = f"changes since {ref}" if ref else "uncommitted changes"
    change = await _compare(repository, start, head, label, scope)
    unread = (
        f"{folder} is a repository of its own, and was not read. Review from inside it, or "
        "remove its .git."
        for folder in head.nested
    )
    change = await _with_edited_submodules(change, root, scope)
    unsure = {file.path: _UNSURE for file in change.files if file.path in head.maybe_work}
    notes = (*change.notes, *unread, *_withheld_note(change))
    change = replace(change, notes=notes, unread={**change.unread, **unsure})
    if ref is None and tip:
        missing = "There is no default branch (origin/HEAD, main or master)"
        if not change.files:
            raise UserError(f"{missing} and nothing is uncommitted. Name one with --base REF.")
        note = f"{missing}, so only uncommitted changes were read. Name one with --base REF."
        change = replace(change, notes=(*change.notes, note))
    committed = start != tip and tip and (await commit_tree(repository, tip)).id == head.id
    return replace(
        change,
        branch=await current_branch(root),
        head_commit=tip if committed else None,
        description=await _messages(root, start, tip) if tip else "",
        history=(f"{start}..{tip}",) if start and start != tip and tip else (),
    )


async def _base_of_merge(root: Path, ref: str | None) -> str | None:
    """While a merge is being concluded: where the commit that it will make leaves `ref`."""
    if not await find_commit(root, "MERGE_HEAD") or not (ref := ref or await default_branch(root)):
        return None
    return await ask_git(root, "merge-base", ref, "HEAD", "MERGE_HEAD")


async def _with_edited_submodules(change: Change, root: Path, scope: _Scope) -> Change:
    """A tree holds only a submodule's commit, and so nothing of edits inside it."""
    if not (root / ".gitmodules").is_file():
        return change
    options = ("--porcelain=v2", "-z", "--ignore-submodules=none", "--untracked-files=normal")
    entries = decode_path(await git(root, "status", *options)).split("\0")
    edited = [x.split(" ", 8)[8] for x in entries if re.match(r"1 .. S.(M.|.U)", x)]
    added = [FileChange(path, "modified") for path in edited]
    if scope.globs:
        added = [file for file in added if file.path in scope.chosen(added)]
    why = "a submodule with uncommitted edits: review from inside it"
    listed = {file.path for file in change.files}
    files = (*change.files, *(file for file in added if file.path not in listed))
    return replace(change, files=files, unread={file.path: why for file in added})


def _withheld_note(change: Change) -> list[str]:
    names = sorted(change.withheld.intersection(file.path for file in change.files))
    some = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
    note = f"Untracked data was not sent: {some}. `git add -N FILE` has a file reviewed."
    return [note] if names else []


async def _staged(
    stack: contextlib.AsyncExitStack, repository: Repository, scope: _Scope
) -> Change:
    head = await stack.enter_async_context(staged_tree(repository))
    start = await _base_of_merge(repository.root, None) or await find_commit(
        repository.root, "HEAD"
    )
    change = await _compare(repository, start, head, "staged changes", scope)
    return replace(change, branch=await current_branch(repository.root))


async def _commits(repository: Repository, spec: str, scope: _Scope) -> Change:
    root = repository.root
    first, dots, last = spec.replace("...", "..", 1).partition("..")
    if dots:
        change = await _range(repository, first or "HEAD", last or "HEAD", scope)
        if change.base_commit == change.head_commit:
            raise UserError(f"The range {spec} holds no commit. Write it as OLDER..NEWER.")
        return replace(change, label=spec)
    commit = await resolve_commit(root, spec.removesuffix("^!"))
    # Asked for the parents of a shallow clone's oldest commit, git says that it has none.
    header = (await git(root, "cat-file", "commit", commit)).partition(b"\n\n")[0]
    parents = [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
    parent = parents[0] if parents else None
    if parent and not await find_commit(root, parent):
        raise UserError(
            f"This shallow clone lacks the parent of {spec}. Run `git fetch --deepen=1` "
            "(in GitHub Actions, check out with `fetch-depth: 0`)."
        )
    head = await commit_tree(repository, commit)
    change = await _compare(repository, parent, head, f"commit {commit[:10]}", scope)
    merge = ("This merge was compared with its first parent.",) if parents[1:] else ()
    description = await _messages(root, parent, commit)
    return replace(change, head_commit=commit, description=description, notes=change.notes + merge)


async def _range(
    repository: Repository, base_ref: str, head_ref: str, scope: _Scope, merge_base: bool = True
) -> Change:
    root = repository.root
    start, tip = await resolve_commit(root, base_ref), await resolve_commit(root, head_ref)
    if merge_base:
        start = await _merge_base(root, base_ref, start, tip)
    label = f"{base_ref}{'...' if merge_base else '..'}{head_ref}"
    change = await _compare(repository, start, await commit_tree(repository, tip), label, scope)
    description = await _messages(root, start, tip)
    return replace(change, head_commit=tip, description=description, history=(f"{start}..{tip}",))


async def _compare(
    repository: Repository, start: str | None, head: GitTree, label: str, scope: _Scope
) -> Change:
    base = await commit_tree(repository, start)
    only, notes = scope.narrow(await changed_files(base, head)) if scope.globs else (None, ())
    change = Change(
        (), label, base, head, repository, base_commit=start, notes=notes, narrowed=bool(notes)
    )
    change = replace(change, withheld=head.withheld)
    try:
        files = await diff(base, head, only)
    except PatchTooLarge:
        listed = replace(change, files=only or tuple(await changed_files(base, head)))
        files = await diff_around_bulk(listed, base, head)
    return replace(change, files=files)


async def _merge_base(root: Path, name: str, commit: str, tip: str) -> str:
    if shared := commit if commit == tip else await ask_git(root, "merge-base", commit, tip):
        return shared
    if await ask_git(root, "rev-parse", "--is-shallow-repository") == "true":
        raise UserError(
            f"This shallow clone doesn't reach back to where the change left {name}. Run "
            "`git fetch --unshallow` (in GitHub Actions, check out with `fetch-depth: 0`)."
        )
    raise UserError(
        f"The change shares no history with {name}. Name another base with --base REF, "
        "or a commit with --commit REF."
    )


async def _messages(root: Path, start: str | None, tip: str) -> str:
    if start == tip:
        return ""
    commits = f"{start}..{tip}" if start else tip
    shape = ("--format=%B", "--reverse", f"--max-count={_MOST_MESSAGES}")
    return await ask_git(root, "log", *shape, commits, "--") or ""


async def _patch(
    stack: contextlib.AsyncExitStack, repository: Repository | None, data: bytes, scope: _Scope
) -> Change:
    patch = read_patch(data)
    change = Change((), "patch", repository=repository, description=patch.description)
    edits, how = patch.edits, "The patch was given outside a repository"
    if repository:
        tip = await find_commit(repository.root, "HEAD")
        committed = await commit_tree(repository, tip)
        how = "The patch neither applies to HEAD nor is already applied"
        if placed := await _place(stack, repository, committed, edits, scope.folder):
            edits = placed.edits
            change = replace(
                change,
                label="patch" if placed.base is committed else "patch, already applied",
                base=placed.base,
                head=placed.head,
                base_commit=tip if placed.base is committed else None,
                head_commit=tip if placed.head is committed else None,
            )
    files, notes = scope.narrow([edit.numbered() for edit in edits])
    change = replace(change, narrowed=bool(notes))
    if change.base and change.head:
        cells = await transcribed(list(filter(is_notebook, files)), change.base, change.head)
        files = tuple(cells.get(file.path, file) for file in files)
    if change.head is None:
        notes += (
            f"{how}, so only its own text was reviewed: "
            "no surrounding code was read, and no tests were run.",
        )
    elif any(edit.binary and edit.status != "deleted" for edit in edits):
        notes += ("The patch's changes to binary files were not applied.",)
    return replace(change, files=files, notes=notes)


async def _place(
    stack: contextlib.AsyncExitStack,
    repository: Repository,
    committed: GitTree,
    edits: list[FilePatch],
    folder: str,
) -> Placed | None:
    readings = [edits]
    if folder:  # `git diff --relative` and `diff -u` name files from where they were run
        readings.append([_under(folder, edit) for edit in edits])
    for reading in readings:
        if placed := await place(reading, committed):
            return placed
    on_disk = await stack.enter_async_context(working_tree(repository))
    for reading in readings:
        if placed := await recognise(reading, on_disk):
            return placed
    return None


def _under(folder: str, edit: FilePatch) -> FilePatch:
    old_path = edit.old_path and f"{folder}/{edit.old_path}"
    return replace(edit, path=f"{folder}/{edit.path}", old_path=old_path)
