"""The code that the PM and the Planner are handed, so that they seldom need to look any up."""

from collections.abc import Sequence

from codejury.delivery.briefing import bullets, places_text
from codejury.delivery.context import DeliveryContext
from codejury.delivery.excerpts import Wanted, excerpts
from codejury.delivery.reading import folder_listing
from codejury.domain.change import Tree
from codejury.domain.masking import Masker
from codejury.knowledge.base import Knowledge
from codejury.languages.paths import grammar_of, is_test_file, role_of
from codejury.review.context.listing import clipped

_SEARCHED = 40
_HITS = 10
_LEADS = 3
_HITS_BESIDE_NAMED = 4
_QUOTED_HITS = 6
_NEARBY_CHARS = 500
_OVERVIEW_BYTES = 1000
_NOTES_BYTES = 1500


async def retrieve(
    context: DeliveryContext,
    knowledge: Knowledge,
    tree: Tree,
    query: str,
    named: Sequence[Wanted],
    limit: int,
    nearby: Sequence[Wanted] = (),
) -> list[tuple[str, str]]:
    """Titled sections: the source of what's `named` or else of the best hits, and other leads.

    `limit` bounds the source. What is `nearby` is added where it is short.
    """
    found, masker = await knowledge.search(query, _SEARCHED), context.models.masker
    # Tests and their data say little about where a change belongs.
    hits = ([hit for hit in found if role_of(hit.path) != "test"] or found)[:_HITS]
    if any(item.symbols for item in named):
        hits = hits[:_HITS_BESIDE_NAMED]
        extra = await _fitting(tree, nearby, masker, min(limit, _NEARBY_CHARS))
    else:
        quoted = [hit for hit in hits if grammar_of(hit.path)] or hits
        best = [Wanted(hit.path, lines=[hit.line]) for hit in quoted[:_QUOTED_HITS]]
        # Beside the files that the tickets name, these are only a second guess.
        extra = await _fitting(tree, best, masker, limit // 2 if named else limit) or best[:1]
    wanted = [*named, *extra]
    # What was found to fit must not be cut.
    code = await excerpts(tree, wanted, masker, limit if named else limit * 3 // 2)
    others = (f"{hit.path}::{hit.symbol}" if hit.symbol else hit.path for hit in hits)
    tests = [f"{hit.path}::{hit.symbol or ''}" for hit in found if is_test_file(hit.path)]
    notes = knowledge.notebook.recall(query, [item.path for item in wanted])
    top = folder_listing(await tree.blobs(), "")
    return [
        ("The repository", clipped(knowledge.notebook.overview(), _OVERVIEW_BYTES)),
        ("Notes from earlier deliveries", clipped(bullets(notes), _NOTES_BYTES)),
        ("Search results, best first", places_text(others, "\n")),
        ("Tests on the subject", places_text(tests[:_LEADS], "\n") if named else ""),
        ("At the top of the repository", "" if hits else clipped(top, _OVERVIEW_BYTES)),
        ("Code", code.text),
    ]


async def _fitting(
    tree: Tree, candidates: Sequence[Wanted], masker: Masker, limit: int
) -> list[Wanted]:
    """In order, those that fit whole. Half a function only invites a lookup for the rest."""
    chosen = []
    for candidate in candidates:
        size = len((await excerpts(tree, [candidate], masker, 2 * limit)).text)
        if size <= limit:
            chosen.append(candidate)
            limit -= size
    return chosen
