"""The commands that write code. Each ends in a pull request: no person's branch is pushed to."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from codejury.connectors.hosts.base import Issue
from codejury.delivery_service import actions as deliveries
from codejury.delivery_service.actions import DeliveryRequest
from codejury.delivery_service.repair import ticket_for
from codejury.domain.deliveries import Delivery, ScopeTurn
from codejury.domain.stewardship import headline
from codejury.domain.tickets import Ticket
from codejury.pulls import revising
from codejury.pulls.comment_command import CommentCommand
from codejury.pulls.delivery_results import result_text, run_delivery
from codejury.pulls.replies import Reply
from codejury.report.escaping import markdown_line, markdown_text
from codejury.report.outline import standing
from codejury.review.context.units import digest

_MOST_FINDINGS = 10


def is_scoping(request: CommentCommand) -> bool:
    """Whether our questions are unanswered, or our last word on the issue was to offer tickets."""
    last, replies = _last_scope(request), _replies_before(request)
    said = [reply for reply in replies if (reply.to or reply.began) and not reply.at_limit]
    return bool(last.issue) and (not last.tickets or said[-1] == last)


async def implement(request: CommentCommand) -> None:
    """Write tickets, or ask. The comment's words answer the last questions."""
    issue = await request.connection.host.issue(request.connection.topic.number)
    conversation = _last_scope(request).conversation
    if request.command.argument:
        conversation += (ScopeTurn("user", request.command.argument),)
    wanted = DeliveryRequest(text=issue.url, by=request.comment.author, conversation=conversation)
    scoped = await _carry_out(request, wanted)
    if scoped.status != "waiting":
        await request.reply(await result_text(request.connection, scoped))
        return
    # The thread holds the approval from here on, so it must not wait in the inbox too.
    deliveries.leave_to_thread(request.connection.context, scoped.id)
    kept = Reply(issue=_digest(issue), conversation=scoped.conversation)
    if scoped.questions:
        hint = "Reply with `/codejury implement` and your answers."
        text = f"Before I start:\n\n{_bullets(scoped.questions)}\n\n{hint}"
    else:
        text = _proposal(scoped)
        kept = replace(kept, tickets=scoped.tickets, assumptions=scoped.assumptions)
    await request.reply("\n\n".join([text, *map(markdown_line, scoped.notes)]), kept)


async def approve(request: CommentCommand) -> None:
    """Build exactly the tickets that the approver could see."""
    issue, kept = (
        await request.connection.host.issue(request.connection.topic.number),
        _last_scope(request),
    )
    built = [
        r.pull_request for _, r in request.replies() if r.tickets == kept.tickets and r.pull_request
    ]
    if not kept.tickets:
        await request.reply("There are no tickets to approve. `/codejury implement` writes them.")
    elif built:
        await request.reply(f"These tickets are already built: {built[0]}")
    elif kept.issue != _digest(issue):
        await request.reply("The issue has been edited since. Comment `/codejury implement` again.")
    else:
        by = request.comment.author
        wanted = DeliveryRequest(
            text=issue.url,
            by=by,
            conversation=kept.conversation,
            tickets=kept.tickets,
            assumptions=kept.assumptions,
        )
        done = await _carry_out(request, wanted)
        built_as = replace(kept, pull_request=done.pr_url) if done.pr_url else None
        await request.reply(await result_text(request.connection, done), built_as)


async def fix(request: CommentCommand) -> None:
    """Fix the named findings, or do what the words say, or else fix the blocking findings."""
    pull, words = await request.connection.pull(), request.command.argument
    still_open = [finding for finding in request.record.earlier() if standing(finding)]
    named = bool(request.findings() or re.search(r"(?i)\bF-[0-9a-f]", words))
    blocking = [finding for finding in still_open if finding.status == "blocking"]
    findings = request.open_findings() if named or words else blocking or still_open
    if not findings and (named or not words):
        await request.reply("No such finding is open. `/codejury review` looks again.")
    elif pull.from_fork:
        await request.reply("I can't build on a fork's branch. Apply the suggestions instead.")
    elif len(findings) > _MOST_FINDINGS:
        await request.reply(f"That is {len(findings)} findings. Name up to {_MOST_FINDINGS} by id.")
    elif revising.may_revise(request.connection, pull):
        await revising.revise_as_asked([request], pull, findings)
    else:
        ticket = ticket_for(findings) if findings else Ticket(key="", title=headline(words))
        about = "Fix what the review found in" if findings else "On top of"
        wanted = DeliveryRequest(
            text=f"{about} {pull.url}\n\n{words}",
            by=request.comment.author,
            base=pull.head_branch,
            tickets=(ticket,),
            fixes=tuple(findings),
        )
        await request.reply(
            await result_text(request.connection, await _carry_out(request, wanted))
        )


async def _carry_out(request: CommentCommand, wanted: DeliveryRequest) -> Delivery:
    connection = request.connection
    wanted = replace(wanted, repository=(await connection.host.project()).clone_url)
    delivery = await deliveries.submit(connection.context, wanted)
    if delivery.started:
        await request.acknowledge("I am building this, and will reply here when that has ended.")
    return await run_delivery(connection, request.runner, delivery)


def _last_scope(request: CommentCommand) -> Reply:
    return [Reply(), *(r for r in _replies_before(request) if r.issue and not r.pull_request)][-1]


def _replies_before(request: CommentCommand) -> list[Reply]:
    """Only what stood in the thread when the command was given counts."""
    return [reply for ours, reply in request.replies() if int(ours.id) < int(request.comment.id)]


def _digest(issue: Issue) -> str:
    return digest(issue.title, issue.body)


def _proposal(scoped: Delivery) -> str:
    blocks = []
    for ticket in scoped.tickets:
        title, description = markdown_line(ticket.title), markdown_text(ticket.description)
        blocks += [f"### {title}", description, _bullets(ticket.acceptance)]
    if scoped.assumptions:
        blocks += ["### Assumed", _bullets(scoped.assumptions)]
    blocks.append(
        "`/codejury approve` builds this. `/codejury implement` and your words change it."
    )
    return "\n\n".join(filter(None, blocks))


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {markdown_line(item)}" for item in items)
