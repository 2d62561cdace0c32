"""All that the index keeps about one file."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from codejury.domain.masking import Masker
from codejury.domain.secrets import signs
from codejury.knowledge.extraction import extract, is_manifest
from codejury.knowledge.facts import CALLABLE, Definition, Facts
from codejury.knowledge.languages import is_installed, language_of
from codejury.knowledge.patterns import compiled
from codejury.knowledge.terms import terms_in, word_lines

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
    terms: str  # each has a space on both sides
    length: int


class Entry(Struct):
    key: str
    length: int
    facts: bytes
    passages: bytes
    postings: str


def key_of(path: str, blob: str) -> str:
    """The same bytes read differently under another suffix."""
    language = language_of(path)
    if language and is_installed(language):
        return blob + language
    return blob + "manifest" if is_manifest(path) else blob


def masked(content: bytes) -> str:
    """A file's text, safe to store or send. Binary content has none."""
    return Masker().mask(_text(content))


def screened(content: bytes) -> str:
    """The same as `masked`, and quicker over many files: most show no sign of a secret."""
    text = _text(content)
    return Masker().mask(text) if _signs().search(text.encode()) else text


def make_entry(key: str, path: str, content: bytes, mask: Callable[[bytes], str] = masked) -> Entry:
    skipped = _is_machine_written(content)
    content = b"" if skipped else mask(content).encode()
    facts = extract(path, content) if content else Facts(dynamic=skipped)
    passages = list(_passages(word_lines(content), facts.definitions))
    encode = msgspec.msgpack.encode
    length = sum(passage.length for passage in passages)
    return Entry(key, length, encode(facts), encode(passages), postings(passages, facts))


def postings(passages: Sequence[Passage], facts: Facts) -> str:
    """The file as tokens: `term:count` for each term, and `name=` for each definition."""
    counts = Counter("".join([passage.terms for passage in passages]).split())
    tokens = map(str.__add__, counts, map(_rounded, counts.values()))
    return " ".join([*tokens, *{definition_token(d.short_name) for d in facts.definitions}])


def definition_token(name: str) -> str:
    return name.lower() + "=" if name.isidentifier() else name.lower().encode().hex()[:40] + "="


def _text(content: bytes) -> str:
    binary = b"\0" in content[:8000]
    return "" if binary else content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


@functools.cache
def _signs() -> Any:
    return compiled(signs())


def _is_machine_written(content: bytes) -> bool:
    """Minified, or generated and large: only grep looks into these."""
    if len(content) > _LARGEST_GENERATED and b"generated" in content[:300].lower():
        return True
    return len(content) > 20_000 and len(content) > _MINIFIED_LINE * content.count(b"\n")


@functools.cache
def _rounded(count: int) -> str:
    """To two binary digits, so that a term has few distinct tokens."""
    dropped = max(0, count.bit_length() - 2)
    return f":{count >> dropped << dropped}"


def _passages(lines: list[bytes], definitions: Sequence[Definition]) -> Iterator[Passage]:
    def passage(symbol: str, kind: str, start: int, end: int) -> Iterator[Passage]:
        found = terms_in(b" ".join(lines[start - 1 : end]))
        lines[start - 1 : end] = [b""] * (end - start + 1)
        if found:
            yield Passage(symbol, kind, start, end, " " + found, found.count(" "))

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
    for start in range(1, len(lines) + 1, _WINDOW):
        end = min(start + _WINDOW - 1, len(lines))
        first = next((n for n in range(start, end + 1) if lines[n - 1].strip()), None)
        if first:
            yield from passage("", "text", first, end)
