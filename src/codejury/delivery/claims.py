"""Leaving out a model's word that something was tested or reviewed. Only our results say that."""

import re

_CHECK = (
    r"(?:tests?|suites?|specs?|checks?|ci|builds?|lint\w*|type[- ]?check\w*|formatters?|hooks"
    r"|pre-commit|pytest|mypy|pyright|ruff|flake8|tox|eslint|tsc|jest|vitest|clippy|rubocop|vet)"
)
_DONE = r"(?:(?:re-?)?tested|verified|reviewed|confirmed|audited|double-checked)"
_ALSO_DONE = rf"(?:{_DONE}|checked|validated|approved|linted|type-?checked)"
_HOW = r"(?:\w+ly|also|already|all|now|still|then|both|just|well)"
_WORK = r"(?:changes?|fix|patch|commit|diff|implementation|code|behaviou?r|this|it|everything)"
# What follows a verb that has no object. "A test passes None to add" reports nothing.
_END = (
    r"(?=\s*(?:[^\w\s'\"\[{]|$)|\s(?:\w+ly|on|with|without|after|before|again|as|in|and|but"
    r"|too|now|under|for|unchanged|when|by|against|via|using|to|that|fine)\b)"
)
_CLAIM = "|".join(
    [
        rf"\b{_CHECK}\b[^;]{{0,120}}?\b(?:pass(?:es|ed|ing)?|succeed(?:s|ed)?|ran){_END}",
        rf"\b{_CHECK}\b[^;]{{0,120}}?(?:\b(?:is|are|was|were|been|stays?|remains?|runs?|back)|:) "
        rf"(?:{_HOW} )*(?:green|clean|ok|successful|happy|run|executed){_END}",
        rf"\b{_CHECK}(?: {_HOW})* (?:green\b|clean{_END}|ok\b|✅|✔|✓)",
        rf"\b(?:pass(?:es|ed|ing)|ran|re-?ran) (?:(?:{_HOW}|the|its|every|existing|new|full|whole"
        rf"|unit|project's|\d+|npm|go|cargo|make|python|-m) )*(?:{_CHECK}|review|qa)\b",
        rf"\b(?:i|we)(?:'ve| have)? (?:{_HOW} )*(?:{_ALSO_DONE}|ran|run|tried|made sure)\b",
        rf"(?:^\W*|[;(] ?)(?:{_HOW} )*{_ALSO_DONE}(?:{_END}| (?:the|it|this|all)\b)",
        rf"(?:,|\band) (?:{_HOW} )*{_DONE}{_END}",
        rf"\b(?:was|were|been) (?:{_HOW} )*{_DONE}\b",
        rf"\b{_WORK} (?:was|were|ha(?:s|ve) been) (?:{_HOW} )*{_ALSO_DONE}\b",
        rf"\b{_WORK} (?:is|are) (?:{_HOW} )*{_DONE}\b",
        rf"\b(?:fully|thoroughly|manually|extensively|carefully|well)[ -]{_DONE}\b",
        rf"\b{_ALSO_DONE} (?:locally|manually|by hand|to work)\b",
        rf"\b{_ALSO_DONE} (?:by|with) (?:\w+ ){{0,3}}{_CHECK}\b",
        r"\b(?:qa|jury|reviewers?) (?:ha(?:s|ve) )?(?:approved|accepted|passed|found|signed)\b",
        r"\bno (?:new )?(?:regressions?|(?:test|lint\w*|type) (?:failures|errors|warnings))\b",
        rf"\b{_CHECK} (?:reports?|reported|shows?|showed|finds?|found) no(?:thing)?\b",
        rf"\b\d+ passed{_END}|\b100% (?:\w+ )?coverage|\bworks as (?:expected|intended)|\blgtm\b",
        r"^\W*(?:reviewed|tested|acked|approved|signed-off)-by:|^\W*all green\b",
    ]
)
# A fenced block, or a sentence, which may be wrapped over lines.
_PIECE = r"(?s)```.*?(?:```|\Z)|\S.*?(?:[.!?](?=\s)|(?=\n\s*(?:[-*+#\nA-Z]|\d+[.)] |```))|\Z)"
_CLAUSE = r"; | \(| [—–-] |—|, (?:and|so) |(?:,| and) (?=all\b)"
_ABOUT_CHECKS = r"(?i)\b(?:test(?:ed|ing|s)?|verif\w+|validation|qa)\b"
_BOX = r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?\[[ xX]\]"
_SEE_RESULTS = "CodeJury's own results are listed below."


def without_claims(text: str) -> str:
    kept, end = "", 0
    for piece in re.finditer(_PIECE, text):
        gap, end = text[end : piece.start()], piece.end()
        if rest := _before_claim(piece[0]):
            kept = kept + gap + rest if not kept.endswith("\n") else kept + rest
        elif "\n" in gap and not kept.endswith("\n"):
            kept += gap
    return re.sub(r"(?m)^ *\d+\.\s*$\n?", "", kept).strip()  # a list item that was all claim


def template_without_claims(filled: str, template: str) -> str:
    """The template's own lines stay, as do boxes. Where it asks about testing, we answer."""
    own = {line.strip() for line in template.splitlines()} - {""}
    lines: list[str] = []
    prose: list[str] = []
    asks = False

    def end_prose() -> None:
        if written := without_claims("\n".join(prose)):
            lines.append(written)
        prose.clear()

    for line in filled.splitlines():
        if line.strip() in own or re.match(_BOX, line):
            end_prose()
            lines.append(line)
            if re.match(r"#{1,6} |\*\*.*\*\*:?\s*$", line):
                asks = bool(re.search(_ABOUT_CHECKS, line))
                lines += [_SEE_RESULTS] if asks else []
        elif not asks or re.match(r"#{1,6} ", line):
            asks = False
            prose.append(line)
    end_prose()
    return "\n".join(lines)


def _before_claim(sentence: str) -> str:
    """Its leading clauses that claim nothing."""
    if not _claims(sentence):
        return sentence
    for joint in reversed([*re.finditer(_CLAUSE, sentence)]):
        start, rest = sentence[: joint.start()], sentence[joint.end() :]
        if re.search(r"[^\W\d]", start) and _claims(rest) and not _claims(start):
            return "" if start.startswith("```") else start.rstrip(",") + "."
    return ""


def _claims(text: str) -> bool:
    plain = " ".join(re.sub(r"[`*]", "", text).replace("’", "'").split())
    return bool(re.search(_CLAIM, plain, re.IGNORECASE))
