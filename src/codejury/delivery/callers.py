"""The product code that calls a definition, or any that a change edits."""

from contextlib import suppress

from codejury.domain.change import Change
from codejury.domain.errors import UserError
from codejury.domain.tickets import Target
from codejury.knowledge.base import Knowledge
from codejury.knowledge.lookups.hits import Hit
from codejury.languages.paths import EXAMPLE_FOLDERS, role_of
from codejury.review.proving.blame import edits_of

_CALLERS = 4
_DEFINITIONS = 12


async def with_callers(knowledge: Knowledge, path: str, symbol: str) -> Target:
    hits: list[Hit] = []
    with suppress(UserError):
        hits = await knowledge.callers(f"{path}::{symbol}")
    places = (
        f"{hit.path}::{hit.symbol or hit.line}"
        for hit in hits
        if role_of(hit.path) != "test" and EXAMPLE_FOLDERS.isdisjoint(hit.path.split("/"))
    )
    callers = tuple(dict.fromkeys(places))[:_CALLERS]
    return Target(path=path, symbol=symbol, exists=True, callers=callers)


async def changed_with_callers(knowledge: Knowledge, change: Change) -> list[Target]:
    edits = [edit for edit in await edits_of(change) if role_of(edit.file.path) != "test"]
    places = dict.fromkeys((e.file.path, ".".join(reversed(e.names))) for e in edits if e.names)
    return [await with_callers(knowledge, *place) for place in list(places)[:_DEFINITIONS]]
