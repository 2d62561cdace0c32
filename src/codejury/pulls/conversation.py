"""Answering what people with write access say in plain words: questions, objections, requests."""

import contextlib
from collections.abc import AsyncIterator

from msgspec.structs import replace

from codejury.app.reviewing import ChangeUnderReview
from codejury.assist.questions import MAX_QUESTION, CitedAnswer, answer_markdown, ask_about
from codejury.connectors.hosts.base import Comment, PullRequest
from codejury.connectors.hosts.events import ParsedCommand, parse_command
from codejury.connectors.hosts.markers import is_remark
from codejury.connectors.hosts.writers import by_writers
from codejury.domain.plurals import counted
from codejury.pulls import revising
from codejury.pulls.comment_command import CommentCommand
from codejury.pulls.objections import settle_objection
from codejury.pulls.replies import Reply
from codejury.pulls.threads import speaks_to_us, thread_text
from codejury.review.context.listing import clipped

_NOT_OUR_BRANCH = (
    "I change only my own pull requests. `/codejury fix`, with your words after it, builds this "
    "as a pull request against your branch."
)


def is_for_us(comment: Comment, request: CommentCommand, pull: PullRequest | None = None) -> bool:
    """With no `pull`, it is on an issue."""
    if not is_remark(comment):
        return False
    ours = pull is not None and revising.may_revise(request.connection, pull)
    return ours or speaks_to_us(comment, request.record.comments, request.me)


async def converse(request: CommentCommand, pull: PullRequest) -> bool:
    """A review's comments are taken together, so that it causes one revision.

    Returns whether a finding was withdrawn.
    """
    if not await within_limit(request, pull):
        return False
    withdrew, changes = False, []
    async with _opened(request, pull) as opened:
        for turn in _batch(request, pull):
            answer = await _ask(turn, opened, triage=True)
            if answer.intent == "objection" and turn.open_findings():
                withdrew |= await settle_objection(turn, opened)
            elif answer.intent == "change" and revising.may_revise(request.connection, pull):
                changes.append(turn)
            elif answer.intent == "change" and not revising.delivery_id(pull):
                await turn.reply(_NOT_OUR_BRANCH)
            elif answer.intent in ("question", "objection"):
                await turn.reply(answer_markdown(answer))
    if changes:
        await revising.revise_as_asked(changes, pull)
    return withdrew


async def ask(request: CommentCommand) -> None:
    if not request.command.argument:
        await request.reply("Ask what? Write `/codejury ask` and then the question.")
    elif await within_limit(request, pull := await request.connection.pull()):
        async with _opened(request, pull) as opened:
            await request.reply(answer_markdown(await _ask(request, opened, triage=False)))


async def within_limit(request: CommentCommand, pull: PullRequest | None = None) -> bool:
    """Counts what was said to us, since reading a comment costs even when it needs no reply."""
    comments, host = request.record.comments, request.connection.host
    limit = request.connection.context.settings.conversation.max_replies
    said = [
        comment
        for comment in comments[: comments.index(request.comment)]
        if is_for_us(comment, request, pull) or _asks(comment)
    ]
    if len(said) >= limit:
        said = await by_writers(host, said)
    if len(said) < limit:
        return True
    told = not limit or any(reply.at_limit for _, reply in request.replies())
    if _asks(request.comment) or not told:  # a command is never met with silence
        commands = "review`, `dismiss` and `fix" if pull else "implement` and `approve"
        await request.reply(
            f"`conversation.maxReplies` lets me read {counted(limit, 'comment')} here. "
            f"I will answer no more, but `/codejury {commands}` still work.",
            Reply(at_limit=True),
        )
    return False


def _asks(comment: Comment) -> bool:
    return bool((command := parse_command(comment.body)) and command.verb == "ask")


def _batch(request: CommentCommand, pull: PullRequest) -> list[CommentCommand]:
    first, answered = request.comment, {reply.to for _, reply in request.replies()}
    together = [
        replace(request, comment=comment, command=ParsedCommand("reply", comment.body.strip()))
        for comment in request.record.comments
        if first.review and (comment.review, comment.author) == (first.review, first.author)
        if comment.id not in answered and is_for_us(comment, request, pull)
    ]
    return together[: request.connection.context.settings.conversation.max_replies] or [request]


@contextlib.asynccontextmanager
async def _opened(request: CommentCommand, pull: PullRequest) -> AsyncIterator[ChangeUnderReview]:
    """Under a reply's own spend ceiling. A fork's code is never run."""
    async with request.connection.open_change(pull) as opened:
        settings = opened.context.settings
        review = replace(
            settings.review,
            max_cost=min(settings.review.max_cost, settings.conversation.reply_cost),
            prove=settings.review.prove and not pull.from_fork,
        )
        yield replace(
            opened, context=replace(opened.context, settings=replace(settings, review=review))
        )


async def _ask(request: CommentCommand, opened: ChangeUnderReview, *, triage: bool) -> CitedAnswer:
    comment, words = request.comment, request.command.argument
    question = clipped(words, MAX_QUESTION // 2)
    if comment.path:
        question += f"\n\nThis is asked at {comment.path}:{comment.line or ''}."
    for finding in request.findings()[:3]:
        question += clipped(f"\nIt concerns this finding: {finding.title}. {finding.body}", 1000)
    thread = await thread_text(request)
    return await ask_about(opened, question, request.connection.emit, thread=thread, triage=triage)
