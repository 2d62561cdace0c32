"""Credentials that are no single word: phrases, PINs, arrays of bytes, and passwords' hashes."""

import re
from collections.abc import Iterator

from codejury.domain.secrets.secret import Secret

_PHRASE = r"[:=] ?((?:[a-z]{3,12} ){3,23}[a-z]{3,12})(?![^\r\n])"
_SENTENCE = r"\b(?:the|for|and|not|your|with|that|this|must|used?|when|pass\w*)\b"
# A sign, and a pattern whose group is the credential.
_PHRASES = (
    *((name, name + _PHRASE) for name in ("password", "phrase", "mnemonic")),
    ("login(", r"""login\([^\n]{1,100}["']((?:[a-z]{4} ){3}[a-z]{4})["']"""),  # an app password
)
_PIN = r"""pin(?<![a-z]pin)(?:_?code)?["']? ?[:=] ?["']?(\d{4,12})\b"""
_BYTES = r"(?:key|secret)[^\n(;]{0,40}[=({\[]\s*((?:0x[\da-f]{2},\s{0,40}){7,}+(?:0x[\da-f]{2})?)"
# These can be cracked at leisure.
_HASH = r"\$(?:[156y]|2[aby]|apr1|argon2id?)\$((?:[\w=,]{1,40}\$){0,3}[\w./+$]{20,200})"


def by_notation(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    for sign, pattern in _PHRASES:
        for match in re.finditer(pattern, lowered) if sign in lowered else ():
            if text.startswith(match[1], match.start(1)) and not re.search(_SENTENCE, match[1]):
                yield Secret("password", *match.span(1), "doubtful")
    for sign, pattern in (("pin", _PIN), ("$", _HASH)):
        for match in re.finditer(pattern, lowered) if sign in lowered else ():
            yield Secret("password", *match.span(1), "doubtful")
    for array in re.finditer(_BYTES, lowered) if "0x" in lowered else ():
        for row in re.compile(r"0x..(?:, *0x..)*").finditer(lowered, *array.span(1)):
            yield Secret("credential", *row.span(), "doubtful")
