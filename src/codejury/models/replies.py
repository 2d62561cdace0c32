"""Finding the reply in what a model wrote: bare, fenced, after prose or after its reasoning."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

import msgspec

from codejury.models.reasoning import without_reasoning
from codejury.models.remarks import is_alarming, is_grave, is_partial, is_unclear
from codejury.models.schemas import convert, item_keys, leading_keys
from codejury.models.types import ListReply, ProseReply

__all__ = ["Invalid", "objects", "parse", "salvage", "unsalvaged", "without_reasoning"]

T = TypeVar("T")

_MOST_FALSE_STARTS = 200
_MOST_MENDED = 100_000  # characters
# A program may fill several seats with one reply, and a ticket has a title as a finding does.
_OTHER_ROLES = ("tickets",)
_OTHER_REPLIES = frozenset((*_OTHER_ROLES, "edits", "files", "rulings", "stances"))
_BESIDE_NOTHING = (
    "it has words beside an empty `{0}`. Send the JSON alone, with every fault that you saw in "
    '`{0}`; or {{"error": "why"}} if you could not do the task'
)
_BESIDE_ITEMS = "it speaks of faults outside `{0}`. Send the JSON alone, with every fault in `{0}`"
_APPROVALS = ("approve", "approved", "lgtm", "ok", "pass", "passed", "complete", "success")
_ONE_EACH = ("title", "severity", "decision", "stance")
_DEEPEST = 4
_OBJECT = r"""\{\s*["']"""


class Invalid(Exception):
    """Why a text is not a reply, in words that its model can act on."""


def _joined(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A list whose key is repeated loses none of its items."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        both = isinstance(value, list) and isinstance(found.get(key), list)
        found[key] = found[key] + value if both else value
    return found


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two items that run together, for want of braces, would read as the second alone."""
    found = _joined(pairs)
    if any(key in _ONE_EACH and value != found[key] for key, value in pairs):
        raise ValueError("two items in one object")
    return found


_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None, object_pairs_hook=_object)


def objects(text: str, opening: str = _OBJECT) -> Iterator[tuple[Any, str]]:
    """Each outermost JSON object with its text; None for one that is broken."""
    pattern, at, false_starts = re.compile(opening), 0, 0
    while found := pattern.search(text, at):
        try:
            value, at = _DECODER.raw_decode(text, found.start())
            yield value, text[found.start() : at]
        except (ValueError, RecursionError) as error:
            false_starts += 1
            if false_starts > _MOST_FALSE_STARTS or not isinstance(error, json.JSONDecodeError):
                raise Invalid("it is not valid JSON") from None
            at = max(error.pos, found.end())
            line_end = text.find("\n", at)
            yield None, text[found.start() : line_end if line_end > 0 else None]


def parse(texts: Sequence[str], reply: type[T], *, wary: bool = False) -> T:
    """`wary` while the model can be asked again: an empty list must then be plainly meant."""
    texts = [without_reasoning(text) for text in texts]
    value = _gathered(texts, reply) if issubclass(reply, ListReply) else _only(texts, reply)
    if value is None:
        key = leading_keys(reply)[0]
        said = any(text.strip() for text in texts)
        raise Invalid(f"it holds no JSON object with `{key}`" if said else "it is empty")
    if issubclass(reply, ListReply) and not value[key := leading_keys(reply)[0]]:
        prose = "\n".join(map(_prose, texts))
        if is_alarming(f"{prose}\n{_asides(texts, reply)}") or (wary and is_unclear(prose)):
            raise Invalid(_BESIDE_NOTHING.format(key))
    try:
        answer = convert(value, reply)
    except msgspec.ValidationError as error:
        raise Invalid(str(error)) from None
    if isinstance(answer, ListReply):
        _require_whole(answer, texts, wary=wary)
    return answer


def _require_whole(answer: ListReply, texts: Sequence[str], *, wary: bool) -> None:
    """The words beside a list may say that something is missing from it."""
    remarks = "\n".join([*map(_prose, texts), _asides(texts, type(answer))])
    if is_partial(remarks):
        raise Invalid('it covers only part of the task. Do all of it, or send {"error": "why"}')
    if answer.is_grave():
        return
    if is_grave(remarks, repr(answer)):
        raise Invalid("it speaks of a serious fault, and lists none")
    if wary and is_alarming(remarks):
        raise Invalid(_BESIDE_ITEMS.format(leading_keys(type(answer))[0]))


def salvage(texts: Sequence[str], reply: type[T]) -> T | None:
    """A reply of the valid items that a cut or faulty one holds, and a list's legible ones."""
    key, texts = leading_keys(reply)[0], [without_reasoning(text) for text in texts]
    if issubclass(reply, ListReply):
        items = [v for text in texts for v, _ in _whole_objects(text) if _is_item(v, reply)]
    else:
        items = [item for text in texts for item in _items(text, key)]
    kept = [item for item in _distinct(items) if _converts({key: [item]}, reply)]
    answer = convert({key: kept}, reply) if _converts({key: kept}, reply) else None
    if isinstance(answer, ListReply):
        whole = answer.with_unread(unsalvaged(texts, type(answer)))
        return None if whole.is_empty() else cast(T, whole)
    return answer if kept else None


def unsalvaged(texts: Sequence[str], reply: type[ListReply]) -> str:
    """The text without the items that `salvage` keeps."""
    key, text = leading_keys(reply)[0], "\n".join(map(without_reasoning, texts))
    for item, part in list(_whole_objects(text)):
        if _is_item(item, reply) and _converts({key: [item]}, reply):
            text = text.replace(part, "", 1)
    return text


def _prose(text: str) -> str:
    for value, part in objects(text):
        text = text if value is None else text.replace(part, "\n", 1)
    return text.strip("[], \n")


def _asides(texts: Sequence[str], reply: type[ListReply]) -> str:
    """The words in fields that nobody asked for, such as a summary."""
    found = (value for text in texts for value, _ in objects(text) if value)
    own = (v for v in found if _OTHER_REPLIES.isdisjoint(v) and not _is_item(v, reply))
    fields = [(name.lower(), field) for v in own for name, field in v.items()]
    unasked = [field for name, field in fields if name not in reply.__struct_fields__]
    denials = (f"not {name}" for name, field in fields if field is False and name in _APPROVALS)
    filled = (name for name, field in fields if field and field in unasked and type(field) is list)
    return "\n".join([*_strings(unasked), *denials, *filled])


def _strings(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and depth <= _DEEPEST:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each, depth + 1)


def _only(texts: Sequence[str], reply: type) -> Any:
    """The one answer. An empty example beside it doesn't count; a second answer is a doubt."""
    keys = leading_keys(reply)
    found = [pair for text in texts for pair in objects(text)]
    candidates = [pair for pair in found if _names(pair[1], keys)]
    if not candidates:
        prose = "\n".join(texts).strip()
        return {"answer": prose} if prose and not found and issubclass(reply, ProseReply) else None
    fullest, _ = max(candidates, key=lambda pair: len(pair[1]))
    if fullest is None:
        raise Invalid("it is not valid JSON")
    filled = (v for v, _ in candidates if v and any(v.values()) and _converts(v, reply))
    if len(_distinct(list(filled))) > 1:
        raise Invalid("it holds several different answers, and must hold one")
    return fullest


def _gathered(texts: Sequence[str], reply: type) -> Any:
    """Every item, however many objects and bare lists they are spread over."""
    key = leading_keys(reply)[0]
    answer: dict[str, Any] = {}
    values = (value for text in texts for value in _values(text, reply))
    for value in (each for v in values for each in (v if isinstance(v, list) else [v])):
        if not isinstance(value, dict):
            continue
        value = {key: [value]} if _is_item(value, reply) else value
        fields = _joined([(name.lower(), field) for name, field in value.items()])
        for name, field in fields.items():
            if name not in (key, *_OTHER_ROLES) and _holds_items(field, reply):
                raise Invalid(f"`{name}` holds {key}, which must all be in the top-level `{key}`")
        if key in fields and not isinstance(fields[key], list):
            raise Invalid(f"`{key}` must be a list")
        if any(_holds_more(item, reply) for item in fields.get(key, ())):
            raise Invalid(f"one of its {key} holds others, which must all be in the top-level list")
        if key in fields:
            answer = _joined([*answer.items(), *fields.items()])
    if answer.get("error") or answer.get("refusal"):
        raise Invalid(f"it reports a failure, so its `{key}` is no answer")
    return answer | {key: _distinct(answer[key])} if answer else None


def _values(text: str, reply: type) -> list[Any]:
    found = list(objects(text, rf"\[\s*{_OBJECT}|{_OBJECT}"))
    names = [*leading_keys(reply), *item_keys(reply)[0]]
    broken = next((part for value, part in found if value is None and _names(part, names)), None)
    if broken is None:
        return [value for value, _ in found if value is not None]
    start = text.index(broken)
    whole = [value for value, part in found if value is not None and part in text[:start]]
    return [*whole, _mended(text[start : max(text.rfind("}"), text.rfind("]")) + 1], reply)]


def _mended(text: str, reply: type) -> Any:
    """Sloppy JSON, such as a trailing comma. What may have lost an item is not mended."""
    from json_repair import repair_json

    closed = text.count("[") == text.count("]") and text.count("{") == text.count("}")
    if closed and len(text) <= _MOST_MENDED:
        try:
            value = repair_json(text, return_objects=True, skip_json_loads=True)
        except (ValueError, RecursionError):
            value = None
        items = value.get(leading_keys(reply)[0]) if isinstance(value, dict) else value
        named = len(re.findall(rf"""(?i)\b{item_keys(reply)[0][0]}["']?\s*:""", text))
        if isinstance(items, list) and 0 < named == sum(_is_item(item, reply) for item in items):
            return value
    raise Invalid("it is not valid JSON")


def _names(text: str, keys: Sequence[str]) -> bool:
    return bool(re.search(rf"""(?i)["'](?:{"|".join(keys)})["']\s*:""", text))


def _is_item(value: Any, reply: type) -> bool:
    """It has what an item needs, or else much of what one may have."""
    needed, known = item_keys(reply)
    given = {name.lower() for name in value} if isinstance(value, dict) else set()
    if not given.isdisjoint(leading_keys(reply)):
        return False
    return given.issuperset(needed) or len(given.intersection(known)) >= 3


def _holds_items(value: Any, reply: type, depth: int = 0) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return _is_item(value, reply) or (
        depth < _DEEPEST and any(_holds_items(each, reply, depth + 1) for each in inner)
    )


def _holds_more(item: Any, reply: type) -> bool:
    inner = item.values() if isinstance(item, dict) else ()
    graded = (x for each in inner for x in (each if isinstance(each, list) else [each]))
    return any(isinstance(x, dict) and "severity" in x and _is_item(x, reply) for x in graded)


def _whole_objects(text: str) -> Iterator[tuple[Any, str]]:
    """Each with its text: at any depth, and inside broken ones too."""
    failures = 0
    for found in re.finditer(_OBJECT, text):
        try:
            value, end = _DECODER.raw_decode(text, found.start())
            yield value, text[found.start() : end]
        except (ValueError, RecursionError):
            if (failures := failures + 1) > _MOST_FALSE_STARTS:
                return


def _items(text: str, key: str) -> Iterator[Any]:
    opened = re.search(rf'"{key}"\s*:\s*\[', text)
    separator = re.compile(r"[\s,]*")
    at = opened.end() if opened else len(text)
    while gap := separator.match(text, at):
        try:
            item, at = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return
        yield item


def _distinct(items: list[Any]) -> list[Any]:
    return list({json.dumps(item, sort_keys=True): item for item in items}.values())


def _converts(data: Any, reply: type) -> bool:
    try:
        convert(data, reply)
    except msgspec.ValidationError:
        return False
    return True
