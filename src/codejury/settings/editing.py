"""Changing one value in a settings file, and keeping the rest."""

import codecs
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import StringIO
from typing import Any

from codejury.domain.errors import UserError
from codejury.settings.documents import read_document, read_text
from codejury.settings.fields import PREFIX, Field, camel, fold, resolve
from codejury.settings.layers import Layer, load
from codejury.settings.variables import read_env_file
from codejury.settings.yaml_writer import Step, dump_yaml, set_in_yaml


def with_setting(
    content: bytes, name: str, field: Field, inner: Sequence[str], value: Any
) -> bytes:
    """A file's content with one value set, under whatever spelling the file already uses."""
    before = read_document(content, name) or {}
    if not isinstance(before, dict):
        load([Layer(name, before)])  # which says what is wrong
    steps = _spelled(before, [*map(camel, field.path), *inner])
    expected = _with_value(before, steps, value)
    original = read_text(content, name)
    if name.endswith(".json"):
        text = dump(expected, name)
    else:
        text = set_in_yaml(original.replace("\r\n", "\n"), steps, value)
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    edited = mark + (text.replace("\n", "\r\n") if "\r\n" in original else text).encode()
    with suppress(UserError):
        if read_document(edited, name) == expected:
            return edited
    raise UserError(
        f"{field.name} cannot be set in {name} without changing something else, as happens with "
        "YAML aliases. Use `codejury config-edit`."
    )


def dump(document: Any, name: str) -> str:
    if name.endswith(".json"):
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return dump_yaml(document)


def with_variable(content: bytes, file_name: str, name: str, value: str) -> bytes:
    """The same for a `.env` file."""
    from dotenv.parser import parse_stream

    if not value.isprintable():
        raise UserError(
            f"The value of {name} holds a line break or a hidden character. Paste it again."
        )
    read_env_file(content, file_name)
    plain = all(character.isalnum() or character in "_-.:/@+=" for character in value)
    quoted = value if plain else "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    lines, found = [], False
    for binding in parse_stream(StringIO(read_text(content, file_name), newline=None)):
        line = binding.original.string
        if binding.key in (name, PREFIX + name):
            gap = line[: len(line) - len(line.lstrip())]
            line, found = f"{gap}{binding.key}={quoted}", True
        lines.append(line if line.endswith("\n") else line + "\n")
    if not found:
        lines.append(f"{name}={quoted}\n")
    return "".join(lines).encode()


def _spelled(document: Any, wanted: list[str]) -> list[Step]:
    """The file's own steps as far as they go towards a key, then new ones."""
    goal = [fold(".".join(wanted[:length])) for length in range(len(wanted) + 1)]
    best: tuple[int, list[Step]] = (0, [])
    for steps in _places(document, []):
        with suppress(UserError, ValueError):  # an unknown key, or another setting
            field, inner = resolve(".".join(map(str, steps)))
            reached = goal.index(fold(".".join([*field.path, *inner])))
            if reached > best[0]:
                best = (reached, steps)
    return [*best[1], *wanted[best[0] :]]


def _places(node: Any, steps: list[Step]) -> Iterator[list[Step]]:
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for step, child in children:
        yield [*steps, step]
        if isinstance(child, dict | list):
            yield from _places(child, [*steps, step])


def _with_value(node: Any, steps: Sequence[Step], value: Any) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(node, list):
        if not isinstance(step, int):
            raise UserError(f"The list has no item {step}: it has {len(node)}, counted from 0.")
        return [*node[:step], _with_value(node[step], rest, value), *node[step + 1 :]]
    if node is None and str(step).isdigit():
        raise UserError(f"This file has no list to hold item {step}. Set the whole list first.")
    if isinstance(node, dict):
        return node | {step: _with_value(node.get(step), rest, value)}
    return {step: _with_value(None, rest, value)}
