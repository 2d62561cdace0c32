"""The parts of files that a role needs to see: whole definitions, not whole files."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from codejury.delivery.conventions import CHANGELOG
from codejury.domain.change import Tree, split_lines
from codejury.domain.masking import Masker, is_secret_file
from codejury.knowledge.indexing.terms import terms
from codejury.knowledge.parsing.outline import definitions
from codejury.languages.facts import Definition
from codejury.languages.paths import ecosystem_of, grammar_of, is_test_file

SMALL_FILE_CHARS = 2500  # shown whole: a lookup for the rest would cost more
_HEADER_CHARS = 900
_AROUND_LINES = 8
_GUESSES = 2
_PASSAGES = 3
_BEFORE_CHARS, _AFTER_CHARS = 200, 600  # of a line that is quoted
_DEFINITION_CHARS = 9000  # of one that is named; a longer one is shown in part
_SKIMMED_CHARS = 2400  # the same for a test, and for a role that only reads
_HOLDER_CHARS = 4000  # of one that merely holds a line
_HELPERS = 20
_LONGEST_DOC_LINES = 6
_IMPORT = r"\s*(import|from \S+ import|package|use|using|require|#include)\b|.*\brequire\("
Span = tuple[int, int]


class Wanted(Struct, frozen=True):
    path: str
    symbols: Collection[str] = ()
    lines: Collection[int] = ()
    about: str = ""  # words by which to choose definitions, when none is named


class Excerpts(Struct, frozen=True):
    text: str
    lines: dict[str, set[int]]  # those shown, by path


def find_definition(found: Sequence[Definition], symbol: str) -> list[Definition]:
    """By qualified name, or by the end of one if that leaves no doubt. Overloads are several."""
    name = symbol.strip().removesuffix("()").replace("::", ".")
    if exact := [d for d in found if d.name == name]:
        return exact
    near = [d for d in found if d.name.endswith(f".{name}") or name.endswith(f".{d.name}")]
    return near if len({d.name for d in near}) == 1 else []


async def excerpts(
    tree: Tree, wanted: Iterable[Wanted], masker: Masker, limit: int, *, for_editing: bool = False
) -> Excerpts:
    """At most `limit` characters of code, in the order asked.

    Editing needs the imports too. Reading does not need the whole of a long docstring.
    """
    by_path: dict[str, list[Wanted]] = {}
    for item in wanted:
        by_path.setdefault(item.path, []).append(item)
    contents = await tree.read(path for path in by_path if not is_secret_file(path))
    shown, parts, seen = [], [], {}
    for path, content in contents.items():
        if b"\0" in content:
            continue
        lines = masker.mask("\n".join(split_lines(content))).split("\n")
        found = definitions(path, content)
        folded = set() if for_editing else _folded(path, content)
        visible = ["" if number in folded else line for number, line in enumerate(lines, 1)]
        numbers = _numbers(lines, _choose(visible, found, by_path[path], for_editing), folded)
        parts.append((path, lines, found, numbers))
    sizes = [sum(len(lines[n - 1]) + 1 for n in numbers) for _, lines, _, numbers in parts]
    for place, (path, lines, found, numbers) in enumerate(parts):
        # A long file leaves room for those after it, up to half of what there is.
        share = limit - min(sum(sizes[place + 1 :]), limit // 2)
        if kept := _within(lines, numbers, share):
            limit -= sum(len(lines[number - 1]) + 1 for number in kept)
            helpers = _helpers(found, kept) if for_editing and is_test_file(path) else ""
            shown.append(_render(path, lines, kept) + helpers)
            seen[path] = set(kept)
    return Excerpts("\n".join(shown), seen)


def _choose(
    lines: list[str], found: list[Definition], wanted: list[Wanted], for_editing: bool
) -> list[Span]:
    """Most needed first."""
    whole = [(1, len(lines))]
    if for_editing and sum(map(len, lines)) <= SMALL_FILE_CHARS:
        return whole
    about = " ".join(item.about for item in wanted)
    symbols = [name for item in wanted for name in item.symbols if name.strip()]
    chosen = [d for name in symbols for d in find_definition(found, name)]
    numbers = [number for item in wanted for number in item.lines]
    quoted = (n for s in symbols if not find_definition(found, s) for n in _holding(lines, s))
    spans: list[Span] = [_around(lines, number) for number in quoted]
    for number in numbers:
        holders = [d for d in found if d.start <= number <= d.end]
        holders = [
            d
            for d in holders
            if _size(lines, d) <= (_HOLDER_CHARS if _is_leaf(d, found) else _HEADER_CHARS)
        ]
        chosen += holders[:1]
        spans += [] if holders else [(number - _AROUND_LINES, number + _AROUND_LINES)]
    if re.fullmatch(CHANGELOG, wanted[0].path):
        return _newest_entries(lines, spans)
    guessing = for_editing and not (chosen or spans or is_test_file(wanted[0].path))
    if guessing and sum(map(len, lines)) <= _DEFINITION_CHARS:
        return whole  # a wrong guess would cost a whole call
    if not chosen and not spans:
        chosen = _likeliest(lines, found, about)
        chosen = chosen[: 1 if is_test_file(wanted[0].path) else _GUESSES]  # one shows the style
    if not chosen and not spans:
        if sum(map(len, lines)) <= _HOLDER_CHARS:
            return whole
        spans = _best_passages(lines, (1, len(lines)), about)
    skims = not for_editing or is_test_file(wanted[0].path)
    longest = _SKIMMED_CHARS if skims else _DEFINITION_CHARS
    for long in [d for d in chosen if _size(lines, d) > longest]:
        chosen.remove(long)
        members = [d for d in found if d.name.startswith(f"{long.name}.")]
        if skims and long.kind not in ("function", "method") and members:
            spans.append((long.line, long.line))
        else:
            spans += _best_passages(lines, (long.start, long.end), about)
        chosen += [d for d in _likeliest(lines, members, about) if _size(lines, d) <= longest // 2][
            :_GUESSES
        ]
        spans += [(member.line, member.line) for member in members]
    owners = [o for o in found if any(d.name.startswith(f"{o.name}.") for d in chosen)]
    spans = [(d.start, d.end) for d in chosen] + spans + [(o.line, o.line) for o in owners]
    is_code = ecosystem_of(wanted[0].path) or found
    return spans + (_imports(lines, found) if for_editing and is_code else [])


def _around(lines: list[str], number: int) -> Span:
    """A line with its neighbours, of which an import needs few."""
    if re.match(_IMPORT, lines[number - 1]) and lines[number - 1].rstrip()[-1] not in "({":
        return number - 1, number + 1
    before = _within(lines, range(number - 1, max(number - _AROUND_LINES, 0), -1), _BEFORE_CHARS)
    after = _within(lines, range(number + 1, len(lines) + 1), _AFTER_CHARS)
    return min(before, default=number), max(after, default=number)


def _newest_entries(lines: list[str], quoted: list[Span]) -> list[Span]:
    """Of a changelog, from its first release's heading. The older ones repeat its words."""
    heading = r"(?i)\W*(unreleased|next|(v|version )?\d+\.\d)"
    first = next((n for n, line in enumerate(lines, 1) if re.match(heading, line)), 1)
    return [(max(first - 2, 1), _around(lines, first)[1]), *sorted(quoted)[:1]]


