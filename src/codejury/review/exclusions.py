"""The files that no model is sent. Nothing else is ever left out for its name."""

from collections.abc import Callable

from codejury.domain.change import Change, FileChange, Tree, split_lines
from codejury.domain.globs import matcher
from codejury.domain.masking import is_secret_file
from codejury.settings.schema import Settings
from codejury.workspace.trust import IGNORE_FILE

IGNORED = f"matches {IGNORE_FILE}"
_LOCK_FILES = ("package-lock.json", "pnpm-lock.yaml", "yarn.lock")


async def exclusions(change: Change, trusted: Tree, settings: Settings) -> dict[str, str]:
    """Each excluded path, with the reason."""
    ignored = await ignore_list(trusted)
    reasons = {}
    for file in change.files:
        if ignored and ignored(file.path):
            reasons[file.path] = IGNORED
        elif reason := _built_in_reason(file, settings.review_context.bundled_outputs):
            reasons[file.path] = reason
    return reasons


async def ignore_list(trusted: Tree) -> Callable[[str], bool] | None:
    globs = split_lines((await trusted.read([IGNORE_FILE])).get(IGNORE_FILE, b""))
    return matcher(*globs, source=IGNORE_FILE) if globs else None


def _built_in_reason(file: FileChange, bundled_outputs: bool) -> str | None:
    *folders, name = file.path.split("/")
    if is_secret_file(file.path) or is_secret_file(file.base_path):
        return "may hold secrets: checked here, never sent"
    if file.binary:
        return "binary file"
    if name in _LOCK_FILES:
        return "lock file"
    if bundled_outputs:
        return None
    if name.endswith((".min.js", ".min.css")):
        return "minified file"
    return "build output in dist/" if "dist" in folders else None
