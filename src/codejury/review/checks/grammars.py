"""Syntax errors as tree-sitter's grammars see them. A grammar lags behind its language, so its
word is a guess unless the brackets plainly don't balance."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from codejury.languages.parsing import parse
from codejury.languages.paths import grammar_of
from codejury.review.checks.newer_syntax import in_older_syntax
from codejury.review.checks.subject import SyntaxFault

if TYPE_CHECKING:
    from tree_sitter import Node

# Macros can make anything valid, and the last two grammars reject some of every large project.
UNRELIABLE = ("c", "cpp", "c_sharp", "kotlin", "swift")
_CONDITIONAL_CODE = rb"(?m)^[ \t]*#[ \t]*(el|if 0)"
# The grammar can't tell where a signature ends when the next begins with `<T>`.
_GENERIC_OVERLOAD = rb"(?m)^[ \t]+<(const |[A-Z]|\r?$)"
_PAIRS = ("{}", "()", "[]")
_MACRO_USE = (
    rb"\b(?!NULL|FILE|EOF|EXIT_)[A-Z][A-Z_]{2}|#[ \t]*(?:if|define)|\b__\w|va_arg|for_?each"
)
_MACRO = rb"(?m)^[ \t]*#[ \t]*define(?:.*\\\r?\n)*.*"


def grammar_fault(path: str, content: bytes) -> SyntaxFault | None:
    if not _broken_tree(path, content) or re.search(rb"@(no)?flow\b", content[:2000]):
        return None
    if not (node := _broken_tree(path, in_older_syntax(path, content))):
        return None
    language = grammar_of(path)
    if language in UNRELIABLE and re.search(_CONDITIONAL_CODE, content):
        return None
    unmatched = _unmatched(path, node, content)
    overloads = language == "typescript" and re.search(_GENERIC_OVERLOAD, content)
    unreliable = language in UNRELIABLE and (language != "c" or re.search(_MACRO_USE, content))
    if not unmatched and (unreliable or overloads):
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    line = node.start_point[0] + 1
    if unmatched:
        return SyntaxFault(line, f"a `{unmatched}` has no partner")
    message = f"missing `{node.type}`" if node.is_missing else "unexpected or incomplete code"
    return SyntaxFault(line, message, sure=False)


def is_undecided(path: str, content: bytes) -> bool:
    """The grammar stumbles, where a macro or its own flaws may be the cause."""
    return _broken_tree(path, content) is not None and not grammar_fault(path, content)


def rough_spots(path: str, content: bytes) -> int:
    """How many places the grammar stumbles over, rightly or not."""
    root = _broken_tree(path, content)
    return sum(node.is_error or node.is_missing for node in _nodes(root)) if root else 0


def _broken_tree(path: str, content: bytes) -> "Node | None":
    tree = parse(path, content)
    return tree.root_node if tree and tree.root_node.has_error else None


def _nodes(root: "Node") -> "Iterator[Node]":
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += node.children


def _unmatched(path: str, root: "Node", content: bytes) -> str | None:
    """A bracket of which there are too many. A parser that has lost its way mistakes strings
    for code, so a lexer of another make must count the same."""
    signs = Counter(
        sign
        for node in _nodes(root)
        if not (node.is_named or node.is_missing)
        for sign in node.type
    )
    suspects = [pair for pair in _PAIRS if signs[pair[0]] != signs[pair[1]]]
    lexed = _lexed_signs(path, re.sub(_MACRO, b"", content)) if suspects else signs
    for opening, closing in ((pair[0], pair[1]) for pair in suspects):
        excess = signs[opening] - signs[closing]
        written = content.count(opening.encode()) - content.count(closing.encode())
        if excess * (lexed[opening] - lexed[closing]) > 0 and written:
            return opening if excess > 0 else closing
    return None


def _lexed_signs(path: str, content: bytes) -> Counter[str]:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Literal

    language = grammar_of(path) or ""
    lexer = get_lexer_by_name({"c_sharp": "csharp", "tsx": "typescript"}.get(language, language))
    tokens = lexer.get_tokens(content.decode(errors="replace"))
    return Counter("".join(x for kind, x in tokens if kind[:1] not in (Comment, Literal)))
