"""Reading back the description that a delivery wrote, which people may have edited since."""

import re

_ACCEPTED = r"(?m)^ACCEPT, for commit ([0-9a-f]{10})\.[^\r\n]*"
# From the last such heading, since a template may have one too, to the line that ends our text.
_OUTCOME = r"(?s)(.*)\n## Verdict\r?\n.*?\n## Cost\s+\d+ model calls?[^\r\n]*(.*)"


def brief_in(body: str) -> tuple[str, str]:
    """All that it says was asked for, and the issue that it closes."""
    above, _, rest = body.replace("\r\n", "\n").rpartition("\n## Request\n")
    closes = re.search(r"\nCloses (\S*#\d+)\s*$", above)
    brief = re.split(r"\n## (?:Checked|Not checked|Verdict)\n", rest)[0] if above else ""
    return brief.strip(), closes[1] if closes else ""


def accepted_commit(body: str) -> str | None:
    found = re.search(_ACCEPTED, body)
    return found and found[1]


def without_acceptance(body: str) -> str:
    return re.sub(_ACCEPTED, r"Commit \1 was accepted, but a later review has replaced that.", body)


def without_outcome(body: str) -> str:
    """For jurors, whom our own verdict must not sway, nor its withdrawal make read again."""
    found = re.fullmatch(_OUTCOME, body)
    return found[1] + found[2] if found else body


def added_below(body: str) -> str:
    found = re.fullmatch(_OUTCOME, body)
    return found[2].strip() if found else ""
