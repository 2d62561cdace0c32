"""Text that isn't what it seems: conflict markers, direction controls, code passed as binary."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from codejury.domain.change import Hunk, Line
from codejury.domain.secrets.files import DIRENV_FILES, holds_one_secret
from codejury.languages.kinds import is_code, is_source
from codejury.languages.paths import grammar_of, is_fixture, is_manifest, is_prose
from codejury.review.checks.subject import CheckedFile, CheckHit
from codejury.workspace.trees import EXECUTABLE

_OPENING, _CLOSING = "<" * 7, ">" * 7
# A line of direnv's file that only sets a variable, or calls one of direnv's own functions.
_ONLY_SETS_UP = (
    r"""(?:(?:export +)?\w+=(?:'[^']*'|"(?:[^"`$]|\$(?!\())*+"|[^\s;&|<>()`'"])*+"""
    r"|(?:use|layout|dotenv\w*|source_up\w*|source_env\w*|PATH_add|watch_file|strict_env|unset)"
    r"(?: +[\w./#-]+)*+)?\s*(?:#.*)?"
)
# What git writes after a marker: a ref, a commit with its subject, or one of its own phrases.
_LABEL_OF_GIT = (
    r"(?!(?:SEARCH|REPLACE|ORIGINAL|UPDATED)$)\S*|[0-9a-f]{7,}\b.*|parent of .*|\S+ \(.*|\S+:.*"
    r"|Updated upstream|Stashed changes|Temporary merge branch.*"
)
# AsciiDoc's listings, HTML's, and here-documents.
_VERBATIM = (
    r"(?ms)^(-{4}|\.{4})$.{0,5000}?^\1$|<pre\b.{0,5000}?</pre>"
    r"""|(?<!<)<<[-~<]?['"]?([A-Z_]+)\b.{0,5000}?^\s*\2;?$"""
)
_CONTROLS = "[\u202a-\u202e\u2066-\u2069]"
_TRANSLATIONS = r"(?i)\.(pot?|ftl|xlf|xliff|arb|strings|resx)$|(^|/)(locales?|i18n|translations?)/"


def check_conflicts(subject: CheckedFile) -> Iterator[CheckHit]:
    for hunk in subject.file.hunks:
        for line, sure in _conflicts(hunk, is_prose(subject.path)):
            yield CheckHit(
                check="conflict",
                path=subject.path,
                line=line,
                title="Merge conflict marker",
                body="A conflict was committed without being resolved.",
                severity="CRITICAL" if sure and not is_fixture(subject.path) else "WARNING",
                suggestion="Keep the lines that belong, and delete the markers.",
            )


def _conflicts(hunk: Hunk, prose: bool) -> Iterator[tuple[int | None, bool]]:
    """The first marker of each conflict, and whether it surely is git's.

    A row of `=` never counts by itself, since it also underlines headings. Nor does a marker
    in a code block or string that was added along with it: that one is an example.
    """
    quotes = ("```", "~~~") if prose else ('"""', "'''", "`")
    if not any(line.text.startswith((_OPENING, _CLOSING)) for line in hunk.lines):
        return
    added = [line for line in hunk.lines if line.kind == "+"]
    is_whole = {_OPENING, "=" * 7, _CLOSING} <= {line.text.partition(" ")[0] for line in added}
    verbatim = _verbatim_lines(hunk)
    open_quotes: set[str] = set()
    in_conflict = False
    for line in hunk.lines:
        if line.kind == " ":
            open_quotes.clear()
        elif line.kind == "+":
            marker, _, label = line.text.partition(" ")
            if marker not in (_OPENING, _CLOSING):
                open_quotes ^= {quote for quote in quotes if line.text.count(quote) % 2}
            elif not open_quotes and (is_whole or re.fullmatch(r"[^<>]*\w[^<>]*", label[:200])):
                if marker == _OPENING or not in_conflict:
                    by_git = re.fullmatch(_LABEL_OF_GIT, label[:200].strip())
                    in_doubt = not by_git and (prose or " " not in label.strip())
                    yield line.new, not (in_doubt or line.new in verbatim)
                in_conflict = marker == _OPENING


