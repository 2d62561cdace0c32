"""What a push or a comment sets off, whether a CI job or a webhook heard of it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.assist.describing import describe_pull
from codejury.app.assist.questions import answer_markdown, ask_about
from codejury.app.faults import masked
from codejury.app.pulls import building
from codejury.app.pulls.orders import Order, Runner
from codejury.app.pulls.pull_requests import Desk, open_desk, review_pull, why_skipped
from codejury.app.pulls.record import read_record
from codejury.connectors.host_events import HostEvent, parse_command
from codejury.domain.errors import UserError
from codejury.domain.report import Report
from codejury.report.outline import standing
from codejury.review.court import Extras
from codejury.review.engine import NO_EXTRAS

HELP = {
    "pull": """\
- `/codejury review` reviews the pull request, even a draft.
- `/codejury dismiss [ID] [why]` marks a finding wrong. In its thread the id isn't needed.
- `/codejury ask QUESTION` answers with cited lines.
- `/codejury describe` adds a description and a walk-through.
- `/codejury fix [ID…]` repairs findings.""",
    "issue": """\
- `/codejury implement [details or answers]` writes tickets for this issue, or asks what it must.
- `/codejury approve` builds those tickets and opens a pull request.""",
}


class Handled(Struct, frozen=True, kw_only=True):
    note: str = ""  # what was done in place of a review, or why nothing was
    report: Report | None = None
    head: str | None = None  # the commit that the report is about


async def handle_event(
    event: HostEvent,
    *,
    post: bool = True,
    extras: Extras = NO_EXTRAS,
    run: str | None = None,
    runner: Runner | None = None,
    **options: Any,
) -> Handled:
    """Handling an event again repeats nothing. `options` are those of `open_desk`.

    `run` is the id of a push's review that was queued. `runner` carries out a delivery's job,
    for a process that may not run one itself.
    """
    async with open_desk(event.address, **options) as desk:
        if event.comment is None:
            return await _review(desk, extras, post=post, asked=False, run=run)
        if not post:
            return Handled(note="Skipped: a command needs posting to be on.")
        record = await read_record(desk.host, event.topic)
        comment = next((c for c in record.comments if c.id == event.comment), None)
        if not comment or not (command := parse_command(comment.body)):
            return Handled(note="Skipped: the command has been deleted or edited away.")
        if not await desk.host.can_write(comment.author):
            return Handled(note=f"Skipped: {comment.author} has no write access.")
        order = Order(desk, record, comment, command, await desk.host.me(), runner)
        if any(reply.to == comment.id for _, reply in order.replies()):
            return Handled(note="Skipped: the command has already been answered.")
        try:
            return await _obey(order, extras)
        except UserError as error:
            await order.complain(masked(str(error)))
            raise


async def _obey(order: Order, extras: Extras) -> Handled:
    kind, verb = order.desk.topic.kind, order.command.verb
    match kind, verb:
        case "pull", "review":
            return await _review(order.desk, extras)
        case "pull", "dismiss":
            return await _dismiss(order, extras)
        case "pull", "ask":
            await _ask(order)
        case "pull", "describe":
            await describe_pull(order.desk, post=True)
        case "pull", "fix":
            await building.fix(order)
        case "issue", "implement":
            await building.implement(order)
        case "issue", "approve":
            await building.approve(order)
        case _:
            await order.reply(HELP[kind])
    return Handled(note=f"Answered /codejury {verb}.")


async def _review(
    desk: Desk, extras: Extras, *, post: bool = True, asked: bool = True, run: str | None = None
) -> Handled:
    pull = await desk.pull()
    if pull.state != "open" and not asked:
        return Handled(note=f"Skipped: the pull request is {pull.state}.")
    if pull.from_fork:  # nobody has looked at this code yet, and our keys are on this machine
        desk = replace(desk, flags={**desk.flags, "review.prove": False})
    async with desk.session(pull) as session:
        if not asked and (reason := why_skipped(pull, session)):
            return Handled(note=reason)
        report = await review_pull(desk, pull, session, post=post, extras=extras, run=run)
    return Handled(report=report, head=pull.head_sha)


async def _dismiss(order: Order, extras: Extras) -> Handled:
    """Every review reads the dismissals, and one of code that is already read asks no juror."""
    if not (ids := {finding.id for finding in order.findings()}):
        await order.reply("Which finding? Reply to it, or give its id: `/codejury dismiss F-…`.")
        return Handled(note="No finding was named.")
    handled = await _review(order.desk, extras)
    findings = handled.report.findings if handled.report else ()
    if stays := ", ".join(f"`{f.id}`" for f in findings if f.id in ids and standing(f)):
        await order.reply(
            f"{stays} stays: a dismissal never hides a finding that a test proved, or a secret. "
            "If it is no secret, waive it with a comment on its line."
        )
    return handled


async def _ask(order: Order) -> None:
    desk, comment, question = order.desk, order.comment, order.command.argument
    if not question:
        await order.reply("Ask what? Write `/codejury ask` and then the question.")
        return
    if comment.path:
        question += f"\n\nThis is asked at {comment.path}:{comment.line or ''}."
    for finding in order.findings()[:3]:
        question += f"\nIt concerns this finding: {finding.title}. {finding.body}"
    async with desk.session(await desk.pull()) as session:
        await order.reply(answer_markdown(await ask_about(session, question, desk.emit)))
