"""Text as search terms: identifiers whole and in parts, lightly stemmed."""

import functools
import re

_WORD_BYTES = bytes(
    byte if byte > 127 or byte in b"_\n" or chr(byte).isalnum() else 32 for byte in range(256)
)
_STOP_WORDS = """a about an and any are as at be been but by can could def did do does for from had
has have how i if in into is it its me my no not of on or our self should so than that the their
then there these they this to was we were what when where which while who why will with would you
your"""
_STOPPED = frozenset(_STOP_WORDS.split())
_SUFFIXES = ("ation", "ating", "ator", "ated", "ate", "ing", "ion", "er", "ed", "or", "e")
_LONGEST_WORD = 80
_REMEMBERED_WORDS = 200_000


def word_lines(content: bytes) -> list[bytes]:
    """Each line, with all but its words blanked."""
    return content.translate(_WORD_BYTES).split(b"\n")


def terms_in(words: bytes) -> str:
    """The terms of some `word_lines`, in order, between spaces."""
    return "".join(map(_EXPANSIONS.__getitem__, words.split()))


def terms(text: str) -> list[str]:
    return terms_in(text.encode(errors="replace").translate(_WORD_BYTES)).split()


def whole_term(name: str) -> str:
    """The one term that stands for a whole identifier. Empty for a word too common to keep."""
    return next(iter(terms(name)), "")


def _stem(word: str) -> str:
    if len(word) > 3 and word[-1] == "s" and word[-2] not in "su":
        word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
    if word.endswith(_SUFFIXES):
        for suffix in _SUFFIXES:
            if word.endswith(suffix) and len(word) - len(suffix) >= 4:
                return word[: -len(suffix)]
    return word


@functools.cache
def _humps() -> re.Pattern[bytes]:
    return re.compile(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class _Expansions(dict[bytes, str]):
    """Words recur so often that remembering them does most of the work."""

    def __missing__(self, word: bytes) -> str:
        if len(self) > _REMEMBERED_WORDS:
            self.clear()
        self[word] = expansion = self._expand(word)
        return expansion

    def _expand(self, word: bytes) -> str:
        if not word.isascii():
            return self._expand_unicode(word.decode(errors="replace"))
        if len(word) > _LONGEST_WORD:
            return ""
        if b"_" in word:
            parts = word.strip(b"_").split(b"_")
        elif len(word) < 2:
            return ""
        elif word.isdigit() or (word.isalpha() and (word[1:].islower() or word.isupper())):
            text = word.lower().decode()
            return "" if text in _STOPPED else _stem(text) + " "
        else:
            parts = _humps().findall(word)
        inner = "".join(map(self.__getitem__, parts))
        return f"{b''.join(parts).lower().decode()} {inner}" if len(parts) > 1 else inner

    def _expand_unicode(self, text: str) -> str:
        # Scripts that put no spaces between words are searched by pairs of characters.
        unspaced = "\u3040-\u30ff\u3400-\u9fff"
        found = [f"{pair} " for pair in re.findall(f"(?=([{unspaced}]{{2}}))", text)]
        for word in re.findall(f"[^\\W{unspaced}]+", text):
            found.append(self[word.encode()] if word.isascii() else word.casefold()[:80] + " ")
        return "".join(found)


_EXPANSIONS = _Expansions()
