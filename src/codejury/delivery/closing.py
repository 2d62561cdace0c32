"""Closing keywords, such as `Fixes #1`. One works only where the requester meant it to."""

import re
from collections.abc import Callable

from codejury.domain.deliveries import Delivery
from codejury.report.escaping import inert_reference

# The widest of the hosts' rules. GitLab closes every issue of a list.
_KEYWORD = r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
_NOUN = r"(?:issues?|bugs?|tickets?)\s+"
_REFERENCE = r"(?:[\w./-]{0,200}[#!]|GH-|https?://\S{1,500}?/(?:issues|work_items|pulls?)/)\d+\b"
_CLOSING = rf"(?i)({_KEYWORD}\b:?\s*)((?:(?:{_NOUN})?{_REFERENCE}[ ,]*(?:and +)?)+)"


def closable(delivery: Delivery) -> set[str]:
    """The issue that it implements, and those that the requester wrote a keyword for."""
    # An issue may be a stranger's, and the steward's requests hold a model's words.
    request = delivery.brief or ("" if delivery.issue else delivery.request)
    words = () if delivery.stewarded else (request, *delivery.answers, *delivery.instructions)
    lists = (found[2] for text in words for found in re.finditer(_CLOSING, text))
    written = [name for listed in lists for name in re.findall(_REFERENCE, listed, re.IGNORECASE)]
    implemented = () if delivery.declined else (delivery.closes, delivery.issue)
    return {name.lower() for name in (*written, *implemented) if name}


def markdown_closing_only_asked(markdown: str, delivery: Delivery) -> str:
    return _rewritten(markdown, delivery, lambda noun, name: noun + inert_reference(name))


def text_closing_only_asked(text: str, delivery: Delivery) -> str:
    """For a commit message or a title, where nothing can be escaped."""

    def in_words(noun: str, name: str) -> str:
        place, number = re.split(r"(?i)(?:[#!]|GH-|(?:/-)?/\w+/)(?=\d+$)", name)
        place = place.rpartition("://")[2]
        return f"{noun or 'issue '}{number}{place and f' of {place}'}"

    return _rewritten(text, delivery, in_words)


def _rewritten(text: str, delivery: Delivery, inert: Callable[[str, str], str]) -> str:
    allowed = closable(delivery)

    def one(found: re.Match[str]) -> str:
        return found[0] if found[2].lower() in allowed else inert(found[1] or "", found[2])

    each = rf"(?i)({_NOUN})?({_REFERENCE})"
    return re.sub(_CLOSING, lambda found: found[1] + re.sub(each, one, found[2]), text)
