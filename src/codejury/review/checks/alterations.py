"""What a change takes away from callers: names, and ways to call a function."""

import asyncio
import re
from collections import Counter

from msgspec import Struct

from codejury.domain.change import Change, FileChange
from codejury.knowledge.code_graph.resolution import Symbol
from codejury.knowledge.indexing.entries import masked
from codejury.knowledge.indexing.parsed import ParsedFiles
from codejury.knowledge.indexing.sources import TreeSource
from codejury.knowledge.parsing.scopes import Scopes
from codejury.knowledge.parsing.signatures import Signature, signatures
from codejury.languages.facts import CLASSES, Definition, Facts
from codejury.languages.paths import language_of
from codejury.workspace.git import decode_path, try_git

_FAMILIES = ("python", "javascript")


class Reshaped(Struct, frozen=True):
    symbol: Symbol
    before: Signature
    after: Signature


class Alterations(Struct):
    removed: dict[tuple[str, str], Symbol] = {}  # each as it was
    reshaped: dict[tuple[str, str], Reshaped] = {}
    gone: set[str] = set()  # deleted files
    arrived: set[str] = set()  # names of new methods, which may be removed ones moved


async def find_alterations(change: Change, library: ParsedFiles) -> Alterations:
    assert change.base
    files = [
        file
        for file in change.files
        if language_of(file.base_path) in _FAMILIES
        and not file.base_path.endswith(".pyi")
        and (file.status == "deleted" or file.path in library.blobs)
    ]
    await library.ensure(file.path for file in files)
    old = [file for file in files if file.status not in ("added", "copied")]
    before = await _base_facts(change, library, [file.base_path for file in old])
    found = Alterations(gone=await _gone(change, library, old))
    suspects: dict[str, list[tuple[Definition, Definition]]] = {}
    for file in files:
        now = library.facts(file.path) if file.status != "deleted" else Facts()
        was = before.get(file.base_path, Facts())
        known = {d.name for d in was.definitions}
        found.arrived |= {d.short_name for d in now.definitions if d.name not in known}
        if file.base_path in found.gone:
            found.removed |= _removed(file.base_path, was, Facts())
        elif file.base_path == file.path and library.has_facts(file.path):
            found.removed |= _removed(file.path, was, now)
        if pairs := _rewritten(file, was, now):
            suspects[file.path] = pairs
    await _spare_attributes(found, library)
    origins = {file.path: file.base_path for file in old if file.path in suspects}
    olds = await change.base.read(origins.values())
    for path, lines in (await library.lines(origins)).items():
        texts = masked(olds[origins[path]]), "\n".join(lines)
        found.reshaped |= await asyncio.to_thread(_reshaped, path, *texts, suspects[path])
    return found


async def _base_facts(change: Change, library: ParsedFiles, paths: list[str]) -> dict[str, Facts]:
    assert change.base
    blobs = await change.base.blobs() if paths else {}
    return await library.facts_in(
        TreeSource(change.base), {p: blobs[p] for p in paths if p in blobs}
    )


async def _gone(change: Change, library: ParsedFiles, files: list[FileChange]) -> set[str]:
    """Deleted files, but not those that are now compiled or generated."""
    gone = {file.base_path for file in files if file.base_path not in library.blobs}
    if not gone or not change.repository:
        return gone
    stems = {path.rpartition(".")[0] for path in library.blobs if path.endswith((".pyx", ".in"))}
    listed = "\0".join(gone).encode()
    root = change.repository.root
    ignored = await try_git(root, "check-ignore", "--no-index", "-z", "--stdin", stdin=listed)
    built = {path for path in gone if path in stems or path.rpartition(".")[0] in stems}
    return gone - built - set(decode_path(ignored.stdout).split("\0"))


async def _spare_attributes(found: Alterations, library: ParsedFiles) -> None:
    """A method is not gone if its file now sets an attribute of that name, on any object."""
    members = [symbol for symbol in found.removed.values() if symbol.definition.owner]
    files = await library.lines({symbol.path for symbol in members})
    assigned = r"""\.(\w+) *(?::[^=\n]*)?=(?!=)|setattr\(\w+, *['"](\w+)"""
    names = {p: {*map("".join, re.findall(assigned, "\n".join(files[p])))} for p in files}
    for symbol in members:
        if symbol.definition.short_name in names.get(symbol.path, ()):
            del found.removed[symbol.key]


def _removed(path: str, was: Facts, now: Facts) -> dict[tuple[str, str], Symbol]:
    kept = _offered(now)
    lost = {name: found for name, found in _offered(was).items() if name not in kept}
    for name in (was.exports or {}).keys() - (now.exports or {}).keys():
        lost.setdefault(name, Definition(name, "export", 1, 1, 1))
    return {(path, n): Symbol(path, found) for n, found in lost.items() if found.owner not in lost}


def _offered(facts: Facts) -> dict[str, Definition]:
    """The file's own names, its classes' methods, and what it imports at its top."""
    scopes = Scopes(facts)
    classes = {"", *(d.name for d in facts.definitions if d.kind in CLASSES)}
    found = {d.name: d for d in facts.definitions if d.owner in classes and d.kind != "test"}
    for item in facts.imports:
        # A script that stops importing from a package may be using a global of that name.
        own = facts.exports is None or item.module.startswith(".")
        name = item.local.partition(".")[0]
        if own and name.isidentifier() and not scopes.owner(item.line):
            found.setdefault(name, Definition(name, "import", item.line, item.line, item.line))
    return found


def _rewritten(file: FileChange, was: Facts, now: Facts) -> list[tuple[Definition, Definition]]:
    """Functions, each defined just once, whose parameters may have changed."""
    counts = Counter(d.name for facts in (was, now) for d in facts.definitions)
    old = {d.name: d for d in was.definitions if d.kind in ("function", "method")}
    pairs = [(old[d.name], d) for d in now.definitions if d.name in old and counts[d.name] == 2]
    edited = {line.new for hunk in file.hunks for line in hunk.lines} if pairs else set()

    def differs(before: Definition, after: Definition) -> bool:
        cut_short = after.signature.count("(") > after.signature.count(")")
        touched = cut_short and not edited.isdisjoint(range(after.start, after.end + 1))
        redecorated = before.line - before.start != after.line - after.start
        return _unformatted(before) != _unformatted(after) or touched or redecorated

    return [pair for pair in pairs if differs(*pair)]


def _unformatted(definition: Definition) -> str:
    return definition.signature.replace(" ", "").replace("'", '"').replace(",)", ")")


def _reshaped(
    path: str, old: str, new: str, pairs: list[tuple[Definition, Definition]]
) -> dict[tuple[str, str], Reshaped]:
    before = signatures(path, old.encode(), [was for was, _ in pairs])
    after = signatures(path, new.encode(), [now for _, now in pairs])
    return {
        (path, now.name): Reshaped(Symbol(path, now), before[now.name], after[now.name])
        for _, now in pairs
        if now.name in before and now.name in after and before[now.name] != after[now.name]
    }
