"""Prompts are text files beside the code that uses them."""

import sys
from functools import cache
from pathlib import Path
from string import Template


def load(package: str | None, name: str, /, **fields: object) -> str:
    """The text of `prompts/NAME.md` in a package, with each `$field` filled in."""
    return _template(str(package), name).safe_substitute(fields)


@cache
def _template(package: str, name: str) -> Template:
    path = Path(sys.modules[package].__path__[0], "prompts", f"{name}.md")
    return Template(path.read_text(encoding="utf-8").strip())
