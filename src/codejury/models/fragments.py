"""The fields of items in JSON that is too broken to parse, or cut short."""

import json
import re
from collections.abc import Iterator, Mapping

_STRING = r""""(?P<double>(?:[^"\\]|\\.)*+)"?|'(?P<single>(?:[^'\\\n]|\\.)*+)'?"""
_FIELD = (
    rf"""(?s)(?P<brace>[{{}}])|\b(?P<key>\w++)["']?\s*+:[\s\[]*+(?:{_STRING}|(?P<bare>[\w.-]++))"""
)


def fragments(text: str, names: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`names` gives the field for each known key. A brace or a repeated field ends an item."""
    fields: dict[str, str] = {}
    for found in re.finditer(_FIELD, text):
        name = names.get((found["key"] or "").lower())
        if fields and (found["brace"] or name in fields):
            yield fields
            fields = {}
        value = found["double"] or found["single"] or found["bare"]
        if name and value and found["bare"] not in ("null", "None"):
            fields[name] = _unescaped(value)
    if fields:
        yield fields


def _unescaped(value: str) -> str:
    try:
        text: str = json.loads(f'"{value}"', strict=False)
    except ValueError:
        text = value
    return text.encode(errors="replace").decode()
