"""A change as it would be with no comments or docstrings, which can fix nothing."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from codejury.domain.change import FileChange, Line
from codejury.languages.comments import without_comments
from codejury.review.context.listing import placed
from codejury.review.context.source import MaskedCode
from codejury.review.findings.surroundings import Surroundings, is_code_line


class CodeEdits(Surroundings):
    def __init__(self, source: MaskedCode) -> None:
        super().__init__(source)
        self._edits: dict[str, list[tuple[int, Line]]] = {}
        self._new: dict[str, dict[int, str]] = {}

    def edits_in(self, file: FileChange) -> list[tuple[int, Line]]:
        if file.path not in self._edits:
            self._edits[file.path] = list(self._compare(file))
        return self._edits[file.path]

    def _lines(self, path: str) -> Mapping[int, str]:
        if not self._new.get(path):  # an unchanged file has no lines until it is included
            self._new[path] = _code(path, self._source.lines(path).items())
        return self._new[path]

    def _compare(self, file: FileChange) -> Iterator[tuple[int, Line]]:
        new, old = self._lines(file.path), _code(file.base_path, self._old_lines(file))
        for hunk in file.hunks:
            rows = list(placed(hunk))
            before = [(n, Line("-", old.get(x.old, ""), x.old, None)) for n, x in rows if x.old]
            after = [(n, Line("+", new.get(x.new, ""), None, x.new)) for n, x in rows if x.new]
            sides = [[row for row in side if row[1].text] for side in (before, after)]
            was, now = ([line.text for _, line in side] for side in sides)
            for kind, a, a_end, b, b_end in SequenceMatcher(None, was, now).get_opcodes():
                if kind != "equal":
                    yield from (*sides[0][a:a_end], *sides[1][b:b_end])

    def _old_lines(self, file: FileChange) -> list[tuple[int, str]]:
        """The whole file, since a hunk may begin inside a comment. Lines outside hunks are 0."""
        rows = [row for hunk in file.hunks for row in placed(hunk)]
        in_hunks = {line.new for _, line in rows}
        lines = self._source.lines(file.path).items()
        old = [(n, x.old, x.text) for n, x in rows if x.old]
        old += [(n, 0, text) for n, text in lines if n not in in_hunks]
        return [(number, text) for _, number, text in sorted(old, key=lambda row: row[0])]


def _code(path: str, lines: Iterable[tuple[int, str]]) -> dict[int, str]:
    """Blank lines stay, as they set blocks apart. Those that hold only words go."""
    rows = list(lines)
    bare = without_comments(path, "\n".join(text for _, text in rows)).split("\n")
    pairs = zip(rows, bare, strict=False)
    return {n: code.rstrip() for (n, text), code in pairs if is_code_line(code) or not text.strip()}
