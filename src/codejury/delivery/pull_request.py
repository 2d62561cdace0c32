"""The text of a delivery's pull request. A model's words can do nothing in it."""

import re
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding
from codejury.domain.report import SuiteReport
from codejury.domain.usage import Usage
from codejury.report.escaping import markdown_code, markdown_line, markdown_text
from codejury.report.outline import dollars
from codejury.report.references import with_references
from codejury.review.context.listing import clipped

_REQUEST_BYTES = 20_000
_LATER = "Asked for later"
_STRUCTURE = r"(#{1,6} | *[-*] \[[ xX]\] )(.*)"  # a template's headings and checkboxes
_POSTED_WINS = (
    "That was before the push, and covers no later commit. Once a review is posted here, its "
    "summary has the verdict, and lists the findings that are open."
)


class Proposal(Struct, frozen=True):
    title: str
    body: str
    draft: bool


def proposal(delivery: Delivery, judgement: Judgement, usage: Usage) -> Proposal:
    tested = any(suite.signal == "green" for suite in delivery.tests)
    reports = (*delivery.tests, *delivery.formats, *delivery.checks)
    checked = [*(_report(r) for r in reports if r.signal != "no_signal"), *delivery.fix_results]
    unchecked = [_report(report) for report in reports if report.signal == "no_signal"]
    unchecked += [] if tested else ["No tests ran, so this is a draft."]
    request = clipped(delivery.request, _REQUEST_BYTES)
    if delivery.stewarded:  # its headings are for a model, and would show as hash signs
        request = re.sub(r"(?m)^# (.+)", r"\1:", request)
    answers = [turn.text for turn in delivery.conversation if turn.speaker == "user"]
    # The steward's requests hold a model's words, and an issue may be a stranger's.
    said = "" if delivery.stewarded else "\n".join([request, *answers, *delivery.instructions])
    quoted = markdown_text if delivery.stewarded else _own
    closes = "Part of" if delivery.declined else "Closes"
    parts = {
        "": [_account(delivery), delivery.closes and f"{closes} {delivery.closes}"],
        "Request": [delivery.brief or (markdown_text if delivery.issue else quoted)(request)],
        "Questions and answers": _conversation(delivery),
        "Acceptance criteria": [_list(delivery.criteria)],
        "Assumed": [_list(delivery.assumptions)],
        "Declined, and not built": [_list(ticket.title for ticket in delivery.declined)],
        _LATER: [quoted(text) for text in delivery.instructions],
        "Checked": [_list(checked), markdown_line(delivery.new_test)],
        "Not checked": [_list(unchecked)],
        "Verdict": [_verdict(delivery, judgement), _POSTED_WINS],
        "Left open": ["\n".join(map(_finding, judgement.findings))],
        "Cost": [f"{usage.calls} model calls: {dollars(usage.cost_usd)}."],
    }
    blocks = [
        "\n\n".join(filter(None, [_heading(title, delivery), *texts]))
        for title, texts in parts.items()
        if any(texts)
    ]
    return Proposal(delivery.title, with_references("\n\n".join(blocks), said), draft=not tested)


def brief_in(body: str) -> tuple[str, str]:
    """Of an earlier `proposal`: all that it says was asked for, and the issue that it closes."""
    above, _, rest = body.replace("\r\n", "\n").rpartition("\n## Request\n")
    closes = re.search(r"\nCloses (\S*#\d+)\s*$", above)
    brief = re.split(r"\n## (?:Checked|Not checked|Verdict)\n", rest)[0] if above else ""
    return brief.strip(), closes[1] if closes else ""


def _verdict(delivery: Delivery, judgement: Judgement) -> str:
    """The review of a revision does not weigh the findings that are posted on its pull request."""
    if judgement.outcome != "accepted":
        return markdown_line(judgement.reason)
    if delivery.pr_url and delivery.instructions:
        return f"QA and the jury raised no new objection to commit {judgement.commit[:10]}."
    return f"ACCEPT, for commit {judgement.commit[:10]}. {markdown_line(judgement.reason)}"


def _heading(title: str, delivery: Delivery) -> str:
    continued = title == _LATER and f"## {_LATER}" in delivery.brief
    return "" if continued or not title else f"## {title}"


def _account(delivery: Delivery) -> str:
    if not delivery.template:
        return markdown_text(delivery.summary) or _list(t.title for t in delivery.approved)
    blocks = []
    lines = re.sub(r"(?s)<!--.*?-->", "", delivery.template).splitlines()
    for structural, group in groupby(lines, lambda line: bool(re.fullmatch(_STRUCTURE, line))):
        text = "\n".join(group)
        rows = (mark + markdown_line(rest) for mark, rest in re.findall(_STRUCTURE, text))
        blocks.append("\n".join(rows) if structural else markdown_text(text))
    return "\n\n".join(filter(None, blocks))


def _own(text: str) -> str:
    """A person's words, whose links and mentions work."""
    return with_references(markdown_text(text), text, mentions=True)


def _conversation(delivery: Delivery) -> list[str]:
    blocks, asked = [], ""
    for turn in delivery.conversation:
        if turn.speaker == "user":
            blocks += [markdown_text(asked), f"**Answer**\n\n{_own(turn.text)}"]
        asked = turn.text if turn.speaker == "pm" else ""
    return blocks


def _report(report: SuiteReport) -> str:
    new = "new failures. " if report.signal == "red" else ""
    return f"{report.name}: {new}{report.detail or 'no new failure'}"


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_line(item)}" for item in items)


def _finding(finding: Finding) -> str:
    place = f" {markdown_code(f'{finding.path}:{finding.line or 1}')}" if finding.path else ""
    return f"- **{finding.severity}**{place} {markdown_line(finding.title)}"
