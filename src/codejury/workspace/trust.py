"""Where a review's own rules come from: a change is judged by the rules from before it."""

from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from codejury.domain.change import Change, Tree
from codejury.domain.masking import is_secret_file
from codejury.workspace.git import decode_path, find_commit, git
from codejury.workspace.trees import EditedTree, GitTree, blob_id, commit_tree, is_inside

REVIEW_RULE_FILES = (".reviewrules", ".reviewrules.yml", ".reviewrules.yaml")
IGNORE_FILE = ".reviewignore"
# These may stand in any folder, and speak for the files beneath it.
AI_RULE_FILES = (
    "REVIEW.md",
    "CLAUDE.md",
    "AGENTS.md",
    ".cursorrules",
    ".cursor/rules",
    "copilot-instructions.md",
    ".github/copilot-instructions.md",
)
_SETTINGS_FOLDERS = (".codejury/", ".ca/")


async def trusted_tree(change: Change, *, trust_change: bool, cwd: Path | None = None) -> Tree:
    """The base (or, if trusted, the head), together with the files that git doesn't track.

    Outside a repository those are the files in `cwd`.
    """
    repository = change.repository
    tree = change.head if trust_change else change.base
    if tree is None and repository:
        tree = await commit_tree(repository, await find_commit(repository.root, "HEAD"))
    tree = tree or EditedTree(None, {})
    if change.foreign:
        return tree
    # A patch applied with `git apply` leaves its new files untracked, but they aren't the user's.
    is_patch = not (isinstance(change.base, GitTree) and isinstance(change.head, GitTree))
    paths = [file.path for file in change.files]
    from_patch = set(paths) if is_patch and not trust_change else set()
    root = repository.root if repository else (cwd or Path.cwd()).resolve()
    return _WithUntracked(tree, root, bool(repository), paths, from_patch)


def edited_policy_files(change: Change) -> list[str]:
    """The settings, rules and ignore files that the change touches."""
    paths = {path for file in change.files for path in (file.path, file.base_path)}
    return sorted(filter(_is_policy, paths))


def _is_policy(path: str) -> bool:
    return (
        path in (*REVIEW_RULE_FILES, IGNORE_FILE)
        or path.startswith(_SETTINGS_FOLDERS)
        or f"/{path}".endswith(tuple(f"/{name}" for name in AI_RULE_FILES))
        or "/.cursor/rules/" in f"/{path}"
    )


class _WithUntracked:
    """`read` finds any untracked file; `blobs` lists only the untracked Cursor rules, whose
    names can't be known beforehand."""

    def __init__(
        self, tree: Tree, root: Path, has_index: bool, changed: list[str], barred: set[str]
    ) -> None:
        self._tree, self._root, self._has_index, self._barred = tree, root, has_index, barred
        self._folders = {folder for path in changed for folder in PurePosixPath(path).parents}

    @property
    def id(self) -> str:
        return self._tree.id

    async def blobs(self) -> Mapping[str, str]:
        found = (f for at in self._folders for f in (self._root / at / ".cursor/rules").rglob("*"))
        rules = await self.read(file.relative_to(self._root).as_posix() for file in sorted(found))
        blobs = await self._tree.blobs()
        return (
            {**{path: blob_id(text) for path, text in rules.items()}, **blobs} if rules else blobs
        )

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        found = await self._tree.read(wanted)
        on_disk = [path for path in wanted if path not in found and self._may_read(path)]
        tracked = await self._tracked(on_disk)
        return found | {p: (self._root / p).read_bytes() for p in on_disk if p not in tracked}

    async def export(self, folder: Path) -> None:
        await self._tree.export(folder)

    def _may_read(self, path: str) -> bool:
        if path in self._barred or not is_inside(path) or is_secret_file(path):
            return False
        # A link could lead out of the project, or to a file that the change edits.
        place = self._root / path
        return place.is_file() and place.resolve() == place

    async def _tracked(self, paths: list[str]) -> set[str]:
        if not paths or not self._has_index:
            return set()
        # On a file system that ignores case, CLAUDE.md may be the tracked claude.md.
        named = (f":(literal,icase){path}" for path in paths)
        listed = decode_path(await git(self._root, "ls-files", "-z", "--", *named))
        tracked = set(listed.lower().split("\0"))
        return {path for path in paths if path.lower() in tracked}
