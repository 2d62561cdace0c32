"""Edges that no import or call shows: files that change together, and code that is alike."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from codejury.knowledge.code_graph.resolution import Symbol
from codejury.knowledge.indexing.library import IndexedFiles
from codejury.knowledge.retrieval.keywords import Keywords
from codejury.knowledge.retrieval.query import read_query
from codejury.languages.facts import CALLABLE, Definition
from codejury.workspace.git import decode_path, find_commit, try_git

_COMMITS = 500
_SWEEPING = 20  # files; a larger commit says nothing about any two of them
_ALIKE = 0.6  # Jaccard similarity of two bodies' terms
_FEWEST_TERMS = 8


async def history(library: IndexedFiles, root: Path) -> list[list[str]]:
    """The files of each recent commit."""
    head = await find_commit(root, "HEAD")
    if not head:
        return []
    if (log := library.index.recall(f"history:{head}")) is None:
        options = (f"-{_COMMITS}", "--no-merges", "--no-renames", "--min-parents=1", "--name-only")
        log = (await try_git(root, "log", *options, "--format=%x00", head, "--")).stdout
        library.index.remember({f"history:{head}": log})
    commits = (entry.strip().splitlines() for entry in decode_path(log).split("\0"))
    return [files for files in commits if 1 < len(files) <= _SWEEPING]


def changed_with(path: str, commits: list[list[str]], present: Collection[str]) -> list[str]:
    """Files in at least two, and a third, of the commits that changed this one."""
    counts = Counter(other for files in commits if path in files for other in files)
    least = max(2, counts.pop(path, 0) / 3)
    return [other for other, count in counts.most_common(5) if count >= least and other in present]


def similar_to(library: IndexedFiles, symbol: Symbol) -> list[Symbol]:
    own = next((p for p in library.passages(symbol.path) if p.symbol == symbol.key[1]), None)
    if not own or len(words := set(own.terms.split())) < _FEWEST_TERMS:
        return []
    files = Keywords(library, read_query(own.terms)).files
    found = []
    for path in sorted(files, key=files.__getitem__, reverse=True)[:20]:
        for other in library.passages(path):
            theirs = set(other.terms.split())
            likeness = len(words & theirs) / len(words | theirs)
            if other.kind in CALLABLE and likeness >= _ALIKE and (path, other.symbol) != symbol.key:
                place = Definition(other.symbol, other.kind, other.start, other.end, other.start)
                found.append((likeness, Symbol(path, place)))
    return [other for _, other in sorted(found, key=lambda pair: -pair[0])[:5]]
