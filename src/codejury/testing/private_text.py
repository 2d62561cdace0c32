"""The secrets, ignored code and untracked data that a project's code could print."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path

from codejury.domain.change import Tree, split_lines
from codejury.domain.masking import find_secrets
from codejury.domain.text import decode, is_text
from codejury.languages.generated import has_generated_mark
from codejury.languages.paths import is_bulk, is_readable
from codejury.workspace.trees import GitTree

_FILES_AT_ONCE = 500
_WORDS = r"[A-Za-z _./-]+"  # such as `token = "identifier"`, which any output may hold by chance
_SIGNS = ("token", "secret", "passw", "pwd", "auth", "key", "credential")
_URL_WITH_USER = r"://[^/\s]{1,500}@"
SHORTEST = 8  # characters that tell of a secret or a hidden line; fewer match by chance
_BETWEEN_FIELDS = r"""\\[nrt]|[,;|\t\r\n"'<>]"""  # in a table, or in its repr
_FREE_TEXT = (".log", ".out", ".txt", ".xml")  # may be a saved run of these very tests
_DATA_BYTES = 4_000_000  # of each untracked file
_IGNORED_BYTES = 16_000_000  # of all the code that git ignores
_LITERAL = r"""(?<=["'])[^"'\n]{8,500}(?=["'])"""


def fields_of(text: str) -> set[str]:
    fields = map(str.strip, re.split(_BETWEEN_FIELDS, text))
    return {field for field in (text, *fields) if len(field) >= SHORTEST}


async def only_in(files: Collection[Path], *trees: Tree | None) -> tuple[set[str], set[str]]:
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


async def untracked_data(*trees: Tree | None) -> set[str]:
    """Code prints a table's values in a form of its own, so each is known apart from its row."""
    fields: set[str] = set()
    for tree in (tree for tree in trees if isinstance(tree, GitTree)):
        async for path, content in tree.withheld_contents():
            lines = split_lines(content[:_DATA_BYTES]) if is_text(content) else []
            if path.lower().endswith(_FREE_TEXT):
                fields.update(map(str.strip, lines))
            else:
                fields.update(*(fields_of(line.strip()) for line in lines))
    return fields


async def secrets_in(*trees: Tree | None) -> set[str]:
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
