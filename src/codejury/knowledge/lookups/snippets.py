"""A symbol's source, or a summary of it when it is too large to show."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence

from codejury.knowledge.indexing.library import IndexedFiles

Summarise = Callable[[str], Awaitable[str | None]]


class Snippets:
    def __init__(self, library: IndexedFiles, summaries: bool, summarise: Summarise | None) -> None:
        self._library, self._summaries, self._summarise = library, summaries, summarise

    async def fit(self, lines: Sequence[str], start: int, limit: int) -> str:
        """`lines`, which begin at line `start`, in at most about `limit` characters."""
        source = "\n".join(lines)
        if len(source) <= limit:
            return source
        if not self._summaries:
            kept = source[:limit].rpartition("\n")[0]
            return f"{kept}\n[cut: it goes on to line {start + len(lines) - 1}]"
        heading = f"[summary of {len(lines)} lines; `snippet PATH:FIRST-LAST` fills a gap]"
        heading = f"{heading} {await self._in_words(source)}"[: limit // 2]
        return f"{heading.rstrip()}\n{skeleton(lines, start, limit - len(heading))}"

    async def _in_words(self, source: str) -> str:
        if not self._summarise:
            return ""
        name = "summary:" + hashlib.sha256(source.encode()).hexdigest()
        if (known := self._library.index.recall(name)) is not None:
            return known.decode()
        if summary := await self._summarise(source):
            self._library.index.remember({name: summary.encode()})
        return summary or ""


def skeleton(lines: Sequence[str], start: int, limit: int) -> str:
    """The outer structure of some code: the deepest lines go first, and gaps name their lines."""
    depths = [len(line) - len(line.lstrip()) if line.strip() else 999 for line in lines]
    by_depth = sorted(range(len(lines)), key=lambda n: (n > 1, depths[n], n))
    kept: set[int] = set()
    for number in by_depth:
        limit -= min(len(lines[number]), 160) + 1 + (0 if number - 1 in kept else 24)
        if limit < 24 and kept:
            break
        kept.add(number)
    shown, expected = [], 0
    for number in [*sorted(kept), len(lines)]:
        if any(map(str.strip, lines[expected:number])):
            shown.append(f"    [lines {start + expected}-{start + number - 1}]")
        shown += [line[:160] for line in lines[number : number + 1]]
        expected = number + 1
    return "\n".join(shown)
