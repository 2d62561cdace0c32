"""Files in a build folder that a person may have written. What is committed there ships."""

import posixpath
from collections.abc import Sequence

from codejury.domain.change import Change, FileChange
from codejury.languages.generated import (
    BUILD_OUTPUT,
    LOCK_FILE,
    has_bundler_mark,
    is_minified,
    is_typed,
    may_hold_source,
)
from codejury.languages.kinds import is_code
from codejury.languages.paths import is_manifest

MOST_CHANGED = 20_000  # characters of changed lines in data or generated code


def changed_size(file: FileChange) -> int:
    return sum(len(line.text) for hunk in file.hunks for line in hunk.lines if line.kind != " ")


def is_edited_by_hand(file: FileChange) -> bool:
    """A minifier writes a file anew, so it never only adds lines to one."""
    if file.path.endswith(".map") or not (added := [line.text for line in file.added()]):
        return False
    only_adds = file.status != "added" and not any(file.removed())
    return only_adds or is_typed(added)


async def not_plainly_built(kinds: dict[str, str], change: Change) -> set[str]:
    """`kinds` has the change's generated files. A little is read in any case, and more unless
    the rest of the change accounts for it."""
    output = (f for f in change.files if kinds.get(f.path, "").startswith(BUILD_OUTPUT))
    readable = [file for file in output if file.status != "deleted" and _is_readable(file)]
    all_new = sum(changed_size(file) for file in readable if file.status == "added")
    small = {
        file.path
        for file in readable
        if (all_new if file.status == "added" else changed_size(file)) <= MOST_CHANGED
    }
    large = [f.path for f in readable if f.path not in small and may_hold_source(kinds[f.path])]
    return small | (set(large) - await _rebuilt(large, kinds, change))


def _is_readable(file: FileChange) -> bool:
    lines = [line.text for hunk in file.hunks for line in hunk.lines]
    return bool(lines) and (not is_minified(lines) or is_edited_by_hand(file))


async def _rebuilt(paths: Sequence[str], kinds: dict[str, str], change: Change) -> set[str]:
    """Compiled from a changed file of the same name, or bundled after a change to its inputs."""
    others = [file.path for file in change.files if file.path not in kinds]
    sources = {_stem(path) for path in others if is_code(path)}
    compiled = {path for path in paths if _stem(path) in sources}
    has_cause = sources or LOCK_FILE in kinds.values() or any(map(is_manifest, others))
    if not (paths and has_cause and change.head):
        return compiled
    contents = await change.head.read(path for path in paths if path not in compiled)
    return compiled | {path for path, content in contents.items() if has_bundler_mark(content)}


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
