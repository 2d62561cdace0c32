"""How the project wants work done: AI rule files, CONTRIBUTING, its template and its changelog."""

import posixpath
import re
from collections.abc import Collection, Iterable

from codejury.delivery.context import DeliveryContext
from codejury.domain.change import Tree, split_lines
from codejury.review.checks.rules import load_rules
from codejury.review.context.guidance import load_guidance
from codejury.review.context.listing import clipped

CHANGELOG = (
    r"(?i)(docs?/)?(change-?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|r?doc))?"
)
FRAGMENT = (
    r"(?i)(docs?/)?(changelog(\.d)?|\.changeset|changes|news(\.d|fragments)?|releasenotes/notes)"
    r"/(unreleased/)?(?!readme|config|towncrier|template|index|[._])[^/]+"
)
_CONTRIBUTING = r"(?i)(\.github/|\.gitlab/|docs?/)?contributing(\.\w+)?"
_TEMPLATE = (
    r"(?i)(\.(github|gitea|forgejo|azuredevops)/|docs/)?pull_request_template(\.(md|txt))?"
    r"|\.gitlab/merge_request_templates/default\.md"
)
_ABOUT_CODE = (
    r"(?i)\b(tests?|lint\w*|format\w*|style|change-?log|changes\.\w+|fragments?|docs|docstrings?"
    r"|document\w*|typ(es|ings?)|annotat\w+|stubs?|coverage|compatib\w+|deprecat\w+|generat\w+"
    r"|version(added|changed| number)|wrap\w*|naming|indent\w*|public api|dependenc\w+|imports?"
    r"|readme|comments|blank lines?|quotes)\b"
)
_RULES = r"(?i)\b(must|always|never|do not|don['’]t|avoid|required)\b"
_ADVICE = r"(?i)\b(should|please|make sure|ensure|add|use|update|write|follow|prefer|document)\b"
# What a role cannot act on: the tools are run for it, and it deals with no person.
_ABOUT_PROCESS = (
    r"(?i)\b(install\w*|fork|clone|conduct|virtual ?env\w*|browser|collaborators?|approv\w+"
    r"|merg\w+|feedback|run(s|ning)?|[tn]ox|thanks?|welcomes?|contribut\w+|security|issues"
    r"|discuss\w*|questions?|pull requests?|PRs?|branch|amend|git)\b"
)
# Headings of sections that are about something other than a change to the code.
_OTHER_SUBJECT = (
    r"(?i)\b(set(ting)?[ -]?up|install\w*|environment|running|releas(es|ing)|reporting|conduct"
    r"|security|sponsor\w*|licen[cs]\w+|translat\w+|triag\w+"
    r"|(contributing to|building|writing) (the )?doc\w+)\b"
)
_HEADING = r"(?m)^(?:#{1,6} (.+)|(\w.*)\n[-=~^]{3,})$"
# Comment marks, headings, tables, directives and the targets of links.
_LAYOUT = r"(?m)<!-+|-+->|^(\[[^\]\n]+\]: .*|#+ .*|(.+\n)?[-=~^]{3,}$|\|.*|\.\. .*)"
_LONGEST_PASSAGE = 450
_TEMPLATE_BYTES = 3000
_SHORT_BYTES = 600  # of a file in which every passage may be a rule
_SAME_OPENING = 28
_FIRM = 5  # the weight of a rule about the change
_FILE_BYTES = 100_000  # read of each


async def conventions(context: DeliveryContext, paths: Collection[str], limit: int) -> str:
    """What is long for the `limit` is cut down to the passages that ask most of a change."""
    trusted, wanted = context.trusted, context.settings.review_context
    paths = [*paths] or ["README"]  # the root's rule files apply before any file is known
    guidance = await load_guidance(trusted, paths, await load_rules(trusted), wanted, ())
    # One that only includes another, as `@AGENTS.md` does, says nothing itself.
    rules = [r for r in guidance.for_paths(paths) if not re.fullmatch(r"\s*@\S+\s*", r[1])]
    share = limit * 3 // 2 // max(len(rules), 1)
    parts = [f"## {title}\n{_shortened(text, share)}" for title, text in rules]
    return "\n".join(filter(None, [*parts, await contribution_rules(trusted, limit)]))


