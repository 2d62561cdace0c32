"""Review a pull request, and keep what is posted on it in step."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext, Store, open_context
from codejury.app.reviewing import (
    ChangeUnderReview,
    open_for_review,
)
from codejury.connectors.hosts.base import Address, Host, PullRequest, Topic
from codejury.connectors.hosts.locating import locate_pull, open_host
from codejury.connectors.http import ServiceError
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Notice, ignore
from codejury.domain.findings import Opinion
from codejury.domain.report import Forecast, Report
from codejury.pulls.dismissals import dismissals, retracted
from codejury.pulls.fetching import origin_of, pull_change
from codejury.pulls.posting import Overtaken, post_skipped, publish
from codejury.pulls.state import Dismissal, PostedState, read_posted_state
from codejury.review import engine
from codejury.review.context.listing import clipped
from codejury.review.request import ReviewRequest, RunOptions
from codejury.store.audit import AuditLog
from codejury.store.feedback import FeedbackStore

LINKED_ISSUES = 2
ISSUE_BYTES = 4000


class PostingFailed(UserError):
    """The review was made, and all or part of it could not be published."""

    def __init__(self, report: Report, head: str, cause: ServiceError) -> None:
        super().__init__(f"The review was not fully posted; a rerun adds what is missing. {cause}")
        self.report = report
        self.head = head
        self.status = cause.status


class HostConnection(Struct, frozen=True, kw_only=True):
    """A connected host, with the user's own settings: no repository's file has been read yet."""

    host: Host
    topic: Topic
    context: AppContext
    emit: Emit
    flags: Mapping[str, Any]
    env_file: Path | None
    trust_change: bool

    async def pull(self) -> PullRequest:
        return await self.host.pull(self.topic.number)

    @contextlib.asynccontextmanager
    async def open_change(
        self, pull: PullRequest, paths: tuple[str, ...] = ()
    ) -> AsyncIterator[ChangeUnderReview]:
        async with (
            pull_change(self.host, pull, self.context, self.emit, paths) as change,
            open_for_review(
                change,
                cwd=self.context.cwd,
                flags=self.flags,
                trust_change=self.trust_change,
                env_file=self.env_file,
                store=self.context.store,
            ) as opened,
        ):
            yield opened


@contextlib.asynccontextmanager
async def connect_to_host(
    reference: str | Address,
    *,
    cwd: Path,
    flags: Mapping[str, Any] = {},
    trust_change: bool = False,
    env_file: Path | None = None,
    store: Store | None = None,
    emit: Emit = ignore,
) -> AsyncIterator[HostConnection]:
    """`reference` is a pull request's URL or number. A caller's own `store` stays open."""
    context = await open_context(
        cwd, flags=flags, env_file=env_file, store=store, project_file=False
    )
    with contextlib.nullcontext() if store else context:
        hosts = context.settings.hosts
        if isinstance(reference, str):
            reference = locate_pull(reference, await origin_of(context.repository), hosts)
        assert reference.topic
        async with open_host(reference, hosts, context.env, emit) as host:
            yield HostConnection(
                host=host,
                topic=reference.topic,
                context=context,
                emit=emit,
                flags=flags,
                env_file=env_file,
                trust_change=trust_change,
            )


async def review_pull_request(
    reference: str,
    *,
    post: bool = False,
    opinions: tuple[Opinion, ...] = (),
    paths: tuple[str, ...] = (),
    run: str | None = None,
    **options: Any,
) -> Report:
    """`options` are those of `connect_to_host`. `PostingFailed` carries the report."""
    if post and paths:
        raise UserError("--post gives a verdict on the whole pull request. Leave out --path.")
    async with connect_to_host(reference, **options) as connection:
        pull = await connection.pull()
        async with connection.open_change(pull, paths) as opened:
            if post and (reason := why_skipped(pull, opened)):
                await post_skipped(connection.host, pull, reason, connection.emit)
                label, language = opened.change.label, opened.context.settings.language
                return Report(
                    run="", verdict="NEEDS_HUMAN", reason=reason, change=label, language=language
                )
            return await review_pull(
                connection, pull, opened, post=post, opinions=opinions, run=run
            )


async def forecast_pull_request(
    reference: str,
    *,
    opinions: tuple[Opinion, ...] = (),
    paths: tuple[str, ...] = (),
    **options: Any,
) -> Forecast:
    async with connect_to_host(reference, **options) as connection:
        pull = await connection.pull()
        async with connection.open_change(pull, paths) as opened:
            record = await _record(connection.host, pull, required=False)
            background = "\n\n".join(await _linked_issues(connection.host, pull))
            change = replace(opened.change, background=background)
            request = ReviewRequest(change, opinions, record.previous_review())
            return await engine.forecast(request, opened.environment())


def why_skipped(pull: PullRequest, opened: ChangeUnderReview) -> str | None:
    """Why nothing is posted here unless someone comments `/codejury review`."""
    hosts = opened.context.settings.hosts
    if pull.draft and not hosts.review_drafts:
        return "Skipped: this is a draft. Set hosts.review_drafts to post on drafts."
    if pull.by_bot and not hosts.review_bots:
        return "Skipped: a bot opened this. Set hosts.review_bots to post on bots' pull requests."
    return None


async def review_pull(
    connection: HostConnection,
    pull: PullRequest,
    opened: ChangeUnderReview,
    *,
    post: bool,
    opinions: tuple[Opinion, ...] = (),
    run: str | None = None,
) -> Report:
    host, emit = connection.host, connection.emit
    record, issues = await asyncio.gather(
        _record(host, pull, required=post), _linked_issues(host, pull)
    )
    dismissed = await dismissals(host, pull.topic, record, opened.change, emit)
    _record_feedback(dismissed, opened)
    previous = replace(record.previous_review(), retracted=retracted(dismissed))
    source = opened.change.source and replace(opened.change.source, post=post)
    change = replace(opened.change, background="\n\n".join(issues), source=source)
    request = ReviewRequest(change, opinions, previous)

    async def post_it(report: Report) -> None:
        settings = opened.context.settings
        try:
            url = await publish(
                host, pull, opened.change, report, previous.findings, dismissed, settings, emit
            )
        except ServiceError as error:
            if isinstance(error, Overtaken) and not run:  # a queued run is its worker's to repeat
                raise
            raise PostingFailed(report, pull.head_sha, error) from None
        emit(Notice(f"The review is at {url}"))

    options = RunOptions(id=run, queued=run is not None, publish=post_it if post else None)
    try:
        # A queued review's listener writes to the same run's log, which the engine does itself.
        return await engine.review(request, opened.environment(ignore if run else emit), options)
    except Overtaken as error:
        emit(Notice(f"{error} Reviewing again, to take them into account."))
        return await review_pull(connection, pull, opened, post=post, opinions=opinions)


async def _record(host: Host, pull: PullRequest, *, required: bool) -> PostedState:
    """GitLab shows a public request to anyone, but its comments only to those with a token."""
    try:
        return await read_posted_state(host, pull.topic)
    except ServiceError as error:
        if required or error.status not in (401, 403, 404):
            raise
        return PostedState()


async def _linked_issues(host: Host, pull: PullRequest) -> list[str]:
    """Those that the pull request says it closes come before any that it only mentions."""
    own_page = rf"https?://\S+/{re.escape(host.address.project)}/(?:-/)?issues/"
    mention = (
        rf"(?i)(\b(?:clos|fix|resolv|implement)\w*:? +)?(?:(?<![\w&/])#|{own_page})(\d{{1,9}})\b"
    )
    mentions = re.findall(mention, f"{pull.title}\n{pull.body}")
    numbers = dict.fromkeys(int(n) for _, n in sorted(mentions, key=lambda m: not m[0]))
    texts = []
    for number in list(numbers)[:LINKED_ISSUES]:
        with contextlib.suppress(ServiceError):  # not every number is an issue
            issue = await host.issue(number)
            texts.append(
                clipped(f"Linked issue #{number}: {issue.title}\n{issue.body}", ISSUE_BYTES)
            )
    return texts


def _record_feedback(dismissed: Sequence[Dismissal], opened: ChangeUnderReview) -> None:
    """As feedback, a dismissal quiets the finding here and teaches the jurors of later reviews."""
    repository = opened.change.repository
    db, where = opened.context.db, repository.id if repository else None
    feedback = FeedbackStore(db, where)
    pull = opened.change.label
    known = {mark.lesson.id: mark.lesson for mark in feedback.marks() if mark.wrong}
    in_force = {each.lesson.id: each.lesson for each in dismissed if not each.undone}
    undone = [each.lesson for each in dismissed if each.undone]
    for id, lesson in known.items():
        # The summary need not know of it: a review may have seen it and posted nothing.
        if (lesson.pull == pull and id not in in_force) or replace(lesson, pull="") in undone:
            feedback.unmark(id)
    for id, lesson in in_force.items():
        if id not in known or lesson != replace(known[id], pull=""):
            said = f"Dismissed on {pull}: {lesson.title}\n{lesson.reason}".strip()
            with db.transaction():
                feedback.mark(replace(lesson, pull=pull), wrong=True)
                AuditLog(db).add(lesson.by, "overrule", id, said, where)
