"""Running a delivery that a comment began, and saying no more than came of it."""

import re

from codejury.delivery_service.actions import masked
from codejury.delivery_service.source import clone_of
from codejury.domain.advice import without_advice
from codejury.domain.deliveries import Delivery
from codejury.pulls.comment_command import Runner
from codejury.pulls.pull_requests import HostConnection
from codejury.pulls.state import read_posted_state
from codejury.report.escaping import markdown_block, markdown_line, markdown_text
from codejury.review.context.listing import clipped

_FAILURE_BYTES = 3000
_IDS_NAMED = 10
# What is kept on the machine that ran a delivery is of no use to a thread's readers.
_KEPT = r" ?(No pull request is opened|(The|Its) [a-z ]{1,20} (is|are) kept)\."


async def run_delivery(
    connection: HostConnection, runner: Runner | None, delivery: Delivery
) -> Delivery:
    if runner:
        return await runner(connection.context, delivery)
    from codejury.delivery_service.jobs import run_here  # loads the workflow engine

    return (await run_here(connection.context, [delivery], connection.emit, connection.env_file))[0]


async def result_text(
    connection: HostConnection, delivery: Delivery, since: str | None = None
) -> str:
    """`since` is the head of the pull request that was revised."""
    blocks = [_news(delivery, since)]
    if delivery.status in ("shipped", "dry_run") and (judgement := delivery.judgement):
        reviewed = judgement.outcome == "accepted"
        still_open = await _still_open(connection) if since else ""
        passed = "raised no new objection" if still_open else "accepted it"
        blocks.append(f"QA and the jury {passed}." if reviewed else markdown_line(judgement.reason))
        blocks.append("" if delivery.tests_ran else "No tests ran.")
        blocks.append(still_open)
        blocks.append("\n".join(f"- {markdown_line(line)}" for line in delivery.fix_results))
    elif any(report.signal == "red" for report in (*delivery.tests, *delivery.checks)):
        failures = masked(connection.context, delivery.setback or delivery.feedback)
        if failures := clipped(failures, _FAILURE_BYTES):
            blocks += ["Dev was last told:", markdown_block(failures, "text")]
    if delivery.latest and delivery.latest != delivery.pushed:
        clone = clone_of(connection.context, delivery.source)
        for commit in (start := since or delivery.base, delivery.latest):
            await clone.obtain(commit)
        diff = (await clone.diff(start, delivery.latest)).decode(errors="replace")
        if 0 < len(diff) <= connection.host.max_body * 2 // 3:
            patch = markdown_block(masked(connection.context, diff), "diff")
            blocks.append(f"<details><summary>The patch</summary>\n\n{patch}\n\n</details>")
    return "\n\n".join(filter(None, blocks))


async def _still_open(connection: HostConnection) -> str:
    """A revision's own review does not weigh the findings that are posted on the pull request."""
    posted = (await read_posted_state(connection.host, connection.topic)).earlier()
    ids = [f"`{f.id}`" for f in posted if f.status == "blocking" or f.unresolved]
    named = ", ".join(ids[:_IDS_NAMED]) + (" and more" if len(ids) > _IDS_NAMED else "")
    return named and f"Still open, until a review of this pull request says otherwise: {named}."


def _news(delivery: Delivery, since: str | None) -> str:
    if delivery.status == "dry_run":
        return "I made the change. Nothing was pushed, as `DEMO_MODE` is on."
    why = markdown_text(re.sub(_KEPT, "", without_advice(delivery.message)))
    if delivery.status != "shipped" and since:
        again = "To try again, say here what to do. I will start from what is pushed."
        return f"I stopped without pushing anything. {why}\n\n{again}"
    if delivery.status != "shipped":
        return f"I stopped without a pull request. {why}\n\nTo try again, repeat the command."
    if since:
        return f"I pushed {delivery.tip} to this branch."
    return f"I opened {delivery.pr_url}" if delivery.pr_url else markdown_line(delivery.message)
