"""Code that runs can print what is private without the name or the file that gives it away."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path

from codejury.domain.change import Tree, split_lines
from codejury.domain.masking import Masker
from codejury.testing.private_text import SHORTEST, fields_of, only_in, secrets_in, untracked_data

_HIDDEN_FILES = 5000
# As grep, cat, tracebacks and pytest's comparisons put before a line.
_LABEL = r"^(?:[\w./-]+:)?\s*(?:\d+\s*[:|\t]|>|E\s+(?:[+-] )?|[+-] )?"
_ELLIPSES = ("...", "…")
_CHANGE_OF_KIND = r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]|\w[^\w./-])"
_RANDOM_CHANGES = 3  # words that a secret shares with ordinary output have fewer


class OutputMasker(Masker):
    """Masks `secrets` wherever they stand, whole or in part, and removes `hidden_lines`, and
    the lines that hold one of `private_fields`."""

    def __init__(
        self,
        usual: Masker,
        secrets: Collection[str],
        hidden_lines: Collection[str] = (),
        private_fields: Collection[str] = (),
    ) -> None:
        super().__init__([*usual._known, *secrets])
        self.secrets, self._hidden_lines = secrets, hidden_lines
        self._private_fields = private_fields

    def mask(self, text: str, *, screen: bool = False) -> str:
        if self._hidden_lines or self._private_fields:
            text = "\n".join(map(self._unless_hidden, text.split("\n")))
        text = super().mask(text, screen=screen)
        return re.sub(rf"\S{{{SHORTEST},}}", lambda word: self._without_parts(word[0]), text)

    def _unless_hidden(self, line: str) -> str:
        forms = (line.strip(), re.sub(_LABEL, "", line).strip())
        if any(field in self._private_fields for form in forms for field in fields_of(form)):
            return "[a line with untracked data]"
        hidden = any(form in self._hidden_lines for form in forms)
        return "[a line of an ignored file]" if hidden else line

    def _without_parts(self, word: str) -> str:
        """Runners shorten a long value to its two ends, and code may print a slice of one."""
        for start, end in reversed(list(self._shared_spans(word))):
            before, part, after = word[:start], word[start:end], word[end:]
            shortened = before.endswith(_ELLIPSES) or after.startswith(_ELLIPSES)
            if shortened or len(re.findall(_CHANGE_OF_KIND, part)) >= _RANDOM_CHANGES:
                word = before + self._mask_for(part) + after
        return word

    def _shared_spans(self, word: str) -> Iterator[tuple[int, int]]:
        shared = bytes(piece in self._pieces for piece in _pieces_of(word))
        for run in re.finditer(b"\1(?:\0{,%d}\1)*" % (SHORTEST - 1), shared):
            yield run.start(), run.end() + SHORTEST - 1

    @cached_property
    def _pieces(self) -> set[str]:
        return {piece for value in self._known for piece in _pieces_of(value)}


def _pieces_of(text: str) -> Iterator[str]:
    return (text[at : at + SHORTEST] for at in range(len(text) - SHORTEST + 1))


async def output_masker(
    usual: Masker,
    *trees: Tree | None,
    hidden: Callable[[str], bool] | None = None,
    untracked: bool = False,
    ignored: Collection[Path] = (),
) -> OutputMasker:
    """For the output of code in these trees. `hidden` files stay in them, as builds need them.

    `untracked`: the code could read the untracked data too, as tests can and experiments cannot.
    `ignored`: the files that git ignores and the sandbox was given.
    """
    lines: set[str] = set()
    for tree in filter(None, trees if hidden else ()):
        paths = list(filter(hidden, await tree.blobs()))[:_HIDDEN_FILES]
        for content in (await tree.read(paths)).values():
            lines.update(line.strip() for line in split_lines(content))
    own_lines, own_literals = await only_in(ignored, *trees)
    telling = {line for line in lines | own_lines if len(line) >= SHORTEST}
    data = await untracked_data(*trees) if untracked else set()
    return OutputMasker(usual, await secrets_in(*trees), telling, data | own_literals)
