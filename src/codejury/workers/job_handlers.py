"""What a worker does for a queued review, command or index.

Any of these may be run again from the top, on another machine. The journal and the stored
readings answer for the calls that were made, and posting repeats nothing.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, assert_never

from msgspec.structs import replace

from codejury.accounts.repositories import branch_ref, checkout
from codejury.accounts.users import own_flags
from codejury.app import knowledge
from codejury.app.context import AppContext, open_context
from codejury.app.reviewing import review_change
from codejury.connectors.hosts.base import Address
from codejury.connectors.hosts.events import HostEvent
from codejury.connectors.hosts.locating import locate_pull
from codejury.delivery_service import actions as deliveries
from codejury.delivery_service.source import clone_of
from codejury.domain.change import Change, ChangeSource, Repository
from codejury.domain.deliveries import Delivery, DeliverySource
from codejury.domain.errors import UserError
from codejury.domain.events import Event, Notice
from codejury.pulls.commands import handle_event
from codejury.pulls.pull_requests import connect_to_host, review_pull
from codejury.store.deliveries import Deliveries
from codejury.store.executors import LEASE_SECONDS, is_alive, renewing
from codejury.store.leases import Leases
from codejury.store.runs import IGNORED, Runs
from codejury.workers.jobs import (
    QueuedEvent,
    QueuedIndexing,
    QueuedReview,
    order_of,
    queue_delivery,
    subject_of,
)
from codejury.workspace.changes import Selection, between, open_change, selection_of

_POLL_SECONDS = 0.25
_DELIVERY = "delivery"  # a command's attachment: the id of the delivery that it started


class QueuedWork:
    """One job's work, in an empty folder so that no stray file counts as a repository's."""

    def __init__(self, context: AppContext, run: str, executor: str, env_file: Path | None) -> None:
        self._context, self._run, self._executor, self._env_file = context, run, executor, env_file
        self._runs = Runs(context.db)
        self._emit = self._runs.recorder(run)

    async def carry_out(self) -> None:
        match order := order_of(self._context, self._run):
            case QueuedReview(pull=str(reference)):
                await self._review_pull(order, reference)
            case QueuedReview(command=ChangeSource() as command):
                await self._repeat(order, command)
            case QueuedReview():
                await self._review(order)
            case QueuedEvent(event):
                await self._handle(event)
            case QueuedIndexing(source):
                await self._index(source)
            case _:
                assert_never(order)

    async def _review(self, request: QueuedReview) -> None:
        run = self._runs.get(self._run)
        if run.status == "done":  # its last worker died with only the job left to close
            return
        self._runs.set_status(run.id, "running")
        async with self._change(request) as change:
            await review_change(
                replace(change, label=run.title, branch=request.branch, foreign=True),
                run=run.id,
                **self._options(request),
            )

    async def _repeat(self, request: QueuedReview, command: ChangeSource) -> None:
        """A review that the command line started, in the folder that it ran in."""
        run, folder = self._runs.get(self._run), Path(command.folder)
        if run.status == "done":
            return
        self._runs.set_status(run.id, "running")
        if not await asyncio.to_thread(folder.is_dir):
            raise UserError("The folder that it ran in is not on this worker's machine.")
        async with open_change(folder, selection_of(command)) as change:
            if (change.repository and change.repository.id) != run.repository:
                raise UserError("The folder that it ran in now holds another repository.")
            if command.kind == "commits":
                change = replace(change, label=run.title, branch=request.branch)
            options = self._options(request)
            options.update(cwd=folder, trust_change=command.trust_change)
            await review_change(replace(change, foreign=command.foreign), run=run.id, **options)

    @asynccontextmanager
    async def _change(self, request: QueuedReview) -> AsyncIterator[Change]:
        context, source = self._context, request.source
        if request.patch:
            folder = await checkout(context, source) if source else context.cwd
            opening = open_change(folder, Selection(patch=request.patch.encode(errors="replace")))
        elif source and request.commits:
            clone = clone_of(context, source, self._emit)
            if not clone.origin.checkout:
                for commit in request.commits:
                    await clone.obtain(commit)
            opening = between(clone.project, *request.commits)
        else:
            assert source and request.branch
            folder = await checkout(context, source)
            names = (request.base or source.branch, request.branch)
            base, head = [await branch_ref(folder, name) for name in names]
            opening = between(Repository(source.repository, folder), base, head)
        async with opening as change:
            if source and (own := clone_of(context, source)).origin.checkout:
                change = replace(change, repository=own.project)  # whose tools run the tests
            yield change

    async def _review_pull(self, request: QueuedReview, reference: str) -> None:
        origin = request.source.origin if request.source else None
        address = locate_pull(reference, origin, self._context.settings.hosts)
        async with (
            self._alone_on(address),
            connect_to_host(address, emit=self._note, **self._options(request)) as connection,
        ):
            pull = await connection.pull()
            paths = request.command.paths if request.command else ()
            async with connection.open_change(pull, paths) as session:
                await review_pull(connection, pull, session, post=request.post, run=self._run)

    async def _handle(self, event: HostEvent) -> None:
        async with self._alone_on(event.address):
            run = self._run if event.is_push else None
            handled = await handle_event(
                event, run=run, runner=self._deliver, emit=self._note, **self._options()
            )
        if handled.note:
            self._emit(Notice(handled.note))
        if handled.ignored:
            self._runs.finish(self._run, IGNORED)
        elif not (event.is_push and handled.report):
            self._runs.finish(self._run, "skipped" if event.is_push else "done")

    def _note(self, event: Event) -> None:
        """Keeps what the host refused, and why someone was not obeyed, in the job's own log."""
        if isinstance(event, Notice):
            self._emit(event)

    async def _deliver(self, context: AppContext, delivery: Delivery) -> Delivery:
        """A command that is run again waits for the delivery that it started the first time."""
        stored = Deliveries(context.db)
        if earlier := self._runs.attachment(self._run, _DELIVERY):
            if earlier.decode() != delivery.id:  # a revision keeps its delivery's id
                deliveries.cancel(context, delivery.id)
            delivery = stored.get(earlier.decode())
        self._runs.attach(self._run, _DELIVERY, delivery.id.encode())
        if stored.is_due(delivery) and stored.executor(delivery.id) is None:
            await queue_delivery(context, delivery)
        self._emit(Notice(f"This is carried out by delivery {delivery.id}."))
        while stored.is_due(delivery):  # noqa: ASYNC110 - another machine may be the one to end it
            await asyncio.sleep(_POLL_SECONDS)
        return stored.get(delivery.id)

    async def _index(self, source: DeliverySource) -> None:
        self._runs.set_status(self._run, "running")
        folder = await checkout(self._context, source)
        context = await open_context(
            folder,
            repository=Repository(source.repository, folder),
            env_file=self._env_file,
            store=self._context.store,
        )
        indexed = await knowledge.index(context, env_file=self._env_file, emit=self._emit)
        self._runs.finish(self._run, "done", indexed)

    @asynccontextmanager
    async def _alone_on(self, address: Address) -> AsyncIterator[None]:
        """Two jobs at once on one pull request would each post what the other has not yet."""
        db, name, owner = self._context.db, subject_of(address), f"{self._run} {self._executor}"
        leases = Leases(db)
        while not leases.acquire(name, owner, LEASE_SECONDS):
            if (holder := leases.holder(name)) and not is_alive(db, holder.partition(" ")[2]):
                leases.release(name, holder)
            await asyncio.sleep(_POLL_SECONDS)
        with renewing(db, name, owner):
            self._runs.set_status(self._run, "running")
            yield

    def _options(self, request: QueuedReview | None = None) -> dict[str, Any]:
        own = self._context
        flags: dict[str, Any] = (
            {"jury.mode": request.mode, **own_flags(own, request.by)} if request else {}
        )
        if request and request.command:
            flags |= request.command.flags
        return {"cwd": own.cwd, "env_file": self._env_file, "store": own.store, "flags": flags}


async def carry_out(outer: AppContext, run: str, executor: str, env_file: Path | None) -> None:
    """Settings are read afresh for each job."""
    with tempfile.TemporaryDirectory(prefix="codejury-") as empty:
        context = await open_context(
            Path(empty), env_file=env_file, project_file=False, store=outer.store
        )
        await QueuedWork(context, run, executor, env_file).carry_out()
