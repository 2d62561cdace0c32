"""The verbs as short text replies, for the shim and for models' lookups."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from codejury.domain.errors import UserError
from codejury.knowledge.base import Knowledge
from codejury.knowledge.lookups.hits import Hit, listing
from codejury.models.types import Tool

VERBS = ("search", "lookup", "callers", "expand", "outline", "snippet", "grep")
_MORE_VERBS = ("symbol", "callees", "tests")
_REPLY_CHARS, _SNIPPET_CHARS = 2400, 6000
_REST_CHARS, _LINES_NAMED = 450, 6
_MOST_LINES = 60
_WITH_SOURCE = 3  # definitions
_DESCRIPTION = (
    "search WORDS; grep REGEX; outline PATH; lookup|callers|expand NAME; "
    "snippet NAME{}. Ask several at once."
)


async def ask(knowledge: Knowledge, verb: str, argument: str, limit: int) -> list[Hit]:
    if verb not in (*VERBS, *_MORE_VERBS):
        raise UserError(f"There is no verb {verb[:40]!r}. Use one of: {', '.join(VERBS)}.")
    if verb in ("search", "grep"):
        return await (knowledge.search if verb == "search" else knowledge.grep)(argument, limit)
    hits: list[Hit] = await getattr(knowledge, "lookup" if verb == "symbol" else verb)(argument)
    return hits[:limit]


async def reply(knowledge: Knowledge, verb: str, argument: str) -> str:
    """A failure is a reply too."""
    try:
        hits = await ask(knowledge, verb, argument, 10 if verb == "search" else _MOST_LINES)
        sources = [hit for hit in hits if hit.snippet] if verb == "search" else []
        for hit in hits[:_WITH_SOURCE] if verb == "lookup" else ():  # saves asking again
            sources += await knowledge.snippet(f"{hit.path}:{hit.line}-{hit.end_line}")
    except UserError as error:
        return str(error)[:_REPLY_CHARS]
    # Every place comes first, so that source never crowds one out.
    places = [replace(hit, snippet="") for hit in hits] if sources else hits
    text = "\n\n".join([listing(places), *map(str, sources)])
    limit = _SNIPPET_CHARS if verb == "snippet" else _REPLY_CHARS
    if len(text) <= limit:
        return text
    shown = text[: limit - _REST_CHARS].rpartition("\n")[0]
    return f"{shown}\n[{_rest(hits, shown)[: _REST_CHARS - 3]}]"


def _rest(hits: list[Hit], shown: str) -> str:
    """Where to find what did not fit."""
    lines: dict[str, list[str]] = {}
    for hit in hits:
        if not re.search(rf"{re.escape(hit.path)}:{hit.line}\b", shown):
            lines.setdefault(hit.path, []).append(str(hit.line))
    places = " ".join(
        f"{path}:{','.join(numbers[:_LINES_NAMED])}" for path, numbers in lines.items()
    )
    return "Cut. For more, narrow the query or ask for snippet PATH:FROM-TO." + (
        places and f" Also at {places}"
    )


def lookup_tools(
    knowledge: Knowledge, read: Callable[[str], Awaitable[str]] | None = None
) -> list[Tool]:
    """One tool for all verbs, since every request pays for its description."""

    async def call(arguments: dict[str, Any]) -> str:
        verb, query = str(arguments.get("verb")), str(arguments.get("query", ""))
        return await (read(query) if read and verb == "read" else reply(knowledge, verb, query))

    parameters = {
        "type": "object",
        "properties": {
            "verb": {"type": "string", "enum": [*VERBS, *(["read"] if read else [])]},
            "query": {"type": "string"},
        },
        "required": ["verb", "query"],
    }
    ranges = "; read FOLDER, FILE or FILE:10-80" if read else " or PATH:1-9"
    return [Tool("kb", _DESCRIPTION.format(ranges), parameters, call)]