def _size(lines: list[str], definition: Definition) -> int:
    return sum(map(len, lines[definition.start - 1 : definition.end]))


def _holding(lines: list[str], words: str) -> list[int]:
    """Lines with some exact words, or else with the last part of a dotted name.

    Those that have them nearest their start come first: they are likelier to define than to use.
    """
    for text in (words.strip(), re.split(r"[.#:]", words.strip())[-1]):
        pattern = rf"(?<!\w){re.escape(text)}(?!\w)"
        matches = ((re.search(pattern, line.lstrip()), n) for n, line in enumerate(lines, 1))
        if text and (held := sorted((found.start(), n) for found, n in matches if found)):
            return [number for _, number in held[:_GUESSES]]
    return []


def _best_passages(lines: list[str], span: Span, about: str) -> list[Span]:
    """The start of a long stretch, and its lines that share the rarest words with `about`."""
    words = set(terms(about))
    shared = {n: words.intersection(terms(lines[n - 1])) for n in range(span[0], span[1] + 1)}
    counts = Counter(word for held in shared.values() for word in held)
    best: list[int] = []
    for number in sorted(shared, key=lambda n: -sum(1 / counts[word] for word in shared[n])):
        if shared[number] and all(abs(number - other) > _AROUND_LINES for other in best):
            best.append(number)
        if len(best) == _PASSAGES:
            break
    around = [(number - _AROUND_LINES, number + _AROUND_LINES) for number in best]
    return [(span[0], span[0] + _AROUND_LINES), *around]


