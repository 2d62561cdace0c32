"""Units: the pieces in which a change is read, batched and remembered."""

import hashlib
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice, pairwise

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import FileChange, Hunk, Line
from codejury.knowledge.indexing.entries import LARGEST_FILE
from codejury.knowledge.parsing.outline import Definition, definitions
from codejury.languages.facts import nests
from codejury.review.context.listing import heading, placed
from codejury.review.context.related import Related
from codejury.review.context.source import MaskedCode

UNIT_BYTES = 2500
LINE_CHARS = 1000  # a longer line is shown in pieces, so that it can span units
REACH = 200  # lines of an enclosing definition shown on each side of a change
_SEAM_LINES = 3
_NUMBER_BYTES = 7
_MOST_COUNTED = 40_000  # different pairs of lines in one hunk


class Unit(Struct, frozen=True, eq=False):
    """A hunk, or a part of a long one."""

    file: FileChange
    hunk: Hunk
    enclosing: tuple[int, ...]  # new-file lines of the definitions around it, and its imports
    key: str  # the same for as long as its text and context are, wherever it moves
    size: int

    @property
    def first(self) -> int:
        return self.hunk.new_start

    @property
    def last(self) -> int:
        return self.first + max(len({line.new for line in self.hunk.lines} - {None}) - 1, 0)

    def distance(self, line: int) -> int:
        return max(self.first - line, line - self.last, 0)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def line_bytes(text: str) -> int:
    return len(text.encode(errors="replace")) + _NUMBER_BYTES


def split_units(source: MaskedCode, related: Related) -> list[Unit]:
    """A key covers the definitions that its hunk relies on, so that editing one unreads it."""
    units = []
    for path, file in source.files.items():
        lines = source.lines(path)
        if not file.hunks:
            units += [] if path in source.change.unread else [_whole_file(file, lines)]
            continue
        content = source.contents.get(path, b"")
        parsed = 0 < len(content) <= LARGEST_FILE
        found = (related.definitions(path) or definitions(path, content)) if parsed else ()
        owners = nests(found)
        imported = {item.local: item.line for item in related.imports(path)}
        seen: Counter[str] = Counter()
        for hunk in file.hunks:
            added = {ln.new for ln in hunk.lines if ln.kind == "+"} if owners or imported else ()
            for part in _parts(hunk):
                text = "\n".join(line.kind + line.text for line in part.lines)
                names = re.findall(r"\w+", text) if imported else ()
                imports = [imported[name] for name in names if name in imported]
                enclosing = tuple(n for n in _enclosing(part, owners, imports) if n in lines)
                # An edit to another part is read there, with this one as its context. The seam
                # still counts, so that the removal of a whole part is noticed.
                seam = _seam(part)
                context = (lines[n] for n in enclosing if n not in added or n in seam)
                key = digest(_name(file), text, *context, related.uses(file, part))
                seen[key] += 1
                size = sum(line_bytes(line.text) for line in part.lines)
                units.append(Unit(file, part, enclosing, digest(key, str(seen[key])), size))
    return units


def _whole_file(file: FileChange, lines: Mapping[int, str]) -> Unit:
    """A rename or a change of mode alters no line. The first ones show what the file is."""
    start = [Line(" ", text[:200], n, n) for n, text in islice(lines.items(), _SEAM_LINES)]
    key = digest(heading(file), *(line.text for line in start))
    return Unit(file, Hunk(1, 1, tuple(start)), (), key, sum(line_bytes(x.text) for x in start))


def _name(file: FileChange) -> str:
    """A rename or a new mode is read along with the file's lines."""
    modes = {file.old_mode, file.new_mode} - {None}
    return heading(file) if file.old_path or len(modes) > 1 else file.path


def _seam(part: Hunk) -> range:
    """The part's lines, and as many on each side as a diff shows."""
    end = max(line.new or part.new_start for line in part.lines)
    return range(part.new_start - _SEAM_LINES, end + _SEAM_LINES + 1)


def _parts(hunk: Hunk) -> Iterator[Hunk]:
    lines = [piece for line in hunk.lines for piece in _pieces(line)]
    old, new = hunk.old_start, hunk.new_start
    for start, end in pairwise([0, *_cuts(lines), len(lines)]):
        part = tuple(lines[start:end])
        olds, news = [ln.old for ln in part if ln.old], [ln.new for ln in part if ln.new]
        if any(line.kind != " " for line in part):
            yield Hunk(olds[0] if olds else old, news[0] if news else new, part)
        old, new = olds[-1] + 1 if olds else old, news[-1] + 1 if news else new


def _pieces(line: Line) -> Sequence[Line]:
    if len(line.text) <= LINE_CHARS:
        return (line,)
    starts = range(0, len(line.text), LINE_CHARS)
    return [replace(line, text=line.text[at : at + LINE_CHARS]) for at in starts]


def _cuts(lines: Sequence[Line]) -> list[int]:
    """Where to cut a long hunk, chosen by content so that an edit moves no distant cut.

    Each line ranks as a place to cut, the start of an outer block best. It becomes a cut when
    the nearest better places on its two sides lie more than a unit apart.
    """
    offsets = array("q", accumulate((line_bytes(line.text) for line in lines), initial=0))
    if offsets[-1] <= UNIT_BYTES:
        return []
    cuts = []
    waiting: list[tuple[tuple[int, ...], int]] = []
    for index, rank in enumerate(chain(_ranks(lines), [(-1,)]), 1):
        while waiting and waiting[-1][0] > rank:
            _, place = waiting.pop()
            if offsets[index] - offsets[waiting[-1][1] if waiting else 0] > UNIT_BYTES:
                cuts.append(place)
        waiting.append((rank, index))
    return sorted(cuts)


def _ranks(lines: Sequence[Line]) -> Iterator[tuple[int, ...]]:
    repeats: dict[int, int] = {}
    for before, line in pairwise(lines):
        pair = zlib.crc32(f"{before.text}\n{line.text}".encode(errors="replace"))
        if len(repeats) > _MOST_COUNTED:
            repeats.clear()
        repeats[pair] = times = repeats.get(pair, 0) + 1
        lot = zlib.crc32(b"%d" % times, pair)
        if before.text.strip() or not (code := line.text.lstrip()):
            yield 1, 0, lot
        else:  # it opens a block
            yield 0, len(line.text) - len(code), lot


def _enclosing(
    hunk: Hunk, owners: dict[int, tuple[Definition, ...]], imports: Sequence[int]
) -> list[int]:
    """The nearest lines come first, as a tight budget keeps only the start of the list."""
    touched: dict[tuple[int, int], list[int]] = {}
    headings: list[int] = []
    for position, line in placed(hunk):
        if line.kind != " " and (nest := owners.get(position)):
            owner = nest[0]
            headings += [definition.line for definition in nest]
            reach = 0 if owner.kind == "class" else REACH
            span = range(max(owner.start, position - reach), min(owner.end, position + reach) + 1)
            touched.setdefault((owner.start, owner.end), [span.start, 0])[1] = span.stop
    shown = {line.new for line in hunk.lines}
    body = [n for start, stop in touched.values() for n in range(start, stop)]
    body.sort(key=lambda n: min(abs(n - hunk.new_start), abs(n - position)))
    return [n for n in dict.fromkeys([*headings, *imports, *body]) if n not in shown]
