"""Merging layers of values into one `Settings`."""

from collections.abc import Iterable, Iterator, Mapping
from types import NoneType
from typing import Any

import msgspec
from msgspec import Struct

from codejury.domain.errors import UserError
from codejury.settings import trust
from codejury.settings.fields import Field, fields, is_section, resolve
from codejury.settings.schema import Settings
from codejury.settings.values import conform, options

DEFAULT = "default"


class Layer(Struct, frozen=True):
    source: str  # where it came from, for people
    values: Any  # a mapping, nested or with dotted keys, in any spelling; None when empty
    untrusted: bool = False  # a repository's file


class Loaded(Struct, frozen=True):
    settings: Settings
    sources: dict[str, str]  # by dotted snake_case key, for every setting
    notes: tuple[str, ...] = ()


def load(layers: Iterable[Layer]) -> Loaded:
    """Weakest layer first. Mappings merge key by key; any other value replaces the weaker one."""
    settings, sources, notes = Settings(), dict.fromkeys(fields(), DEFAULT), []
    for layer in layers:
        try:
            for field, value in _typed_values(layer):
                weaker = field.value(settings)
                if layer.untrusted and trust.raises_ceiling(field, value, weaker):
                    notes.append(f"{layer.source} cannot raise {field.name} above {weaker}.")
                    continue
                merged = weaker | value if isinstance(weaker, dict) and value else value
                settings = _replace(settings, field.path, merged)
                sources[field.key] = layer.source
        except UserError as error:
            raise UserError(f"{layer.source}: {error}") from None
    return Loaded(settings, sources, tuple(notes))


def _typed_values(layer: Layer) -> Iterator[tuple[Field, Any]]:
    written: dict[str, Any] = {}
    for field, value in _flatten(layer.values, ""):
        if value is not None or NoneType in options(field.type):
            written[field.key] = (
                _join(written[field.key], value, field) if field.key in written else value
            )
    for key, value in written.items():
        field = fields()[key]
        if layer.untrusted:
            trust.check_allowed(field)
        typed = conform(value, field)
        if layer.untrusted:
            trust.check_contents(typed, field, field.name)
        yield field, typed


def _flatten(values: Any, section: str) -> Iterator[tuple[Field, Any]]:
    if values is None:
        return
    if not isinstance(values, Mapping):
        raise UserError(f"{section or 'the top level'} must be a mapping of `key: value` pairs.")
    for name, value in values.items():
        if name == "$schema":
            continue
        key = f"{section}.{name}" if section else str(name)
        field, inner = resolve(key)
        if is_section(field.type):
            yield from _flatten(value, key)
        else:
            for step in reversed(inner):
                value = {step: value}
            yield field, value


def _join(first: Any, second: Any, field: Field) -> Any:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        both = {key: _join(first[key], second[key], field) for key in first.keys() & second.keys()}
        return {**first, **second, **both}
    raise UserError(f"{field.name} is set twice, under different spellings. Keep one.")


def _replace(section: Any, path: tuple[str, ...], value: Any) -> Any:
    name, *rest = path
    inner = _replace(getattr(section, name), tuple(rest), value) if rest else value
    return msgspec.structs.replace(section, **{name: inner})
