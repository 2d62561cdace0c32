"""Replacing secrets with masks before text is sent, logged, stored or indexed."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from codejury.domain.secrets import Secret, find_secrets, is_secret_file
from codejury.domain.secrets.secret import DATA_PREFIX, MASK, MASK_PREFIX

__all__ = ["Masker", "Secret", "find_secrets", "has_mask", "is_secret_file"]

# Local servers take keys such as "x" or "ollama", which would mask ordinary code.
_SHORTEST_KNOWN = 8
_PLAIN = r"[A-Za-z _./-]+"  # such as `postgres`, which other files use in its own sense
_MOST_LEARNED = 200  # each is looked for in every text
_WORDS = (r"""[^\s"'`]+""", r"[\w+-]+")  # between quotes or spaces, then between any signs
# The outlines of drawings, and embedded images and fonts, tell a reader nothing.
_DATA = (
    r"""(d=["'])([Mm][\d ,.eMmLlHhVvCcSsQqTtAaZz-]{150,}+)(?=["'])""",
    r"""(image/(?:png|jpeg|gif|webp|x-icon)(?:;base64,|": "))([A-Za-z0-9+/=]{150,})""",
    r"(font/\w+;base64,)([A-Za-z0-9+/=]{150,})",
)


class Masker:
    """Gives each secret a mask of its own, the same in every run, and can take it off again.

    A mask is a plain word on one line, so masked code parses and keeps its line numbers.
    `known` are values to mask wherever they appear, such as the user's own keys.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        lines = {line.strip() for value in known for line in value.splitlines()}
        long_enough = (line for line in lines if len(line) >= _SHORTEST_KNOWN)
        self._known = sorted(long_enough, key=lambda value: (-len(value), value))
        self._secrets: dict[str, str] = {}
        self._met: set[str] = set()

    def learn(self) -> bool:
        """From now on, mask in any text the credentials met so far. True if there are new ones."""
        distinct = (value for value in self._met if not re.fullmatch(_PLAIN, value))
        new = sorted(set(distinct).difference(self._known))[:_MOST_LEARNED]
        self._known = sorted([*self._known, *new], key=lambda value: (-len(value), value))
        return bool(new)

    def knowing(self, values: Iterable[str]) -> "Masker":
        """A masker that knows these values too."""
        return Masker([*self._known, *values])

    def mask(self, text: str, *, screen: bool = False) -> str:
        """`screen` is as in `find_secrets`."""
        for value in self._known:
            if value in text:
                text = text.replace(value, self._mask_for(value))
        for data in () if screen else _DATA:
            text = re.sub(data, lambda m: m[1] + self._mask_for(m[2], DATA_PREFIX), text)
        pieces, at, telling = [], 0, set()
        for secret in find_secrets(text, screen=screen):
            value = text[secret.start : secret.end]
            pieces += [text[at : secret.start], self._mask_for(value)]
            at = secret.end
            if secret.certainty != "doubtful" and len(value) >= _SHORTEST_KNOWN:
                telling.add(value)
        text = "".join(pieces) + text[at:]
        self._met |= telling
        # A credential may be repeated where nothing gives it away.
        for repeat in _WORDS if telling else ():
            text = re.sub(repeat, lambda m: self._mask_for(m[0]) if m[0] in telling else m[0], text)
        return text

    def mask_within(self, value: Any) -> Any:
        """Mask each text in nested lists and mappings."""
        if isinstance(value, dict):
            return {key: self.mask_within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask_within(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    def restore(self, text: str) -> str:
        """Put back what this masker masked. Masks that it never made stay: see `has_mask`."""
        return re.sub(MASK, lambda mask: self._secrets.get(mask[0], mask[0]), text)

    def _mask_for(self, secret: str, prefix: str = MASK_PREFIX) -> str:
        mask = prefix + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:8]
        self._secrets[mask] = secret
        return mask


def has_mask(text: str) -> bool:
    return re.search(MASK, text) is not None
