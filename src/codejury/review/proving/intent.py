"""Whether some words of the author's can make a change of behaviour an intended one."""

import re

from codejury.domain.findings import Finding
from codejury.review.prepared import PreparedReview

_FEWEST_WORDS = 3
_UNSPACED = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"  # scripts with no gaps between words
# They say that something was edited, and not what it now does.
_VAGUE = (
    r"(?:updat|chang|fix|improv|refactor|rework|rewrit|tweak|adjust|modif|edit|clean|tid|polish"
    r"|simplif|revis|correct|enhanc|optimi[sz]|address|handl|calculat|implement|review|work)"
    r"(?:e|es|ed|s|y|ies|ied|ing|ion|ions|ation|ations|ment|ments|up)?"
    r"|(?:bug|issue|problem|typo|thing|file|function|method|module|comment|test|commit)s?"
    r"|wip|misc|minor|small|some|various|more|new|better|bit|stuff|code|logic|behaviou?r|feedback"
    r"|chore|feat|hotfix|bugfix|a|an|the|this|that|it|its|our|and|or|of|in|on|to|for|with|up|how"
    r"|is|are|we|i"
)


def is_asked_for(prepared: PreparedReview, finding: Finding, quote: str) -> bool:
    """They stand in the description, and do more than name the code: "Update cart" does not."""
    said = f"{prepared.change.description}\n{prepared.change.background}"
    said, words = prepared.context.models.masker.mask(said), _words(quote)
    if len(words) < _FEWEST_WORDS or f" {' '.join(words)} " not in f" {' '.join(_words(said))} ":
        return False
    place = " ".join([finding.path or "", *prepared.lessons.lesson_of(finding).within])
    file = prepared.source.files.get(finding.path or "")
    before = " ".join(line.text for line in file.removed()) if file else ""
    kept = set(_words(before)).intersection(_words(" ".join(finding.code)))
    names = {*_words(place), *(() if finding.removed else kept)}
    return any(word not in names and not re.fullmatch(_VAGUE, word) for word in words)


def _words(text: str) -> list[str]:
    return re.findall(rf"{_UNSPACED}|(?:(?!{_UNSPACED})[^\W_])+", text.lower())
