"""The lookups of jurors and the prover: the knowledge base, both sides' files, and libraries."""

import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from codejury.domain.change import Change, split_lines
from codejury.domain.errors import NotFound, UserError
from codejury.domain.globs import matcher
from codejury.knowledge.indexing.entries import masked
from codejury.knowledge.indexing.parsed import ParsedFiles
from codejury.knowledge.indexing.patterns import compiled, literal
from codejury.languages.paths import is_readable, role_of
from codejury.models.types import Tool
from codejury.review.run import RunContext

if TYPE_CHECKING:
    from codejury.knowledge.base import Knowledge

REPLY_CHARS = 24_000
_LINE_CHARS = 400
_MATCHES, _WITH_CONTEXT, _CONTEXT_LINES = 60, 15, 3
_ENTRIES = 200
_VERBS = ("read", "old", "grep", "list", "library", "lookup", "callers", "outline", "search")
_DESCRIPTION = (
    "read PATH, PATH:10-80 or NAME; old: the same before the change; grep REGEX, within an "
    "optional path or glob; list FOLDER; library PACKAGE/FILE[:10-80] or PACKAGE: an installed "
    "library's source; lookup|callers NAME; outline PATH; search WORDS. Ask several at once."
)


class ReviewLookups:
    """With no files, as for a patch with no repository, there are none."""

    def __init__(
        self,
        change: Change,
        files: ParsedFiles | None = None,
        context: RunContext | None = None,
        hidden: Callable[[str], bool] | None = None,
    ) -> None:
        self._change, self._files, self._context = change, files, context
        self._hidden = hidden
        self._outside: dict[str, str] = {}  # what was shown of the base and of libraries

    @property
    def tools(self) -> list[Tool]:
        """One tool for all verbs, since every request pays for its description."""
        text = {"type": "string"}
        fields = {"verb": text | {"enum": list(_VERBS)}, "query": text, "path": text}
        parameters = {"type": "object", "properties": fields, "required": ["verb", "query"]}
        return [Tool("kb", _DESCRIPTION, parameters, self._call)] if self._files else []

    async def likely_files(self, quote: str, first: str | None) -> list[str]:
        """Where a quote may stand: the finding's file, the change's, and any with its words."""
        paths = [first or "", *(file.path for file in self._change.files)]
        longest = max(re.findall(r"[^\W\d]\w*(?:\S{1,3}\w+)*", quote), key=len, default="")
        if self._files and longest:
            matches = await self._files.grep(literal(longest[:200]), list(self._files.blobs))
            paths += list(dict.fromkeys(match.path for match in matches))[:_MATCHES]
        return [path for path in dict.fromkeys(paths) if path]

    def shown_in(self, spellings: Sequence[Sequence[str]]) -> str | None:
        """The file of the base or of a library, among those looked up, that holds a quote."""
        for name, text in self._outside.items():
            if any(all(piece in text for piece in pieces) for pieces in spellings):
                return name
        return None

    @functools.cached_property
    def _knowledge(self) -> "Knowledge":
        from codejury.knowledge.base import Knowledge

        context, repository = self._context, self._change.repository
        assert self._files and context and repository
        return Knowledge(
            context.settings,
            context.home,
            repository,
            self._files.searchable(),
            db=None,
            models=context.models,
            emit=context.emit,
            lazy=True,
        )

    async def _call(self, arguments: dict[str, Any]) -> str:
        from codejury.knowledge.tools import reply

        knowledge = self._knowledge
        verb, path = str(arguments.get("verb")), str(arguments.get("path") or "")
        query = str(arguments.get("query") or "")
        try:
            match verb:
                case "read" | "snippet":
                    return await self._read(knowledge, query or path)
                case "old":
                    return await self._old(query or path)
                case "grep":
                    return await _grep(knowledge, query, path)
                case "list":
                    return _folder(list(knowledge.library.blobs), query or path)
                case "library":
                    return await self._library(query or path)
        except UserError as error:
            return str(error)[:_LINE_CHARS]
        return await reply(knowledge, verb, query or path)

    async def _read(self, knowledge: "Knowledge", query: str) -> str:
        path, first, last = _place(query)
        if path not in knowledge.library.blobs:
            if "/" in path and "::" not in path:
                raise NotFound(f"{path} is not a readable file. Try `list` or `old`.")
            symbol = (await knowledge.symbols(query))[0]
            path, first, last = symbol.path, symbol.definition.start, symbol.definition.end
        return _numbered(path, (await knowledge.library.lines([path])).get(path, []), first, last)

    async def _old(self, query: str) -> str:
        from codejury.knowledge.parsing.outline import definitions

        path, first, last = _place(query)
        base, files = self._change.base, self._change.files
        path = next((file.base_path for file in files if file.path == path), path)
        paths = dict.fromkeys([path, *(file.base_path for file in files)])
        allowed = [p for p in paths if is_readable(p) and not (self._hidden and self._hidden(p))]
        contents = await base.read(allowed[:_ENTRIES]) if base else {}
        if path not in contents:
            named = (
                (name, found.start, found.end)
                for name, content in contents.items()
                if query.rpartition(".")[2].encode(errors="replace") in content
                for found in definitions(name, content)
                if query in (found.name, found.short_name)
            )
            path, first, last = next(named, ("", 0, 0))
        if not path:
            raise NotFound("The base has no such file, and no changed file defined that name.")
        return self._from_outside(path, contents[path], first, last)

    async def _library(self, query: str) -> str:
        from codejury.testing.libraries import read_library

        path, first, last = _place(query)
        assert self._context
        name, found = await read_library(
            self._change, self._context.env, self._context.installed, path
        )
        if isinstance(found, bytes):
            return self._from_outside(name, found, first, last)
        return "\n".join([f"{name}/", *found[:_ENTRIES]])

    def _from_outside(self, name: str, content: bytes, first: int, last: int) -> str:
        text = masked(content)
        self._outside[name] = "".join(text.split())
        return _numbered(name, split_lines(text.encode(errors="replace")), first, last)


