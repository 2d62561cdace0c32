"""Changing one value in a YAML text, and not a character of the rest."""

import sys
from collections.abc import Sequence
from textwrap import indent
from typing import Any

import yaml

Step = str | int


def dump_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def set_in_yaml(text: str, steps: Sequence[Step], value: Any) -> str:
    """Parents that are missing are made. The caller checks the result: aliases can defeat it."""
    node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(node, yaml.MappingNode):
        return _append(text, len(text), dump_yaml(nest(steps, value)))
    key: yaml.Node | None = None
    for depth, step in enumerate(steps):
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            key, node = None, node.value[step]
        elif not isinstance(node, yaml.MappingNode):
            return _overwrite(text, key, node, nest(steps[depth:], value))
        elif pair := next((pair for pair in node.value if pair[0].value == step), None):
            key, node = pair
        else:
            return _add(text, node, nest(steps[depth:], value))
    return _overwrite(text, key, node, value)


def nest(steps: Sequence[Step], value: Any) -> Any:
    return {steps[0]: nest(steps[1:], value)} if steps else value


def _overwrite(text: str, key: yaml.Node | None, node: yaml.Node, value: Any) -> str:
    after = text[_end(text, node) :]
    if key:
        return f"{text[: key.end_mark.index]}: {_inline(value)}{after}"
    return text[: node.start_mark.index] + _inline(value) + after


def _add(text: str, mapping: yaml.MappingNode, entry: dict[str, Any]) -> str:
    if mapping.flow_style:
        at = _end(text, mapping.value[-1][1]) if mapping.value else mapping.end_mark.index - 1
        return text[:at] + (", " if mapping.value else "") + _inline(entry)[1:-1] + text[at:]
    line_end = text.find("\n", _end(text, mapping)) + 1 or len(text)
    margin = " " * mapping.value[0][0].start_mark.column
    return _append(text, line_end, indent(dump_yaml(entry), margin))


def _append(text: str, at: int, lines: str) -> str:
    before = text[:at]
    return before + ("\n" if before and not before.endswith("\n") else "") + lines + text[at:]


def _end(text: str, node: yaml.Node) -> int:
    """Where a value's own text stops. A block's mark lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        inner = last if isinstance(node, yaml.MappingNode) else [last]
        return max(_end(text, item) for item in inner)
    return len(text[: node.end_mark.index].rstrip())


def _inline(value: Any) -> str:
    listed = yaml.dump(
        [value], Dumper=_OneLine, default_flow_style=True, sort_keys=False, allow_unicode=True,
        width=sys.maxsize,
    )  # fmt: skip
    return listed.strip()[1:-1]


class _OneLine(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')
