"""Leaving work for workers, which may have none of this machine's files.

Each function returns as soon as the run is recorded as `queued`. `job_handlers` does the work.
"""

import asyncio
import os
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from codejury.accounts.repositories import branch_ref, find
from codejury.app.context import AppContext
from codejury.connectors.hosts.base import Address
from codejury.connectors.hosts.events import HostEvent
from codejury.connectors.hosts.locating import locate_pull
from codejury.delivery_service import actions as deliveries
from codejury.delivery_service import jobs as delivery_jobs
from codejury.delivery_service.retrying import carry_on
from codejury.delivery_service.source import clone_of
from codejury.domain.change import ChangeSource
from codejury.domain.deliveries import Delivery, DeliverySource
from codejury.domain.errors import UserError
from codejury.domain.events import Notice
from codejury.domain.masking import is_secret_file
from codejury.domain.report import Mode, Report
from codejury.store.database import sqlite_path
from codejury.store.deliveries import Deliveries
from codejury.store.jobs import Jobs
from codejury.store.runs import Run, Runs
from codejury.workspace.git import resolve_commit
from codejury.workspace.patch import read_patch

REVIEW, COMMAND, INDEX = "review", "command", "index"
# Each kind has a queue, so that long deliveries hold up no review, and a command can wait for one.
KINDS = (REVIEW, delivery_jobs.KIND, COMMAND, INDEX)
ORDER = "order"  # the run's attachment that says what was asked for
_RESUMABLE = ("failed", "cancelled")


class QueuedReview(Struct, frozen=True, kw_only=True, tag="review"):
    """One of `patch`, `branch` and `pull`. A branch needs its `source`; a patch may have one."""

    by: str
    source: DeliverySource | None = None
    patch: str | None = None
    branch: str | None = None
    base: str | None = None  # default: the source's branch
    pull: str | None = None  # its URL
    mode: Mode | None = None
    post: bool = False
    commits: tuple[str, str] | None = None  # base and branch, as a local folder had them
    pasted_by: str = ""  # of a patch; `by` is another once someone else runs it again
    title: str = ""  # in place of the one that we would give it
    command: ChangeSource | None = None  # of a review that the command line started


class QueuedEvent(Struct, frozen=True, tag="event"):
    event: HostEvent


class QueuedIndexing(Struct, frozen=True, tag="index"):
    source: DeliverySource


Order = QueuedReview | QueuedEvent | QueuedIndexing


async def queue_review(context: AppContext, request: QueuedReview) -> str:
    source = request.source
    if sum(bool(given) for given in (request.patch, request.branch, request.pull)) != 1:
        raise UserError("Give exactly one of a diff, a branch and a pull request to review.")
    if request.post and not request.pull:
        raise UserError("Only the review of a pull request can be posted.")
    if request.pull:
        address = locate_pull(
            request.pull, source.origin if source else None, context.settings.hosts
        )
        title = _title(address)
    elif request.patch:
        title = await asyncio.to_thread(_patch_title, request.patch)
    elif source:
        title = f"{request.base or source.branch}...{request.branch}"
        request = await _pinned(context, request, source)
    else:
        raise UserError("Say which repository the branch is in.")
    title = " ".join(request.title.split()) or title
    repository = source.repository if source else None
    return await asyncio.to_thread(_queue, context, REVIEW, title, request, repository)


async def queue_again(context: AppContext, run: Run, order: Order) -> str:
    """As a new run, with today's settings. A branch or a pull request is read as it is now."""
    if isinstance(order, QueuedReview):
        order = replace(order, by=context.caller, commits=None, title=run.title)
        if not order.command:
            source = order.source and find(context, order.source.repository)
            return await queue_review(context, replace(order, source=source))
    return await asyncio.to_thread(_queue, context, REVIEW, run.title, order, run.repository)


