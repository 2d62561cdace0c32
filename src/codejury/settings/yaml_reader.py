"""YAML without its surprises: `no`, `off`, `010` and dates stay text, and bombs are refused."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

MAX_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"([-+]?[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {
        None: [(_TAG + kind, re.compile(rf"({form})\Z")) for kind, form in _SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(
                        f"{_place(key)}: the key {key.value!r} appears twice. Keep one."
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(text: str, max_depth: int) -> Any:
    """Raises ValueError with the place and the cause, but never the line, which may be secret."""
    try:
        _check_size(text, max_depth)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise ValueError(
            f"{place}{cause}. Indent with spaces, and quote text that holds `: ` or starts with "
            "a symbol."
        ) from None
    except yaml.YAMLError:
        raise ValueError("it holds a control character. Remove it.") from None


def _check_size(text: str, max_depth: int) -> None:
    """Measure the document as its aliases would expand it, before building any of it."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchors: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(
                    f"{_place(event)}: *{event.anchor} names no finished anchor. "
                    "Quote text that starts with *."
                )
            values += anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            if event.tag:
                raise ValueError(
                    f"{_place(event)}: tags are not read. Quote text that starts with !."
                )
            if isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = 1 + len(event.value) // 100
                values += anchors[event.anchor]
            else:
                opened.append((event.anchor, values))
                values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchors[anchor] = values - before
        if len(opened) > max_depth:
            raise ValueError(
                f"{_place(event)}: nested more than {max_depth} levels deep. Flatten it."
            )
        if values > MAX_VALUES:
            raise ValueError(f"it expands to more than {MAX_VALUES:,} values. Use fewer aliases.")


def _place(item: yaml.Event | yaml.Node) -> str:
    return f"line {item.start_mark.line + 1}" if item.start_mark else "a line"
