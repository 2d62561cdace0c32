"""Where a review's own rules come from: a change is judged by the rules from before it."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import accumulate
from pathlib import Path, PurePosixPath

from codejury.domain.change import Change, Tree
from codejury.domain.errors import UserError
from codejury.domain.globs import matcher
from codejury.domain.masking import is_secret_file
from codejury.domain.text import decode
from codejury.workspace.git import decode_path, find_commit, git
from codejury.workspace.other_reviewers import OTHER_REVIEWERS_FILES, other_reviewers
from codejury.workspace.trees import EditedTree, GitTree, blob_id, commit_tree, is_inside

REVIEW_RULE_FILES = (".reviewrules", ".reviewrules.yml", ".reviewrules.yaml")
IGNORE_FILE = ".reviewignore"
IGNORED = f"matches {IGNORE_FILE}"  # the reason given for leaving such a file out
WITHHELD = "untracked data: it stays here until `git add` names it"
# These may stand in any folder, and speak for the files beneath it.
AI_RULE_FILES = (
    "REVIEW.md",
    "CLAUDE.md",
    "AGENTS.md",
    ".cursorrules",
    ".cursor/rules",
    ".cursor/BUGBOT.md",
    "BUGBOT.md",
    "copilot-instructions.md",
    ".github/copilot-instructions.md",
)
_SETTINGS_FOLDERS = (".codejury/", ".ca/")
_CURSOR_RULES = ".cursor/rules"
_MOST_LINKS = 40  # in a row, as on Linux


async def trusted_tree(
    change: Change, *, trust_change: bool, cwd: Path | None = None
) -> "TrustedTree":
    """The base (or, if trusted, the head), together with the files that git doesn't track.

    Outside a repository those are the files in `cwd`.
    """
    repository = change.repository
    tree = change.head if trust_change else change.base
    if tree is None and repository:
        tree = await commit_tree(repository, await find_commit(repository.root, "HEAD"))
    tree = tree or EditedTree(None, {})
    paths = [file.path for file in change.files]
    if change.foreign:
        return TrustedTree(tree, paths, None)
    # A patch applied with `git apply` leaves its new files untracked, but they aren't the user's.
    is_patch = not (isinstance(change.base, GitTree) and isinstance(change.head, GitTree))
    from_patch = set(paths) if is_patch and not trust_change else set()
    root = repository.root if repository else (cwd or Path.cwd()).resolve()
    return TrustedTree(tree, paths, _Untracked(root, bool(repository), from_patch))


async def ignore_list(trusted: Tree) -> Callable[[str], bool] | None:
    globs = decode((await trusted.read([IGNORE_FILE])).get(IGNORE_FILE, b"")).splitlines()
    # A pattern that can't be read would match nothing, and so let its file be sent.
    if any({"\0", "\ufffd"} & set(glob) and not glob.startswith("#") for glob in globs):
        raise UserError(f"{IGNORE_FILE} is not UTF-8 text. Save it as UTF-8.")
    return matcher(*globs, source=IGNORE_FILE) if globs else None


async def rule_files(trusted: Tree, paths: Iterable[str]) -> dict[str, bytes]:
    """Without those that the ignore list keeps from models, or that are links to such a file.

    A pattern such as `*.md` only spares documents a review, and leaves the rules in force.
    """
    contents, ignored = await trusted.read(paths), await ignore_list(trusted)
    if not (ignored and isinstance(trusted, TrustedTree)):
        return contents
    for path in contents:
        target = await trusted.follow(path) or path
        by_suffix = _is_policy(target) and ignored(f"any{PurePosixPath(target).suffix}")
        if ignored(target) and not by_suffix:
            trusted.ignored_rules.add(path)
    return {path: text for path, text in contents.items() if path not in trusted.ignored_rules}


async def private_files(change: Change, trusted: Tree) -> Callable[[str], bool] | None:
    """What no lookup or experiment may show: ignored files, and secret ones under a new name."""
    ignored = await ignore_list(trusted)
    moved = {file.path for file in change.files if file.old_path and is_secret_file(file.old_path)}
    if not moved:
        return ignored
    return lambda path: path in moved or bool(ignored and ignored(path))


async def other_tools_filters(trusted: Tree) -> Mapping[str, Callable[[str], bool]]:
    """By file. Our own list takes their place. Unlike it, they hide nothing from lookups."""
    return {} if await trusted.read([IGNORE_FILE]) else (await other_reviewers(trusted)).filters


def edited_policy_files(change: Change) -> list[str]:
    """The settings, rules and ignore files that the change touches."""
    paths = {path for file in change.files for path in (file.path, file.base_path)}
    return sorted(filter(_is_policy, paths))


def _is_policy(path: str) -> bool:
    return (
        path in (*REVIEW_RULE_FILES, IGNORE_FILE, *OTHER_REVIEWERS_FILES)
        or path.startswith(_SETTINGS_FOLDERS)
        or f"/{path}".endswith(tuple(f"/{name}" for name in AI_RULE_FILES))
        or f"/{_CURSOR_RULES}/" in f"/{path}"
    )


class TrustedTree:
    """`read` follows links, which stay within these files, and finds any untracked file. Of such
    files `blobs` lists only the Cursor rules, whose names can't be known beforehand."""

    def __init__(self, tree: Tree, changed: list[str], disk: "_Untracked | None") -> None:
        self._tree, self._disk = tree, disk
        self._folders = {folder for path in changed for folder in PurePosixPath(path).parents}
        self.barred_links: set[str] = set()  # those that `read` met and would not follow
        self.ignored_rules: set[str] = set()  # those that `rule_files` left out

    @property
    def id(self) -> str:
        return self._tree.id

    async def blobs(self) -> Mapping[str, str]:
        names = {path for path in await self.links() if f"{_CURSOR_RULES}/" in path}
        if self._disk:
            names |= self._disk.beneath(folder / _CURSOR_RULES for folder in self._folders)
        rules, blobs = await self.read(sorted(names)), await self._tree.blobs()
        return (
            {**{path: blob_id(text) for path, text in rules.items()}, **blobs} if rules else blobs
        )

    async def links(self) -> Mapping[str, str]:
        return await self._tree.links()

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        real = {path: target for path in paths if (target := await self.follow(path))}
        found = await self._tree.read(real.values())
        if self._disk:
            found |= await self._disk.read(set(real.values()) - found.keys())
        return {path: found[target] for path, target in real.items() if target in found}

    async def export(self, folder: Path) -> None:
        await self._tree.export(folder)

    async def follow(self, path: str) -> str | None:
        """The file that a path leads to, if it may be read."""
        if not is_inside(path):
            return None
        first = None
        for _ in range(_MOST_LINKS):
            if not (found := await self._first_link(path)):
                return path
            link, target = found
            first = first or link
            beside = posixpath.join(posixpath.dirname(link), target)
            path = posixpath.normpath(beside + path.removeprefix(link))
            if not is_inside(path) or is_secret_file(path):
                break
        self.barred_links.add(first or path)
        return None

    async def _first_link(self, path: str) -> tuple[str, str] | None:
        """The outermost part of a path that is a link, and what it points to."""
        links = await self.links()
        for part in accumulate(path.split("/"), posixpath.join):
            if target := links.get(part) or (self._disk and await self._disk.link(part)):
                return part, target
        return None


