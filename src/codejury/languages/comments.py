"""A file's code without the words about it."""

import re
from typing import TYPE_CHECKING

from codejury.languages.parsing import parse

if TYPE_CHECKING:
    from tree_sitter import Node

_OPENINGS = rb"#|//|/\*|=begin|\"\"\"|'''"


def without_comments(path: str, text: str) -> str:
    """Docstrings go too, and each line keeps its number. Unchanged if there is no grammar."""
    content = text.encode(errors="replace")
    if not (tree := parse(path, content)):
        return text
    kept, end = [], 0
    for opening in re.finditer(_OPENINGS, content):
        if opening.start() < end:
            continue
        node = tree.root_node.named_descendant_for_byte_range(*opening.span())
        if words := node and _words_at(node):
            kept += [content[end : words.start_byte], re.sub(rb"[^\n]", b"", words.text or b"")]
            end = words.end_byte
    return b"".join([*kept, content[end:]]).decode(errors="replace")


def _words_at(node: "Node") -> "Node | None":
    if node.type.endswith("comment"):
        return node
    string = node.parent if node.type == "string_start" else None
    statement = string.parent if string else None
    alone = statement and statement.type == "expression_statement" and statement.child_count == 1
    return statement if alone else None
