"""Callers, callees, inheritance and covering tests, worked out from facts when asked."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from codejury.knowledge.code_graph.modules import Module
from codejury.knowledge.code_graph.resolution import Missing, Resolver, Symbol, Target
from codejury.knowledge.indexing.library import IndexedFiles
from codejury.languages.facts import CLASSES, Definition, enclosing
from codejury.languages.paths import language_of, role_of, stem_of

CONSTRUCTORS = ("__init__", "constructor")
_MOST_NAMESAKES = 3  # a name with more definitions says too little to guess a callee by
_ALIAS_ROUNDS = 3


class Edge(Struct, frozen=True):
    """The other end of a relation."""

    symbol: Symbol
    line: int  # of the call in a caller, else of the definition
    certain: bool  # false for a guess by name


class Graph:
    def __init__(self, library: IndexedFiles) -> None:
        self.library = library
        self.resolver = Resolver(library.blobs, library.facts)
        self._renamed: dict[str, dict[str, set[str]]] = {}
        self._imported: dict[str, set[str]] = {}

    def symbol_at(self, path: str, line: int) -> Symbol:
        """The innermost definition, or else the line itself under an empty name."""
        holders = enclosing(self.library.facts(path).definitions, line)
        return Symbol(path, holders[0] if holders else Definition("", "file", line, line, line))

    def named(self, name: str) -> list[Symbol]:
        """Indexed definitions that `name`, `Class.name` or `module.Class.name` can mean."""
        library = self.library
        found = []
        for path in library.paths_of(library.index.defining(name.rpartition(".")[2])):
            module = posixpath.splitext(path)[0].removesuffix("/__init__").replace("/", ".")
            for definition in library.facts(path).definitions:
                if f".{module}.{definition.name}".lower().endswith(f".{name.lower()}"):
                    found.append(Symbol(path, definition))
        exact = [s for s in found if s.definition.short_name == name.rpartition(".")[2]] or found
        return sorted(
            exact, key=lambda s: (role_of(s.path) != "code", s.definition.name != name, s.key)
        )

    def called(self, path: str, line: int, reference: str) -> Target:
        target = self.resolver.resolve(path, line, reference)
        # `module.exports = f` makes the module itself callable.
        return self.resolver.member(target, "default") if isinstance(target, Module) else target

    def callees(self, path: str, start: int, end: int, *, guess: bool = True) -> list[Edge]:
        """What some lines call. Ask inside `Library.settle`."""
        found: dict[tuple[str, str], Edge] = {}
        calls = self.library.facts(path).calls.items()
        for line, reference in sorted(
            (n, r) for r, lines in calls for n in lines if start <= n <= end
        ):
            target = self.called(path, line, reference)
            if isinstance(target, Symbol):
                found[target.key] = Edge(target, target.definition.line, True)
            elif guess and _is_unsure(target):
                for symbol in self._namesakes(path, reference):
                    found.setdefault(symbol.key, Edge(symbol, symbol.definition.line, False))
        return sorted(found.values(), key=lambda edge: not edge.certain)

    async def callers(self, symbols: Sequence[Symbol], most_files: int) -> list[list[Edge]]:
        """For each symbol. Of the files that mention one, the likeliest `most_files` are read."""
        names, files = await self.users(symbols, most_files)

        def find() -> list[list[Edge]]:
            return [self._callers(*each) for each in zip(symbols, names, files, strict=True)]

        return await self.library.settle(find)

    async def users(
        self, symbols: Sequence[Symbol], most_files: int
    ) -> tuple[list[set[str]], list[list[str]]]:
        """For each symbol, the names that it goes by and the files, now indexed, that hold one."""
        names = [self._spellings(symbol) for symbol in symbols]
        files: list[list[str]] = [[] for _ in symbols]
        mentions: dict[str, set[str]] = {}
        families = {language_of(symbol.path) for symbol in symbols}
        pending = list(range(len(symbols)))
        for _ in range(_ALIAS_ROUNDS):
            fresh = {name for n in pending for name in names[n]} - mentions.keys()
            mentions |= await self.library.mentioning(fresh, lambda p: language_of(p) in families)
            # A hint is often a common word, so it is looked for only where a name was found.
            candidates = set[str]().union(*(mentions[name] for n in pending for name in names[n]))
            sought = {hint for n in pending for hint in hints(symbols[n])}
            hinted = await self.library.mentioning(sought, candidates.__contains__)
            for n in pending:
                files[n] = likeliest(symbols[n], names[n], hinted | mentions)[:most_files]
            await self.library.ensure(path for n in pending for path in files[n])
            known = [len(own) for own in names]
            for n in pending:
                for renamed in map(self._aliases, files[n]):
                    names[n].update(*(renamed[name] for name in names[n] & renamed.keys()))
            pending = [n for n in pending if len(names[n]) > known[n]]
        return names, files

    async def tests(self, symbols: Sequence[Symbol], most_files: int) -> list[Edge]:
        """Tests that call the symbols, then those that call their certain callers."""
        direct = [edge for edges in await self.callers(symbols, most_files) for edge in edges]
        between = [e.symbol for e in direct if e.certain and e.symbol.definition.name]
        between = [symbol for symbol in dict.fromkeys(between) if not is_test(symbol)][:8]
        further = [edge for edges in await self.callers(between, most_files) for edge in edges]
        found: dict[tuple[str, str], Edge] = {}
        for edge in sorted([*direct, *further], key=lambda edge: not edge.certain):
            if is_test(edge.symbol):
                found.setdefault(edge.symbol.key, edge)
        return list(found.values())

    async def test_files(self, paths: Collection[str], most_files: int) -> list[str]:
        """Test files that are named after these files, or import them."""
        stems = {stem_of(path) for path in paths}
        families = {language_of(path) for path in paths}

        def is_candidate(path: str) -> bool:
            return language_of(path) in families and role_of(path) == "test"

        named = set(self.tests_named_after(paths))
        mentions = await self.library.mentioning(stems, is_candidate)
        candidates = sorted(named.union(*mentions.values()), key=lambda p: (p not in named, p))
        importing = await self.library.settle(
            lambda: [
                p for p in candidates[:most_files] if not self.imported_files(p).isdisjoint(paths)
            ]
        )
        return [*importing, *sorted(named.difference(importing))]

    def tests_named_after(self, paths: Collection[str]) -> list[str]:
        subjects = {(stem_of(path), language_of(path)) for path in paths}
        named = (p for p in self.library.blobs if "est" in p or "spec" in p)
        return [
            p for p in named if (_subject(p), language_of(p)) in subjects and role_of(p) == "test"
        ]

    def imported_files(self, path: str) -> set[str]:
        if path in self._imported:
            return self._imported[path]
        files: set[str] = set()
        for item in self.library.facts(path).imports:
            target = self.resolver.imported(path, item)
            if isinstance(target, Symbol | Module):
                files.update([target.path] if isinstance(target, Symbol) else target.files)
        if not self.library.unindexed:  # else the answer may yet grow
            self._imported[path] = files
        return files

    def members(self, of: Symbol) -> list[Symbol]:
        definitions = self.library.facts(of.path).definitions
        return [Symbol(of.path, d) for d in definitions if d.owner == of.definition.name]

    def ancestors(self, of: Symbol) -> list[Symbol]:
        found = [of]
        for symbol in found:
            bases = self.resolver.bases(symbol)
            found += [base for base in bases if isinstance(base, Symbol) and base not in found]
        return found[1:]

    async def subclasses(self, of: Symbol, most_files: int) -> list[Symbol]:
        name, family = of.definition.short_name, language_of(of.path)
        mentions = await self.library.mentioning([name], lambda path: language_of(path) == family)

        def find() -> Iterator[Symbol]:
            for path in likeliest(of, [name], mentions)[:most_files]:
                for definition in self.library.facts(path).definitions:
                    if definition.bases and of in self.resolver.bases(Symbol(path, definition)):
                        yield Symbol(path, definition)

        return await self.library.settle(lambda: list(find()))

    def _spellings(self, symbol: Symbol) -> set[str]:
        definition = symbol.definition
        names = {definition.short_name}
        if definition.short_name in CONSTRUCTORS:
            names = {definition.owner.rpartition(".")[2]}
        if (self.library.facts(symbol.path).exports or {}).get("default") in names:
            names.add(stem_of(symbol.path))  # each importer picks a name, beside the file's
        return names - {"default", ""}

    def _aliases(self, path: str) -> dict[str, set[str]]:
        """The other names under which a file imports or exports each name."""
        if path not in self._renamed:
            facts = self.library.facts(path)
            pairs = [(local, name) for name, local in (facts.exports or {}).items()]
            for item in facts.imports:
                whole = item.name in ("default", "") and facts.exports is not None
                name = stem_of(item.module) if whole else item.name
                pairs.append((name, item.local.removeprefix("export ")))
            found = self._renamed[path] = defaultdict(set)
            for name, alias in pairs:
                if alias not in (name, "*", "default", ""):
                    found[name].add(alias)
        return self._renamed[path]

    def _callers(self, symbol: Symbol, names: Collection[str], paths: Iterable[str]) -> list[Edge]:
        definition = symbol.definition
        same, overridden = {symbol.key}, set()
        owner = self.resolver.class_at(symbol.path, definition.line)
        if owner and definition.short_name in CONSTRUCTORS:
            same.add(owner.key)
        elif owner and definition.kind == "method":
            members = (
                self.resolver.member(a, definition.short_name) for a in self.ancestors(owner)
            )
            overridden = {member.key for member in members if isinstance(member, Symbol)}
        found = []
        for path in paths:
            for reference, lines in self.library.facts(path).calls.items():
                if (last := reference.rpartition(".")[2]) not in names:
                    continue
                for line in lines:
                    target = self.called(path, line, reference)
                    key = target.key if isinstance(target, Symbol) else None
                    plausible = last == definition.short_name and _could_call(reference, symbol)
                    if key in same or key in overridden or (plausible and _is_unsure(target)):
                        found.append(Edge(self.symbol_at(path, line), line, key in same))
        return sorted(
            found, key=lambda e: (not e.certain, is_test(e.symbol), e.symbol.path, e.line)
        )

    def _namesakes(self, path: str, reference: str) -> list[Symbol]:
        name, family = reference.rpartition(".")[2], language_of(path)
        files = self.library.paths_of(self.library.index.defining(name))
        if len(files) > _MOST_NAMESAKES * 2:
            return []
        found = [
            symbol
            for symbol in self.named(name)
            if language_of(symbol.path) == family
            and symbol.definition.short_name == name
            and _could_call(reference, symbol)
            and (role_of(symbol.path) == "code" or symbol.path == path)
        ]
        return found if len(found) <= _MOST_NAMESAKES else []


def is_test(symbol: Symbol) -> bool:
    inline = symbol.path.endswith(".rs") and symbol.definition.name.startswith(("tests.", "test."))
    return inline or role_of(symbol.path) == "test"


def likeliest(symbol: Symbol, names: Iterable[str], mentions: dict[str, set[str]]) -> list[str]:
    """The files that mention a symbol: first those that also mention its home, then the nearest."""
    hinted = [mentions.get(hint, set()) for hint in hints(symbol)]
    folder = symbol.path.rpartition("/")[0]
    files = set[str]().union(*(mentions.get(name, ()) for name in names))
    if symbol.definition.kind == "import":  # few take a name from a module that only imports it
        files = files.intersection(*hinted)

    def distance(path: str) -> tuple[bool, int, bool, str]:
        hits = sum([path in mentioning for mentioning in hinted])
        return path != symbol.path, -hits, not path.startswith(folder), path

    family = language_of(symbol.path)
    return sorted((p for p in files | {symbol.path} if language_of(p) == family), key=distance)


def hints(symbol: Symbol) -> list[str]:
    """Names that a file which uses the symbol is likely to mention too."""
    return list(filter(None, [stem_of(symbol.path), symbol.definition.owner.rpartition(".")[2]]))


def _is_unsure(target: Target) -> bool:
    return target is None or isinstance(target, Missing)


def _could_call(reference: str, symbol: Symbol) -> bool:
    """Where a method needs a receiver, a bare name is not one, and `x.f()` is no plain function."""
    if language_of(symbol.path) not in ("python", "javascript", "go", "rust"):
        return True
    kind = symbol.definition.kind
    return kind in CLASSES or (kind == "method") == ("." in reference)


def _subject(path: str) -> str:
    """What a test file's name says that it tests."""
    stem = stem_of(path).removeprefix("test_")
    return (
        stem.removesuffix("_test").removesuffix("_spec").removesuffix("Tests").removesuffix("Test")
    )
