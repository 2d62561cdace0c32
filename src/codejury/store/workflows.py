"""The workflow engine, DBOS: it keeps each step's result, and queues work for other processes.

Importing this module takes half a second, so import it only where a workflow is run.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, TypeVar

import msgspec
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetWorkflowID

from codejury.store.database import Database, sqlite_path

T = TypeVar("T")
Handler = Callable[[Any], Awaitable[None]]  # given a workflow's argument, as plain JSON values

# A workflow belongs to the version that began it. Raise this only when steps change their order.
VERSION = "1"
QUEUE = "jobs"
_APPLICATION = "codejury"
_POLL_SECONDS = 0.1


class Engine:
    """The one engine of a process. `launch` makes it."""

    def __init__(self, executor: str, handlers: Mapping[str, Handler]) -> None:
        self.executor = executor
        self._running: set[asyncio.Task[Any]] = set()
        self._awaited: dict[str, Exception | None] = {}

        @DBOS.workflow(name="job")
        async def job(kind: str, argument: Any) -> None:
            task = asyncio.current_task()
            assert task is not None
            self._running.add(task)
            try:
                await handlers[kind](argument)
            except Exception as error:
                if DBOS.workflow_id in self._awaited:
                    self._awaited[DBOS.workflow_id] = error
                raise
            finally:
                self._running.discard(task)

        self._job = job

    async def run(self, kind: str, id: str, argument: object) -> None:
        """Run a workflow here to its end, taking it over if it was begun or queued before."""
        self._awaited[id] = None
        try:
            if await DBOS.get_workflow_status_async(id):
                await self._take_over(id)
            else:
                with SetWorkflowID(id):
                    handle = await DBOS.start_workflow_async(self._job, kind, argument)
                await handle.get_result()
        except Exception as stored:
            raise self._awaited[id] or stored from None  # what the engine stores has lost its type
        finally:
            del self._awaited[id]

    async def stop(self) -> None:
        """Abandon what is running. It stays pending, for whoever resumes it."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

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
    """With `slots`, this process is a worker, and runs that many queued workflows at once."""
    DBOS(
        config={
            "name": _APPLICATION,
            "system_database_url": await asyncio.to_thread(_prepared, db),
            "run_migrations": False,
            "application_version": VERSION,
            "executor_id": executor,
            "serializer": DBOSPortableJSONSerializer(),
            "notification_listener_polling_interval_sec": _POLL_SECONDS,
            "log_level": "CRITICAL",  # its error log would print text that we have not masked
        }
    )
    try:
        engine = Engine(executor, handlers)
        DBOS.listen_queues([executor, QUEUE] if slots else [executor])
        DBOS.launch()
        try:
            if slots:
                await DBOS.register_queue_async(
                    QUEUE, worker_concurrency=slots, polling_interval_sec=2 * _POLL_SECONDS
                )
            yield engine
        finally:
            await engine.stop()
    finally:
        DBOS.destroy(destroy_registry=True)
        # The engine has put its own thread pool under the loop, and has now closed it.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


def enqueue(db: Database, kind: str, id: str, argument: object) -> None:
    """Leave a workflow for a worker. Safe to repeat, and needs no engine in this process."""
    client = DBOSClient(
        system_database_url=_prepared(db),
        application_name=_APPLICATION,
        serializer=DBOSPortableJSONSerializer(),
    )
    try:
        client.enqueue(
            {
                "workflow_name": "job",
                "queue_name": QUEUE,
                "workflow_id": id,
                "app_version": VERSION,
            },
            kind,
            argument,
        )
    finally:
        client.destroy()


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
