"""Python's own compiler as the judge, without blaming code for being newer than it is."""

import ast
import re
import warnings

from codejury.languages.parsing import parse
from codejury.review.checks.newer_syntax import in_older_syntax
from codejury.review.checks.subject import SyntaxFault

_CELL = rb"(?m)^# ?(%%|In\[|Databricks notebook|jupyter:|<codecell>)|^(%%?[a-z]\w+( |\r?$)|!pip )"
_PYTHON_2 = (
    rb"""\b(?:print|exec) +[^\s(=]|\bexcept .*, *\w+:|\braise [\w.]+,|\b0\d+\b|\dL\b|<>|`.+`"""
    rb"""|\bur["']"""
)


def python_fault(path: str, content: bytes) -> SyntaxFault | None:
    if not _compile(path, content):
        return None
    if re.search(_CELL, content):  # IPython has commands of its own, and awaits anywhere
        content = re.sub(rb"(?m)^([ \t]*)(?:[\w, ]+= *)?[%!][%\w].*", rb"\1pass", content)
        path += "i"
    return _compile(path, in_older_syntax(path, _without_newer_strings(path, content)))


def may_be_python_2(path: str, content: bytes, fault: SyntaxFault, *, is_new: bool) -> bool:
    """A file that was there before, and parsed, is Python 3 unless its first line says not."""
    if re.match(rb"#!.*(?:python2|jython)", content):
        return True
    line = b"".join(content.split(b"\n")[fault.line - 1 : fault.line])
    if not is_new or not re.search(_PYTHON_2, line) or re.match(rb"#!.*python3", content):
        return False
    tree = parse(path, content)  # this grammar takes both
    return tree is not None and not tree.root_node.has_error


def _compile(path: str, content: bytes) -> SyntaxFault | None:
    flags = ast.PyCF_ONLY_AST if path.endswith(".pyi") else 0
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, "<change>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        # Line numbers are left out of the message, as it goes into the finding's id.
        message = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
        return SyntaxFault(error.lineno or 1, message)
    except ValueError as error:  # a NUL, in some versions
        return SyntaxFault(content.partition(b"\0")[0].count(b"\n") + 1, str(error))
    except (RecursionError, MemoryError):
        pass
    return None


def _without_newer_strings(path: str, content: bytes) -> bytes:
    """Blank t-strings, and f-strings whose fields hold quotes, backslashes or line breaks."""
    tree = parse(path, content)
    pending = [tree.root_node] if tree else []
    pieces, at = [], 0
    while pending:
        node = pending.pop()
        if node.type != "string":
            pending += reversed(node.children)
            continue
        fields = b"".join(c.text or b"" for c in node.children if c.type == "interpolation")
        is_template = b"t" in (node.children[0].text or b"").lower()
        if not node.has_error and (is_template or re.search(rb"""["'\\\n]|\{.*\{.*\{""", fields)):
            breaks = b"\n" * content.count(b"\n", node.start_byte, node.end_byte)
            pieces += [content[at : node.start_byte], b'""" ' + breaks + b'"""']
            at = node.end_byte
    return b"".join(pieces) + content[at:]
