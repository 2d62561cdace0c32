"""The options that choose a change."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from codejury.domain.errors import UserError
from codejury.workspace.changes import Selection
from codejury.workspace.patch import MAX_PATCH_BYTES

_OPTIONS = (
    click.option("--staged", is_flag=True, help="Only what is staged."),
    click.option("--base", metavar="REF", help="All that differs from the merge base with REF."),
    click.option("--commit", metavar="REF", help="One commit, or a range such as A..B."),
    click.option(
        "--path", "paths", metavar="GLOB", multiple=True, help="Only files that match. Repeatable."
    ),
)


def selection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command one `selection`, taking in its `patch` argument if it has one."""

    @functools.wraps(command)
    def chosen(
        *,
        staged: bool,
        base: str | None,
        commit: str | None,
        paths: tuple[str, ...],
        patch: str | None = None,
        **rest: Any,
    ) -> Any:
        content = None if patch is None else read_input(patch)
        file = str(Path(patch).resolve()) if patch and Path(patch).is_file() else None
        return command(selection=Selection(content, staged, base, commit, paths, file), **rest)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), chosen)


def read_input(name: str) -> bytes:
    """A file, or standard input for `-`. Reading stops just past the limit on a patch."""
    try:
        with click.open_file(name, "rb") as stream:
            content: bytes = stream.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        hint = "Use --path to narrow a review." if Path(name).is_dir() else "Check the name."
        raise UserError(f"Cannot read {name}: {error.strerror}. {hint}") from None
    return content
