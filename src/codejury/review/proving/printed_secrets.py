"""Code that runs can print a credential without the name or the file that gives it away."""

import asyncio
import re
from collections.abc import Iterable
from itertools import islice

from codejury.domain.change import Tree
from codejury.domain.masking import Masker, find_secrets
from codejury.domain.text import decode, is_text
from codejury.languages.paths import is_readable

_FILES_AT_ONCE = 500
_WORDS = r"[A-Za-z _./-]+"  # such as `token = "identifier"`, which any output may hold by chance


async def output_masker(masker: Masker, *trees: Tree | None) -> Masker:
    """One that also masks, wherever they stand, the values that are masked in these trees."""
    return masker.knowing(await secrets_in(*trees))


async def secrets_in(*trees: Tree | None) -> set[str]:
    values: set[str] = set()
    seen: set[str] = set()
    for tree in filter(None, trees):
        blobs = await tree.blobs()
        paths = {blob: path for path, blob in blobs.items() if is_readable(path)}
        fresh = iter([path for blob, path in paths.items() if blob not in seen])
        seen.update(paths)
        while some := list(islice(fresh, _FILES_AT_ONCE)):
            values |= await asyncio.to_thread(_values, (await tree.read(some)).values())
    return values


def _values(contents: Iterable[bytes]) -> set[str]:
    values = set()
    for text in map(decode, filter(is_text, contents)):
        for secret in find_secrets(text, screen=True):
            value = text[secret.start : secret.end]
            if secret.certainty != "doubtful" or not re.fullmatch(_WORDS, value):
                values.add(value)
    return values
