"""The lookups of a delivery's roles: the index, and any folder or range of lines."""

import posixpath
import re
from collections.abc import Iterable

from codejury.domain.change import Tree, split_lines
from codejury.domain.masking import Masker, is_secret_file
from codejury.knowledge.base import Knowledge
from codejury.knowledge.tools import lookup_tools
from codejury.models.types import Tool
from codejury.review.context.listing import clipped

_READ_BYTES = 12_000
_LISTING_BYTES = 3000


def lookups(knowledge: Knowledge, tree: Tree, masker: Masker) -> list[Tool]:
    return lookup_tools(knowledge, lambda wanted: _read(tree, masker, wanted))


def folder_listing(paths: Iterable[str], folder: str) -> str:
    prefix = f"{folder}/" if folder else ""
    inside = (path.removeprefix(prefix).partition("/") for path in paths if path.startswith(prefix))
    return " ".join(sorted({name + slash for name, slash, _ in inside}))


async def _read(tree: Tree, masker: Masker, wanted: str) -> str:
    span = re.search(r":(\d{1,9})(?:-(\d{0,9}))?$", wanted := wanted.strip())
    path = posixpath.normpath(f"/{wanted[: span.start() if span else None]}").strip("/")
    if is_secret_file(path):
        return "That file holds secrets, and is not shown."
    if (content := (await tree.read([path])).get(path)) is None:
        listing = folder_listing(await tree.blobs(), path)
        return clipped(listing, _LISTING_BYTES) or f"There is no file or folder {path}."
    if b"\0" in content:
        return "That file is binary."
    # Masked whole, since a range could begin in the middle of a key.
    lines = masker.mask("\n".join(split_lines(content))).split("\n")
    first = max(int(span[1]), 1) if span else 1
    text = clipped(
        "\n".join(lines[first - 1 : int(span[2]) if span and span[2] else None]), _READ_BYTES
    )
    last = first + text.removesuffix("\n[cut]").count("\n")
    return f"{path}, lines {first}-{last} of {len(lines)}:\n{text}"
