"""What a push or a comment sets off, whether a CI job or a webhook heard of it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.faults import masked
from codejury.connectors.hosts.events import (
    HostEvent,
    ParsedCommand,
    has_misplaced_command,
    parse_command,
)
from codejury.connectors.hosts.markers import is_remark
from codejury.domain.errors import UserError
from codejury.domain.findings import Opinion
from codejury.domain.report import Report
from codejury.pulls import conversation, delivery_commands, revising
from codejury.pulls.comment_command import CommentCommand, Runner
from codejury.pulls.describing import describe_pull
from codejury.pulls.posting import post_skipped
from codejury.pulls.pull_requests import HostConnection, connect_to_host, review_pull, why_skipped
from codejury.pulls.state import read_posted_state
from codejury.report.outline import standing

_PLAIN = "plain words"  # in place of a verb, for a comment that is no command
HELP = {
    "pull": """\
- `/codejury review` reviews the pull request, even a draft.
- `/codejury dismiss [ID] [why]` marks a finding wrong. In its thread the id isn't needed.
- `/codejury ask QUESTION` answers with cited lines.
- `/codejury describe` adds a description and a walk-through.
- `/codejury fix [ID… or words]` fixes findings, or makes the change that you describe.

You can also reply to any of my comments in plain words.""",
    "issue": """\
- `/codejury implement [details or answers]` writes tickets for this issue, or asks what it must.
- `/codejury approve` builds those tickets and opens a pull request.""",
}


class Handled(Struct, frozen=True, kw_only=True):
    note: str = ""  # what was done in place of a review, or why nothing was
    report: Report | None = None
    head: str | None = None  # the commit that the report is about
    ignored: bool = False  # the event turned out not to concern us


async def handle_event(
    event: HostEvent,
    *,
    post: bool = True,
    opinions: tuple[Opinion, ...] = (),
    run: str | None = None,
    runner: Runner | None = None,
    **options: Any,
) -> Handled:
    """Handling an event again repeats nothing. `options` are those of `connect_to_host`.

    `run` is the id of a push's review that was queued. `runner` carries out a delivery's job,
    for a process that may not run one itself.
    """
    async with connect_to_host(event.address, **options) as connection:
        if event.is_push:
            return await _review(connection, opinions, post=post, asked=False, run=run)
        if not post:
            return Handled(note="Skipped: a command needs posting to be on.")
        record = await read_posted_state(connection.host, event.topic)
        if event.failed_commit:
            if not revising.delivery_id(await connection.pull()):
                return Handled(note="Skipped: this is not our own pull request.", ignored=True)
            note = await revising.fix_failed_ci(connection, record, event.failed_commit, runner)
            return Handled(note=note)
        if not (comment := next((c for c in record.comments if c.id == event.comment), None)):
            return Handled(note="Skipped: the comment has been deleted.", ignored=True)
        command = parse_command(comment.body) or ParsedCommand(_PLAIN, comment.body.strip())
        request = CommentCommand(
            connection, record, comment, command, await connection.host.me(), runner
        )
        if not await _is_heeded(request):
            if not (is_remark(comment) and has_misplaced_command(comment.body)):
                return Handled(note="Skipped: there is nothing to answer.", ignored=True)
            request = replace(request, command=ParsedCommand("help", ""))
        if not await connection.host.can_write(comment.author):
            return Handled(note=f"Skipped: {comment.author} has no write access.")
        if any(reply.to == comment.id for _, reply in request.replies()):
            return Handled(note="Skipped: the comment has already been answered.")
        try:
            return await _obey(request, opinions)
        except UserError as error:
            await request.complain(masked(str(error)))
            raise


async def _is_heeded(request: CommentCommand) -> bool:
    """A bot may start a review, as a workflow does. Talking to one could go on for ever."""
    connection, comment = request.connection, request.comment
    if request.command.verb != _PLAIN:
        return not comment.by_bot or request.command.verb in ("review", "describe")
    if connection.topic.kind == "pull":
        return conversation.is_for_us(comment, request, await connection.pull())
    return conversation.is_for_us(comment, request) and delivery_commands.is_scoping(request)


async def _obey(request: CommentCommand, opinions: tuple[Opinion, ...]) -> Handled:
    kind, verb = request.connection.topic.kind, request.command.verb
    if verb == _PLAIN and kind == "issue":
        if await conversation.within_limit(request):
            await delivery_commands.implement(request)
        return Handled(note="Passed the comment to the PM, unless its limit was reached.")
    if verb == _PLAIN:
        if await conversation.converse(request, await request.connection.pull()):
            return await _review(request.connection, opinions)  # for the verdict without it
        return Handled(note="Read the comment, and answered it if it needed that.")
    match kind, verb:
        case "pull", "review":
            return await _review(request.connection, opinions)
        case "pull", "dismiss":
            return await _dismiss(request, opinions)
        case "pull", "ask":
            await conversation.ask(request)
        case "pull", "describe":
            await describe_pull(request.connection, post=True)
        case "pull", "fix":
            await delivery_commands.fix(request)
        case "issue", "implement":
            await delivery_commands.implement(request)
        case "issue", "approve":
            await delivery_commands.approve(request)
        case _:
            await request.reply(f"Start a comment with one of these:\n\n{HELP[kind]}")
    return Handled(note=f"Answered /codejury {verb}.")


async def _review(
    connection: HostConnection,
    opinions: tuple[Opinion, ...],
    *,
    post: bool = True,
    asked: bool = True,
    run: str | None = None,
) -> Handled:
    pull = await connection.pull()
    if pull.state != "open" and not asked:
        return Handled(note=f"Skipped: the pull request is {pull.state}.")
    if pull.from_fork:  # nobody has looked at this code yet, and our keys are on this machine
        connection = replace(connection, flags={**connection.flags, "review.prove": False})
    async with connection.open_change(pull) as opened:
        if not asked and (reason := why_skipped(pull, opened)):
            if post:
                await post_skipped(connection.host, pull, reason, connection.emit)
            return Handled(note=reason)
        report = await review_pull(connection, pull, opened, post=post, opinions=opinions, run=run)
    return Handled(report=report, head=pull.head_sha)


async def _dismiss(request: CommentCommand, opinions: tuple[Opinion, ...]) -> Handled:
    """Every review reads the dismissals, and one of code that is already read asks no juror."""
    if not (ids := {finding.id for finding in request.findings()}):
        await request.reply("Which finding? Reply to it, or give its id: `/codejury dismiss F-…`.")
        return Handled(note="No finding was named.")
    handled = await _review(request.connection, opinions)
    findings = handled.report.findings if handled.report else ()
    if stays := ", ".join(f"`{f.id}`" for f in findings if f.id in ids and standing(f)):
        await request.reply(
            f"{stays} stays: the code around it has changed since the review that you answered. "
            "If it is still wrong, dismiss it again."
        )
    return handled
