"""Running a delivery's due job: in this process, or on a worker."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from codejury.app.context import AppContext, open_context
from codejury.app.faults import masked
from codejury.delivery.context import DeliveryContext
from codejury.delivery.pipeline import carry_out
from codejury.delivery.steps import Ended, Steps
from codejury.delivery_service.source import clone_of, delivery_settings
from codejury.domain.change import Change, Tree
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.events import RESUMED, Emit, ignore
from codejury.models.asking import Models
from codejury.store import workflows
from codejury.store.deliveries import QUEUED, Deliveries
from codejury.store.driver import StoreUnavailable
from codejury.store.executors import executor
from codejury.store.jobs import Jobs
from codejury.store.runs import Runs
from codejury.workspace.trust import trusted_tree

KIND = "delivery"

Flags = Callable[[str], Mapping[str, Any]]


async def run_here(
    context: AppContext, due: Sequence[Delivery], emit: Emit = ignore, env_file: Path | None = None
) -> list[Delivery]:
    """Run jobs to their ends, one by one. A process that is a worker uses `enqueue` instead."""
    deliveries = Deliveries(context.db)
    with executor(context.db) as name:
        handlers = {KIND: handler(context, name, emit=emit, env_file=env_file)}
        async with workflows.launch(context.db, name, handlers) as engine:
            for delivery in due:
                _claim(context, delivery, name)
                await engine.run(KIND, workflow_id(delivery), _argument(delivery))
    return [deliveries.get(delivery.id) for delivery in due]


async def enqueue(context: AppContext, delivery: Delivery) -> None:
    """Leave a job for a worker, which may have none of this machine's files."""
    await clone_of(context, delivery.source).keep_base(delivery.base)
    argument = _argument(delivery) | {"by": context.caller}
    with context.db.transaction():
        Deliveries(context.db).assign(delivery.id, QUEUED)
        Jobs(context.db).add(workflow_id(delivery), KIND, delivery.id, argument)


def workflow_id(delivery: Delivery) -> str:
    return f"{delivery.id}-{delivery.job.number}"


def handler(
    context: AppContext,
    executor: str,
    *,
    emit: Emit = ignore,
    env_file: Path | None = None,
    flags: Flags = lambda _: {},
) -> workflows.Handler:
    """`flags` gives the settings of the user who queued a job, such as their own GitHub token."""
    deliveries = Deliveries(context.db)

    async def handle(argument: dict[str, Any]) -> None:
        async def load() -> Delivery:
            return deliveries.get(argument["id"])

        delivery = await workflows.checkpoint("load", load, Delivery)
        if delivery.job.number != argument["job"] or not deliveries.is_due(delivery):
            return
        deliveries.assign(delivery.id, executor)
        if deliveries.get(delivery.id).stage:  # which a new job has not
            Runs(context.db).recorder(delivery.id, emit)(RESUMED)
        try:
            async with _open_delivery_context(
                context, delivery, emit, env_file, flags(argument.get("by", ""))
            ) as delivery_context:
                with suppress(Ended):
                    await carry_out(Steps(delivery, delivery_context))
        except StoreUnavailable:
            raise
        except Exception as error:
            bad_input = isinstance(error, UserError)
            message = masked(str(error)) if bad_input else "CodeJury hit an internal error."
            now = replace(deliveries.get(delivery.id), job=delivery.job)
            deliveries.record(replace(now, status="gave_up", message=message, bad_input=bad_input))
            if not bad_input:
                raise

    return handle


def _argument(delivery: Delivery) -> dict[str, object]:
    return {"id": delivery.id, "job": delivery.job.number}


def _claim(context: AppContext, delivery: Delivery, name: str) -> None:
    deliveries = Deliveries(context.db)
    with context.db.transaction(lock=f"delivery:{delivery.id}"):
        if deliveries.is_attended(delivery.id):
            raise UserError(
                f"Process {deliveries.executor(delivery.id)} is running delivery {delivery.id}. "
                "If that has just died, try again in half a minute."
            )
        deliveries.assign(delivery.id, name)
        Jobs(context.db).withdraw(workflow_id(delivery))


@asynccontextmanager
async def _open_delivery_context(
    outer: AppContext,
    delivery: Delivery,
    emit: Emit,
    env_file: Path | None,
    flags: Mapping[str, Any],
) -> AsyncIterator[DeliveryContext]:
    """Settings are read afresh for each job, and the repository's own come from the base."""
    broadcast = Runs(outer.db).recorder(delivery.id, emit)
    options: dict[str, Any] = {"flags": flags, "env_file": env_file, "store": outer.store}
    context = await open_context(outer.cwd, project_file=False, **options)
    clone = clone_of(context, delivery.source, broadcast)
    await clone.obtain(delivery.base)
    base = await clone.tree(delivery.base)
    trusted: Tree = base
    if clone.origin.checkout:
        unchanged = Change((), "", base, base, clone.project)
        trusted = await trusted_tree(unchanged, trust_change=False)
    context = await open_context(
        clone.project.root, trusted=trusted, repository=clone.project, **options
    )
    settings = delivery_settings(context)
    async with Models(
        settings,
        context.env,
        context.db,
        run=delivery.id,
        emit=broadcast,
        max_cost=settings.delivery.max_cost if delivery.max_cost is None else delivery.max_cost,
        scope_to_run=True,
    ) as models:
        job = DeliveryContext(
            settings=settings,
            env=context.env,
            home=context.home,
            db=context.db,
            models=models,
            run=delivery.id,
            emit=broadcast,
            trusted=trusted,
            clone=clone,
        )
        try:
            yield job
        finally:
            await job.test_runs.stop()