def _place(query: str) -> tuple[str, int, int]:
    query = query.strip().replace("\\", "/")
    if span := re.fullmatch(r"(.+):(\d{1,9})(?:[-:,](\d{1,9}))?", query):
        first = max(1, int(span[2]))
        return posixpath.normpath(span[1]), first, int(span[3] or first + 40)
    return posixpath.normpath(query), 1, 10**9


def _numbered(path: str, lines: Sequence[str], first: int, last: int) -> str:
    """Exactly those lines. If they are too many, it says where to go on."""
    shown, left = [f"{path}, of {len(lines)} lines"], REPLY_CHARS
    for number, line in enumerate(lines[first - 1 : last], first):
        shown.append(f"{number} {line[: REPLY_CHARS // 8]}")
        if (left := left - len(shown[-1])) < 0 and number < min(last, len(lines)):
            shown.append(f"[ask for {path}:{number + 1}-{min(last, len(lines))} to go on]")
            break
    return "\n".join(shown)


async def _grep(knowledge: "Knowledge", pattern: str, within: str) -> str:
    if not pattern.strip() or len(pattern) > 2000 or {"\0", "\n"} & set(pattern):
        raise UserError("Give one line of 1 to 2000 characters.")
    expression, library = compiled(pattern), knowledge.library
    paths = list(library.blobs)
    if (within := posixpath.normpath(within)) != ".":
        paths = list(filter(matcher(*_alternatives(within), source="path"), paths))
        if not paths:
            raise NotFound(f"No file matches {within}. Give one file, folder or glob.")
    places = list(dict.fromkeys((m.path, m.line) for m in await library.grep(pattern, paths)))
    places.sort(key=lambda place: role_of(place[0]) != "code")
    texts = await library.lines({path for path, _ in places[:_MATCHES]})
    hits: dict[str, set[int]] = defaultdict(set)
    for path, line in places[:_MATCHES]:
        # What matched may have been a secret, which is masked by now.
        if expression.search("".join(texts.get(path, ())[line - 1 : line])):
            hits[path].add(line)
    reach = _CONTEXT_LINES if len(places) <= _WITH_CONTEXT else 1
    out = []
    for path, numbers in hits.items():
        around = {n for at in numbers for n in range(at - reach, at + reach + 1)}
        out.append(f"## {path}")
        for n in sorted(n for n in around if 0 < n <= len(texts[path])):
            out.append(f"{n}{':' if n in numbers else ' '}{texts[path][n - 1][:_LINE_CHARS]}")
    if more := places[_MATCHES:]:
        out.append(f"[{len(more)} more matches; narrow the pattern or give a path]")
    return "\n".join(out) or "Nothing found."


def _alternatives(glob: str) -> list[str]:
    """`*.{c,h}` stands for two globs, as in a shell."""
    done: list[str] = []
    waiting = [glob]
    while waiting:
        if len(done) + len(waiting) > _ENTRIES or len(glob) > _LINE_CHARS * 5:
            raise UserError(f"The path is too long, or has over {_ENTRIES} alternatives.")
        if braces := re.search(r"\{([^{},]*,[^{}]*)\}", text := waiting.pop()):
            start, end = text[: braces.start()], text[braces.end() :]
            waiting += (start + choice + end for choice in braces[1].split(","))
        else:
            done.append(text)
    return done


def _folder(paths: Sequence[str], folder: str) -> str:
    folder = posixpath.normpath(folder.strip().strip("/"))
    prefix = "" if folder == "." else f"{folder}/"
    inside = (path.removeprefix(prefix).partition("/") for path in paths if path.startswith(prefix))
    counts = Counter(name + slash for name, slash, _ in inside)
    names = [f"{n} ({count})" if n.endswith("/") else n for n, count in sorted(counts.items())]
    more = [f"[{len(names) - _ENTRIES} more]"] if names[_ENTRIES:] else []
    return "\n".join(names[:_ENTRIES] + more) or "There is no such folder."
