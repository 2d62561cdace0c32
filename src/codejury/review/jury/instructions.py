"""What every request about a change begins with: the same bytes, so that providers cache them."""

from collections.abc import Awaitable, Callable
from typing import Any

from codejury.models.prompts import load
from codejury.models.types import Tool
from codejury.review.prepared import PreparedReview

_LANGUAGES = {
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "ja": "Japanese",
    "ko": "Korean",
    "pt": "Portuguese",
    "zh": "Chinese",
}


def shared_instructions(language: str) -> str:
    return in_language(load(__package__, "shared"), language)


async def _not_for_jurors(_: dict[str, Any]) -> str:
    return "Only the prover runs experiments. Report what you suspect, and it will be checked."


def shared_tools(
    prepared: PreparedReview,
    experiment: Callable[[dict[str, Any]], Awaitable[str]] = _not_for_jurors,
) -> list[Tool]:
    """Tools come first in a provider's cache, so jurors are shown the prover's too."""
    tools = list(prepared.related.tools)
    if tools and prepared.context.settings.review.prove:
        words = {"type": "array", "items": {"type": "string"}}
        fields = {
            "files": _list_of("path", "content", "old"),
            "command": words,
            "fix": _list_of("path", "old", "new"),
            "extends": {"type": "integer"},
            "services": words,
        }
        parameters = {"type": "object", "properties": fields}
        tools.append(Tool("experiment", load(__package__, "experiment"), parameters, experiment))
    return tools


def _list_of(*names: str) -> dict[str, Any]:
    fields = {name: {"type": "string"} for name in names}
    return {"type": "array", "items": {"type": "object", "properties": fields}}


def in_language(text: str, language: str) -> str:
    if language == "en":
        return text
    name = _LANGUAGES.get(language, f"the language whose code is {language}")
    return f"{text}\n{load(__package__, 'language', language=name)}"
