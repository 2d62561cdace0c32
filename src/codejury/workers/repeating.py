"""Running a review again, whoever started it and however, or saying why that cannot be."""

import os
from pathlib import Path

from codejury.accounts import repositories
from codejury.app.context import AppContext
from codejury.connectors.hosts.locating import locate_pull
from codejury.domain.change import ChangeSource
from codejury.domain.errors import UserError
from codejury.review.record import kept_source
from codejury.store.accounts import User
from codejury.store.runs import Run, Runs
from codejury.workers.jobs import (
    REVIEW,
    Order,
    QueuedReview,
    queue_again,
    repeatable_order,
    resume,
)


async def review_again(context: AppContext, user: User, run: Run) -> str:
    return await queue_again(context, run, _order(context, user, run))


async def resume_as(context: AppContext, user: User, run: Run) -> None:
    """Resuming a review reads as much as repeating it does, and so takes the same rights."""
    if repeatable_order(context, run):
        _order(context, user, run)
    await resume(context, run.id)


def obstacle(context: AppContext, user: User, run: Run) -> str | None:
    """Why this user cannot run this review again."""
    try:
        _order(context, user, run)
    except UserError as error:
        return str(error)
    return None


def command_of(context: AppContext, run: Run) -> ChangeSource | None:
    """What the command line was asked to review, in this run or the one that it repeats."""
    order = repeatable_order(context, run)
    if isinstance(order, QueuedReview):
        return order.command
    return kept_source(Runs(context.db), run.id)


def check_folder(context: AppContext, user: User, run: Run, command: ChangeSource) -> None:
    """A folder may hold more than its owner has shared, such as commits made since the review."""
    if not os.path.isdir(command.folder):
        raise UserError("The folder that it ran in is gone, or is on another machine.")
    if user.may("admin"):
        return
    if command.kind != "commits":
        raise UserError("It read files that are not committed, which only an admin can read again.")
    source = next((s for s in repositories.added(context) if s.repository == run.repository), None)
    if source is None:
        raise UserError("Its repository has not been added, so only an admin can read it again.")
    folder = Path(command.folder).resolve()
    is_shared = source.checkout and folder.is_relative_to(Path(source.checkout).resolve())
    if command.follows_branch and not is_shared:
        raise UserError(
            "Its folder has not been added, so only an admin can read its branch again."
        )


def _order(context: AppContext, user: User, run: Run) -> Order:
    if run.kind != REVIEW or run.parent:
        raise UserError("Only a review that stands by itself can be run again.")
    order = repeatable_order(context, run) or _of_command(context, run)
    if not isinstance(order, QueuedReview):
        return order
    if order.pull:
        origin = order.source.origin if order.source else None
        address = locate_pull(order.pull, origin, context.settings.hosts)
        repositories.of_address(context, user, address)
    elif order.command:
        check_folder(context, user, run, order.command)
        if order.command.kind == "patch" and not os.path.isfile(str(order.command.name)):
            raise UserError("The patch's file is gone.")
    if order.source:
        repositories.find(context, order.source.repository)
    return order


def _of_command(context: AppContext, run: Run) -> QueuedReview:
    if (command := command_of(context, run)) is None:
        raise UserError("What it reviewed was not kept.")
    if command.kind == "patch" and not command.name:
        raise UserError("Its patch came from standard input or an agent, and was not kept.")
    if command.with_results:
        raise UserError("Its verdict rests on SARIF or JUnit files, which were not kept.")
    pull = command.name if command.kind == "pull" else None
    return QueuedReview(by="", command=command, pull=pull, post=command.post, branch=run.branch)
