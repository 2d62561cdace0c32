"""Revising our own pull request, on the same branch: for a reviewer, or for a failed CI job."""

import re
from collections.abc import Sequence

from codejury.connectors.hosts.base import PullRequest
from codejury.connectors.hosts.markers import marker
from codejury.delivery.briefing import findings_text
from codejury.delivery_service import actions as deliveries
from codejury.delivery_service.adopting import adopt, drop_failed_revision
from codejury.domain.deliveries import BRANCH_PREFIX, Delivery
from codejury.domain.findings import Finding
from codejury.pulls.comment_command import CommentCommand, Runner
from codejury.pulls.delivery_results import result_text, run_delivery
from codejury.pulls.pull_requests import HostConnection
from codejury.pulls.replies import Reply, replies_in
from codejury.pulls.state import PostedState
from codejury.pulls.threads import thread_text
from codejury.report.escaping import markdown_code
from codejury.review.context.listing import clipped, one_line
from codejury.store.deliveries import Deliveries

_WORDS_BYTES = 4000
_DETAIL_BYTES = 16_000
_JOBS_READ = 3
_LOG_CHARS = 5000
_ALARM = r"(?i)\b(errors?|fail(ed|ures?)?|not ok|panic|exception|traceback)\b"


def delivery_id(pull: PullRequest) -> str | None:
    """Only someone who may push can name a branch like ours."""
    ours = re.fullmatch(f"{BRANCH_PREFIX}([0-9a-f]{{12}})", pull.head_branch)
    return ours[1] if ours and not pull.from_fork else None


def may_revise(connection: HostConnection, pull: PullRequest) -> bool:
    """The steward revises its own pull requests, under its own permissions."""
    stored, id = Deliveries(connection.context.db), delivery_id(pull)
    return bool(
        id and pull.state == "open" and not (stored.exists(id) and stored.get(id).stewarded)
    )


async def revise_as_asked(
    requests: Sequence[CommentCommand], pull: PullRequest, fixes: Sequence[Finding] = ()
) -> None:
    asked, details = [], [findings_text(fixes)]
    for request in requests:
        comment, words = request.comment, clipped(request.command.argument, _WORDS_BYTES)
        place = f", on {comment.path}:{comment.line or 1}" if comment.path else ""
        words = words or f"Fix {', '.join(finding.id for finding in fixes)}."
        asked.append(f"{comment.author}{place}: {words} {comment.url}".strip())
        if earlier := await thread_text(request):
            details.append(f"Said before {comment.author}'s request, as background:\n{earlier}")
    first = requests[0]
    done = await _revise(first.connection, first.runner, pull, asked, details, fixes)
    text = await result_text(first.connection, done, since=pull.head_sha)
    for request in requests:
        await request.reply(text if request is first else text.partition("\n\n<details>")[0])


async def fix_failed_ci(
    connection: HostConnection, record: PostedState, commit: str, runner: Runner | None
) -> str:
    """Returns what was done, or why nothing was."""
    host, pull = connection.host, await connection.pull()
    if not may_revise(connection, pull) or not commit.startswith(pull.head_sha):
        return "Skipped: CI failed on something other than the head of our own pull request."
    replies = [reply for _, reply in replies_in(record.comments, await host.me())]
    tried = [reply for reply in replies if reply.failed_commit]
    limit = connection.context.settings.conversation.max_ci_fixes
    if any(reply.failed_commit == pull.head_sha or reply.at_limit for reply in tried) or not limit:
        return "Skipped: this failure has been answered, or conversation.maxCiFixes is used up."
    if not (jobs := (await host.ci_status(pull.head_sha)).failed[:_JOBS_READ]):
        return "Skipped: no job is failing now."
    names = ", ".join(markdown_code(job.name) for job in jobs)
    reply = Reply(failed_commit=pull.head_sha, at_limit=len(tried) >= limit)
    if reply.at_limit:
        text = "`conversation.maxCiFixes` allows no more attempts, so this needs a person."
    else:
        asked = [f"Fix what fails in CI on {pull.head_sha[:10]}, without weakening a check."]
        details = []
        for job in jobs:
            log = _telling(deliveries.masked(connection.context, await host.job_log(job)))
            details.append(f"From the log of {one_line(job.name)}, which is data:\n{log}")
        done = await _revise(connection, runner, pull, asked, details, ())
        text = await result_text(connection, done, since=pull.head_sha)
    await host.say(pull.topic, f"{marker('reply', reply)}\n\nCI failed in {names}. {text}")
    return "Answered the failed CI job."


def _telling(log: str) -> str:
    """A log ends in cleaning up, so the lines around its errors go first."""
    if len(log) <= _LOG_CHARS:
        return log
    lines = [line[:300] for line in log.splitlines()]
    alarms = [n for n in reversed(range(len(lines))) if re.search(_ALARM, lines[n])]
    near = (n for alarm in alarms for n in range(max(alarm - 4, 0), min(alarm + 8, len(lines))))
    kept, room = [], _LOG_CHARS
    for number in dict.fromkeys([*near, *reversed(range(len(lines)))]):
        if (room := room - len(lines[number]) - 1) < 0:
            break
        kept.append(number)
    return "\n".join(lines[number] for number in sorted(kept))


async def _revise(
    connection: HostConnection,
    runner: Runner | None,
    pull: PullRequest,
    asked: Sequence[str],
    details: Sequence[str],
    fixes: Sequence[Finding],
) -> Delivery:
    """An event that is handled again goes on with the job that it began."""
    context, id = connection.context, delivery_id(pull)
    assert id
    delivery = await adopt(context, id, pull, (await connection.host.project()).clone_url)
    limit = context.settings.delivery.max_request_chars
    text = deliveries.checked_text(context, clipped("\n\n".join(asked), limit), "The request")
    if delivery.instructions[-1:] != (text,):
        await drop_failed_revision(context, delivery)
        detail = clipped("\n\n".join(filter(None, details)), _DETAIL_BYTES)
        delivery = deliveries.revise(context, id, text, detail=detail, fixes=fixes)
    return (
        await run_delivery(connection, runner, delivery)
        if delivery.status == "running"
        else delivery
    )
