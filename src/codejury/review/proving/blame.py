"""The changed line that a failing test most likely stems from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import PurePosixPath

from msgspec import Struct

from codejury.domain.change import Change, FileChange, Line
from codejury.domain.paths import within
from codejury.domain.secrets import is_secret_file
from codejury.knowledge.parsing.outline import definitions
from codejury.languages.paths import ecosystem_of, supports_tests
from codejury.review.context.listing import placed
from codejury.testing.compare import Regression

MAX_PARSED_FILES = 50
_FRAME = r"""([\w@.+-]{1,100}\.\w{1,4})(?::|", line |\()(\d{1,7})"""


class ChangedLines(Struct, frozen=True):
    """A run of changed lines."""

    file: FileChange
    rows: tuple[tuple[int, Line], ...]
    names: tuple[str, ...] = ()  # of the definitions around it, innermost first
    span: tuple[int, int] = (0, 0)  # the lines of the innermost


async def edits_of(change: Change) -> list[ChangedLines]:
    files = [file for file in change.files if not is_secret_file(file.path)]
    parsed = [file.path for file in files if file.hunks and ecosystem_of(file.path)]
    contents = await change.head.read(parsed[:MAX_PARSED_FILES]) if change.head else {}
    return [edit for file in files for edit in _edits(file, contents.get(file.path))]


def changed_names(edits: Sequence[ChangedLines]) -> list[str]:
    """Of the innermost definitions that are edited."""
    return list(dict.fromkeys(name for edit in edits for name in edit.names[:1]))


def _edits(file: FileChange, content: bytes | None) -> Iterator[ChangedLines]:
    defined = definitions(file.path, content) if content else []
    rows = (row for hunk in file.hunks for row in placed(hunk))
    runs = [tuple(run) for kept, run in groupby(rows, lambda row: row[1].kind == " ") if not kept]
    for run in runs or [()]:
        around = [d for d in reversed(defined) if run and d.start <= _anchor(run)[0] <= d.end]
        names = tuple(d.name.rpartition(".")[2] for d in around)
        yield ChangedLines(file, run, names, (around[0].start, around[0].end) if around else (0, 0))


def _anchor(rows: tuple[tuple[int, Line], ...]) -> tuple[int, Line]:
    """The first line of code that was added, else the first removed."""

    def dullness(row: tuple[int, Line]) -> tuple[bool, bool]:
        text = row[1].text.strip()
        return not text or text.startswith(("#", "//", "/*", "*")), row[1].kind != "+"

    return min(rows, key=dullness)


def blame(
    regression: Regression, edits: list[ChangedLines], sources: Mapping[str, bytes]
) -> tuple[str, tuple[int, Line] | None]:
    """A path and a line of it. `sources` holds the text of the test's file."""
    test = regression.test
    frames = defaultdict(list)
    for name, number in re.findall(_FRAME, regression.output):
        frames[name].append(int(number))
    source = sources.get(test.file, b"").decode(errors="replace")
    start = source.find(re.split(r"::| > ", test.name.partition("[")[0])[-1])
    body = re.split(
        r"\n\s*\n(?=\s*(?:def|class|func|it|test|@)\b)", source[max(start, 0) :], maxsplit=1
    )[0]
    near = set(re.findall(r"\w+", f"{regression.output} {body[:4000]}"))
    far, title = set(re.findall(r"\w+", source)), str(test).lower().replace("_", "")
    folders = [package.path for package in regression.suite.packages]

    def likelihood(edit: ChangedLines) -> float:
        path = PurePosixPath(edit.file.path)
        seen, own = frames.get(path.name, []), edit.file.path == test.file
        clues = (
            (8, any(line.new in seen for _, line in edit.rows)),
            (5, any(edit.span[0] <= number <= edit.span[1] for number in seen)),
            (2, bool(seen)),
            (4, any(name in near for name in edit.names[:1])),
            (2, any(name.lower().replace("_", "") in title for name in edit.names)),
            (1, any(name in far for name in edit.names)),
            (1, path.stem.replace("_", "") in title or path.stem in far),
            (3, ecosystem_of(edit.file.path) == regression.suite.language),
            (3, any(within(edit.file.path, folder) for folder in folders)),
            (1, bool(edit.rows) and _anchor(edit.rows)[1].text.strip()[:1] not in "#/*"),
            (-6, supports_tests(edit.file.path) and not own),
        )
        return sum(weight for weight, holds in clues if holds)

    edit = max(edits, key=likelihood)
    seen = frames.get(PurePosixPath(edit.file.path).name, [])
    framed = [row for row in edit.rows if row[1].new in seen]
    return edit.file.path, (framed[-1] if framed else _anchor(edit.rows) if edit.rows else None)
