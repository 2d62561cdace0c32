"""The code that the PM and the Planner are handed, so that they seldom need to look any up."""

from collections.abc import Sequence

from codejury.delivery.briefing import bullets
from codejury.delivery.excerpts import Wanted, excerpts
from codejury.delivery.workshop import Workshop
from codejury.domain.change import Tree
from codejury.knowledge.base import Knowledge
from codejury.knowledge.paths import role_of
from codejury.knowledge.places import Hit
from codejury.review.listing import clipped

_HITS = 10
_QUOTED_HITS = 3
_LINE_CHARS = 45  # roughly
_OVERVIEW_BYTES = 1000
_NOTES_BYTES = 1500


async def retrieve(
    shop: Workshop,
    knowledge: Knowledge,
    tree: Tree,
    query: str,
    named: Sequence[Wanted],
    limit: int,
) -> list[tuple[str, str]]:
    """Titled sections: the source of what's `named` or else of the best hits, and other leads."""
    hits = await knowledge.search(query, _HITS)
    best = [] if any(item.symbols for item in named) else _best(hits, limit)
    wanted = [*named, *(Wanted(hit.path, lines=[hit.line]) for hit in best)]
    code = await excerpts(tree, wanted, shop.court.models.masker, limit)
    others = (f"{hit.path}::{hit.symbol}" if hit.symbol else hit.path for hit in hits)
    notes = knowledge.notebook.recall(query, [item.path for item in wanted])
    top = sorted({path.partition("/")[0] for path in await tree.blobs()})
    return [
        ("The repository", clipped(knowledge.notebook.overview(), _OVERVIEW_BYTES)),
        ("Notes from earlier deliveries", clipped(bullets(notes), _NOTES_BYTES)),
        ("Search results, best first", bullets(dict.fromkeys(others))),
        ("At the top of the repository", "" if hits else clipped(" ".join(top), _OVERVIEW_BYTES)),
        ("Code", code),
    ]


def _best(hits: Sequence[Hit], limit: int) -> list[Hit]:
    """The best hit in code, and those of the next that look short enough to fit beside it."""
    chosen: list[Hit] = []
    for hit in [hit for hit in hits if role_of(hit.path) != "test"][:_QUOTED_HITS]:
        size = (hit.end_line - hit.line + 1) * _LINE_CHARS
        if not chosen or size <= limit:
            chosen.append(hit)
            limit -= size
    return chosen
