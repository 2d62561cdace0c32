"""Code that runs can print what is private without the name or the file that gives it away."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path

from codejury.domain.change import Tree, split_lines
from codejury.domain.masking import Masker, find_secrets
from codejury.domain.text import decode, is_text
from codejury.languages.generated import has_generated_mark
from codejury.languages.paths import is_bulk, is_readable
from codejury.workspace.trees import GitTree

_FILES_AT_ONCE = 500
_WORDS = r"[A-Za-z _./-]+"  # such as `token = "identifier"`, which any output may hold by chance
_SIGNS = ("token", "secret", "passw", "pwd", "auth", "key", "credential")
_URL_WITH_USER = r"://[^/\s]{1,500}@"
_HIDDEN_FILES = 5000
_SHORTEST = 8  # characters that tell of a secret or a hidden line; fewer match by chance
# As grep, cat, tracebacks and pytest's comparisons put before a line.
_LABEL = r"^(?:[\w./-]+:)?\s*(?:\d+\s*[:|\t]|>|E\s+(?:[+-] )?|[+-] )?"
_BETWEEN_FIELDS = r"""\\[nrt]|[,;|\t\r\n"'<>]"""  # in a table, or in its repr
_FREE_TEXT = (".log", ".out", ".txt", ".xml")  # may be a saved run of these very tests
_DATA_BYTES = 4_000_000  # of each untracked file
_IGNORED_BYTES = 16_000_000  # of all the code that git ignores
_LITERAL = r"""(?<=["'])[^"'\n]{8,500}(?=["'])"""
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
        return re.sub(rf"\S{{{_SHORTEST},}}", lambda word: self._without_parts(word[0]), text)

    def _unless_hidden(self, line: str) -> str:
        forms = (line.strip(), re.sub(_LABEL, "", line).strip())
        if any(field in self._private_fields for form in forms for field in _fields_of(form)):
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
        for run in re.finditer(b"\1(?:\0{,%d}\1)*" % (_SHORTEST - 1), shared):
            yield run.start(), run.end() + _SHORTEST - 1

    @cached_property
    def _pieces(self) -> set[str]:
        return {piece for value in self._known for piece in _pieces_of(value)}


def _fields_of(text: str) -> set[str]:
    fields = map(str.strip, re.split(_BETWEEN_FIELDS, text))
    return {field for field in (text, *fields) if len(field) >= _SHORTEST}


def _pieces_of(text: str) -> Iterator[str]:
    return (text[at : at + _SHORTEST] for at in range(len(text) - _SHORTEST + 1))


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
    own_lines, own_literals = await _only_in(ignored, *trees)
    telling = {line for line in lines | own_lines if len(line) >= _SHORTEST}
    data = await _untracked_data(*trees) if untracked else set()
    return OutputMasker(usual, await _secrets_in(*trees), telling, data | own_literals)


async def _only_in(files: Collection[Path], *trees: Tree | None) -> tuple[set[str], set[str]]:
    """Their lines and string literals. Those that the trees have too, as in a build, are public."""
    lines, literals = _lines_and_literals(await asyncio.to_thread(_written_by_hand, files))
    if lines:
        async for contents in _contents(*trees):
            texts = (decode(content) for content in contents.values() if is_text(content))
            public_lines, public_literals = await asyncio.to_thread(_lines_and_literals, texts)
            lines -= public_lines
            literals -= public_literals
    return lines, literals


def _written_by_hand(files: Collection[Path]) -> list[str]:
    """The smallest first, since the large ones are bundles and built extensions."""
    sizes: dict[Path, int] = {}
    for file in files:
        with contextlib.suppress(OSError):  # a build in the checkout may have removed it
            sizes[file] = file.stat().st_size
    texts, left = [], _IGNORED_BYTES
    for file in sorted(sizes, key=sizes.__getitem__):
        if (left := left - sizes[file]) < 0:
            break
        with contextlib.suppress(OSError):
            if not is_bulk(file.name) and is_text(content := file.read_bytes()):
                texts.append(decode(content))
    return [text for text in texts if not has_generated_mark(text[:1000])]


def _lines_and_literals(texts: Iterable[str]) -> tuple[set[str], set[str]]:
    lines: set[str] = set()
    literals: set[str] = set()
    for text in texts:
        lines.update(map(str.strip, text.splitlines()))
        literals.update(map(str.strip, re.findall(_LITERAL, text)))
    return lines, literals


async def _untracked_data(*trees: Tree | None) -> set[str]:
    """Code prints a table's values in a form of its own, so each is known apart from its row."""
    fields: set[str] = set()
    for tree in (tree for tree in trees if isinstance(tree, GitTree)):
        async for path, content in tree.withheld_contents():
            lines = split_lines(content[:_DATA_BYTES]) if is_text(content) else []
            if path.lower().endswith(_FREE_TEXT):
                fields.update(map(str.strip, lines))
            else:
                fields.update(*(_fields_of(line.strip()) for line in lines))
    return fields


async def _secrets_in(*trees: Tree | None) -> set[str]:
    values: set[str] = set()
    async for contents in _contents(*trees):
        values |= await asyncio.to_thread(_values, contents)
    return values


async def _contents(*trees: Tree | None) -> AsyncIterator[Mapping[str, bytes]]:
    """Each readable file once, some at a time."""
    seen: set[str] = set()
    for tree in filter(None, trees):
        blobs = await tree.blobs()
        paths = {blob: path for path, blob in blobs.items() if is_readable(path)}
        fresh = iter([path for blob, path in paths.items() if blob not in seen])
        seen.update(paths)
        while some := list(islice(fresh, _FILES_AT_ONCE)):
            yield await tree.read(some)


def _may_name_a_secret(line: str) -> bool:
    lower = line.lower()
    return any(sign in lower for sign in _SIGNS) or bool(re.search(_URL_WITH_USER, line))


def _values(files: Mapping[str, bytes]) -> set[str]:
    values = set()
    for path, content in files.items():
        text = decode(content) if is_text(content) and not path.endswith(".svg") else ""
        if is_bulk(path):  # hashes are slow to search
            text = "\n".join(filter(_may_name_a_secret, text.splitlines()))
        for secret in find_secrets(text, screen=True):
            value = text[secret.start : secret.end]
            if secret.certainty != "doubtful" or not re.fullmatch(_WORDS, value):
                values.add(value)
    return values
