"""The code around a change: its callers, callees and tests. Only what is needed is parsed."""

import contextlib
import hashlib
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Literal

from msgspec import Struct

from codejury.domain.change import Change, FileChange, Hunk
from codejury.domain.findings import Finding
from codejury.knowledge.code_graph.graph import CONSTRUCTORS, Edge, Graph, is_test
from codejury.knowledge.code_graph.resolution import Symbol
from codejury.knowledge.indexing.parsed import ParsedFiles, open_parsed
from codejury.knowledge.indexing.patterns import literal
from codejury.languages.facts import CALLABLE, CLASSES, Definition, Import, nests
from codejury.languages.paths import grammar_of, language_of, role_of
from codejury.models.types import Tool
from codejury.review.checks.callers import broken_callers
from codejury.review.context.lookups import ReviewLookups
from codejury.review.run import RunContext
from codejury.workspace.trust import private_files

Relation = Literal["caller", "callee", "test", "state", "call"]
_Use = tuple[bool, int, Definition]  # whether it only reads, its line, and the method
_MOST_SYMBOLS = 100  # whose callers are looked for
_FILES_PER_SYMBOL = 8
_EACH = 2  # snippets of one relation for a symbol or a hunk
_MORE_CALLS = 12  # of a symbol, shown as one line each
_WHOLE = 14  # lines; a longer definition is shown in part


class Snippet(Struct, frozen=True):
    path: str
    start: int
    end: int
    symbol: str
    relation: Relation
    text: str


