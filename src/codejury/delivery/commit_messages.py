"""The message of a delivery's commit, laid out as git's users expect."""

import re
import textwrap

from codejury.domain.deliveries import Delivery

_WIDTH = 72
_NUMBER = r"(?<![\w&])#(\d+)\b"
_CLOSING = r"(?i)\b((?:clos|fix|resolv|implement)\w*:?\s+)#(\d+)\b"


def commit_message(delivery: Delivery, subject: str, body: str) -> str:
    """Merging it closes no issue that only a model named."""
    asked = "\n".join([delivery.request, *delivery.answers, *delivery.instructions])
    named = re.findall(_NUMBER, f"{asked} {'' if delivery.declined else delivery.closes}")
    message = f"{subject}\n\n{_wrapped(body)}".strip() + "\n"
    return re.sub(_CLOSING, lambda m: m[0] if m[2] in named else f"{m[1]}issue {m[2]}", message)


def revision_subject(delivery: Delivery) -> str:
    """For a later commit that nobody has described."""
    return f"Revise: {delivery.title}"


def _wrapped(body: str) -> str:
    """Code keeps its lines."""
    lines, fenced = [], False
    for line in body.splitlines():
        fenced ^= line.startswith("```")
        item = re.match(r"([-*] |\d+\. )?", line)
        indent = " " * (item.end() if item else 0)
        lines.append(
            line
            if fenced or line[:1].isspace()
            else textwrap.fill(
                line,
                _WIDTH,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    return "\n".join(lines)