def repeatable_order(context: AppContext, run: Run) -> Order | None:
    """What a review was asked to do. One that the command line made has none."""
    with suppress(UserError):
        return order_of(context, run.id) if run.kind == REVIEW else None
    return None


def pasted_diff(context: AppContext, run: Run) -> str | None:
    """It is not masked, so only whoever pasted it gets it back."""
    order = repeatable_order(context, run)
    return (
        order.patch
        if isinstance(order, QueuedReview) and order.pasted_by == context.caller
        else None
    )


def can_resume(context: AppContext, run: Run) -> bool:
    if run.kind == delivery_jobs.KIND:
        return run.status in ("gave_up", "cancelled")
    return run.status in _RESUMABLE and Runs(context.db).attachment(run.id, ORDER) is not None


def can_cancel(context: AppContext, run: Run) -> bool:
    """A review that the command line is running can be stopped only there."""
    held = run.kind == delivery_jobs.KIND or Jobs(context.db).get(run.id) is not None
    return held and not run.finished


def forget_order(context: AppContext, run: str) -> None:
    """A review's is kept for running it again, unless it has secrets and every juror answered."""
    runs = Runs(context.db)
    order = repeatable_order(context, runs.get(run))
    if isinstance(order, QueuedReview) and order.patch and _has_secrets(context, order.patch):
        report = runs.result(run, Report)
        if report and not report.unseated and all(s.outcome == "answered" for s in report.seats):
            order = None
    if order is None:
        runs.detach(run, ORDER)


async def queue_event(context: AppContext, event: HostEvent) -> str:
    """A push takes the place of any earlier push's review that has not begun."""
    order, title = QueuedEvent(event), _title(event.address)
    if event.is_push:
        return await asyncio.to_thread(_queue_push, context, title, order)
    title = f"{'A comment' if event.comment else 'Failed CI'} on {title}"
    return await asyncio.to_thread(_queue, context, COMMAND, title, order)


def is_push_waiting(context: AppContext, event: HostEvent) -> bool:
    """Whether a push to this pull request is queued or being reviewed."""
    return bool(Jobs(context.db).about(_push_subject(event)))


async def queue_index(context: AppContext, source: DeliverySource) -> str:
    title = f"Index {source.origin or source.checkout}"
    order = QueuedIndexing(source)
    return await asyncio.to_thread(_queue, context, INDEX, title, order, source.repository)


async def queue_delivery(context: AppContext, delivery: Delivery) -> str:
    await delivery_jobs.enqueue(context, delivery)
    return delivery.id


async def cancel(context: AppContext, run: str) -> None:
    """Its worker stops within a second or so."""
    runs = Runs(context.db)
    found = runs.get(run)
    if found.kind == delivery_jobs.KIND:
        deliveries.cancel(context, found.id)
        return
    with context.db.transaction():
        if Jobs(context.db).withdraw(found.id):
            runs.finish(found.id, "cancelled")
        elif found.finished:
            raise UserError(f"Run {found.id} has ended already ({found.status}).")
        else:
            raise UserError(
                f"Run {found.id} is not being run by a worker. Stop the command that started it."
            )


async def resume(context: AppContext, run: str) -> None:
    """Queue again what failed, was cancelled, or was left by a process that died."""
    runs = Runs(context.db)
    found = runs.get(run)
    if found.kind == delivery_jobs.KIND:
        await _resume_delivery(context, Deliveries(context.db).get(found.id))
    elif found.status not in _RESUMABLE:
        raise UserError(f"Run {found.id} is {found.status}, so there is nothing to resume.")
    elif runs.attachment(found.id, ORDER) is None:
        raise UserError(f"Run {found.id} was never queued. Repeat the command that started it.")
    else:
        order = repeatable_order(context, found)
        with context.db.transaction():
            if isinstance(order, QueuedReview):  # with the host token of whoever resumes it
                _keep_order(context, found.id, replace(order, by=context.caller))
            runs.set_status(found.id, "queued")
            Jobs(context.db).add(found.id, found.kind, found.id, {})


