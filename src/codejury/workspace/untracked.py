"""Untracked files that are no part of the work, such as an export of customers."""

import re
from pathlib import Path

from codejury.domain.secrets import is_secret_file
from codejury.languages.kinds import is_project_file

_START_BYTES = 8000
_PRIVATE_SETTINGS = (
    r"(?i)(^|[/._-])(secrets?|credentials?)([._-]\w+)?\.(ya?ml|toml|ini|cfg|conf|properties)$"
)


def is_untracked_data(root: Path, path: str) -> bool:
    """For a path that git doesn't track. Secret files have a stricter rule of their own."""
    place = root / path
    if place.is_symlink() or not place.is_file() or is_secret_file(path):
        return False
    if re.search(_PRIVATE_SETTINGS, path):
        return True
    try:
        with place.open("rb") as file:
            return not is_project_file(path, file.read(_START_BYTES))
    except OSError:
        return True
