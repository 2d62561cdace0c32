"""Publishing a review. Each step adds only what is missing, so a run may die anywhere."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from codejury.connectors.hosts.base import STATUS_NAME, Host, InlineComment, PullRequest
from codejury.connectors.http import ServiceError
from codejury.delivery.posted_text import accepted_commit, without_acceptance
from codejury.domain.change import Change
from codejury.domain.events import Emit, Notice
from codejury.domain.findings import Finding
from codejury.domain.report import Report
from codejury.pulls.comments import (
    bounded,
    closed_text,
    inline_comment,
    summary_text,
    thread_text,
)
from codejury.pulls.state import (
    Dismissal,
    Outcome,
    PostedState,
    SummaryState,
    brief_proof,
    read_posted_state,
)
from codejury.report.escaping import markdown_line
from codejury.report.outline import standing
from codejury.review.findings.claims import other_claims
from codejury.settings.schema import Settings
from codejury.settings.schema.hosts import Hosts


class Overtaken(ServiceError):
    """Another review has posted serious findings that this one never weighed."""


async def publish(
    host: Host,
    pull: PullRequest,
    change: Change,
    report: Report,
    earlier: Sequence[Finding],
    dismissed: Sequence[Dismissal],
    settings: Settings,
    emit: Emit,
) -> str:
    """Returns the summary's address. `earlier` are the findings that the review started from."""
    # Read again: another run may have posted while the jury sat.
    record = await read_posted_state(host, pull.topic)
    if record.summary and await _superseded(host, pull, record):
        emit(Notice("A newer push has been reviewed meanwhile, so nothing was posted."))
        return record.summary.url
    weighed = {finding.id for finding in (*earlier, *report.findings)}
    if any(f.status == "blocking" or f.unresolved for f in record.earlier() if f.id not in weighed):
        raise Overtaken("Another review has posted findings meanwhile.")

    files, language = {file.path: file for file in change.files}, settings.language
    tracks = report.memory.tracks
    placed = {
        finding.id: comment
        for finding in filter(standing, report.findings)
        if (
            comment := inline_comment(
                finding, files.get(finding.path or ""), host, language, tracks.get(finding.id)
            )
        )
    }
    memory = _remember(report, record, dismissed, placed, pull.head_sha, settings.hosts)
    missing = {id: placed[id] for id in memory.inline if id in placed and id not in record.threads}

    # The summary goes first. With it up, a rerun has the same findings without asking a model.
    links = _links(record) | dict.fromkeys(missing, "")
    text = summary_text(report, memory, links, language, host.max_body)
    if summary := record.summary:
        await host.edit(pull.topic, summary, text)
    else:
        summary = await host.say(pull.topic, text)
        if summary.author != await host.me():
            emit(Notice(f"Set hosts.github.login to {summary.author}, or comments will repeat."))
    with _optional("The commit status could not be set", emit):
        await host.set_status(pull, report.verdict, _headline(report), summary.url)

    objects = settings.hosts.request_changes and report.verdict == "REJECT"
    refused = list(missing.values())
    try:
        if missing or (objects and record.memory.verdict != "REJECT"):
            body = _review_text(report, pull, list(missing), summary.url)
            refused = await host.post_review(pull, body, refused, blocking=objects)
    finally:
        if refused:
            links = {id: url for id, url in links.items() if missing.get(id) not in refused}
            text = summary_text(report, memory, links, language, host.max_body)
            await host.edit(pull.topic, summary, text)
    if len(refused) < len(missing):
        with _optional("The summary could not be linked to its threads", emit):
            links |= _links(await read_posted_state(host, pull.topic))
            text = summary_text(report, memory, links, language, host.max_body)
            await host.edit(pull.topic, summary, text)
    if settings.hosts.request_changes and not objects:
        with _optional("Our request for changes could not be withdrawn", emit):
            await host.withdraw_objection(pull)
    await _settle_threads(host, pull, report, record, memory, language, emit)
    with _optional("The description's verdict could not be updated", emit):
        await _withdraw_acceptance(host, pull, report)
    return summary.url


async def _withdraw_acceptance(host: Host, pull: PullRequest, report: Report) -> None:
    """A delivery's description must not go on accepting what has changed, or is now refused."""
    accepted = None if pull.from_fork else accepted_commit(pull.body)
    if accepted and not (pull.head_sha.startswith(accepted) and report.verdict == "ACCEPT"):
        pull = await host.pull(pull.number)  # someone may have edited it meanwhile
        if (body := without_acceptance(pull.body)) != pull.body:
            await host.edit_pull(pull.number, title=pull.title, body=body)


def _links(record: PostedState) -> dict[str, str]:
    return {id: thread.comment.url for id, thread in record.threads.items()}


