"""The message of a delivery's commit, laid out as git's users expect."""

import re
import textwrap

from codejury.delivery.claims import without_claims
from codejury.delivery.closing import text_closing_only_asked
from codejury.domain.deliveries import Delivery

_WIDTH = 72


def commit_message(delivery: Delivery, subject: str, body: str) -> str:
    # Before wrapping, which can part a list of issues; then again, with the subject.
    body = _wrapped(text_closing_only_asked(without_claims(body), delivery))
    return text_closing_only_asked(f"{subject}\n\n{body}".strip() + "\n", delivery)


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
