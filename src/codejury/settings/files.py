"""Where settings live."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from codejury.domain.errors import UserError
from codejury.settings.documents import MAX_BYTES

USER_FILES = ("config.yaml", "config.yml", "config.json")
REPOSITORY_FILES = (
    ".codejury/config.yaml",
    ".codejury/config.yml",
    ".codejury/config.json",
    ".ca/config.json",
    ".ca/config.yaml",
    ".ca/config.yml",
)


def find_home(environ: Mapping[str, str]) -> Path:
    named = environ.get("CODEJURY_HOME", "").strip() or "~/.codejury"
    return Path(os.path.expanduser(named)).absolute()


def user_file(home: Path) -> Path:
    """It need not exist yet."""
    return _first(home, USER_FILES) or home / USER_FILES[0]


def repository_file(root: Path, home: Path) -> Path | None:
    found = _first(root, repository_names(root, home))
    return found and inside(root, found.relative_to(root).as_posix())


def inside(root: Path, name: str) -> Path:
    """A repository must not lead us, by a link, to read or write elsewhere."""
    if not (root / name).resolve().is_relative_to(root.resolve()):
        raise UserError(f"{name} is a link that leads out of the repository. Make it a plain file.")
    return root / name


def repository_names(root: Path, home: Path) -> list[str]:
    """For a repository at `~`, the files in `~/.codejury` are the user's and not its own."""
    return [n for n in REPOSITORY_FILES if (root / n).parent.resolve() != home.resolve()]


def read_file(path: Path) -> bytes:
    """A missing file is empty. Reads no more than it takes to see that one is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _first(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)
