"""All that the index keeps about one file."""

import functools
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress, count

import msgspec
from msgspec import Struct

from codejury.domain.change import split_lines
from codejury.domain.masking import Masker
from codejury.domain.notebooks import cell_lines
from codejury.domain.text import decode
from codejury.knowledge.indexing.terms import terms_in, word_lines
from codejury.knowledge.parsing.extraction import extract, locates_modules
from codejury.knowledge.parsing.python_spans import python_spans
from codejury.languages.facts import CALLABLE, Definition, Facts
from codejury.languages.paths import grammar_of

LARGEST_FILE = 2 << 20
_MINIFIED_LINE = 500  # mean bytes
_LARGEST_GENERATED = 150_000
_WINDOW = 60  # lines in a passage of text that is no definition


class Passage(Struct, frozen=True, gc=False, array_like=True):
    """What search ranks: a function, the rest of a class, or a stretch of other text."""

    symbol: str
    kind: str
    start: int
    end: int
    terms: str  # between spaces
    length: int


class IndexEntry(Struct):
    key: str
    length: int
    facts: bytes
    passages: bytes
    postings: str
    unparsed: bytes | None  # masked Python, where `facts` has no more than its definitions' spans


def key_of(path: str, blob: str) -> str:
    """The same bytes read differently under another suffix."""
    if language := grammar_of(path):
        return blob + language
    return blob + "manifest" if locates_modules(path) else blob


def masked(content: bytes) -> str:
    """A file's text, safe to store or send. Binary content has none."""
    return Masker().mask(_text(content))


def screened(content: bytes) -> str:
    """The same as `masked`, and quicker over many files: few lines show any sign of a secret."""
    return Masker().mask(_text(content), screen=True)


def read_facts(path: str, content: bytes) -> Facts:
    if _is_skipped(path, content):
        return Facts(dynamic=True)
    return extract(path, masked(content).encode())


def make_entry(
    key: str, path: str, content: bytes, mask: Callable[[bytes], str] = masked
) -> IndexEntry:
    skipped = _is_skipped(path, content)
    content = b"" if skipped else mask(content).encode()
    spans = python_spans(content) if content and grammar_of(path) == "python" else None
    if spans is not None:
        facts = Facts(spans)
    else:
        facts = extract(path, content) if content else Facts(dynamic=skipped)
    counts = Counter[str]()
    passages = list(_passages(word_lines(content), facts.definitions, counts))
    encoded = msgspec.msgpack.encode(facts), msgspec.msgpack.encode(passages)
    unparsed = None if spans is None else content
    return IndexEntry(key, counts.total(), *encoded, postings(counts, facts), unparsed)


def postings(counts: Mapping[str, int], facts: Facts) -> str:
    """The file as tokens: `term:count` for each term, and `name=` for each definition."""
    tokens = map(str.__add__, counts, map(_rounded, counts.values()))
    return " ".join([*tokens, *{definition_token(d.short_name) for d in facts.definitions}])


def definition_token(name: str) -> str:
    return name.lower() + "=" if name.isidentifier() else name.lower().encode().hex()[:40] + "="


def _text(content: bytes) -> str:
    text = decode(content)
    if cell_lines(text) is not None:  # a notebook's outputs are data, and stay here
        return "\n".join(split_lines(content))
    return "" if "\0" in text[:8000] else text.replace("\r\n", "\n")


def _is_skipped(path: str, content: bytes) -> bool:
    """Minified, or generated and large: only grep looks into these."""
    if locates_modules(path):
        return False
    if len(content) > _LARGEST_GENERATED and b"generated" in content[:300].lower():
        return True
    return len(content) > _MINIFIED_LINE * max(8, content.count(b"\n"))


@functools.cache
def _rounded(times: int) -> str:
    """To two binary digits, so that a term has few distinct tokens."""
    dropped = max(0, times.bit_length() - 2)
    return f":{times >> dropped << dropped}"


def _passages(
    lines: list[bytes], definitions: Sequence[Definition], counts: Counter[str]
) -> Iterator[Passage]:
    """Adds their terms to `counts`."""

    def passage(symbol: str, kind: str, start: int, end: int) -> Iterator[Passage]:
        found = terms_in(b" ".join(lines[start - 1 : end]))
        lines[start - 1 : end] = [b""] * (end - start + 1)
        if found:
            counts.update(found)
            yield Passage(symbol, kind, start, end, " ".join(found), len(found))

    outermost: list[Definition] = []
    covered = 0
    for definition in definitions:
        if definition.end > covered:
            outermost.append(definition)
            if definition.kind in CALLABLE and definition.kind != "test":
                covered = definition.end
    # Inner definitions take their lines first, and leave the rest to what holds them.
    for definition in reversed(outermost):
        yield from passage(definition.name, definition.kind, definition.start, definition.end)
    left, at = list(compress(count(1), lines)), 0
    while at < len(left):
        beyond = bisect_left(left, left[at] + _WINDOW)
        yield from passage("", "text", left[at], left[beyond - 1])
        at = beyond
