"""Callers that a change breaks: a removed name still used, or a call that no longer fits."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator

from codejury.domain.change import Change
from codejury.domain.findings import Finding
from codejury.knowledge.code_graph.graph import CONSTRUCTORS, Graph
from codejury.knowledge.code_graph.modules import Module
from codejury.knowledge.code_graph.resolution import Missing, Resolver, Symbol, Target
from codejury.knowledge.indexing.parsed import ParsedFiles
from codejury.knowledge.parsing.signatures import Signature
from codejury.knowledge.parsing.uses import Use, find_uses
from codejury.languages.facts import CLASSES, Definition, Import
from codejury.languages.paths import language_of, stem_of
from codejury.review.checks.alterations import Alterations, Reshaped, find_alterations
from codejury.review.checks.breaks import Break, report, still_used

_MOST_FILES = 300  # for one name
# A script that drops its own definition of one of these is left with the platform's.
_GLOBALS = """AbortController AbortSignal AggregateError Blob Buffer CustomEvent DOMException Event
EventTarget File FinalizationRegistry FormData Headers Map MessageChannel Promise ReadableStream
Request Response Set Symbol TextDecoder TextEncoder TransformStream URL URLSearchParams WeakMap
WeakRef WebSocket WritableStream __dirname __filename atob btoa console crypto document fetch global
globalThis navigator performance process queueMicrotask require setImmediate structuredClone window
"""


async def broken_callers(change: Change, graph: Graph, library: ParsedFiles) -> list[Finding]:
    altered = await find_alterations(change, library)
    modules = [Symbol(path, Definition(stem_of(path), "module", 1, 1, 1)) for path in altered.gone]
    symbols = [*altered.removed.values(), *(r.symbol for r in altered.reshaped.values()), *modules]
    if not symbols:
        return []
    sought: dict[str, set[str]] = defaultdict(set)
    for symbol, names, paths in zip(symbols, *await graph.users(symbols, _MOST_FILES), strict=True):
        for path in paths:
            sought[path] |= {*names, symbol.definition.short_name}
    sought = {p: n for p, n in sought.items() if library.has_facts(p) and not p.endswith(".pyi")}
    added = {(file.path, line.new or 0) for file in change.files for line in file.added()}
    judge = _Judge(Resolver(library.blobs, library.facts, altered.gone), altered, added, sought)
    suspects = await library.settle(lambda: [p for p in sought if judge.suspects(p)])
    texts = await library.lines(suspects)
    uses = await asyncio.to_thread(
        lambda: {p: list(find_uses(p, "\n".join(texts[p]).encode(), sought[p])) for p in texts}
    )
    breaks = await library.settle(lambda: [b for p in uses for b in judge.breaks(p, uses[p])])
    return report(breaks, texts, added, foreign=change.foreign)


class _Judge:
    def __init__(
        self,
        resolver: Resolver,
        altered: Alterations,
        added: set[tuple[str, int]],
        sought: dict[str, set[str]],
    ) -> None:
        self.resolver, self.altered, self.added = resolver, altered, added
        self.sought = sought
        self.homes = {path for path, name in altered.removed if "." not in name}
        self.modules = {part for home in self.homes for part in (stem_of(home), *home.split("/"))}
        self.methods: dict[str, list[Symbol]] = defaultdict(list)
        for symbol in (*altered.removed.values(), *(r.symbol for r in altered.reshaped.values())):
            if symbol.definition.kind == "method":
                self.methods[symbol.definition.short_name].append(symbol)
        self.namesakes: dict[str, list[Symbol]] = defaultdict(list)
        for path in sought:
            for definition in resolver.scopes(path).facts.definitions:
                if definition.short_name in self.methods:
                    self.namesakes[definition.short_name].append(Symbol(path, definition))

    def suspects(self, path: str) -> bool:
        """Whether a file is worth parsing, by what the index knows of it."""
        facts, names = self.resolver.scopes(path).facts, self.sought[path]
        if any(path == home for home, _ in self.altered.removed):
            return True
        for item in self._imports_at_risk(path):
            target = self.resolver.imported(path, item)
            whole = isinstance(target, Module) and (item.local == "*" or self._is_home(target))
            if whole or self._lost(target):
                return True
        for reference, lines in facts.calls.items():
            for line in lines if reference.rpartition(".")[2] in names else ():
                target = self.resolver.resolve(path, line, reference)
                if (
                    self._lost(target)
                    or self._reshaped(target)
                    or self._guess(path, reference, target)
                ):
                    return True
        return False

    def breaks(self, path: str, uses: list[Use]) -> Iterator[Break]:
        lost: dict[Symbol, list[tuple[int, bool]]] = defaultdict(list)
        excused, script = set(), language_of(path) == "javascript"
        for item in self._imports_at_risk(path):
            if cause := self._lost(self.resolver.imported(path, item)):
                if any(use.guarded and use.imports and use.line == item.line for use in uses):
                    excused.add(cause)
                lost[cause].append((item.line, True))
        imported = {line for places in lost.values() for line, _ in places}
        for use in (use for use in uses if not use.guarded and not use.imports):
            target = self.resolver.resolve(path, use.line, use.reference)
            guess = self._guess(path, use.reference, target) if use.arguments else None
            cause = self._lost(target) or (guess and self.altered.removed.get(guess.key))
            if cause and not (script and use.reference in _GLOBALS.split()):
                lost[cause].append((use.line, guess is None))
            elif reshaped := self._reshaped(guess or target):
                yield from self._misfit(path, use, reshaped, certain=guess is None)
        for cause in lost.keys() - excused:
            yield still_used(path, cause, lost[cause], imported)

    def _imports_at_risk(self, path: str) -> list[Import]:
        """Following any other would parse a file for nothing."""
        imports = self.resolver.scopes(path).facts.imports
        if self.altered.gone:
            return imports
        names = {"", "*", "default", *self.sought[path], *self.modules}
        return [item for item in imports if item.name in names] if self.altered.removed else []

    def _is_home(self, module: Module) -> bool:
        inside = module.place and any(home.startswith(module.place) for home in self.homes)
        return bool(inside) or not self.homes.isdisjoint(module.files)

    def _lost(self, target: Target) -> Symbol | None:
        """What the change removed, if that is why a name is missing."""
        if isinstance(target, Module) and (gone := self.altered.gone.intersection(target.files)):
            return Symbol(path := gone.pop(), Definition(stem_of(path), "module", 1, 1, 1))
        if not isinstance(target, Missing):
            return None
        cause = next(filter(None, map(self.altered.removed.get, target.places)), None)
        return None if cause and self._moved(cause) else cause

    def _moved(self, symbol: Symbol) -> bool:
        """A subclass or a mixin may supply a method that its class no longer has."""
        definition = symbol.definition
        if not definition.owner:
            return False
        owners = (
            self.resolver.class_at(s.path, s.definition.line)
            for s in self.namesakes[definition.short_name]
        )
        heirs = any(
            _short(b) == _short(definition.owner) for o in owners if o for b in o.definition.bases
        )
        return heirs or definition.short_name in self.altered.arrived

    def _reshaped(self, target: Target) -> Reshaped | None:
        if isinstance(target, Module):
            target = self.resolver.member(target, "default")
        if isinstance(target, Symbol) and target.definition.kind in CLASSES:
            made = target.definition
            if made.start < made.line or "metaclass" in made.signature:
                return None
            if isinstance(self.resolver.member(target, "__new__"), Symbol):
                return None
            python = language_of(target.path) == "python"
            target = self.resolver.member(target, "__init__" if python else "constructor")
        return self.altered.reshaped.get(target.key) if isinstance(target, Symbol) else None

    def _guess(self, path: str, reference: str, target: Target) -> Symbol | None:
        """The altered method that a call on an unknown value means, if no other has its name."""
        receiver, _, name = reference.rpartition(".")
        meant = self.methods.get(name, ())
        if target is not None or not receiver or len(meant) != 1 or name in CONSTRUCTORS:
            return None
        method = meant[0]
        if any(other.key != method.key for other in self.namesakes[name]):
            return None
        owner = self.resolver.resolve(method.path, 0, method.definition.owner)
        inherited = not isinstance(self.resolver.member(owner, name), Missing)
        if language_of(path) != language_of(method.path) or (
            method.key in self.altered.removed and inherited
        ):
            return None
        # `cart.total()` is very likely `Cart.total`; `thing.get()` could be anything.
        kindred = _short(receiver).replace("_", "").lower() in method.definition.owner.lower()
        distinctive = re.search(r"[a-z][_A-Z]", name) and len(name) >= 10
        return method if distinctive or (kindred and len(_short(receiver)) > 2) else None

    def _misfit(self, path: str, use: Use, changed: Reshaped, *, certain: bool) -> Iterator[Break]:
        if not use.arguments:
            return
        symbol = changed.symbol
        before, after = (
            signature.objection(use.arguments, self._implicit(path, use, symbol, signature))
            for signature in (changed.before, changed.after)
        )
        after = after or _shifted(changed, use.arguments.positional)
        if after and (not before or (path, use.line) in self.added):
            name, now = symbol.definition.name, symbol.definition.signature.rstrip(":")
            body = f"This call {after}. {symbol.path}:{symbol.definition.line} now has `{now}`."
            title = f"This call no longer fits `{name}`"
            yield Break(path, use.line, symbol, title, body, certain)

    def _implicit(self, path: str, use: Use, symbol: Symbol, signature: Signature) -> int:
        """1 where Python passes the first argument itself."""
        method = symbol.definition.kind == "method" and language_of(symbol.path) == "python"
        if not method or "staticmethod" in signature.decorators:
            return 0
        receiver, _, name = use.reference.rpartition(".")
        if "classmethod" in signature.decorators or name != symbol.definition.short_name:
            return 1
        held = self.resolver.resolve(path, use.line, receiver) if receiver else None
        on_class = isinstance(held, Symbol) and held.definition.kind in CLASSES
        return int(bool(receiver) and not on_class)


def _shifted(changed: Reshaped, given: int) -> str | None:
    """JavaScript takes surplus arguments in silence, but not a parameter dropped before another."""
    if language_of(changed.symbol.path) != "javascript":
        return None
    old, new = ([p.name for p in s.parameters] for s in (changed.before, changed.after))
    if len(new) < min(given, len(old)) and set(new) < set(old) and old[: len(new)] != new:
        return (
            f"still passes `{next(name for name in old if name not in new)}`, which shifts the rest"
        )
    return None


def _short(dotted: str) -> str:
    return dotted.rpartition(".")[2]