async def contribution_rules(tree: Tree, limit: int) -> str:
    """The conventions that a review does not read by itself."""
    parts: list[str] = []
    for pattern, share in ((_CONTRIBUTING, limit), (_TEMPLATE, limit // 2)):
        path, text = await _first(tree, pattern)
        if digest := _digest(text, share, "".join(parts)):
            parts.append(f"## From {path}\n{digest}")
    return "\n".join(filter(None, [*parts, await _changelog(tree, limit // 5)]))


async def pull_request_template(tree: Tree) -> str:
    """Empty for one that is all comment, and so has nothing to fill in."""
    text = clipped((await _first(tree, _TEMPLATE))[1], _TEMPLATE_BYTES)
    return text if re.sub(r"(?s)<!--.*?-->", "", text).strip() else ""


async def _first(tree: Tree, pattern: str) -> tuple[str, str]:
    path = min((p for p in await tree.blobs() if re.fullmatch(pattern, p)), key=len, default="")
    content = (await tree.read([path])).get(path, b"")[:_FILE_BYTES]
    return path, "\n".join(split_lines(content)).removeprefix("\ufeff").strip()


async def _changelog(tree: Tree, limit: int) -> str:
    """Dev is shown the start of a single changelog once the plan names it."""
    fragments = sorted(path for path in await tree.blobs() if re.fullmatch(FRAGMENT, path))
    path, text = await _first(tree, re.escape(fragments[-1]) if fragments else CHANGELOG)
    if not fragments:
        return path and f"The changelog is {path}."
    kept = (
        f"The changelog is one file for each change in {posixpath.dirname(path)}/, such as {path}"
    )
    return f"{kept}:\n{clipped(text, limit)}"


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else _digest(text, limit) or clipped(text, limit)


def _digest(text: str, limit: int, said: str = "") -> str:
    """The passages that ask most of a change, in their order, but for those already `said`."""
    passages = [passage for passage in _passages(text) if passage[:_SAME_OPENING] not in said]
    least = 0 if sum(map(len, passages)) <= _SHORT_BYTES else 2
    kept = set()
    for passage in sorted(passages, key=lambda passage: (-_weight(passage), len(passage))):
        if _weight(passage) >= least and len(passage) <= limit:
            kept.add(passage)
            limit -= len(passage) + 1
    return "\n".join(passage for passage in passages if passage in kept)


def _weight(passage: str) -> int:
    """A firm rule about the change outranks all else."""
    topics = min(len({found[0].lower() for found in re.finditer(_ABOUT_CODE, passage)}), 2)
    process = bool(re.search(_ABOUT_PROCESS, passage))
    if re.search(_RULES, passage):
        return _FIRM - process if topics else 2 - 2 * process
    return topics + bool(re.search(_ADVICE, passage)) - 2 * process


def _without_other_subjects(text: str) -> str:
    """Of such a section, only the paragraphs that hold a firm rule stay."""
    opening, *rest = re.split(_HEADING, text)
    kept = [opening]
    for hashed, underlined, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        aside = re.search(_OTHER_SUBJECT, hashed or underlined)
        kept += [p for p in body.split("\n\n") if _is_firm(p)] if aside else [body]
    return "\n\n".join(kept)


def _is_firm(paragraph: str) -> bool:
    return len(paragraph) <= _LONGEST_PASSAGE and _weight(paragraph) == _FIRM


def _passages(text: str) -> Iterable[str]:
    """Paragraphs and list items. One that ends in a colon keeps the short list that it opens."""
    text = re.sub(r"(?ms)^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", r"\1", text)
    text = re.sub(_LAYOUT, "", _without_other_subjects(text))
    text = re.sub(r"!?\[([^\[\]]{2,200})\]\([^()\n]*\)", r"\1", text)
    text = re.sub(r"`([^`<>]{2,200}?)\s*<[^<>\s]+>`_+", r"\1", text)
    blocks = [block for block in re.split(r"\n[ \t]*\n", text) if block.strip()]
    passages = []
    while blocks:
        block = blocks.pop(0)
        if block.rstrip().endswith(":") and blocks:
            joined = " ".join(f"{block} {blocks[0]}".split())
            if len(joined) <= _LONGEST_PASSAGE:
                passages.append(joined)
                del blocks[0]
                continue
        items = re.split(r"\n(?=[ \t]*(?:[-*]|[\d#]+\.) )", block)
        passages += (" ".join(item.split())[:_LONGEST_PASSAGE] for item in items)
    # A mere address, or the opening of something that is not shown, is of no use.
    return dict.fromkeys(p for p in passages if p and "://" not in p[:10] and p[-1] != ":")
