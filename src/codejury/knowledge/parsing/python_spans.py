"""Where a Python file's definitions begin and end, from its indentation alone.

That is all that search needs, at a sixth of the cost of parsing. The graph's facts come from the
parser, when a question first needs them.
"""

import functools
import re

from codejury.languages.facts import Definition

_OPENING = re.compile(
    rb"\n(?:([ \t]*+)(?:(@)|(?:async +)?(def|class) +([\w\x80-\xff]+))"
    rb"|(?!(?:else|try|except|finally) *:)([A-Za-z_]\w*+) *(?::|=(?!=)))"
)
_PLAIN_START = re.compile(rb"""(?:[^"'#]|"[^"\\]*"|'[^'\\]*')*+""")


def python_spans(content: bytes) -> list[Definition] | None:
    """Outer before inner. None where only a parser can tell code from the insides of strings."""
    if (code := _without_long_strings(b"\n" + content)) is None:
        return None
    found: list[Definition] = []
    holders: list[Definition] = []
    line = at = decorated = 0
    for opening in _OPENING.finditer(code):
        indent, decorator, keyword, defined, variable = opening.groups(b"")
        line += code.count(b"\n", at, opening.end())
        at = opening.end()
        if decorator:
            decorated = decorated or line
            continue
        while holders and holders[-1].end < line:
            holders.pop()
        name = (defined or variable).decode(errors="replace")
        kind = "variable" if variable else "class" if keyword == b"class" else "function"
        if holders:
            name = f"{holders[-1].name}.{name}"
            kind = "method" if (kind, holders[-1].kind) == ("function", "class") else kind
        end = line + code.count(b"\n", at, _end_of_block(code, at, len(indent)))
        found.append(Definition(name, kind, decorated or line, end, line))
        holders.append(found[-1])
        decorated = 0
    return found


def _without_long_strings(content: bytes) -> bytes | None:
    """Each line within one, or after a backslash, begins with a blank that is no indentation."""
    pieces, at = [], 0
    long_quotes = re.compile(b"\"\"\"|'''" if b"'''" in content else b'"""')  # one is much quicker
    while quotes := long_quotes.search(content, at):
        start = quotes.start()
        end = content.find(quotes[0], start + 3)
        line_start = max(content.rfind(b"\n", 0, start), at)
        if end < 0 or content[end - 1] == ord("\\"):
            return None
        if not _PLAIN_START.fullmatch(content, line_start, start):
            return None
        pieces += [content[at:start], b"s", b"\n\x0b" * content.count(b"\n", start, end), b"s"]
        at = end + 3
    return b"".join([*pieces, content[at:]]).replace(b"\\\n", b"\n\x0b")


def _end_of_block(code: bytes, at: int, depth: int) -> int:
    """Blank lines at its end, and comments about what follows, are no part of it."""
    following = _no_deeper_than(depth).search(code, at)
    end = following.start() if following else len(code)
    while True:
        start = code.rfind(b"\n", at, end)
        last = code[start + 1 : end]
        if start < 0 or (last.strip() and not last[: depth + 1].lstrip().startswith(b"#")):
            return end
        end = start


@functools.cache
def _no_deeper_than(depth: int) -> re.Pattern[bytes]:
    return re.compile(rb"\n[ \t]{0,%d}+[^\s#)\]}]" % depth)
