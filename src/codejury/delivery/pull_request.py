"""The text of a delivery's pull request. A model's words can do nothing in it."""

import re
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from codejury.delivery.claims import without_claims
from codejury.delivery.closing import closable, markdown_closing_only_asked, text_closing_only_asked
from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding
from codejury.domain.plurals import counted
from codejury.domain.report import SuiteReport
from codejury.domain.usage import Usage
from codejury.report.escaping import markdown_block, markdown_code, markdown_line, markdown_text
from codejury.report.outline import dollars
from codejury.report.references import with_references
from codejury.review.context.listing import clipped

_REQUEST_BYTES = 20_000
_LATER = "Asked for later"
_STRUCTURE = r"(#{1,6} | *[-*] \[[ xX]\] )(.*)"  # a template's headings and checkboxes
_CLOSING_LINE = r"(?im)^(?:fixes|closes|resolves):? *(#\d*)\.? *$"  # as templates offer it
_POSTED_WINS = (
    "This covers no later commit. Once a review is posted here, its summary has the verdict and "
    "the open findings."
)


class Proposal(Struct, frozen=True):
    title: str
    body: str
    draft: bool


def proposal(delivery: Delivery, judgement: Judgement, usage: Usage) -> Proposal:
    checked, unchecked = _checked(delivery)
    request = clipped(delivery.request, _REQUEST_BYTES)
    # The steward's requests hold a model's words, and an issue may be a stranger's.
    words = () if delivery.stewarded else (request, *delivery.answers, *delivery.instructions)
    said = "\n".join([*words, "" if delivery.declined else delivery.closes])
    quoted = markdown_text if delivery.stewarded else _own
    closes = "Part of" if delivery.declined else "Closes"
    parts = {
        "": [_account(delivery), delivery.closes and f"{closes} {delivery.closes}"],
        "Request": [delivery.brief or _request(delivery, request)],
        "Questions and answers": _conversation(delivery),
        "Acceptance criteria": [_list(delivery.criteria)],
        "Assumed": [_list(delivery.assumptions)],
        "Declined, and not built": [_list(ticket.title for ticket in delivery.declined)],
        _LATER: [quoted(text) for text in delivery.instructions],
        "Checked": [_list(checked)],
        "Not checked": [_list(unchecked)],
        "Verdict": [_verdict(delivery, judgement), _POSTED_WINS],
        "Left open": ["\n".join(map(_finding, judgement.findings))],
        "Cost": [_cost(usage)],
    }
    blocks = [
        "\n\n".join(filter(None, [_heading(title, delivery), *texts]))
        for title, texts in parts.items()
        if any(texts)
    ]
    body = markdown_closing_only_asked(with_references("\n\n".join(blocks), said), delivery)
    title = text_closing_only_asked(delivery.title, delivery)
    return Proposal(title, body, draft=not delivery.tests_ran)


def _checked(delivery: Delivery) -> tuple[list[str], list[str]]:
    """What was checked, and what was not."""
    reports = (*delivery.tests, *delivery.formats, *delivery.checks)
    checked = [*(_report(r) for r in reports if r.signal != "no_signal"), *delivery.fix_results]
    unchecked = [_report(report) for report in reports if report.signal == "no_signal"]
    if delivery.install_failed:
        unchecked.append("The project's dependencies could not be installed.")
    if delivery.new_test:
        (checked if delivery.tests_ran else unchecked).append(delivery.new_test)
    if not delivery.tests_ran:
        unchecked.append("No tests ran" + ("." if delivery.pr_url else ", so this is a draft."))
    return checked, unchecked


def _request(delivery: Delivery, request: str) -> str:
    if not delivery.stewarded:
        return markdown_text(request) if delivery.issue else _own(request)
    # What follows its first heading is laid out for a model, and holds logs.
    task, heading, background = request.partition("\n# ")
    block = markdown_block((heading + background).strip(), "text")
    folded = heading and f"<details><summary>Background</summary>\n\n{block}\n\n</details>"
    return f"{markdown_text(task)}\n\n{folded}".strip()


def _cost(usage: Usage) -> str:
    price = ", of unknown price" if usage.cost_usd is None else f": {dollars(usage.cost_usd)}"
    return f"{counted(usage.calls, 'model call')}{price}."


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
        summary = markdown_text(without_claims(delivery.summary))
        return summary or _list(t.title for t in delivery.approved)
    blocks = []
    filled = re.sub(r"(?s)<!--.*?-->", "", delivery.template)
    named = closable(delivery) - {delivery.closes}  # which has a line of its own
    lines = re.sub(_CLOSING_LINE, lambda m: m[0] if m[1] in named else "", filled).splitlines()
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
