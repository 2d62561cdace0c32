"""All the code that a reading of a hunk rests on, as one key."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct

from codejury.review.context.listing import heading, placed
from codejury.review.context.units import Unit, digest
from codejury.review.prepared import PreparedReview

# Up to here a change is read whole after any edit, since reading part of it would save little.
SMALL_CHANGE_BYTES = 12_000
_HUGE_CHANGE_BYTES = 4_000_000  # and past here, since linking its hunks would outweigh the rest
_VERSION = "2"
_RARE = 4  # hunks; a name in more of them says little about which belong together
_NEIGHBOURS = 2  # lines on each side of a mention
_WORD = r"[^\W\d][\w-]*\w"
_COMPOUND = r"[^\W_][_-][^\W_]|[a-z][A-Z]"
_GIVEN_A_VALUE = rf"""[\s"'-]*({_WORD})["']? *(?:=|:(?! *$))"""


class _Mentions(Struct):
    """Of one name. Each sum adds up a digest of the lines around every mention."""

    units: set[Unit] = set()  # no more than it takes to tell that the name is common
    anywhere: int = 0
    in_code: int = 0  # without those that may be a plain word of a comment


def unit_keys(prepared: PreparedReview) -> dict[Unit, str]:
    """Line numbers are left out, so a key survives a rebase that leaves that code alone."""
    change, units, previous = prepared.change, prepared.units, prepared.request.previous
    rules = {
        path: digest(heading(file), *map(str, prepared.guidance.for_paths([path])))
        for path, file in prepared.source.files.items()
    }
    own = {unit: digest(rules[unit.file.path], unit.key, *_shown(prepared, unit)) for unit in units}
    if not SMALL_CHANGE_BYTES < sum(unit.size for unit in units) <= _HUGE_CHANGE_BYTES:
        whole = digest(change.description, change.background, *rules.values(), *own.values())
        return {unit: digest(_VERSION, key, whole) for unit, key in own.items()}
    # A commit's message is read with its code, and so is Dev's answer to a review.
    purpose = digest(
        change.description if previous.carry_over else "",
        "" if previous.answered else change.background,
    )
    linked = _linked(prepared, units)
    return {unit: digest(_VERSION, key, purpose, *linked[unit]) for unit, key in own.items()}


def names_in(text: str) -> set[str]:
    """Spelt alike in every convention, since settings and code name one thing differently."""
    return {_plain(word) for word in re.findall(_WORD, text)}


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def _shown(prepared: PreparedReview, unit: Unit) -> Iterator[str]:
    """Its callers, callees and tests, whether or not a request had room for them."""
    for snippet in prepared.related.around(unit.file, unit.hunk):
        yield from (snippet.path, snippet.relation, snippet.symbol, snippet.text)


def _linked(prepared: PreparedReview, units: Sequence[Unit]) -> dict[Unit, list[str]]:
    """For each hunk, the edits elsewhere that use a name which it defines or that few share.

    Names tie together what no call graph does: a setting and its reader, a column and its query.
    """
    defined = _defined(prepared, units)
    telling = set().union(*defined.values())
    mentions: dict[str, _Mentions] = defaultdict(_Mentions)
    spelling = cache(lambda word: (_plain(word), word.isupper() or re.search(_COMPOUND, word)))
    words, given_a_value = re.compile(rf"({_WORD})(\(?)"), re.compile(_GIVEN_A_VALUE)
    for unit in units:
        texts = [line.kind + line.text for line in unit.hunk.lines]
        for index, text in enumerate(texts):
            near = int(digest(*texts[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]), 16)
            if setting := given_a_value.match(text, 1):  # its name may be a plain word
                telling.add(_plain(setting[1]))
            for word, called in set(words.findall(text, 1)):
                name, distinct = spelling(word)
                found = mentions[name]
                found.anywhere += near
                found.in_code += near if distinct or called else 0
                if len(found.units) <= _RARE:
                    found.units.add(unit)
                if distinct:
                    telling.add(name)
    uses = {}
    for name in telling:
        rare = len((found := mentions[name]).units) <= _RARE
        uses[name] = f"{name} {found.anywhere if rare else found.in_code}"
        for unit in found.units if rare else ():
            defined[unit].add(name)
    return {unit: sorted(uses[name] for name in names) for unit, names in defined.items()}


def _defined(prepared: PreparedReview, units: Sequence[Unit]) -> dict[Unit, set[str]]:
    """The names of the blocks that each hunk edits. One that many bear, like `init`, names none."""
    around, blocks = prepared.lessons.surroundings, {}
    for unit in units:
        edited = (number for number, line in placed(unit.hunk) if line.kind != " ")
        blocks[unit] = set(filter(None, {around.block_at(unit.file.path, n) for n in edited}))
    bearers = Counter(name for block in set().union(*blocks.values()) for name in block.defines)
    return {
        unit: {_plain(name) for block in own for name in block.defines if bearers[name] <= _RARE}
        for unit, own in blocks.items()
    }
