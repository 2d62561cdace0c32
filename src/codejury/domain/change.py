"""A code change, and the two trees that it lies between."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from codejury.domain.notebooks import cell_lines
from codejury.domain.text import decode

FileStatus = Literal["added", "modified", "deleted", "renamed", "copied"]


class Line(Struct, frozen=True, gc=False, array_like=True):
    kind: Literal["+", "-", " "]
    text: str  # without its line ending
    old: int | None
    new: int | None


class Hunk(Struct, frozen=True):
    old_start: int
    new_start: int  # where the first line stands, or would stand, in the new file
    lines: tuple[Line, ...]
    heading: str = ""


class FileChange(Struct, frozen=True):
    path: str  # a deleted file keeps its old path
    status: FileStatus
    old_path: str | None = None  # only when renamed or copied
    binary: bool = False
    hunks: tuple[Hunk, ...] = ()
    old_mode: str | None = None
    new_mode: str | None = None
    skimmed: bool = False  # its hunks were left out, to bring the change within the size limit

    @property
    def base_path(self) -> str:
        return self.old_path or self.path

    def added(self) -> Iterator[Line]:
        return (line for hunk in self.hunks for line in hunk.lines if line.kind == "+")

    def removed(self) -> Iterator[Line]:
        return (line for hunk in self.hunks for line in hunk.lines if line.kind == "-")


class Tree(Protocol):
    """An unchanging set of files. Paths are relative, with forward slashes."""

    @property
    def id(self) -> str:
        """A hash of the content."""

    async def blobs(self) -> Mapping[str, str]:
        """Every regular file's path, with a hash of its content."""

    async def links(self) -> Mapping[str, str]:
        """Every symbolic link's path, with what it points to."""

    async def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those paths that are regular files."""

    async def export(self, folder: Path) -> None:
        """Write every file under an empty folder."""


class Repository(Struct, frozen=True):
    id: str  # the normalised origin URL, else the root commit
    root: Path


class ChangeSource(Struct, frozen=True, kw_only=True):
    """Where a change was found, so that its review can be run again. It holds none of its text."""

    kind: Literal["commits", "uncommitted", "staged", "patch", "pull"]
    folder: str = ""  # in which the command ran
    name: str | None = None  # the commits, the base, the patch's file or the pull request's URL
    paths: tuple[str, ...] = ()
    flags: Mapping[str, str | float | bool] = {}  # settings that the command was given
    post: bool = False
    trust_change: bool = False
    foreign: bool = False
    with_results: bool = False  # it was given other tools' SARIF or JUnit files

    @property
    def follows_branch(self) -> bool:
        return self.kind == "commits" and "refs/heads/" in (self.name or "")


class Change(Struct, frozen=True):
    files: tuple[FileChange, ...]
    label: str  # what was compared, for people: "staged changes", "main...topic"
    base: Tree | None = None  # both trees are None for a patch read from its own text
    head: Tree | None = None
    repository: Repository | None = None
    branch: str | None = None  # reviews of one branch are compared with each other
    base_commit: str | None = None
    head_commit: str | None = None  # None unless the head tree is exactly a commit's
    description: str = ""  # commit messages, or a pull request's title and text
    background: str = ""  # what it was meant to do: linked issues, or a delivery's tickets
    written_by: str | None = None  # the vendor whose model wrote it, which jurors then avoid
    narrowed: bool = False  # `--path` left some changed files out
    foreign: bool = False  # someone else's pull request: no untracked files, no waivers
    history: tuple[str, ...] = ()  # its commits, as arguments to `git rev-list`
    withheld: frozenset[str] = frozenset()  # untracked data, which stays on this machine
    unread: Mapping[str, str] = {}  # changed paths whose content is not to be had, with the reason
    notes: tuple[str, ...] = ()  # what the report must say about how it was read
    source: ChangeSource | None = None


def split_lines(content: bytes) -> list[str]:
    """A file's lines as git numbers them: only LF ends one. Of a notebook, only its cells show."""
    return numbered_text(content).split("\n")[:-1]


def numbered_text(content: bytes) -> str:
    """Those lines as one text, each ended by LF."""
    text = decode(content)
    if (cells := cell_lines(text)) is not None:
        return "".join(f"{cells.get(n, '')}\n" for n in range(1, max(cells, default=0) + 1))
    text = text.replace("\r\n", "\n")
    return text if text[-1:] in ("", "\n") else f"{text}\n"