def order_of(context: AppContext, run: str) -> Order:
    opened = context.store.vault.open(Runs(context.db).attachment(run, ORDER) or b"")
    if opened is None:
        raise UserError(
            "This worker cannot decrypt the request. Give every worker and server the same "
            "CODEJURY_SECRET_KEY, and resume the run."
        )
    order: Order = msgspec.json.decode(opened, type=Order)
    return order


def subject_of(address: Address) -> str:
    assert address.topic
    return f"{address.kind}:{address.project.lower()}:{address.topic.kind}:{address.topic.number}"


def _queue(
    context: AppContext,
    kind: str,
    title: str,
    order: Order,
    repository: str | None = None,
    subject: str | None = None,
) -> str:
    runs, run = Runs(context.db), os.urandom(6).hex()
    title = deliveries.masked(context, title)
    with context.db.transaction():
        runs.start(kind, title, repository, id=run, requester=context.caller or None)
        runs.set_status(run, "queued")
        _keep_order(context, run, order)
        Jobs(context.db).add(run, kind, run, {}, subject)
    return run


def _keep_order(context: AppContext, run: str, order: Order) -> None:
    # A pasted diff may hold secrets, and masking them would hide them from the checks.
    Runs(context.db).attach(run, ORDER, context.store.vault.seal(msgspec.json.encode(order)))


def _push_subject(event: HostEvent) -> str:
    return f"push:{subject_of(event.address)}"


def _queue_push(context: AppContext, title: str, order: QueuedEvent) -> str:
    runs, jobs = Runs(context.db), Jobs(context.db)
    subject = _push_subject(order.event)
    with context.db.transaction(lock=subject):
        earlier = [job for job in jobs.about(subject) if runs.get(job.run).status == "queued"]
        run = _queue(context, REVIEW, title, order, subject=subject)
        for job in earlier:
            if jobs.withdraw(job.id):
                runs.recorder(job.run)(Notice(f"A newer push is reviewed by run {run}."))
                runs.finish(job.run, "superseded")
    return run


async def _pinned(
    context: AppContext, request: QueuedReview, source: DeliverySource
) -> QueuedReview:
    """A folder's branches are read now, and stored where other machines may need them."""
    clone = clone_of(context, source)
    if not ((folder := clone.origin.checkout) and request.branch):
        return request
    base = await resolve_commit(folder, await branch_ref(folder, request.base or source.ref))
    head = await resolve_commit(folder, await branch_ref(folder, request.branch))
    if not sqlite_path(context.db.url):
        await clone.keep_base(base)
        await clone.keep_base(head)
    return replace(request, commits=(base, head))


async def _resume_delivery(context: AppContext, delivery: Delivery) -> None:
    if delivery.status in ("gave_up", "cancelled"):
        delivery = await carry_on(context, delivery)
    elif delivery.status != "running" or Deliveries(context.db).is_attended(delivery.id):
        raise UserError(f"Delivery {delivery.id} is {delivery.status}, and was not interrupted.")
    if delivery.status == "running":
        await queue_delivery(context, delivery)


def _title(address: Address) -> str:
    assert address.topic
    return f"{address.project}#{address.topic.number}"


def _patch_title(text: str) -> str:
    patch = read_patch(text.encode(errors="replace"))
    if not (paths := [edit.path for edit in patch.edits]):
        raise UserError("The diff changes no file. Paste the output of `git diff`.")
    subject = patch.description.strip().partition("\n")[0][:200]
    return subject or ", ".join(paths[:2]) + (f" and {len(paths) - 2} more" if paths[2:] else "")


def _has_secrets(context: AppContext, patch: str) -> bool:
    edits = read_patch(patch.encode(errors="replace")).edits
    return any(is_secret_file(e.path) for e in edits) or deliveries.masked(context, patch) != patch
