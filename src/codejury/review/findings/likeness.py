"""How alike two findings read: the cosine of their TF-IDF vectors."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.findings import Finding

Vector = dict[str, float]

_READ = 2000  # characters of a title or body; the point is made by then
_STEM = 6
_TITLE_WEIGHT = 2.0
_QUOTED_WEIGHT = 0.3
_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+"
_UNSPACED = "\u2e80"  # from here up (Chinese, Japanese, Korean) pairs of characters are the words

_FILLER = """
    a about after all also an and any are as at be because been before being bug but by can cause
    causes causing code could do does doesn during each for from function has have here how if in
    instead into is isn issue it its lead leads line may might more must need needs no not now of
    on only or other possible potential potentially problem result results s should since so t
    than that the their them then there these they this to use used uses using was were when
    where which while will with without would
"""

# Reviewers name one kind of fault in many ways. Each phrase counts as the name of its kind too.
_KINDS = {
    "absent": r"null\w*|none(type)?|nil|undefined|npe",
    "bounds": r"off.by.one|out.of.(bounds|range)|index ?error|(past|beyond) the end|overrun\w*"
    r"|boundary|(upper|lower|loop) bound|(last|final|first) (element|item)|one too",
    "injection": r"\w*inject\w*|(un)?sanitis\w*|(un)?sanitiz\w*|unescaped|parameteri[sz]\w*|xss"
    r"|arbitrary (code|sql|commands?)|(code|command) execution|rce|untrusted",
    "secret": r"secrets?|credentials?|(api|access|private) (key|token)"
    r"|hard.?coded (key|token|pass\w+)",
    "race": r"race|racy|concurren\w*|thread.?safe\w*|unsynchroni[sz]ed|(non.?)?atomic\w*",
    "leak": r"leak\w*|unclosed|(never|not) (closed|released|freed)",
    "zero": r"(divi\w+|divide) by zero|zero ?division\w*",
    "inverted": r"invert\w*|inversion|revers\w*|flipped|swapped|backwards|opposite",
    "access": r"\w*authori[sz]\w*|permissions?|privileges?|access control",
    "swallowed": r"swallow\w*|suppress\w*|bare except|silently ignor\w*",
    "unawaited": r"(un)?await\w*|fire.and.forget",
}


class Text(Struct, frozen=True):
    vector: Vector  # of unit length
    headline: frozenset[str]  # the kinds of fault that the title names
    mentioned: frozenset[str]  # and those that the title or the body does


def texts_of(findings: Sequence[Finding]) -> list[Text]:
    """Words that are rare among these findings weigh most."""
    if not findings:
        return []
    filler = frozenset(_FILLER.split())
    kinds = re.compile(r"\b(?:" + "|".join(f"(?P<{k}>{p})" for k, p in _KINDS.items()) + r")\b")
    texts = [_text(finding, filler, kinds) for finding in findings]
    spread = Counter(term for text in texts for term in text.vector)
    rarity = {term: 1 + math.log((1 + len(texts)) / (1 + n)) for term, n in spread.items()}
    return [
        replace(text, vector=_unit({term: n * rarity[term] for term, n in text.vector.items()}))
        for text in texts
    ]


def cosine(one: Text, other: Text) -> float:
    mine, theirs = one.vector, other.vector
    return math.fsum([mine[term] * theirs[term] for term in mine.keys() & theirs.keys()])


def same_kind(one: Text, other: Text) -> bool | None:
    """Whether two findings name one kind of fault. None unless both titles name some kind."""
    if not (one.headline and other.headline):
        return None
    if one.headline & other.headline:
        return True
    return None if one.headline & other.mentioned or other.headline & one.mentioned else False


def _text(finding: Finding, filler: frozenset[str], kinds: re.Pattern[str]) -> Text:
    # Any two remarks on a line name its variables, which says little about their being one fault.
    quoted = set(_words(" ".join((finding.quote, *finding.code))[:_READ], filler))
    terms: Vector = {}
    named = []
    for text, weight in ((finding.body[:_READ], 1.0), (finding.title[:_READ], _TITLE_WEIGHT)):
        named.append(frozenset(f"#{match.lastgroup}" for match in kinds.finditer(text.lower())))
        terms |= dict.fromkeys(named[-1], weight)
        for word in _words(text, filler):
            terms[word] = weight * (_QUOTED_WEIGHT if word in quoted else 1)
    in_body, in_title = named
    return Text(dict(sorted(terms.items())) or {finding.title: 1.0}, in_title, in_title | in_body)


def _words(text: str, filler: frozenset[str]) -> Iterator[str]:
    for word in re.findall(_WORD, text):
        if word[0] >= _UNSPACED:
            yield from (word[i : i + 2] for i in range(max(len(word) - 1, 1)))
        elif (word := word.lower()) not in filler:
            yield _stem(word)


def _stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) > len(ending) + 2:
            return word.removesuffix(ending)[:_STEM]
    return word[:_STEM]


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}
