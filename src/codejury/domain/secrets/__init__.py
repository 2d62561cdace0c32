"""Recognising credentials in text, and telling real ones from stand-ins."""

import functools
import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, get_args

from codejury.domain.secrets import formats, names, notations, surroundings, tables, words
from codejury.domain.secrets.files import is_env_file, is_secret_file
from codejury.domain.secrets.secret import MASK, MASK_PREFIX, URL_PASSWORD, Certainty, Secret
from codejury.domain.secrets.values import is_placeholder

__all__ = ["MASK_PREFIX", "Secret", "find_secrets", "is_env_file", "is_secret_file"]

_WORTH_SCREENING = 80_000  # characters, which take longer to search than RE2 takes to load
_WORTH_REMEMBERING, _MOST_REMEMBERED = 500, 2000  # characters; texts
_CONTEXT_LINES = 4
_OPEN_ENDS = tuple(
    end + cr for end in b"(;,;=;:;[;key>;: >;: |;>-;|-".split(b";") for cr in (b"", b"\r")
)
_GAP = "\n" * (_CONTEXT_LINES + 1)
_remembered: dict[bytes, list[Secret]] = {}  # by the text's hash, so that no secret is kept


def find_secrets(text: str, *, screen: bool = False) -> list[Secret]:
    """Everything that may be a credential, in order and without overlaps.

    `screen` first passes over the lines that show no sign of one, which pays for many texts.
    """
    if screen or len(text) < _WORTH_REMEMBERING:
        return _search(text, screen)
    # A review masks each file for its prompt, its graph and its checks.
    key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    if (found := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = _search(text, screen)
    return list(found)


def _search(text: str, screen: bool) -> list[Secret]:
    # ASCII only, so that offsets hold: lower() can change the length of other text.
    plain = re.sub(MASK, lambda mask: "?" * len(mask[0]), text) if "MASKED_" in text else text
    lowered = plain.encode("ascii", "replace").lower().decode()
    is_spread = "PRIVATE KEY" in text or surroundings.KUBERNETES_SECRET in text
    is_whole = is_spread or not (screen or len(text) > _WORTH_SCREENING)
    found = _find(text, lowered) if is_whole else _screened(text, lowered)
    rules = (tables.in_tables, notations.by_notation, words.by_shape)
    return _merged(text, [*found, *(secret for rule in rules for secret in rule(text, lowered))])


def _screened(text: str, lowered: str) -> Iterator[Secret]:
    spans = _suspect_spans(text)
    offsets = [0, *accumulate(end - start + len(_GAP) for start, end in spans)]
    pieces = (_GAP.join([whole[start:end] for start, end in spans]) for whole in (text, lowered))
    for secret in _find(*pieces) if spans else ():
        piece = bisect_right(offsets, secret.start) - 1
        shift = spans[piece][0] - offsets[piece]
        yield Secret(secret.kind, secret.start + shift, secret.end + shift, secret.certainty)


def _find(text: str, lowered: str) -> Iterator[Secret]:
    yield from formats.by_format(text)
    yield from names.by_name(text, lowered)
    yield from surroundings.by_surroundings(text, lowered)


def _merged(text: str, found: list[Secret]) -> list[Secret]:
    rank = get_args(Certainty).index
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda s: s.start):  # stable: the more exact kind wins
        value = text[secret.start : secret.end]
        if MASK_PREFIX in value or (is_placeholder(value) and secret.kind != URL_PASSWORD):
            continue
        if secrets and secret.start < secrets[-1].end:
            first = secrets.pop()
            best = secret if rank(secret.certainty) > rank(first.certainty) else first
            secret = Secret(best.kind, first.start, max(first.end, secret.end), best.certainty)
        secrets.append(secret)
    return secrets


def _suspect_spans(text: str) -> list[tuple[int, int]]:
    """Whole lines, with the neighbours that their statement may take in."""
    data = text.encode("ascii", "replace")
    spans: list[tuple[int, int]] = []
    for first, last in sorted(sign.span() for signs in _signs() for sign in signs.finditer(data)):
        if spans and last <= spans[-1][1]:
            continue
        start = data.rfind(b"\n", 0, first) + 1
        if start and _goes_on(data, start - 1):
            start = data.rfind(b"\n", 0, start - 1) + 1
        end = data.find(b"\n", last - 1) % (len(data) + 1)
        for _ in range(_CONTEXT_LINES):
            if end < len(data) and _goes_on(data, end):
                end = data.find(b"\n", end + 1) % (len(data) + 1)
        if spans and start <= spans[-1][1] + 1:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _goes_on(data: bytes, line_end: int) -> bool:
    return data.endswith(_OPEN_ENDS, 0, line_end)


@functools.cache
def _signs() -> list[Any]:
    """RE2 slows down with the states that it must tell apart: so three patterns, which count no
    repeats."""
    import re2

    options = re2.Options()
    options.never_capture, options.encoding = True, re2.Options.Encoding.LATIN1
    # Each takes the rest of its line, or a long one would be searched again for every sign in it.
    patterns = (f"(?:{'|'.join(module.SIGNS)}).*" for module in (formats, names, surroundings))
    loose = (re.sub(r"\{[0-4],\d\d+\}", "*", pattern) for pattern in patterns)
    return [re2.compile(pattern.encode(), options) for pattern in loose]
