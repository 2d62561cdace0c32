"""Syntax errors by tree-sitter, whose grammars lag behind their languages in known places."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from codejury.knowledge.languages import family_of, parse
from codejury.review.checks.subject import SyntaxFault

if TYPE_CHECKING:
    from tree_sitter import Node

# Valid code that a grammar rejects, as seen on the lines of the error.
_GAPS: dict[str, bytes] = {}
# Macros can make anything valid, so in these only a bracket without its partner is an error.
_PREPROCESSED = ("c", "cpp")
_C_NOISE = (
    rb"""(?m)//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\(?s:.))*+"?|'(?:[^'\\\n]|\\.){1,4}'"""
    rb"|^[ \t]*#(?:.*\\\r?\n)*.*"
)


def grammar_fault(path: str, content: bytes) -> SyntaxFault | None:
    family = family_of(path)
    tree = parse(path, content)
    if not tree or not tree.root_node.has_error or b"@flow" in content[:2000]:
        return None
    if family in _PREPROCESSED and not _is_unbalanced(content):
        return None
    lines = content.split(b"\n")
    errors = list(_errors(tree.root_node))
    gap = _GAPS.get(family or "")
    for node in errors:
        first, last = node.start_point[0], node.end_point[0]
        # Past a gap the parser is lost, and what else it reports means nothing.
        if gap and re.search(gap, b"\n".join(lines[max(0, first - 1) : last + 2])):
            return None
    if not errors:
        return None
    node = errors[0]
    message = f"missing `{node.type}`" if node.is_missing else "unexpected or incomplete code"
    return SyntaxFault(node.start_point[0] + 1, message)


def _errors(root: "Node") -> "Iterator[Node]":
    """The innermost nodes that are in error, in order."""
    pending = [root]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        pending += reversed(inner)
        if not inner:
            yield node


def _is_unbalanced(content: bytes) -> bool:
    if re.search(rb'(?m)^[ \t]*#[ \t]*(el|if 0)|R"\w*\(', content):
        return False
    code = re.sub(_C_NOISE, b"", content)
    return any(code.count(pair[:1]) != code.count(pair[1:]) for pair in (b"()", b"[]", b"{}"))
