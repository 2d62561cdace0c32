"""Apply a model's edits to a tree's files. Nothing here touches a disk, so nothing can escape."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec import Struct

from codejury.delivery.matching import NoMatch, in_style_of, places_seen, replace_once
from codejury.domain.change import Tree
from codejury.domain.masking import Masker, has_mask, is_secret_file
from codejury.domain.secrets import MASK_PREFIX
from codejury.review.checks.syntax import SyntaxFault, syntax_error
from codejury.review.context.listing import clipped

_ECHO_BYTES = 6000

Seen = Mapping[str, Collection[int]]  # by path, the only lines that the model can have read


class ProposedEdit(Struct, kw_only=True, omit_defaults=True):
    path: str
    old: str | None = None
    new: str | None = None
    append: str | None = None
    content: str | None = None
    move_to: str | None = None
    delete: bool | None = None


class Edited(Struct, frozen=True):
    files: dict[str, bytes | None]  # None: deleted
    moved: dict[str, str]  # from the new path to the old
    problems: list[str]
    refused: tuple[str, ...]  # the files that they are about


class _Refused(Exception):
    pass


async def apply_edits(
    edits: Sequence[ProposedEdit], tree: Tree, masker: Masker, seen: Seen | None = None
) -> Edited:
    """A refused edit takes no other with it, unless the file would then not parse."""
    names = {_tidy(name) for edit in edits for name in (edit.path, edit.move_to) if name}
    stored = await tree.read(name for name in names if path_objection(name) is None)
    editor = _FileEditor(stored, set(await tree.blobs()), masker, seen or {})
    problems, refused, applied = [], set(), []
    for number, edit in enumerate(edits, 1):
        path = _tidy(edit.path)
        try:
            editor.apply(path, edit)
            applied.append(edit)
        except (_Refused, NoMatch) as refusal:
            refused.add(path)
            problems.append(f"Edit {number}, of {path}, was refused: {refusal}\n{_echo([edit])}")
    dropped = set()
    for path, content in editor.files.items():
        before = stored.get(editor.moved.get(path, path))
        if (fault := _sure_fault(path, content)) and not _sure_fault(path, before or None):
            dropped |= {path, editor.moved.get(path, path)}
            lost = _echo([edit for edit in applied if _tidy(edit.path) == path])
            problems.append(
                f"No edit of {path} was kept: the result does not parse: {fault}\n{lost}"
            )
    return Edited(
        {p: data for p, data in editor.files.items() if p not in dropped and data != stored.get(p)},
        {new: old for new, old in editor.moved.items() if new not in dropped},
        [masker.mask(problem) for problem in problems],
        tuple(sorted(refused | dropped)),
    )


def _sure_fault(path: str, content: bytes | None) -> SyntaxFault | None:
    """A grammar's guess may be syntax that is newer than the grammar."""
    fault = syntax_error(path, content) if content is not None else None
    return fault if fault and fault.sure else None


def _echo(edits: Sequence[ProposedEdit]) -> str:
    """Dev's next turn does not hold its last answer."""
    sent = "\n".join(msgspec.json.encode(edit).decode() for edit in edits)
    return f"You sent: {clipped(sent, _ECHO_BYTES)}"


class _FileEditor:
    """The files as the edits so far have left them."""

    def __init__(
        self, stored: dict[str, bytes], paths: set[str], masker: Masker, seen: Seen
    ) -> None:
        self.files: dict[str, bytes | None] = dict(stored)
        self.moved: dict[str, str] = {}
        self._paths, self._masker = paths, masker
        self._stored, self._seen = stored, seen
        self._folders = {folder for path in paths for folder in _folders(path)}

    def apply(self, path: str, edit: ProposedEdit) -> None:
        if objection := path_objection(path):
            raise _Refused(objection)
        if edit.delete:
            self._text(path)
            self.files[path] = None
        elif edit.move_to:
            self._move(path, _tidy(edit.move_to))
        elif edit.old:
            if edit.new is None:
                raise _Refused('`old` needs `new`; give "" to remove the text.')
            text = self._text(path)
            old, new = self._unmasked(edit.old, text), self._unmasked(edit.new, text)
            first = self._stored.get(path, b"").decode(errors="surrogateescape")
            visible = places_seen(first, old, self._seen.get(path, ()))
            self._write(path, replace_once(text, old, new, visible))
        else:
            text = "" if self.files.get(path) is None else self._text(path)
            kept, fresh = _whole_text(edit, text)
            self._write(path, kept + in_style_of(text, self._unmasked(fresh, text)))

    def _text(self, path: str) -> str:
        if (content := self.files.get(path)) is None:
            raise _Refused("there is no such file. Create one with `content`.")
        return content.decode(errors="surrogateescape")

    def _unmasked(self, text: str, file: str) -> str:
        """Only the file's own secrets are restored, so that none can be copied elsewhere."""
        if not has_mask(text):
            return text
        shown = self._masker.mask(file.encode(errors="replace").decode())
        if any(mask not in shown for mask in re.findall(f"{MASK_PREFIX}[0-9a-f]{{8}}", text)):
            raise _Refused("it holds a masked secret that is not in this file. Make one up.")
        return self._masker.restore(text)

    def _write(self, path: str, text: str) -> None:
        self._make_room(path)
        try:
            self.files[path] = text.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise _Refused("the text is not valid Unicode.") from None

    def _move(self, path: str, to: str) -> None:
        if objection := path_objection(to):
            raise _Refused(objection)
        if self.files.get(to) is not None:
            raise _Refused(f"{to} exists already.")
        self._write(to, self._text(path))
        self.files[path] = None
        self.moved[to] = self.moved.pop(path, path)

    def _make_room(self, path: str) -> None:
        if path in self._folders:
            raise _Refused(f"{path} is a folder.")
        for folder in _folders(path):
            if self.files.get(folder, folder in self._paths or None) is not None:
                raise _Refused(f"{folder} is a file, not a folder.")
        self._folders.update(_folders(path))


def _whole_text(edit: ProposedEdit, text: str) -> tuple[str, str]:
    """What stays of a file, and what follows it, for an edit that quotes nothing."""
    if edit.append:
        return text, ("\n" if text and not text.endswith("\n") else "") + edit.append
    if edit.content or (edit.content == "" and not text):
        return "", edit.content
    if edit.new and not text:
        return "", edit.new
    raise _Refused("give `old` and `new`, `append`, `content`, `move_to` or `delete`.")


def _tidy(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/"))


def _folders(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def path_objection(path: str) -> str | None:
    parts = path.split("/")
    if parts[0] in ("", ".", "..", "~") or parts[0].endswith(":") or not path.isprintable():
        return "a path must lie inside the repository, relative to its root."
    # Windows drops trailing dots and spaces, and knows the folder by its short name too.
    if any(part.lower().split(":")[0].rstrip(". ") in (".git", "git~1") for part in parts):
        return "git's own files cannot be edited."
    if is_secret_file(path):
        return "files that hold secrets cannot be edited."
    return None
