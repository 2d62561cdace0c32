"""The files that no model is sent. Nothing else is ever left out for its name."""

from codejury.domain.change import Change, FileChange, Tree
from codejury.domain.masking import is_secret_file
from codejury.settings.schema import Settings
from codejury.workspace.bulk import generated_kind
from codejury.workspace.patch import TooLarge
from codejury.workspace.trust import IGNORE_FILE, ignore_list

IGNORED = f"matches {IGNORE_FILE}"


async def exclusions(change: Change, trusted: Tree, settings: Settings) -> dict[str, str]:
    """Each excluded path, with the reason."""
    ignored = await ignore_list(trusted)
    reasons = {}
    for file in change.files:
        if ignored and ignored(file.path):
            reasons[file.path] = IGNORED
        elif reason := _built_in_reason(file, settings.review_context.bundled_outputs):
            reasons[file.path] = reason
        elif file.skimmed:  # the settings in force want it read after all
            raise TooLarge
    return reasons


def _built_in_reason(file: FileChange, bundled_outputs: bool) -> str | None:
    if is_secret_file(file.path) or is_secret_file(file.base_path):
        return "may hold secrets: checked here, never sent"
    if file.binary:
        return "binary file"
    return generated_kind(file.path, bundles=not bundled_outputs)
