"""The files that no model is sent. Nothing else is ever left out for its name."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from codejury.domain.change import Change, FileChange, Hunk, Line, Tree, split_lines
from codejury.domain.globs import matcher
from codejury.domain.masking import is_secret_file
from codejury.domain.text import decode, is_text
from codejury.languages.generated import (
    MARK_BYTES,
    MINIFIED,
    generated_kind,
    has_generated_mark,
    has_generated_name,
    is_drawing,
)
from codejury.languages.kinds import is_data
from codejury.languages.paths import language_of
from codejury.review.context.build_output import (
    MOST_CHANGED,
    changed_size,
    is_edited_by_hand,
    not_plainly_built,
)
from codejury.settings.schema import Settings
from codejury.workspace.patch import MAX_PATCH_BYTES, PatchTooLarge
from codejury.workspace.trust import IGNORED, WITHHELD, ignore_list, other_tools_filters


async def exclusions(change: Change, trusted: Tree, settings: Settings) -> dict[str, str]:
    """Each excluded path, with the reason."""
    ignored, bundles = await ignore_list(trusted), not settings.review_context.bundled_outputs
    paths = await change.head.blobs() if change.head else ()
    filters = await other_tools_filters(trusted)
    kinds = {
        f.path: k for f in change.files if (k := generated_kind(f.path, paths, bundles=bundles))
    }
    for path in await not_plainly_built(kinds, change):
        del kinds[path]
    reasons = {}
    for file in change.files:
        if ignored and ignored(file.path):
            reasons[file.path] = IGNORED
        elif file.path in change.withheld:
            reasons[file.path] = WITHHELD
        elif reason := _built_in_reason(file, kinds.get(file.path), bundles):
            reasons[file.path] = reason
        elif name := next((name for name in filters if filters[name](file.path)), None):
            reasons[file.path] = f"left out by {name}"
        elif file.skimmed:  # the settings in force want it read after all
            raise PatchTooLarge
    rest = [file for file in change.files if file.path not in reasons] if bundles else []
    return reasons | await _generated(rest, change, trusted)


async def uncover(
    change: Change, trusted: Tree, settings: Settings
) -> tuple[Change, dict[str, str]]:
    """Show the whole of each file that comes from an excluded path, since no juror has read it.

    A file that leaves for an excluded path is shown as deleted. Also gives the files that cannot
    be shown, each with the reason.
    """
    moved = tuple(file for file in change.files if file.old_path)
    if not moved:
        return change, dict(change.unread)
    origins = tuple(FileChange(file.base_path, "deleted") for file in moved)
    before = await exclusions(replace(change, files=origins), trusted, settings)
    still = await exclusions(replace(change, files=moved), trusted, settings)
    arrived = {f.path: f.base_path for f in moved if f.base_path in before and f.path not in still}
    taken = {*before, *(file.path for file in change.files)}
    gone = (f.base_path for f in moved if f.status == "renamed" and f.path in still)
    left = (FileChange(path, "deleted") for path in gone if path not in taken)
    change = replace(change, files=(*change.files, *left))
    unread = dict(change.unread) | {
        f.path: f"is code, but comes from {f.base_path}, which may hold secrets"
        for f in moved
        if is_secret_file(f.base_path) and not is_secret_file(f.path) and language_of(f.path)
    }
    if change.head is None:
        lacking = "comes from the left-out {}, and the patch lacks its content"
        return change, unread | {path: lacking.format(origin) for path, origin in arrived.items()}
    contents = await change.head.read(arrived)
    if sum(map(len, contents.values())) > MAX_PATCH_BYTES:
        raise PatchTooLarge
    files = (whole_file(f, contents[f.path]) if f.path in contents else f for f in change.files)
    return replace(change, files=tuple(files)), unread


def whole_file(file: FileChange, content: bytes) -> FileChange:
    if not is_text(content):
        return replace(file, binary=True, hunks=())
    lines = tuple(Line("+", text, None, n) for n, text in enumerate(split_lines(content), 1))
    return replace(file, hunks=(Hunk(0, 1, lines),) if lines else ())


def _built_in_reason(file: FileChange, kind: str | None, bundles: bool) -> str | None:
    if is_secret_file(file.path) or is_secret_file(file.base_path):
        return "may hold secrets: checked here, never sent"
    if file.binary:
        return "binary file"
    if kind:
        return None if kind == MINIFIED and is_edited_by_hand(file) else kind
    is_bulk_data = bundles and _is_bulky(file) and is_data(file.path)
    return f"data, with over {MOST_CHANGED // 1000} KB changed" if is_bulk_data else None


def _is_bulky(file: FileChange) -> bool:
    return changed_size(file) > MOST_CHANGED


async def _generated(files: Sequence[FileChange], change: Change, trusted: Tree) -> dict[str, str]:
    """A change can't hide a file by calling it generated: the mark must have been there before,
    or a new file must be named as generators name theirs. A small edit may be a person's, and is
    read in any case."""
    declared = await _declared_generated(trusted)
    existing = [file.base_path for file in files if file.status != "added"]
    old = await change.base.read(existing) if change.base else {}
    new = await change.head.read(file.path for file in files) if change.head else {}

    def is_generated(file: FileChange) -> bool:
        shown = (x for hunk in file.hunks[:1] for x in hunk.lines[:40] if hunk.new_start <= 1)
        start = decode(new.get(file.path, b"")[:MARK_BYTES]) or "\n".join(x.text for x in shown)
        if not has_generated_mark(start[:MARK_BYTES]):
            return False
        if file.base_path in old:
            return has_generated_mark(decode(old[file.base_path][:MARK_BYTES]))
        return has_generated_name(file.path)

    large = (file for file in files if not file.hunks or _is_bulky(file))
    code = (file.path for file in large if declared(file.path) or is_generated(file))
    drawings = (path for path, content in new.items() if is_drawing(path, content))
    return dict.fromkeys(code, "generated code") | dict.fromkeys(drawings, "drawing")


async def _declared_generated(trusted: Tree) -> Callable[[str], bool]:
    content = (await trusted.read([".gitattributes"])).get(".gitattributes", b"")
    marked = r"(?m)^([^\s#]\S*)[ \t].*?(-?)linguist-generated(=false)?"
    globs = ["!" * bool(off or no) + glob for glob, off, no in re.findall(marked, decode(content))]
    return matcher(*globs, source=".gitattributes") if globs else lambda path: False