async def post_skipped(host: Host, pull: PullRequest, reason: str, emit: Emit) -> None:
    """A required status must arrive, and must not pass what nobody has reviewed."""
    with _optional("The commit status could not be set", emit):
        if (await read_posted_state(host, pull.topic)).memory.head != pull.head_sha:
            text = f"{reason.partition('. ')[0]}. Comment /codejury review to have it reviewed."
            await host.set_status(pull, None, text, pull.url)


async def _superseded(host: Host, pull: PullRequest, record: PostedState) -> bool:
    posted = record.memory.head
    return posted != pull.head_sha and posted == (await host.pull(pull.number)).head_sha


def _remember(
    report: Report,
    record: PostedState,
    dismissed: Sequence[Dismissal],
    placed: Mapping[str, InlineComment],
    head: str,
    limits: Hosts,
) -> SummaryState:
    before = record.memory
    by_people = {each.lesson.id: each for each in (*before.dismissals, *dismissed)}
    kept = report.findings
    quiet = before.first_head not in ("", head) and not limits.later_nits

    chosen = {*before.inline, *record.threads}
    minor = [f for f in filter(standing, kept) if f.status != "blocking" and not f.unresolved]
    room = 0 if quiet else max(limits.max_inline - sum(f.id in chosen for f in minor), 0)
    chosen.update([f.id for f in minor if f.id in placed and f.id not in chosen][:room])
    chosen.update(f.id for f in kept if f.status == "blocking" or f.unresolved)

    seen = {f.id for f in record.earlier()} - set(before.withheld)
    nits = [f.id for f in minor if quiet and f.severity == "SUGGESTION" and f.id not in seen]
    whole = not report.unseated and all(seat.outcome == "answered" for seat in report.seats)
    return SummaryState(
        head=head,
        first_head=before.first_head or (head if whole else ""),
        verdict=report.verdict,
        findings=tuple(map(_stored, kept)),
        dismissals=tuple(by_people.values()),
        inline=tuple(f.id for f in kept if f.id in chosen and f.id in placed),
        withheld=tuple(nits),
        kept=replace(report.memory, closed=tuple(map(_stored, report.memory.closed))),
        whole=True,
        taken_over=before.taken_over,
    )


def _stored(finding: Finding) -> Finding:
    remarks = tuple(replace(remark, reason=remark.reason[:200]) for remark in finding.remarks)
    claims = finding.claims if other_claims(finding) else ()
    claims = tuple(replace(c, title=c.title[:300], body=c.body[:300]) for c in claims)
    finding = replace(bounded(finding), remarks=remarks, claims=claims)
    return replace(finding, proof=finding.proof and brief_proof(finding.proof))


async def _settle_threads(
    host: Host,
    pull: PullRequest,
    report: Report,
    record: PostedState,
    memory: SummaryState,
    language: str,
    emit: Emit,
) -> None:
    """Close the threads of findings that are gone, and reopen those of any that came back."""
    still_open = {finding.id: finding for finding in report.findings if standing(finding)}
    dismissed = {finding.id for finding in report.findings}
    dismissed |= {each.lesson.id for each in memory.dismissals if not each.undone}
    closing = [
        t for id, t in record.threads.items() if id not in still_open and t.outcome == "open"
    ]
    opening = [t for id, t in record.threads.items() if id in still_open and t.outcome != "open"]
    for threads, resolved in ((closing, True), (opening, False)):
        if ids := [thread.comment.thread for thread in threads if thread.comment.thread]:
            with _optional("Threads could not be resolved", emit):
                await host.resolve(pull, ids, resolved)
    with _optional("Earlier comments could not be updated", emit):
        for thread in closing:
            outcome: Outcome = "dismissed" if thread.finding.id in dismissed else "fixed"
            await host.edit(pull.topic, thread.comment, closed_text(thread, outcome, pull.head_sha))
        for thread in opening:
            id = thread.finding.id
            text = thread_text(still_open[id], host, language, report.memory.tracks.get(id))
            await host.edit(pull.topic, thread.comment, text)


def _headline(report: Report) -> str:
    return f"{report.verdict}: {report.reason}"


def _review_text(report: Report, pull: PullRequest, ids: Sequence[str], summary_url: str) -> str:
    """The hidden ids tell this review from any other, should we have to look for it."""
    return (
        f"<!-- codejury:review {pull.head_sha} {' '.join(ids[:100])} -->\n\n"
        f"**{STATUS_NAME}** {markdown_line(_headline(report))} [Summary]({summary_url})"
    )


@contextlib.contextmanager
def _optional(failure: str, emit: Emit) -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        emit(Notice(f"{failure}. {error}"))
