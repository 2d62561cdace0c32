"""Find the text that an edit quotes, forgiving whitespace but never guessing between places."""

import difflib
from collections.abc import Collection, Sequence

BOM = "\ufeff"
_PLACES_SHOWN = 5
_MOST_PLACES = 200


class NoMatch(Exception):
    """The message tells the model how to quote the text instead."""


def places_seen(text: str, old: str, lines: Collection[int]) -> list[bool]:
    """For each place where `old` stands, whether it begins on one of these lines."""
    starts = _starts(text, in_style_of(text, old)) if lines else []
    return [text.count("\n", 0, at) + 1 in lines for at in starts]


def replace_once(text: str, old: str, new: str, seen: Sequence[bool] = ()) -> str:
    """Replace the one place where `old` stands, keeping the file's line endings.

    Of several places, it is the one that the model saw, if it saw just one.
    """
    if not old.strip():
        raise NoMatch("`old` is blank. Quote the lines to replace, or use `append`.")
    bom, text = (BOM, text[1:]) if text.startswith(BOM) else ("", text)
    old, new = in_style_of(text, old), in_style_of(text, new)
    starts = _starts(text, old)
    if 1 < len(starts) == len(seen) < _MOST_PLACES and sum(seen) == 1:
        at = starts[seen.index(True)]
        starts = starts if _cuts_indentation(text, at, old) else [at]
    if len(starts) > 1:
        numbers = [text.count("\n", 0, at) for at in starts[:_PLACES_SHOWN]]
        raise _ambiguous(text.split("\n"), numbers)
    first = starts[0] if starts else -1
    if first >= 0 and not _cuts_indentation(text, first, old):
        return bom + text[:first] + new + text[first + len(old) :]
    return bom + _replace_loosely(text, old, new)


def in_style_of(text: str, addition: str) -> str:
    """The addition with the line ending that most lines of the text have."""
    return addition.replace("\r\n", "\n").replace("\n", _newline(text))


def _starts(text: str, old: str) -> list[int]:
    """Places may overlap."""
    starts: list[int] = []
    while (
        len(starts) < _MOST_PLACES and (at := text.find(old, starts[-1] + 1 if starts else 0)) >= 0
    ):
        starts.append(at)
    return starts


def _newline(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _cuts_indentation(text: str, at: int, old: str) -> bool:
    """Whether an indented whole line was quoted with less indentation than it has."""
    before = text[text.rfind("\n", 0, at) + 1 : at]
    end = text.find("\n", at)
    rest = text[at:] if end < 0 else text[at:end]
    return before.isspace() and old[0] in " \t" and rest.strip() == old.strip()


def _replace_loosely(text: str, old: str, new: str) -> str:
    lines = text.split("\n")
    filled = [(number, line.split()) for number, line in enumerate(lines) if line.strip()]
    quoted = [line for line in old.split("\n") if line.strip()]
    wanted = [line.split() for line in quoted]
    starts = [
        at
        for at, (_, words) in enumerate(filled)
        if words == wanted[0] and [w for _, w in filled[at : at + len(wanted)]] == wanted
    ]
    if not starts:
        raise NoMatch("`old` is not in the file." + _nearest(lines, quoted))
    if len(starts) > 1:
        raise _ambiguous(lines, [filled[at][0] for at in starts[:_PLACES_SHOWN]])
    numbers = [number for number, _ in filled[starts[0] : starts[0] + len(wanted)]]
    indents = {_indent(q): _indent(lines[n]) for q, n in zip(quoted, numbers, strict=True)}
    fresh = [_reindent(line.rstrip("\r"), indents) for line in new.strip("\r\n").split("\n")]
    ending = "\r" if lines[numbers[-1]].endswith("\r") else ""
    block = [_newline(text).join(fresh) + ending] if new.strip() else []
    return "\n".join([*lines[: numbers[0]], *block, *lines[numbers[-1] + 1 :]])


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _reindent(line: str, indents: dict[str, str]) -> str:
    """Shift a new line as the quoted lines had to be shifted to fit the file."""
    if not line.strip():
        return ""
    own = _indent(line)
    if outer := [quoted for quoted in indents if own.startswith(quoted)]:
        quoted = max(outer, key=len)
        deeper = own[len(quoted) :]
        tabs = any("\t" in real for real in indents.values())
        return indents[quoted] + (deeper.replace("    ", "\t") if tabs else deeper) + line.lstrip()
    quoted = min(indents, key=len)
    depth = len(indents[quoted]) - (len(quoted) - len(own))
    return indents[quoted][: max(depth, 0)] + line.lstrip()


def _ambiguous(lines: list[str], starts: list[int]) -> NoMatch:
    places = ", ".join(str(number + 1) for number in starts)
    shown = (
        f"\n[ending at line {at + 1}]\n"
        + "\n".join(x.rstrip()[:200] for x in lines[max(at - 3, 0) : at + 1])
        for at in starts
    )
    return NoMatch(
        f"`old` is in more than one place (lines {places}). Quote more lines.{''.join(shown)}"
    )


def _nearest(lines: list[str], quoted: list[str]) -> str:
    stripped = [line.strip()[:200] for line in lines]
    anchor = max(quoted, key=lambda line: len(line.strip()))
    close = difflib.get_close_matches(anchor.strip()[:200], stripped, n=1)
    if not close:
        return ""
    start = max(stripped.index(close[0]) - quoted.index(anchor) - 2, 0)
    shown = (line.rstrip("\r") for line in lines[start : start + len(quoted) + 4])
    return " The nearest text is:\n" + "\n".join(shown)
