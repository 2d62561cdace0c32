"""What a repository's own file may not do."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from codejury.domain.errors import UserError
from codejury.settings.fields import Field, members
from codejury.settings.schema.base import Section


def check_allowed(field: Field) -> None:
    if not field.repo:
        raise UserError(
            f"a repository's file may not set {field.name}. Remove it there, and set it "
            f"for yourself with `codejury config-set --user {field.name} VALUE`."
        )


def check_contents(value: Any, field: Field, where: str) -> None:
    """Look inside an allowed value for paths that lead out."""
    for place, item in _items(value, where):
        if isinstance(item, Section):
            for member in members(type(item)).values():
                check_contents(getattr(item, member.key), member, f"{place}.{member.name}")
        elif field.repo == "path" and isinstance(item, str) and _leads_outside(item):
            raise UserError(
                f"{place} names a URL or a path outside the repository. "
                "Give a path from the repository's root."
            )


def raises_ceiling(field: Field, value: Any, ceiling: Any) -> bool:
    return field.repo == "lower" and ceiling is not None and (value is None or value > ceiling)


def _items(value: Any, where: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _items(item, f"{where}.{key}")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _items(item, f"{where}[{index}]")
    else:
        yield where, value


def _leads_outside(text: str) -> bool:
    path = PureWindowsPath(text.strip())  # reads both kinds of slash, and drive letters
    return bool(path.anchor) or ".." in path.parts or str(path).startswith("~") or "://" in text
