"""Writing to the user's own checkout: only inside it, and never half a file."""

import os
import shutil
import tempfile
from pathlib import Path

from codejury.domain.errors import UserError
from codejury.workspace.trees import is_inside


def place_in(root: Path, path: str) -> Path:
    """Where a project file really lies, once links are followed."""
    if is_inside(path):
        root, place = root.resolve(), Path(os.path.realpath(root / path))
        if place.is_relative_to(root) and is_inside(place.relative_to(root).as_posix()):
            return place
    raise UserError(f"{path} lies outside the repository.")


def replace_file(place: Path, content: bytes) -> None:
    """Write a file whole or not at all. One that exists keeps its mode."""
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent, prefix=".codejury-") as scratch:
            draft = Path(scratch, place.name)
            draft.write_bytes(content)
            if place.exists():
                shutil.copymode(place, draft)
            draft.replace(place)
    except OSError as error:
        raise UserError(f"Cannot write {place}: {error.strerror}.") from None
