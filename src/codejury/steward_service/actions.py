"""The steward, wired to the settings, the store and the deliveries."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from codejury.app.context import AppContext, open_context
from codejury.delivery.base_branch import newest_base
from codejury.delivery_service import actions as deliveries
from codejury.delivery_service.source import clone_of, delivery_settings, locate
from codejury.domain.change import Tree
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import NotFound, UserError
from codejury.domain.events import Emit, ignore
from codejury.domain.stewardship import Item, rung_named
from codejury.domain.tickets import Ticket
from codejury.settings.schema import Settings
from codejury.steward import digest, intake, messenger, perception
from codejury.steward.context import WATCHED, StewardContext, WatchedRepository
from codejury.steward.status import SCHEDULE
from codejury.steward.tick import Tick, is_held, tick
from codejury.store.agenda import StewardValues
from codejury.store.deliveries import Deliveries

_POLL_SECONDS = 0.5
_SCHEDULED_IN = "scheduled in"  # the name of a fact


class _Deliveries:
    def __init__(
        self, context: AppContext, emit: Emit, env_file: Path | None, queued: bool
    ) -> None:
        self._context, self._emit, self._env_file, self._queued = context, emit, env_file, queued

    async def watched(self, place: str) -> WatchedRepository:
        context = self._context
        clone = clone_of(context, await locate(context, place, None), self._emit)
        tip = await newest_base(clone, ask_origin=not context.settings.delivery.demo_mode)
        if tip is None:
            raise UserError(f"{place} has no default branch.")
        return WatchedRepository(place=place, clone=clone, tip=tip)

    async def rules_of(self, watched: WatchedRepository) -> tuple[Settings, Tree]:
        project, tree = watched.clone.project, await watched.clone.tree(watched.tip)
        context = await open_context(
            project.root,
            trusted=tree,
            repository=project,
            env_file=self._env_file,
            store=self._context.store,
        )
        return delivery_settings(context), tree

    async def submit(
        self, watched: WatchedRepository, text: str, closes: str, tickets: tuple[Ticket, ...] = ()
    ) -> Delivery:
        name = self._context.settings.identity.name
        request = deliveries.DeliveryRequest(
            text=text, by=name, repository=watched.place, preapproved=True, tickets=tickets
        )
        delivery = await deliveries.submit(self._context, request)
        marks = {"stewarded": True, "closes": closes, "base": watched.tip}
        return Deliveries(self._context.db).change(delivery.id, lambda now: replace(now, **marks))

    def revise(self, delivery: str, text: str) -> Delivery:
        return deliveries.revise(self._context, delivery, text)

    async def ship(self, delivery: str) -> Delivery:
        name = self._context.settings.identity.name
        return await deliveries.ship(self._context, delivery, by=name)

    async def run(self, delivery: Delivery) -> Delivery:
        from codejury.delivery_service.jobs import enqueue, run_here

        store = Deliveries(self._context.db)
        if not self._queued:
            return (await run_here(self._context, [delivery], self._emit, self._env_file))[0]
        if not store.is_attended(delivery.id):
            await enqueue(self._context, delivery)
        while store.is_due(delivery):  # noqa: ASYNC110 (another process may be running it)
            await asyncio.sleep(_POLL_SECONDS)
        return store.get(delivery.id)

    def interrupted(self) -> list[Delivery]:
        return deliveries.interrupted(self._context)


@contextmanager
def open_steward(
    context: AppContext, emit: Emit = ignore, env_file: Path | None = None, *, queued: bool = False
) -> Iterator[StewardContext]:
    """`queued` leaves deliveries to the workers, as a process that is one must."""
    steward = StewardContext(
        settings=context.settings,
        env=context.env,
        home=context.home,
        db=context.db,
        vault=context.store.vault,
        delivery_service=_Deliveries(context, emit, env_file, queued),
        here=_here(context) or _scheduled_in(context),
        emit=emit,
    )
    with closing(steward.working):
        yield steward


def note_schedule(context: AppContext) -> None:
    """Say where the schedule runs, for the dashboard and alerts, which are in no repository."""
    StewardValues(context.db).set(_SCHEDULED_IN, msgspec.json.encode(_here(context)))


def _here(context: AppContext) -> tuple[str, str] | None:
    return (context.repository.id, str(context.repository.root)) if context.repository else None


def _scheduled_in(context: AppContext) -> tuple[str, str] | None:
    noted = StewardValues(context.db).get(_SCHEDULED_IN)
    if not (noted and is_held(context.db, SCHEDULE)):
        return None
    here: tuple[str, str] | None = msgspec.json.decode(noted, type=tuple[str, str] | None)
    return here


async def full_tick(steward: StewardContext, only: str | None = None) -> Tick:
    """A tick, with the owner's messages read before it and sent after it."""
    await messenger.listen(steward, 0)
    result = await tick(steward, only)
    await digest.send_if_due(steward)
    await messenger.send_waiting(steward)
    return replace(result, warnings=tuple(steward.warnings))


async def add(
    context: AppContext,
    steward: StewardContext,
    text: str,
    rung: str,
    repository: str | None,
    worker: str | None,
) -> Item:
    """For the repository named, else the current one, else the only one watched."""
    chosen = rung_named(rung)
    if repository in steward.places:
        where: tuple[str, str] | None = (repository, steward.places[repository])
    elif repository or context.repository:
        where = await _identify(context, repository)
    else:
        where = intake.only_or_named(steward, None)
    return intake.add(steward, text, chosen, where, worker)


async def watch(context: AppContext, steward: StewardContext, repository: str) -> tuple[str, str]:
    """A folder or a clone URL. Returns the repository's id and place."""
    id, place = await _identify(context, repository)
    steward.facts.set(WATCHED + id, place.encode())
    steward.wake()
    return id, place


def unwatch(context: AppContext, steward: StewardContext, repository: str) -> tuple[str, str]:
    """The folder need not exist any more."""
    names = (repository, str((context.cwd / repository).resolve()))
    for id, place in steward.facts.under(WATCHED).items():
        if id in names or place in names:
            steward.facts.delete(WATCHED + id)
            perception.forget(steward, id)
            return id, place
    raise NotFound(f"{repository} is not watched. `codejury steward status` lists what is.")


async def _identify(context: AppContext, repository: str | None) -> tuple[str, str]:
    source = await locate(context, repository, None)
    return source.repository, str(source.checkout or source.origin)
