"""The commands that write code. Each ends in a pull request: nobody's branch is pushed to."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from codejury.app.deliveries import actions as deliveries
from codejury.app.deliveries.actions import Request
from codejury.app.deliveries.outcome import outcome
from codejury.app.deliveries.repair import ticket_for
from codejury.app.pulls.orders import Order, Reply
from codejury.connectors.host import Issue
from codejury.domain.deliveries import Delivery, Turn
from codejury.report.escaping import markdown_block, markdown_line, markdown_text
from codejury.report.outline import standing
from codejury.review.casefile.units import digest

_MOST_FINDINGS = 10
_DIFF_CHARS = 50_000


async def implement(order: Order) -> None:
    """Write tickets, or ask. What follows the command answers the last questions."""
    issue = await order.desk.host.issue(order.desk.topic.number)
    conversation = _last_scope(order).conversation
    if order.command.argument:
        conversation += (Turn("user", order.command.argument),)
    request = Request(text=issue.url, by=order.comment.author, conversation=conversation)
    scoped = await _carry_out(order, request)
    if scoped.status != "waiting":
        await order.reply(_result(order, scoped))
        return
    # The thread holds the approval from here on, so it must not wait in the inbox too.
    deliveries.cancel(order.desk.context, scoped.id)
    kept = Reply(issue=_digest(issue), conversation=scoped.conversation)
    if scoped.questions:
        hint = "Reply with `/codejury implement` and your answers."
        await order.reply(f"Before I start:\n\n{_bullets(scoped.questions)}\n\n{hint}", kept)
    else:
        await order.reply(_proposal(scoped), replace(kept, tickets=scoped.tickets))


async def approve(order: Order) -> None:
    """Build exactly the tickets that the approver could see."""
    issue, kept = await order.desk.host.issue(order.desk.topic.number), _last_scope(order)
    built = [
        r.pull_request for _, r in order.replies() if r.tickets == kept.tickets and r.pull_request
    ]
    if not kept.tickets:
        await order.reply("There are no tickets to approve. `/codejury implement` writes them.")
    elif built:
        await order.reply(f"These tickets are already built: {built[0]}")
    elif kept.issue != _digest(issue):
        await order.reply("The issue has been edited since. Comment `/codejury implement` again.")
    else:
        by = order.comment.author
        request = Request(
            text=issue.url, by=by, conversation=kept.conversation, tickets=kept.tickets
        )
        done = await _carry_out(order, request)
        built_as = replace(kept, pull_request=done.pr_url) if done.pr_url else None
        await order.reply(_result(order, done), built_as)


async def fix(order: Order) -> None:
    """Repair the named findings, or else the blocking ones, on top of the pull request's branch."""
    pull = await order.desk.pull()
    still_open = [finding for finding in order.record.memory.findings if standing(finding)]
    if (named := {f.id for f in order.findings()}) or re.search(
        r"(?i)\bF-", order.command.argument
    ):
        findings = [finding for finding in still_open if finding.id in named]
    else:
        findings = [finding for finding in still_open if finding.status == "blocking"] or still_open
    if not findings:
        await order.reply("No such finding is open. `/codejury review` looks again.")
    elif pull.from_fork:
        await order.reply("I can't build on a fork's branch. Apply the suggestions instead.")
    elif len(findings) > _MOST_FINDINGS:
        await order.reply(f"That is {len(findings)} findings. Name up to {_MOST_FINDINGS} by id.")
    else:
        ticket = ticket_for(findings)
        text = f"Repair what the review of {pull.url} found. {order.command.argument}"
        by, base = order.comment.author, pull.head_branch
        done = await _carry_out(order, Request(text=text, by=by, base=base, tickets=(ticket,)))
        await order.reply(_result(order, done))


async def _carry_out(order: Order, request: Request) -> Delivery:
    desk = order.desk
    request = replace(request, repository=(await desk.host.project()).clone_url)
    delivery = await deliveries.submit(desk.context, request)
    if order.runner:
        return await order.runner(desk.context, delivery)
    from codejury.app.deliveries.jobs import run_here  # loads the workflow engine

    return (await run_here(desk.context, [delivery], desk.emit, desk.env_file))[0]


def _last_scope(order: Order) -> Reply:
    """Only what stood in the thread when the command was given counts."""
    before = (r for c, r in order.replies() if r.issue and int(c.id) < int(order.comment.id))
    return [Reply(), *(reply for reply in before if not reply.pull_request)][-1]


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


def _result(order: Order, delivery: Delivery) -> str:
    if delivery.pr_url:
        return f"Built and reviewed: {delivery.pr_url}"
    if delivery.status == "dry_run":
        news = "This passed review. Nothing was pushed, as `DEMO_MODE` is on."
    else:
        news = f"I stopped without a pull request. {markdown_text(delivery.message)}"
    diff = outcome(order.desk.context, delivery).diff
    if not diff or len(diff) > _DIFF_CHARS:
        return news
    patch = markdown_block(diff, "diff")
    return f"{news}\n\n<details><summary>The patch</summary>\n\n{patch}\n\n</details>"


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {markdown_line(item)}" for item in items)
