"""The code that a judgement of some lines rests on: their function, what it uses, who calls it.

Blocks are read from indentation, so that every language has them and every machine finds the same.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from codejury.domain.change import FileChange, Line
from codejury.review.context.listing import placed
from codejury.review.context.source import MaskedCode
from codejury.review.context.units import digest

# A digest for each file that holds some of that code. "" is the file of the lines themselves,
# which may be renamed.
Fingerprint = dict[str, str]

_CONTAINER = r"(?:[\w()]+ +)*?(?:class|impl|interface|module|namespace|object|trait)\b[^=]*$"
_FUNCTION = r"(?:\w+ +)*?(?:def|fn|fun|func|function|sub)\b"
_CONTINUES = r"[)\]{}#]|(?:end|else|elif|except|finally)\b"
_DEFINED = (
    r"\b(?:class|enum|struct|interface|module|type|def) +(?:self\.)?(\w+)"
    r"|(?!func\b)\b(\w+)(?:[(<]|['\"]?:| *:?=)"
)
_ATTRIBUTE = r"(?:\bself\.|\bthis\.|@)(\w+) *=[^=]"


class CodeBlock(Struct, frozen=True):
    """A function or method, or a paragraph outside of any."""

    first: int
    last: int
    digest: str
    defines: frozenset[str]
    mentions: frozenset[str]

    def relates_to(self, other: "CodeBlock") -> bool:
        return bool(self.defines & other.mentions or other.defines & self.mentions)


class Surroundings:
    def __init__(self, source: MaskedCode) -> None:
        self._source = source
        self._blocks: dict[str, list[CodeBlock]] = {}

    def fingerprint(self, path: str, line: int, paths: Iterable[str] = ()) -> Fingerprint:
        """It covers this file, those where the change edits related code, and `paths`."""
        if not (block := self.block_at(path, line)):
            return {}
        names = (*block.defines, *(f"={name}" for name in block.mentions))
        edited = {other for name in names for other in self._edited_by_name.get(name, ())}

        def related(where: str) -> list[str]:
            # In another file, a block that defines the same names is a namesake, not a caller.
            blocks = (b for b in self._of(where) if where == path or b.defines != block.defines)
            return sorted(other.digest for other in blocks if block.relates_to(other))

        elsewhere = sorted({*filter(related, edited), *paths} - {path, ""})
        return {"": digest(block.digest, *related(path))} | {
            other: digest(*related(other)) for other in elsewhere
        }

    def edits_bearing_on(self, path: str, line: int) -> Iterator[Line]:
        """What the change adds to or removes from that line's block, and those related to it."""
        block = self.block_at(path, line)
        for where, file in self._source.files.items() if block else ():
            for number, edit in self.edits_in(file):
                other = edit.text.strip() and self.block_at(where, number)
                if block and other and (other is block or block.relates_to(other)):
                    yield edit

    def edits_in(self, file: FileChange) -> list[tuple[int, Line]]:
        """Each added or removed line, with its place in the new file."""
        return [(n, line) for hunk in file.hunks for n, line in placed(hunk) if line.kind != " "]

    def block_at(self, path: str, line: int) -> CodeBlock | None:
        blocks = self._of(path)
        index = bisect_right(blocks, line, key=lambda block: block.first)
        return blocks[max(index - 1, 0)] if blocks else None

    def _lines(self, path: str) -> Mapping[int, str]:
        return self._source.lines(path)

    def _of(self, path: str) -> list[CodeBlock]:
        if not self._blocks.get(path):
            self._blocks[path] = [_block(rows) for rows in _split(self._lines(path))]
        return self._blocks[path]

    @cached_property
    def _edited_by_name(self) -> dict[str, set[str]]:
        """The files whose edited blocks mention a name; under `=name`, those that define it."""
        paths = defaultdict(set)
        for path, file in self._source.files.items():
            for block in {self.block_at(path, line) for line, _ in self.edits_in(file)}:
                for name in (*block.mentions, *(f"={d}" for d in block.defines)) if block else ():
                    paths[name].add(path)
        return paths


def indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def is_code_line(text: str) -> bool:
    return bool(code := text.strip()) and not code.startswith(("# ", "//"))


def _split(lines: Mapping[int, str]) -> Iterator[list[tuple[int, str]]]:
    """Blank lines and comments belong to no block, so that editing them changes nothing."""
    rows: list[tuple[int, str]] = []
    after_gap = in_header = False
    for number, text in lines.items():
        code = text.strip()[:300]
        if not is_code_line(code):
            after_gap = after_gap or not code
            continue
        if rows and not re.match(_CONTINUES, code):
            opens = re.match(_FUNCTION, code) or re.match(_CONTAINER, code)
            ended = after_gap or (opens and not rows[-1][1].lstrip().startswith(("@", "#[")))
            if in_header or (ended and indent(text) <= indent(rows[0][1])):
                yield rows
                rows = []
        outermost = not rows or indent(text) <= indent(rows[0][1])
        in_header = outermost and (bool(re.match(_CONTAINER, code)) or (in_header and code == "{"))
        rows.append((number, text))
        after_gap = False
    if rows:
        yield rows


def _block(rows: list[tuple[int, str]]) -> CodeBlock:
    depth, text = indent(rows[0][1]), "\n".join(text for _, text in rows)
    heads = (re.search(_DEFINED, line[:300]) for _, line in rows if indent(line) <= depth)
    defines = {head[1] or head[2] for head in heads if head}
    # Depth counts, since moving a line out of an `if` changes what it does.
    depths = {width: n for n, width in enumerate(sorted({indent(line) for _, line in rows}))}
    return CodeBlock(
        rows[0][0],
        rows[-1][0],
        digest(*(f"{depths[indent(line)]} {' '.join(line.split())}" for _, line in rows)),
        frozenset({*defines, *re.findall(_ATTRIBUTE, text)}),
        frozenset(re.findall(r"\w+", text)),
    )
