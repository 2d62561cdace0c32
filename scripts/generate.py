"""Rewrite the files that are derived from the settings schema: ./run python scripts/generate.py"""

import json
from itertools import groupby
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args

import msgspec

from codejury.domain.providers import PROVIDERS
from codejury.settings.display import shown
from codejury.settings.fields import PREFIX, Field, camel, fields, is_section, members
from codejury.settings.schema import Settings
from codejury.settings.values import options, shape

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Generated from the schema by scripts/generate.py."
TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "text", Any: "any"}
REPOSITORY_MAY = {True: "yes", False: "no", "lower": "lower only", "path": "yes"}


def generated() -> dict[str, str]:
    return {
        ".env.example": env_example(),
        "config.schema.json": json.dumps(json_schema(), indent=2, ensure_ascii=False) + "\n",
        "docs/settings.md": reference(),
    }


def env_example() -> str:
    lines = [
        "# Copy to ~/.codejury/.env (mode 600). A repository's own .env is never read.",
        "# These outrank the settings files, so uncomment only what you mean to set.",
        f"# Every name also works with {PREFIX} before it. {NOTICE}",
        "",
        "# --- provider keys: one is enough ---",
        "",
        *(f"# {provider.key_env}=" for provider in PROVIDERS.values() if provider.key_env),
    ]
    for section, group in groupby((f for f in fields().values() if f.env), section_of):
        lines += ["", f"# --- {section} ---"]
        for field in group:
            default = "" if field.default in (None, (), {}) else plain(field.default)
            lines += ["", f"# {field.description}", f"# {field.env[0]}={default}"]
    return "\n".join(lines) + "\n"


def json_schema() -> dict[str, Any]:
    """It offers each key in camelCase, and accepts it in snake_case too."""
    schema = msgspec.json.schema(Settings)
    for title, section in schema["$defs"].items():
        properties = section["properties"]
        for definition in properties.values():
            if isinstance(definition.get("default"), dict):
                del definition["default"]
        section["properties"] = {camel(name): value for name, value in properties.items()}
        section["required"] = [name for name in section["required"] if "_" not in name]
        if aliases := [name for name in properties if "_" in name]:
            section["patternProperties"] = {
                f"^{name}$": {"$ref": f"#/$defs/{title}/properties/{camel(name)}"}
                for name in aliases
            }
    schema["$defs"]["Settings"]["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def reference() -> str:
    lines = [
        "# Settings",
        "",
        f"<!-- {NOTICE} -->",
        "",
        "Every setting. [Configuration](configuration.md) explains the files and their order.",
        "The column *Repository* says whether a repository's own file may set it.",
    ]
    order = list(dict.fromkeys(map(section_of, fields().values())))
    ordered = sorted(fields().values(), key=lambda field: order.index(section_of(field)))
    for section, group in groupby(ordered, section_of):
        lines += table(section, [(field, field.default) for field in group])
    for record in dict.fromkeys(r for field in fields().values() for r in records(field.type)):
        defaults = {field.name: field.default for field in msgspec.structs.fields(record)}
        lines += table(record.__name__, [(f, defaults[f.key]) for f in members(record).values()])
    return "\n".join(lines) + "\n"


def table(title: str, rows: list[tuple[Field, Any]]) -> list[str]:
    lines = ["", f"## {title}", "", "| Key and variable | Type | Default | Repository | Meaning |"]
    lines.append("| --- | --- | --- | --- | --- |")
    for field, default in rows:
        empty = default in (None, (), {}, "", msgspec.NODEFAULT) or is_section(type(default))
        cells = (
            "<br>".join(f"`{name}`" for name in (field.name, *field.env)),
            type_name(field.type) + limits(field),
            "" if empty else f"`{plain(default)}`",
            REPOSITORY_MAY[field.repo or is_section(field.type)],
            field.description + " Never shown." * field.secret,
        )
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return lines


def type_name(annotation: Any) -> str:
    names = []
    for option in options(annotation):
        arguments = get_args(option)
        if is_section(option):
            names.append(f"[{option.__name__}](#{option.__name__.lower()})")
        elif shape(option) is Literal:
            names.append(", ".join(f"`{choice}`" for choice in arguments))
        elif shape(option) is list:
            names.append(f"list of {type_name(arguments[0])}")
        elif shape(option) is dict:
            names.append(f"map from {type_name(arguments[0])} to {type_name(arguments[1])}")
        elif option is not NoneType:
            names.append(TYPE_NAMES[option])
    return " or ".join(names)


def limits(field: Field) -> str:
    meta = next(iter(getattr(field.annotation, "__metadata__", ())), None)
    signs = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
    bounds = ((sign, getattr(meta, name, None)) for name, sign in signs.items())
    return "".join(f", {sign} {bound}" for sign, bound in bounds if bound is not None)


def records(annotation: Any) -> list[Any]:
    """The sections that appear inside a value, such as a seat."""
    if is_section(annotation):
        return [annotation, *(r for f in members(annotation).values() for r in records(f.type))]
    return [record for argument in get_args(annotation) for record in records(argument)]


def section_of(field: Field) -> str:
    return camel(field.path[0]) if len(field.path) > 1 else "Top level"


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(shown(value))


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