class Related:
    def __init__(
        self, change: Change, library: ParsedFiles | None, lookups: ReviewLookups | None = None
    ) -> None:
        self._change = change
        self._library = library
        self._graph = Graph(library) if library else None
        self.lookups = lookups or ReviewLookups(change)
        self.tools: Sequence[Tool] = self.lookups.tools
        self._used: dict[tuple[str, int], list[Symbol]] = {}  # by the line that uses them
        self._changed: dict[tuple[str, int], Symbol] = {}  # by line
        self._callers: dict[Symbol, list[Edge]] = {}
        self._calls: dict[Symbol, list[tuple[str, int]]] = {}  # beyond those of `_callers`
        self._tests: list[str] = []
        self._texts: dict[str, list[str]] = {}
        self._state: dict[str, dict[tuple[str, str], list[_Use]]] = {}  # by path

    def around(self, file: FileChange, hunk: Hunk) -> list[Snippet]:
        """Best first."""
        places = [(file.path, line) for line in _edited(hunk)]
        changed = dict.fromkeys(filter(None, map(self._changed.get, places)))
        found: dict[Relation, list[Snippet]] = defaultdict(list)
        for edge in (edge for symbol in changed for edge in self._callers.get(symbol, ())):
            relation: Relation = "test" if is_test(edge.symbol) else "caller"
            found[relation] += self._snippet(edge.symbol, edge.line, relation)
        used = dict.fromkeys(symbol for place in places for symbol in self._used.get(place, ()))
        # What a test uses is mostly its framework, or the change itself.
        callees = (s for s in used if s not in changed and role_of(file.path) != "test")
        for symbol in islice(filter(_is_worth_showing, callees), _EACH + 1):
            found["callee"] += self._snippet(symbol, symbol.definition.line, "callee")
        for symbol, line in self._sharing(hunk, changed):
            found["state"] += self._snippet(symbol, line, "state")
        turns = zip_longest(found["caller"], found["callee"], found["state"], found["test"])
        best = [snippet for turn in turns for snippet in turn if snippet]
        return best + [snippet for symbol in changed for snippet in self._call_lines(symbol)]

    def uses(self, file: FileChange, hunk: Hunk) -> str:
        """A digest of the definitions that the hunk's lines name."""
        places = ((file.path, line.new or 0) for line in hunk.lines)
        used = {symbol for place in places for symbol in self._used.get(place, ())}
        digest = hashlib.sha256()
        for symbol in sorted(used, key=lambda symbol: (symbol.key, symbol.definition.line)):
            found = symbol.definition
            end = found.line if found.kind in (*CLASSES, "module") else found.end
            lines = self._texts.get(symbol.path, [])[found.start - 1 : end]
            digest.update("\n".join([found.name, *lines, ""]).encode())
        return digest.hexdigest()

    def definitions(self, path: str) -> Sequence[Definition]:
        """A file's, if it has been parsed."""
        return self._graph.library.facts(path).definitions if self._graph else ()

    def imports(self, path: str) -> Sequence[Import]:
        return self._graph.library.facts(path).imports if self._graph else ()

    def covering_tests(self) -> list[str]:
        """Test files, the likeliest to notice the change first."""
        return self._tests

    async def broken_callers(self) -> list[Finding]:
        if not (self._graph and self._library and self._change.base):
            return []
        return await broken_callers(self._change, self._graph, self._library)

    async def load(self, *, for_jurors: bool) -> None:
        graph, library = self._graph, self._library
        if not (graph and library):
            return
        files = [f for f in self._change.files if grammar_of(f.path) and f.path in library.blobs]
        if for_jurors and files:
            await library.ensure(file.path for file in files)
            files = [f for f in files if library.has_facts(f.path)]  # not those too large
            self._used = await library.settle(lambda: dict(_used(graph, files)))
            self._changed = dict(_changed(graph, files))
            symbols = [s for s in dict.fromkeys(self._changed.values()) if not is_test(s)]
            symbols = symbols[:_MOST_SYMBOLS]
            found = await graph.callers(symbols, _FILES_PER_SYMBOL)
            self._callers = {
                s: _best(graph, s, edges) for s, edges in zip(symbols, found, strict=True)
            }
            self._calls = await _other_calls(graph, self._change, found, self._callers)
        callers = [edge.symbol for edges in self._callers.values() for edge in edges]
        used = (symbol for symbols in self._used.values() for symbol in symbols)
        methods = (s for s in self._changed.values() if s.definition.kind == "method")
        calling = {path for calls in self._calls.values() for path, _ in calls[:_MORE_CALLS]}
        self._texts = await library.lines({s.path for s in (*callers, *used, *methods)} | calling)
        tests = [s.path for s in callers] + [file.path for file in files]
        tests += graph.tests_named_after([file.path for file in files])
        self._tests = [path for path in dict.fromkeys(tests) if role_of(path) == "test"]

    def _sharing(self, hunk: Hunk, changed: Iterable[Symbol]) -> list[tuple[Symbol, int]]:
        """Other methods of the class that set, or else read, an attribute on the edited lines."""
        edited = "\n".join(line.text for line in hunk.lines if line.kind != " ")
        names = dict.fromkeys(re.findall(r"\b(?:self|this)\.\w+\b(?!\()", edited))
        method = next((s for s in changed if s.definition.kind == "method"), None)
        if not names or not method or not self._graph:
            return []
        if method.path not in self._state:
            lines = self._texts.get(method.path, [])
            self._state[method.path] = _attribute_uses(self.definitions(method.path), lines)
        uses, owner = self._state[method.path], method.definition.owner
        best: dict[Definition, int] = {}
        firsts = (use for name in names for use in uses.get((owner, name), [])[: _EACH + 1])
        for _, line, other in sorted(firsts, key=lambda use: use[:2]):
            if other != method.definition:
                best.setdefault(other, line)
        return [(Symbol(method.path, other), line) for other, line in best.items()][:_EACH]

    def _call_lines(self, symbol: Symbol) -> Iterator[Snippet]:
        """Each gives the count, so that one more call is noticed even if it is not shown."""
        calls = self._calls.get(symbol, [])
        name = f"{symbol.definition.short_name}, 1 of {len(calls)} more"
        for path, line in calls[:_MORE_CALLS]:
            for text in self._texts.get(path, [])[line - 1 : line]:
                yield Snippet(path, line, line, name, "call", text[:200])

    def _snippet(self, symbol: Symbol, line: int, relation: Relation) -> Iterator[Snippet]:
        found, text = symbol.definition, self._texts.get(symbol.path, [])
        start, end, name = found.start, found.end, found.name or "top level"
        if relation == "callee" and end - start >= _WHOLE:
            if after := _after_docstring(text, found):
                start, name = after, found.signature.rstrip(":")
            end = _statement_end(text, start, min(end, start + _WHOLE - 3), end)
        elif end - start >= _WHOLE:
            start = max(start, line - 3)
            end = _statement_end(text, line, min(end, line + 4), end)
        name += ", in part" if found.end - found.start >= _WHOLE and end < found.end else ""
        if lines := text[start - 1 : end]:
            yield Snippet(symbol.path, start, end, name, relation, "\n".join(lines))


