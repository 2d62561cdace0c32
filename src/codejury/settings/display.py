"""Values as people may see them: keys in camelCase, and no secrets."""

import re
from typing import Any

from codejury.settings.fields import Field, fold, members
from codejury.settings.schema.base import Section

HIDDEN = "(hidden)"


def shown(value: Any, secret: bool = False) -> Any:
    """Plain JSON values."""
    if isinstance(value, Section):
        parts = ((field, getattr(value, field.key)) for field in members(type(value)).values())
        return {f.name: shown(v, secret or f.secret) for f, v in parts if v not in (None, (), {})}
    if isinstance(value, dict):
        return {key: shown(item, secret) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [shown(item, secret) for item in value]
    if not isinstance(value, str):
        return value
    return HIDDEN if secret else without_credentials(value)


def shown_value(field: Field, value: Any) -> Any:
    return shown(value, field.secret and value != field.default)


def part_at(value: Any, steps: list[str]) -> Any:
    """What lies at a path inside a shown value, however the path is spelled."""
    for step in steps:
        items = enumerate(value) if isinstance(value, list) else (value or {}).items()
        value = next((item for key, item in items if fold(str(key)) == fold(step)), None)
    return value


def without_credentials(text: str) -> str:
    """A URL can carry a password before its host, or a key in its query."""
    text = re.sub(r"(?<=://)[^/\s]*@", f"{HIDDEN}@", text)
    return re.sub(r"(://[^\s?]*\?)\S+", rf"\1{HIDDEN}", text)
