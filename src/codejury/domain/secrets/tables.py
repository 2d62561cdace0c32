"""Passwords that their column gives away: in a table, in rows of SQL, or in a line of .pgpass."""

import re
from collections.abc import Generator, Iterator

from codejury.domain.secrets.secret import Secret
from codejury.domain.secrets.values import is_place, is_stand_in, is_vocabulary

_NAMES = ("passw", "passph", "pwd", "secret", "token", "api key", "api_key")
_HEADING = (
    r"""[\s*`"']*(?:[a-z]+[ _-]){0,2}(?:passw(?:or)?d|passphrase|pwd|secret|token|api[ _]key)"""
    r"""[\s*`"':]*"""
)
_VALUE = r"""\s*[*`"']*([^\s`"']{5,200}?)[*`"']*\s*"""
_RULE = r"\n[\d+ |:]*[-=]{2}|\n\| ?:?-"  # under a header
_LONGEST_HEADER = 500
_PGPASS = r":(?:\d{4,5}|\*):[\w*.-]+:[\w*.@-]+:([^\s\"'\\]{4,200})"


def in_tables(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    reached = 0
    for first, last in _lines_with_a_name(lowered):
        header = lowered[first:last]
        if columns := "insert into" in header and re.search(r"\(([^()]*)\)\s*(?:values|$)", header):
            yield from _in_sql(text, columns[1].split(","), first + columns.end())
        elif first >= reached and (separator := _separator(header)):
            reached = yield from _in_rows(text, header, separator, first)
    if ":*:" in text or ":543" in text or ":643" in text:
        for match in re.finditer(_PGPASS, text):
            yield from _cell(text, *match.span(1))


def _lines_with_a_name(lowered: str) -> Iterator[tuple[int, int]]:
    spans = set()
    for name in _NAMES:
        at = lowered.find(name)
        while at >= 0:
            end = lowered.find("\n", at) % (len(lowered) + 1)
            spans.add((lowered.rfind("\n", 0, at) + 1, end))
            at = lowered.find(name, end)
    return ((first, last) for first, last in sorted(spans) if last - first <= _LONGEST_HEADER)


def _separator(header: str) -> str | None:
    if "|" in header:
        return "|"
    is_names = re.fullmatch(r"""(?:[\w"'-]+(?: \w+)?([\t,;]))+[\w "'-]+\r?""", header)
    return is_names[1] if is_names else None


def _in_rows(text: str, header: str, separator: str, at: int) -> Generator[Secret, None, int]:
    """Returns the end of the last row."""
    names = header.split(separator)
    columns = [n for n, name in enumerate(names) if re.fullmatch(_HEADING, name)]
    end = at + len(header)
    if separator == "|" and columns and not re.match(_RULE, text[end : end + 20]):
        yield from _cells(text, at, end, separator, [columns[0] + 1])  # a name, then its value
        return end
    while columns and end < len(text):
        at, last = end + 1, text.find("\n", end + 1) % (len(text) + 1)
        if text.count(separator, at, last) == len(names) - 1:
            yield from _cells(text, at, last, separator, columns)
        elif not re.match(_RULE, text[end : end + 20]):
            break
        end = last
    return end


def _in_sql(text: str, names: list[str], at: int) -> Iterator[Secret]:
    columns = [n for n, name in enumerate(names) if re.fullmatch(_HEADING, name)]
    rows = re.compile(r"(?i)[\s,\d+]*(?:values\s*)?\(((?:'[^'\n]*'|[^'()\n]|\([^()\n]*\))*+)\)")
    while columns and (row := rows.match(text, at)):
        values = re.compile(r"(?:'[^'\n]*'|\([^()]*\)|[^,])+").finditer(text, *row.span(1))
        for column, value in enumerate(values):
            if column in columns and value[0].strip().startswith("'"):
                yield from _cell(text, *value.span())
        at = row.end()


def _cells(text: str, at: int, end: int, separator: str, columns: list[int]) -> Iterator[Secret]:
    for column, cell in enumerate(text[at:end].split(separator)):
        if column in columns:
            yield from _cell(text, at, at + len(cell))
        at += len(cell) + 1


def _cell(text: str, start: int, end: int) -> Iterator[Secret]:
    found = re.compile(_VALUE).fullmatch(text, start, end)
    if not found or is_stand_in(value := found[1]) or is_place(value) or is_vocabulary(value):
        return
    if re.search(r"[^\W_]", value) and not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|[$:%].*", value):
        yield Secret("password", *found.span(1), "doubtful")