@contextlib.asynccontextmanager
async def open_related(
    change: Change, context: RunContext, *, for_jurors: bool = True
) -> AsyncIterator[Related]:
    """Without jurors, `around` and `uses` have nothing to say and cost nothing."""
    if not change.head or not change.repository:
        yield Related(change, None)
        return
    hidden = await private_files(change, context.trusted)
    opening = open_parsed(context.home, change.repository, change.head, context.emit, hidden)
    async with opening as library:
        linked = library if context.settings.knowledge.graph_enabled else None
        related = Related(change, linked, ReviewLookups(change, library, context, hidden))
        await related.load(for_jurors=for_jurors)
        yield related


def _is_worth_showing(callee: Symbol) -> bool:
    """The first lines of a long class say little, and its constructor is shown by itself."""
    found = callee.definition
    return not (is_test(callee) or (found.kind in CLASSES and found.end - found.start >= _WHOLE))


def _statement_end(lines: Sequence[str], needed: int, wanted: int, last: int) -> int:
    """The line nearest to `wanted`, from `needed` on, that leaves no parenthesis open."""
    depth, ends = 0, []
    for number, text in enumerate(lines[needed - 1 : min(last, needed + _WHOLE)], needed):
        depth = max(0, depth + sum(map(text.count, "([")) - sum(map(text.count, ")]")))
        ends += [] if depth else [number]
    return min(ends, key=lambda end: abs(end - wanted), default=wanted)


def _attribute_uses(
    definitions: Sequence[Definition], lines: Sequence[str]
) -> dict[tuple[str, str], list[_Use]]:
    """By class and attribute, each method's most telling use of it. Those that set it lead."""
    pattern = re.compile(r"\b((?:self|this)\.\w+)\b( *(?::[^=]*)?=(?!=))?")
    found: dict[tuple[str, str], list[_Use]] = defaultdict(list)
    for method in (definition for definition in definitions if definition.owner):
        own: dict[str, tuple[bool, int]] = {}
        for number, text in enumerate(lines[method.line - 1 : method.end], method.line):
            for name, sets in pattern.findall(text[:400]):
                own[name] = min(own.get(name, (True, number)), (not sets, number))
        for name, use in own.items():
            found[method.owner, name].append((*use, method))
    return {key: sorted(uses, key=lambda use: use[:2]) for key, uses in found.items()}


def _edited(hunk: Hunk) -> Iterator[int]:
    """The new file's lines that were added, or that a removed line followed."""
    reached = hunk.new_start - 1
    for line in hunk.lines:
        reached = line.new or reached
        if line.kind != " " and line.text.strip():
            yield max(1, reached)


def _changed(graph: Graph, files: list[FileChange]) -> Iterator[tuple[tuple[str, int], Symbol]]:
    """The outermost function that holds each edited line, or else its class."""
    for file in files:
        around = nests(graph.library.facts(file.path).definitions)
        for line in (line for hunk in file.hunks for line in _edited(hunk)):
            holders = around.get(line, ())
            if chosen := [d for d in holders if d.kind in CALLABLE][-1:] or holders[:1]:
                yield (file.path, line), Symbol(file.path, chosen[0])


