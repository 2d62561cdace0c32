"""The code that leads to a change, caller by caller, so that its tests can be found.

It goes by names alone, and so sees through index files, re-exports and a workspace's aliases.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from codejury.domain.change import Tree
from codejury.knowledge.parsing.outline import definitions
from codejury.languages.facts import Definition, enclosing
from codejury.languages.paths import ecosystem_of, role_of
from codejury.review.proving.blame import ChangedLines
from codejury.testing.covering import FEW, MAX_FILES_READ, Callers, is_telling, users_of
from codejury.testing.runners.base import Suite

_HOPS = 5
_NAMES_A_HOP = 20
_MAX_USERS = 30  # files; a name that more of them hold leads everywhere
_MAX_PARSED = 80
_MAX_USES = 50  # of one name in one file
_PLAIN = 0.2  # the chance that a test which holds a plain word means this definition
_WORD, _MAX_WORDS = 0.2, 60  # of the changed lines, and of those that call them
_FADE = 0.8  # what is left of a name's weight in its only caller


async def find_callers(
    edits: Sequence[ChangedLines], suites: Sequence[Suite], head: Tree
) -> Callers:
    suites = [s for s in suites if s.command.runner.by_file and len(s.tests) > FEW]
    tests = {file for suite in suites for file in suite.tests}
    edits = [edit for edit in edits if edit.names and edit.file.path not in tests]
    if not (suites and edits):
        return Callers()
    languages = {ecosystem_of(edit.file.path) for edit in edits}
    files = {file for suite in suites for package in suite.packages for file in package.files}
    paths = sorted(f for f in files - tests if ecosystem_of(f) in languages)
    paths = [path for path in paths if role_of(path) != "aside"]
    trail = _Trail(await head.read(paths[:MAX_FILES_READ]))
    for edit in edits:
        trail.add(edit.file.path, edit.names, 1)
    trail.follow()
    # A value can reach a test with no call between them, but the two tend to share its words.
    text = "\n".join([*(line.text for edit in edits for _, line in edit.rows), *trail.lines])
    words = list(filter(is_telling, dict.fromkeys(re.findall(r"[^\W\d]\w{3,}", text))))[:_MAX_WORDS]
    for _ in range(_HOPS - 1):
        trail.follow()
    names = {name: w * (_PLAIN if _is_plain(name) else 1) for name, w in trail.names.items()}
    return Callers(dict.fromkeys(words, _WORD) | names, dict(trail.files))


def _is_plain(name: str) -> bool:
    """One word, such as `check`, which means other things elsewhere."""
    return name.isalpha() and name.islower()


class _Trail:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self._sources = sources
        self._parsed: dict[str, list[Definition]] = {}
        self._homes: dict[str, set[str]] = defaultdict(set)
        self._followed: set[str] = set()
        self.lines: list[str] = []  # where the names were found
        self.names: dict[str, float] = {}
        self.files: dict[str, float] = defaultdict(float)

    def add(self, path: str, nest: Sequence[str], weight: float) -> None:
        """`nest` is a definition's name, then those around it."""
        self.files[path] = max(self.files[path], weight)
        for name in filter(is_telling, nest):
            self._homes[name].add(path)
            self.names[name] = max(self.names.get(name, 0), weight)
            weight /= 1 if _is_plain(name) else 2

    def follow(self) -> None:
        fresh = (name for name in self.names if name not in self._followed)
        for name in sorted(fresh, key=lambda name: -self.names[name])[:_NAMES_A_HOP]:
            self._followed.add(name)
            users = dict.fromkeys(self._users(name))
            for path, nest in users:
                self.add(path, nest, self.names[name] * _FADE / math.sqrt(len(users)))

    def _users(self, name: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        word = name.encode(errors="replace")
        # The name comes first in the pattern, as that is many times quicker to search for.
        use = re.compile(rb"%b(?<![\w$]%b)(?![\w$])(?: as ([\w$]+))?" % (2 * (re.escape(word),)))
        holding = {path: text for path, text in self._sources.items() if use.search(text)}
        if _is_plain(name) or len(holding) > _MAX_USERS:
            near = {*self._homes[name], *users_of(holding, self._homes[name])}
            holding = {path: text for path, text in holding.items() if path in near}
        for path in holding if len(holding) <= _MAX_USERS else ():
            text, defined = self._sources[path], self._definitions(path)
            own = [each for each in defined if each.short_name == name]
            if path not in self._homes[name] and any(not each.owner for each in own):
                continue  # it has one of its own by that name
            line, at = 1, 0
            for found, _ in zip(use.finditer(text), range(_MAX_USES), strict=False):
                line, at = line + text.count(b"\n", at, found.start()), found.start()
                around = enclosing(defined, line)
                nest = tuple(each.short_name for each in around)
                if nest and name not in nest and around[0].kind not in ("type", "interface"):
                    start = text.rfind(b"\n", 0, at) + 1
                    row = text[start : start + 300].partition(b"\n")[0]
                    self.lines.append(row.decode(errors="replace"))
                    yield path, nest
                elif found[1] and not nest:
                    yield path, (found[1].decode(),)

    def _definitions(self, path: str) -> list[Definition]:
        if path not in self._parsed and len(self._parsed) < _MAX_PARSED:
            self._parsed[path] = definitions(path, self._sources[path])
        return self._parsed.get(path, [])
