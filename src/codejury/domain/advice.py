"""Our messages without their advice for the command line, for those who have none at hand."""

import re

_DONE_ELSEWHERE = (
    "approve|build|cancel|deliver|deny|feedback|fix|kb (?:index|notes)|resume|review|revise|runs|"
    "scope|ship|tickets|config(?![-\\w])|config-edit|steward (?!run|tick)"
)
_ADVICE = re.compile(rf"`codejury (?:{_DONE_ELSEWHERE})|(?<![\w`-])--[a-z]")
# A clause ends at a stop, a colon, a semicolon, ", or" or ", then", except within backticks.
_CLAUSE = re.compile(r"(?:`[^`\n]*`|.)+?(?:[.:;](?: +|$)|(?=, (?:or|then) )|$)")


def without_advice(message: str) -> str:
    lines = (_plain(line) if _is_advice(line) else line for line in message.split("\n"))
    return "\n".join(lines).strip() or message


def _is_advice(text: str) -> bool:
    """An option within backticks is another program's."""
    return bool(_ADVICE.search(re.sub(r"`(?!codejury )[^`]*`|(`[^`]*`)", r"\1", text)))


def _plain(line: str) -> str:
    if "codejury" not in line and not re.search(
        r"(?i)\b(use|with|see|check|pass|out|without) --", line
    ):
        return line  # a program's output, quoted
    kept = ""
    for clause in _CLAUSE.findall(line):
        if not _is_advice(clause):
            opens = not kept or kept.endswith(". ")
            rest = re.sub(r"^, (or|then) ", "", clause)
            kept += rest[0].upper() + rest[1:] if opens and rest != clause else clause
        elif kept:
            kept = kept.rstrip(" .:;,") + ". "
    return kept.strip()