def _is_leaf(definition: Definition, found: list[Definition]) -> bool:
    """A function, or a type without methods."""
    inner = (d for d in found if d.name.startswith(f"{definition.name}."))
    return definition.kind in ("function", "method") or not any(inner)


def _likeliest(lines: list[str], found: list[Definition], about: str) -> list[Definition]:
    words = set(terms(about))

    def bearing(definition: Definition) -> int:
        body = terms("\n".join(lines[definition.start - 1 : definition.end]))
        return 4 * len(words.intersection(terms(definition.name))) + len(words.intersection(body))

    tests = tuple(f"{d.name}." for d in found if d.is_test and d.kind in ("function", "method"))
    found = [
        d for d in found if not d.name.startswith(tests)
    ]  # a test's own helpers are part of it
    holders = {d.name.rpartition(".")[0] for d in found if d.kind in ("method", "test")}
    leaves = [d for d in found if d.name not in holders and d.kind != "variable"]
    return sorted(leaves, key=bearing, reverse=True)


def _imports(lines: list[str], found: list[Definition]) -> list[Span]:
    first = min((d.start for d in found if d.kind != "variable"), default=len(lines) + 1)
    rows = [n for n, line in enumerate(lines[: first - 1], 1) if re.match(_IMPORT, line)]
    if not rows:
        return []
    last = rows[-1]
    while last < first - 1 and lines[last].strip():  # the rest of an import that spans lines
        last += 1
    kept = _within(lines, range(rows[0], last + 1), _HEADER_CHARS)
    return [(kept[0], kept[-1])] if kept else []


def _helpers(found: list[Definition], kept: list[int]) -> str:
    """So that a new test can use them, and does not define one of them over again."""
    unseen = (d.name for d in found if not d.owner and d.line not in kept and not d.is_test)
    names = list(dict.fromkeys(unseen))[:_HELPERS]
    return f"\n[also defined here: {', '.join(names)}]" if names else ""


def _folded(path: str, content: bytes) -> set[int]:
    """The lines of long docstrings, but for their first paragraphs and closing quotes."""
    lines, folded = split_lines(content), set[int]()
    docstring = r""":[ \t]*\n[ \t]+[ru]?(\"{3}|'{3})(?s:.*?)\1"""
    text, number, place = "\n".join(lines), 1, 0
    for doc in re.finditer(docstring, text) if grammar_of(path) == "python" else ():
        number, place = number + text.count("\n", place, doc.start()), doc.start()
        last = number + doc[0].count("\n")
        if last - number > _LONGEST_DOC_LINES:
            blanks = (n for n in range(number + 2, last) if not lines[n - 1].strip())
            folded.update(range(min(next(blanks, last), number + _LONGEST_DOC_LINES), last))
    return folded


def _numbers(lines: list[str], spans: Iterable[Span], folded: Collection[int]) -> list[int]:
    numbers = (n for start, end in spans for n in range(max(start, 1), min(end, len(lines)) + 1))
    return [number for number in dict.fromkeys(numbers) if number not in folded]


def _within(lines: list[str], numbers: Iterable[int], limit: int) -> list[int]:
    kept = []
    for number in numbers:
        if (limit := limit - len(lines[number - 1]) - 1) < 0:
            break
        kept.append(number)
    return sorted(kept)


def _render(path: str, lines: list[str], kept: list[int]) -> str:
    out, expected = [f"## {path}"], 1
    for number in [*kept, len(lines) + 1]:
        skipped = lines[expected - 1 : number - 1]
        left_out = f"[omitted {expected}-{number - 1}]"
        out += [left_out] if any(map(str.strip, skipped)) else skipped
        out += lines[number - 1 : number]
        expected = number + 1
    return "\n".join(out)
