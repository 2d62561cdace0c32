"""Lines for a terminal. All text is made safe here, before any colour is added."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

from codejury.report.escaping import terminal_line, terminal_text

_CODES = {"bold": "1", "dim": "2", "bad": "31", "good": "32", "warning": "33", "accent": "36"}
_WIDEST = 100  # prose is hard to read beyond this


class Page:
    """Without a width nothing is wrapped, so that a pipe gets whole lines."""

    def __init__(self, colour: bool = False, width: int | None = None) -> None:
        self._colour = colour
        self._width = width and min(width, _WIDEST)
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n") + "\n"

    @property
    def height(self) -> int:
        return len(self._lines)

    def paint(self, text: str, style: str = "") -> str:
        codes = ";".join(_CODES[name] for name in style.split() if name in _CODES)
        return f"\x1b[{codes}m{text}\x1b[0m" if self._colour and codes and text else text

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def prose(self, text: str, style: str = "", *, lead: str = "", lead_style: str = "") -> None:
        """Wrapped text, hanging from a lead: a label, a marker or an indent."""
        lead = terminal_text(lead)
        margin, indent = self.paint(lead, lead_style), " " * cells(lead)
        for paragraph in terminal_text(text).expandtabs(4).strip("\n").split("\n"):
            for line in self._wrapped(paragraph, len(indent)):
                self._lines.append((margin + self.paint(line, style)).rstrip())
                margin = indent

    def spans(self, *spans: tuple[str, str]) -> None:
        """One line in several styles, never wrapped."""
        painted = (
            self.paint(terminal_text(text).replace("\n", " ").expandtabs(4), style)
            for text, style in spans
        )
        self._lines.append("".join(painted).rstrip())

    def heading(self, text: str) -> None:
        self.gap()
        rule = " " + "─" * (self._width - cells(text) - 1) if self._width else ""
        self.spans((text, "bold"), (rule, "dim"))

    def labelled(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Rows of label, text and style. A label that repeats is written once."""
        widest = max((cells(label) for label, _, _ in rows), default=0)
        previous = None
        for label, text, style in rows:
            lead = _padded("" if label == previous else label, widest + 2)
            self.prose(" ".join(text.split()), style, lead=lead, lead_style="dim")
            previous = label

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
        """The first `left` columns hold words; the others, figures."""
        grid = [[terminal_line(str(cell)) for cell in row] for row in (header, *rows)]
        widths = [max(map(cells, column)) for column in zip(*grid, strict=True)]
        for number, row in enumerate(grid):
            padded = (
                _padded(cell, widths[i]) if i < left else " " * (widths[i] - cells(cell)) + cell
                for i, cell in enumerate(row)
            )
            self.spans(("  ".join(padded).rstrip(), "" if number else "dim"))

    def _wrapped(self, text: str, indent: int) -> Iterator[str]:
        if not self._width:
            yield text
            return
        line, used = "", 0
        for word in re.findall(r" *[^ ]+", text.rstrip()):
            if line and used + cells(word) > max(self._width - indent, 20):
                yield line
                line, used, word = "", 0, terminal_text(word.lstrip())
            line, used = line + word, used + cells(word)
        yield line


def cells(text: str) -> int:
    """The columns that text takes up: a Korean syllable takes two."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cells(text))
