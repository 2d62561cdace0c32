"""The deterministic reranker: each signal is something that a reader of the query would go by."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator

from codejury.knowledge.candidates import Candidate, Pool, credit
from codejury.knowledge.library import Library
from codejury.knowledge.paths import role_of
from codejury.knowledge.query import Query
from codejury.knowledge.terms import terms

WEIGHTS = {
    "words": 1.0,  # BM25 of the passage
    "file": 1.0,  # BM25 of its file
    "graph": 0.4,  # the best hits call it
    "grep": 0.6,  # it holds a message or a rare identifier word for word
    "named": 0.5,  # the query names it
    "title": 0.3,  # its name is made of the title's words
    "path": 0.3,  # so is its path
    "pointed": 0.4,  # the query gives its path or its module
    "frame": 0.4,  # it is in the traceback
}
RETRIEVED = ("words", "file", "graph", "grep")
_ROLES = {"code": 1.0, "other": 0.6, "aside": 0.6, "test": 0.5, "doc": 0.5}
_MOST_NAMESAKES = 12
_CROWDING = 0.9  # what each better hit in the same file leaves of a score


def pointed_at(library: Library, query: Query) -> dict[str, float]:
    """Files that the query gives by path, by module, or in a traceback."""
    by_stem = defaultdict(list)
    for path in library.ids:
        module = path.rpartition(".")[0].removesuffix("/__init__")
        by_stem[module.rpartition("/")[2]].append((f"/{module}", path))

    def matching(given: str) -> list[str]:
        given = "/" + given.removesuffix("/__init__")
        known = by_stem.get(given.rpartition("/")[2], ())
        return [p for module, p in known if module.endswith(given) or _within(given, module)]

    found: dict[str, float] = {}
    for given in query.paths:
        stem, suffix = os.path.splitext(given)
        files = [path for path in matching(stem) if path.endswith(suffix)]
        found |= {path: max(found.get(path, 0), 1 / len(files)) for path in files}
    for name in query.names:
        parts = name.split(".")
        prefixes = ("/".join(parts[:end]) for end in range(len(parts), 1, -1))
        files = next(filter(None, map(matching, prefixes)), [])
        found |= {path: max(found.get(path, 0), 0.5 / len(files)) for path in files}
    for frame in query.frames:
        for path in matching(os.path.splitext(frame.path)[0]):
            found.setdefault(path, 0)
    return found


def defining(library: Library, query: Query) -> dict[str, list[str]]:
    """For each name in the query that few files define, those files."""
    found = {}
    for name in {part for dotted in query.names for part in dotted.split(".")[-2:]}:
        files = library.paths_of(library.index.defining(name))
        files = [path for path in files if role_of(path) == (query.wants or "code")] or files
        if 0 < len(files) <= (_MOST_NAMESAKES * 5 if query.is_short else _MOST_NAMESAKES):
            found[name] = sorted(files)
    return found


def add_signals(pool: Pool, query: Query, pointed: dict[str, float]) -> None:
    rarity = pool.keywords.rarity
    title = {term: rarity.get(term, 0) for term in query.title_terms}
    most = sum(sorted(title.values())[-3:]) or 1
    by_name = defaultdict(list)
    for path, candidates in pool.files.items():
        in_path = sum(title.get(term, 0) for term in set(terms(path.rpartition(".")[0])))
        for candidate in candidates:
            symbol = candidate.passage.symbol
            by_name[symbol.rpartition(".")[2]].append(candidate)
            if candidate.evidence:
                in_name = sum(title.get(term, 0) for term in set(terms(symbol)))
                credit(candidate, "title", min(1, in_name / most))
                credit(candidate, "path", min(1, in_path / most))
                credit(candidate, "pointed", pointed.get(path, 0))
    for candidate, strength in _named(query, by_name):
        credit(candidate, "named", strength)
    frames = [
        [c for c in by_name.get(frame.function, ()) if _same_file(frame.path, c.path)]
        for frame in query.frames
    ]
    for depth, candidates in enumerate(filter(None, frames)):
        for candidate in candidates:
            credit(candidate, "frame", 1 / math.sqrt(1 + depth))


def score(candidates: list[Candidate], query: Query, *, reranked: bool) -> None:
    for candidate in candidates:
        evidence = candidate.evidence
        signals = evidence if reranked else evidence.keys() & RETRIEVED
        candidate.score = sum([WEIGHTS[signal] * evidence[signal] for signal in signals])
        if reranked:
            role = role_of(candidate.path)
            asked_for = role == query.wants and query.is_short
            candidate.score *= 1.5 if asked_for else _ROLES[role]
            if query.is_short and _is_called(candidate, query.text):
                candidate.score += 10


def spread(ordered: list[Candidate]) -> None:
    """Keep one file from filling the list."""
    better: dict[str, int] = defaultdict(int)
    for candidate in ordered:
        candidate.score *= _CROWDING ** better[candidate.path]
        better[candidate.path] += 1


def _named(query: Query, by_name: dict[str, list[Candidate]]) -> Iterator[tuple[Candidate, float]]:
    for dotted, weight in query.names.items():
        *owners, name = dotted.split(".")
        namesakes = [c for c in by_name.get(name, ()) if role_of(c.path) == "code"]
        namesakes = namesakes or by_name.get(name, [])
        exact = [c for c in namesakes if owners and _is_called(c, f"{owners[-1]}.{name}")]
        for candidate in exact or namesakes:
            yield candidate, weight / math.sqrt(len(exact or namesakes))


def _is_called(candidate: Candidate, name: str) -> bool:
    return f".{candidate.passage.symbol}".endswith("." + name.removesuffix("()"))


def _same_file(given: str, path: str) -> bool:
    return f"/{path}".endswith(f"/{given}") or _within(f"/{given}", f"/{path}")


def _within(given: str, path: str) -> bool:
    """Whether a path on someone's machine ends as this one does, installed or checked out."""
    return given.endswith((path, re.sub("^/(src|lib)/", "/", path)))
