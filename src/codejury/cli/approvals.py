"""`codejury approve`, `deny` and `tickets`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from codejury.approvals.decisions import ApprovalAnswer, decide
from codejury.cli.delivery_console import open_console
from codejury.cli.output import new_page, print_page
from codejury.cli.progress import live_progress
from codejury.cli.recording import user_name
from codejury.cli.shell import env_file_option, format_option, show
from codejury.delivery_service.tickets import board, edit_ticket
from codejury.domain.stewardship import Item
from codejury.steward.pulls import awaiting_merge
from codejury.store.approvals import Approvals
from codejury.store.deliveries import Deliveries


@click.command()
@click.argument("id", required=False)
@format_option
@env_file_option
def approve(id: str | None, format: str, env_file: Path | None) -> None:
    """Approve a request, a delivery or one ticket. With no ID, list what is waiting."""
    if id:
        _answer(id, True, "", format, env_file)
        return
    with open_console(format, env_file) as console:
        waiting = Approvals(console.context.db).list()
        asking = [d for d in Deliveries(console.context.db).list(status="waiting") if d.only_asks]
        opened = awaiting_merge(console.context.db)
    lines = [f"{a.id}  {a.kind}  {a.subject}  {a.title}" for a in waiting]
    for delivery in asking:
        lines.append(f"{delivery.id}  questions  {delivery.title}: {' '.join(delivery.questions)}")
        lines.append(f'  `codejury revise {delivery.id} "ANSWER"` answers them.')
    lines += [f"{d.id}  pull request  {d.title}: merge or close {d.pr_url}" for d in opened]
    pulls = [{"run": d.id, "title": d.title, "url": d.pr_url} for d in opened]
    questions = [{"run": d.id, "title": d.title, "questions": d.questions} for d in asking]
    text = "\n".join(lines) or "Nothing waits for approval."
    show({"approvals": waiting, "questions": questions, "pull_requests": pulls}, format, text)


@click.command()
@click.argument("id")
@click.option("--reason", default="", help="A note to store with your answer.")
@format_option
@env_file_option
def deny(id: str, reason: str, format: str, env_file: Path | None) -> None:
    """Decline a request, a delivery or one ticket."""
    _answer(id, False, reason, format, env_file)


@click.command()
@click.argument("key", required=False)
@click.option("--title", help="A new title.")
@click.option("--description", help="A new description.")
@click.option("--criterion", multiple=True, help="Repeat it to replace all the criteria.")
@format_option
@env_file_option
def tickets(
    key: str | None,
    title: str | None,
    description: str | None,
    criterion: tuple[str, ...],
    format: str,
    env_file: Path | None,
) -> None:
    """List this repository's tickets, or show or edit one. An edit withdraws its approval."""
    if not key and (title or description or criterion):
        raise click.UsageError("Name the ticket to edit, such as TASK-101.")
    with open_console(format, env_file) as console:
        if key:
            changes: dict[str, Any] = {"title": title, "description": description}
            console.report(
                [edit_ticket(console.context, key, acceptance=criterion or None, **changes)]
            )
            return
        cards = board(console.context, console.context.repository_id)
    if format == "json" or not cards:
        show({"tickets": cards}, format, "No tickets yet. `codejury scope REQUEST` writes some.")
        return
    page = new_page()
    rows = [(c.ticket.key, c.lane.replace("_", " "), c.delivery, c.ticket.title) for c in cards]
    page.table(("Ticket", "Lane", "Delivery", "Title"), rows, left=4)
    print_page(page)


def _answer(id: str, approve: bool, note: str, format: str, env_file: Path | None) -> None:
    with open_console(format, env_file) as console:
        with live_progress() as emit:
            answer = ApprovalAnswer(approve=approve, by=user_name(), note=note, emit=emit)
            decided = asyncio.run(decide(console.context, id, answer))
        if isinstance(decided, Item):
            from codejury.cli import steward

            steward.run_to_end(decided, format, env_file)
        else:
            console.run_to_end(decided)