class _Untracked:
    """The user's own files on disk, which are no part of any commit."""

    def __init__(self, root: Path, has_index: bool, barred: Collection[str]) -> None:
        self._root, self._has_index, self._barred = root, has_index, barred

    def beneath(self, folders: Iterable[PurePosixPath]) -> set[str]:
        places = (self._root / folder for folder in folders)
        inside = (at for at in places if Path(os.path.realpath(at)).is_relative_to(self._root))
        return {file.relative_to(self._root).as_posix() for at in inside for file in at.rglob("*")}

    async def link(self, path: str) -> str | None:
        place = self._root / path
        if not (os.path.islink(place) and await self._own([path])):
            return None
        return Path(os.path.relpath(place.parent / place.readlink(), place.parent)).as_posix()

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        own = await self._own([path for path in paths if self._is_plain(path)])
        return {path: (self._root / path).read_bytes() for path in own}

    def _is_plain(self, path: str) -> bool:
        # A link that is still in the way is one that the change itself made.
        place = self._root / path
        return not is_secret_file(path) and os.path.isfile(place) and place.resolve() == place

    async def _own(self, paths: list[str]) -> list[str]:
        paths = [path for path in paths if path not in self._barred]
        if not paths or not self._has_index:
            return paths
        # On a file system that ignores case, CLAUDE.md may be the tracked claude.md.
        named = (f":(literal,icase){path}" for path in paths)
        listed = decode_path(await git(self._root, "ls-files", "-z", "--", *named))
        tracked = set(listed.lower().split("\0"))
        return [path for path in paths if path.lower() not in tracked]
