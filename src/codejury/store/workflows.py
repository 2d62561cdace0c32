"""The workflow engine, DBOS: it keeps each step's result, and queues work for other processes.

Importing this module takes half a second, so import it only where a workflow is run.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

import msgspec
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetWorkflowID
from dbos import error as engine_errors
from msgspec import Struct

from codejury.store.database import Database, sqlite_path

T = TypeVar("T")
Handler = Callable[[Any], Awaitable[None]]  # given a workflow's argument, as plain JSON values

# A workflow belongs to the version that began it. Raise this only when steps change their order.
VERSION = 1
_APPLICATION = "codejury"
_POLL_SECONDS = 0.1
_QUEUE_POLL_SECONDS = 0.5  # a worker also looks whenever it queues or ends a job
_UNFINISHED = ("ENQUEUED", "PENDING")


class Workflow(Struct, frozen=True):
    version: int
    ended: bool
    holder: str | None  # the executor that runs it, or that alone may

    @property
    def outdated(self) -> bool:
        return self.version < VERSION

    @property
    def resumable(self) -> bool:
        """Whether its kept steps can be used. If not, it starts again from our own records."""
        return not self.ended and self.version == VERSION


class Engine:
    """The one engine of a process. `launch` makes it. Each kind of job has a queue of its name."""

    def __init__(self, executor: str, handlers: Mapping[str, Handler]) -> None:
        self.executor = executor
        self._kinds = list(handlers)
        self._running: set[asyncio.Task[Any]] = set()
        self._awaited: dict[str, Exception | None] = {}

        @DBOS.workflow(name="job")
        async def job(kind: str, argument: Any) -> None:
            task = asyncio.current_task()
            assert task is not None
            self._running.add(task)
            task.add_done_callback(lambda _: self._make_room(task, kind))
            try:
                await handlers[kind](argument)
            except Exception as error:
                if DBOS.workflow_id in self._awaited:
                    self._awaited[DBOS.workflow_id] = error
                raise

        self._job = job

    async def run(self, kind: str, id: str, argument: object) -> None:
        """Run a workflow here to its end, taking it over if it was begun or queued before."""
        self._awaited[id] = None
        try:
            earlier = (await asyncio.to_thread(self.workflows, [id])).get(id)
            if earlier and earlier.resumable:
                await self._take_over(id)
                return
            if earlier:
                await DBOS.delete_workflow_async(id)
            with SetWorkflowID(id):
                handle = await DBOS.start_workflow_async(self._job, kind, argument)
            await handle.get_result()
        except Exception as stored:
            raise self._awaited[id] or stored from None  # what the engine stores has lost its type
        finally:
            del self._awaited[id]

    async def offer(self, slots: int) -> None:
        """Let every worker run this many queued workflows of each kind at once."""
        for kind in self._kinds:
            await DBOS.register_queue_async(
                kind,
                worker_concurrency=slots,
                polling_interval_sec=_QUEUE_POLL_SECONDS,
                on_conflict="always_update",
            )

    def enqueue(self, kind: str, id: str, argument: object, *, afresh: bool = False) -> None:
        """Safe to repeat. `afresh` first forgets an earlier workflow with that id."""
        if afresh:
            DBOS.delete_workflow(id)
        with SetWorkflowID(id):
            DBOS.enqueue_workflow(kind, self._job, kind, argument)
        DBOS.wake_queue(kind)

    def requeue(self, kind: str, id: str) -> None:
        """Hand a dead executor's workflow to the workers. It keeps its steps and its place."""
        DBOS.resume_workflow(id, queue_name=kind)
        DBOS.wake_queue(kind)

    def workflows(self, ids: list[str]) -> dict[str, Workflow]:
        found = {}
        for each in DBOS.list_workflows(workflow_ids=ids, load_input=False, load_output=False):
            private = None if each.queue_name in self._kinds else each.queue_name
            holder = each.executor_id if each.status == "PENDING" else private
            ended = each.status not in _UNFINISHED
            found[each.workflow_id] = Workflow(int(each.app_version or VERSION), ended, holder)
        return found

    async def drain(self, seconds: float) -> None:
        """Take no more from the queues, and give what is running some time to finish."""
        if not (self._running and seconds):
            return
        # The engine's only way to stop reading its queues is to begin shutting down.
        close = partial(DBOS.destroy, workflow_completion_timeout_sec=int(seconds) + 60)
        with ThreadPoolExecutor(1) as aside:
            closing = asyncio.get_running_loop().run_in_executor(aside, close)
            try:
                await asyncio.wait(self._running, timeout=seconds)
            finally:
                await self.stop()
                await closing

    async def stop(self) -> None:
        """Abandon what is running. It stays pending, for whoever resumes it."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _make_room(self, task: asyncio.Task[Any], kind: str) -> None:
        self._running.discard(task)
        with suppress(engine_errors.DBOSException):  # this process reads no queue, or has stopped
            DBOS.wake_queue(kind)

    async def _take_over(self, id: str) -> None:
        # The engine's own recovery uses a queue that every process reads, and another
        # foreground command could take the workflow and then exit.
        await DBOS.register_queue_async(self.executor, polling_interval_sec=_POLL_SECONDS)
        try:
            handle = await DBOS.resume_workflow_async(id, queue_name=self.executor)
            await handle.get_result(polling_interval_sec=_POLL_SECONDS)
        finally:
            await DBOS.delete_queue_async(self.executor)


@asynccontextmanager
async def launch(
    db: Database, executor: str, handlers: Mapping[str, Handler], *, slots: int = 0
) -> AsyncIterator[Engine]:
    """With `slots`, this process is a worker, and runs that many of each kind at once."""
    DBOS(
        config={
            "name": _APPLICATION,
            "system_database_url": await asyncio.to_thread(_prepared, db),
            "run_migrations": False,
            "application_version": str(VERSION),
            "executor_id": executor,
            "serializer": DBOSPortableJSONSerializer(),
            "notification_listener_polling_interval_sec": _POLL_SECONDS,
            "log_level": "CRITICAL",  # its error log would print text that we have not masked
        }
    )
    try:
        engine = Engine(executor, handlers)
        DBOS.listen_queues(list(handlers) if slots else [executor])
        DBOS.launch()
        try:
            if slots:
                await engine.offer(slots)
            yield engine
        finally:
            await engine.stop()
    finally:
        DBOS.destroy(destroy_registry=True)
        # The engine has put its own thread pool under the loop, and has now closed it.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


def current_id() -> str:
    """The id of the workflow that is calling."""
    assert DBOS.workflow_id
    return DBOS.workflow_id


def prune(db: Database, cutoff: float) -> int:
    """Forget the workflows that ended before a time, and count them."""
    client = DBOSClient(system_database_url=_prepared(db), application_name=_APPLICATION)
    before, count = datetime.fromtimestamp(cutoff, UTC).isoformat(), 0
    try:
        while old := client.list_workflows(
            completed_before=before, limit=500, load_input=False, load_output=False
        ):
            client.delete_workflows([each.workflow_id for each in old])
            count += len(old)
    finally:
        client.destroy()
    return count


async def checkpoint(name: str, work: Callable[[], Awaitable[T]], shape: type[T]) -> T:
    """Do a step of the current workflow, or recall what it gave before a crash."""

    async def plain() -> Any:
        return msgspec.json.decode(msgspec.json.encode(await work()))

    return msgspec.convert(await DBOS.run_step_async({"name": name}, plain), shape)


def _prepared(db: Database) -> str:
    """The URL of the engine's tables, which are brought up to date."""
    path = sqlite_path(db.url)
    if path is None:
        # Here the engine takes a lock of its own, and would wait for any transaction of ours.
        DBOS.migrate(url := "postgresql://" + db.url.partition("://")[2])
        return url
    path = path.with_name(f"{path.stem}-workflows{path.suffix}")
    with db.transaction(lock="workflow-tables"):
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        DBOS.migrate(url := f"sqlite:///{path}")
    return url