def _used(graph: Graph, files: list[FileChange]) -> Iterator[tuple[tuple[str, int], list[Symbol]]]:
    """The definitions that each line of the diff certainly names, apart from those it is in."""
    resolver = graph.resolver
    for file in files:
        scopes, known = resolver.scopes(file.path), {}
        for line in (line for hunk in file.hunks for line in hunk.lines if line.new):
            number, found = line.new or 0, []
            text = line.text[:400].replace("::", ".").replace("super().", "super.")
            for name in re.findall(r"(?<![\w$.])[^\W\d][\w$]*(?:\.[\w$]+)*", text):
                if not resolver.may_lead_to_symbol(file.path, name):
                    continue
                if (key := (scopes.owner(number), name)) not in known:
                    known[key] = graph.called(file.path, number, name)
                if isinstance(target := known[key], Symbol):
                    found.append(target)
                    if target.definition.kind == "class" and f"{name}(" in text:
                        made = (resolver.member(target, each) for each in CONSTRUCTORS)
                        found += [symbol for symbol in made if isinstance(symbol, Symbol)]
            yield (file.path, number), [s for s in found if not _holds(s, file.path, number)]


def _after_docstring(lines: list[str], found: Definition) -> int | None:
    """The first line of code under a Python docstring of several lines."""
    body = enumerate(lines[found.line : found.end - 1], found.line + 1) if found.doc else ()
    quotes = list(islice((number for number, text in body for _ in range(text.count('"""'))), 2))
    return quotes[1] + 1 if len(quotes) == 2 and quotes[1] > quotes[0] else None


def _holds(symbol: Symbol, path: str, line: int) -> bool:
    return symbol.path == path and symbol.definition.start <= line <= symbol.definition.end


def _is_telling(graph: Graph, symbol: Symbol, edges: list[Edge]) -> bool:
    """Whether a call of that name is likely to mean this symbol."""
    name = symbol.definition.short_name
    paths = {edge.symbol.path for edge in edges}
    namesakes = (d for path in paths for d in graph.library.facts(path).definitions)
    alone = all(d.short_name != name or d == symbol.definition for d in namesakes)
    return alone and not any(hasattr(kind, name) for kind in (str, list, dict, set))


def _best(graph: Graph, symbol: Symbol, edges: list[Edge]) -> list[Edge]:
    """A few callers and a few tests, one call from each. A guess needs a telling name."""
    first: dict[Symbol, Edge] = {}
    telling = _is_telling(graph, symbol, edges)
    for edge in edges:
        if edge.symbol != symbol and (edge.certain or telling):
            first.setdefault(edge.symbol, edge)
    callers, tests = ([e for e in first.values() if is_test(e.symbol) == t] for t in (False, True))
    return callers[:_EACH] + tests[:_EACH]


async def _other_calls(
    graph: Graph, change: Change, found: list[list[Edge]], best: dict[Symbol, list[Edge]]
) -> dict[Symbol, list[tuple[str, int]]]:
    """Where else each symbol is called, outside tests and the change's own lines.

    Only the likeliest files were parsed, so a symbol with many callers is searched for by name.
    """
    places: dict[Symbol, list[tuple[str, int]]] = {}
    sought: dict[str, list[Symbol]] = defaultdict(list)
    for symbol, edges in zip(best, found, strict=True):
        telling = _is_telling(graph, symbol, edges)
        places[symbol] = [(e.symbol.path, e.line) for e in edges if e.certain or telling]
        if telling and len({path for path, _ in places[symbol]}) > _EACH:
            sought[f"{symbol.definition.short_name}("].append(symbol)
    if sought:
        languages = {language_of(symbol.path) for each in sought.values() for symbol in each}
        paths = [path for path in graph.library.blobs if language_of(path) in languages]
        pattern = rf"\b(?:{'|'.join(map(literal, sought))})"
        for match in sorted(await graph.library.grep(pattern, paths)):
            for symbol in sought.get(match.text, ()):
                places[symbol].append((match.path, match.line))
    calling = {path for calls in places.values() for path, _ in calls}
    added = {(f.path, line.new) for f in change.files if f.path in calling for line in f.added()}
    for symbol, calls in places.items():
        shown = {(edge.symbol.path, edge.line) for edge in best[symbol]}
        places[symbol] = [
            call
            for call in dict.fromkeys(calls)
            if not (call in shown or call in added or _holds(symbol, *call))
            and role_of(call[0]) != "test"
        ]
    return places