def _verbatim_lines(hunk: Hunk) -> set[int | None]:
    """Those in a block of literal text that was added whole."""
    numbers: set[int | None] = set()
    for kind, group in groupby(hunk.lines, lambda line: line.kind):
        lines = list(group) if kind == "+" else []
        text = "\n".join(line.text.rstrip() for line in lines)
        for block in re.finditer(_VERBATIM, text):
            first, last = (text.count("\n", 0, at) for at in block.span())
            numbers.update(line.new for line in lines[first:last])
    return numbers


def check_direction(subject: CheckedFile) -> Iterator[CheckHit]:
    path = subject.path
    for line in subject.file.added():
        if line.text.isascii() or not (controls := re.findall(_CONTROLS, line.text)):
            continue
        if _is_ordinary_use(path, line.text, controls):
            continue
        names = ", ".join(f"U+{ord(control):04X}" for control in sorted(set(controls)))
        harmless = is_prose(path) or is_fixture(path) or re.search(_TRANSLATIONS, path)
        yield CheckHit(
            check="bidi",
            path=path,
            line=line.new,
            title="Hidden bidirectional control character",
            body=f"The line holds {names}, so an editor can show it in another order than "
            "the one in which it runs.",
            severity="WARNING" if harmless else "CRITICAL",
            suggestion="Delete the character, or write it as an escape.",
        )


def check_readable(subject: CheckedFile) -> Iterator[CheckHit]:
    """Binary files are left out of a review, which must not become a way to hide code."""
    is_script = (subject.new or b"").startswith(b"#!") or (
        subject.file.new_mode == EXECUTABLE
        and re.match(rb"[\t -~]{8,}[\r\n\0]", subject.new or b"")
    )
    # As when PowerShell's `>>` adds UTF-16 to a file of UTF-8.
    is_spoilt = (
        subject.file.binary
        and re.match(rb"[\t -~]+\r?\n", subject.new or b"")
        and is_source(subject.path)
        and not is_fixture(subject.path)
    )
    is_written = is_script or is_code(subject.path) or is_manifest(subject.path) or is_spoilt
    if _adds_commands_to_a_secret(subject):
        yield CheckHit(
            check="unread",
            path=subject.path,
            line=None,
            title="File that is named like a credential, but holds more",
            body="Files of such a name are never sent to a model, so nobody has read it.",
            severity="CRITICAL",
            suggestion="Move its commands to a script, rename it, or list it in .reviewignore.",
            undecided=True,
        )
    elif subject.file.binary and subject.file.status != "deleted" and is_written:
        yield CheckHit(
            check="binary",
            path=subject.path,
            line=None,
            title="Source file that can't be read as text",
            body="It is binary, or the patch leaves its content out.",
            severity="CRITICAL",
            suggestion="Save it as UTF-8, make the patch with `git diff --text`, "
            "or list the file in .reviewignore.",
            undecided=True,
        )


def _adds_commands_to_a_secret(subject: CheckedFile) -> bool:
    added = subject.file.added()
    if subject.path.rpartition("/")[2].lower() in DIRENV_FILES:  # a shell runs it
        return not all(
            re.fullmatch(_ONLY_SETS_UP, line.text.strip("\ufeff \t\r")) for line in added
        )
    return holds_one_secret(subject.path) and any(map(_is_more_than_a_value, added))


def _is_more_than_a_value(line: Line) -> bool:
    text = line.text.strip()
    is_statement = re.search(r" [-|/$]|\w\(.*\)", text) and not text.startswith("#")
    return text.startswith("#!") or bool(is_statement)


def show_controls(text: str) -> str:
    return re.sub(_CONTROLS, lambda control: f"<U+{ord(control[0]):04X}>", text)


def _is_ordinary_use(path: str, text: str, controls: list[str]) -> bool:
    """Right-to-left text closes what it opens, and has no need to force a direction."""
    kinds = [unicodedata.bidirectional(control) for control in controls]
    closed = 2 * sum(kind in ("PDF", "PDI") for kind in kinds) == len(kinds)
    if not closed or "RLO" in kinds or "LRO" in kinds:
        return False
    right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)
    return right_to_left or (not grammar_of(path) and bool(re.search(_TRANSLATIONS, path)))
