"""Code that runs can print a credential without the name or the file that gives it away."""

import asyncio
import re
from collections.abc import Mapping
from itertools import islice

from codejury.domain.change import Tree
from codejury.domain.masking import Masker, find_secrets
from codejury.domain.text import decode, is_text
from codejury.languages.paths import is_bulk, is_readable

_FILES_AT_ONCE = 500
_WORDS = r"[A-Za-z _./-]+"  # such as `token = "identifier"`, which any output may hold by chance
_SIGNS = ("token", "secret", "passw", "pwd", "auth", "key", "credential")
_URL_WITH_USER = r"://[^/\s]{1,500}@"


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
            values |= await asyncio.to_thread(_values, await tree.read(some))
    return values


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
