"""The steward's own deliveries, and the pull requests that came of them."""

from codejury.domain.deliveries import Delivery
from codejury.steward.context import StewardContext, WatchedRepository
from codejury.store.agenda import StewardValues
from codejury.store.database import Database
from codejury.store.deliveries import Deliveries
from codejury.store.visibility import EVERYTHING, Visibility
from codejury.workspace.git import ask_git

ENDED = "pull ended:"  # facts, by delivery
_LOOKED_BACK = 300
_TRACED = 20


def own_deliveries(steward: StewardContext, repository: str | None = None) -> list[Delivery]:
    """Newest first."""
    return _own(Deliveries(steward.db), repository)


def open_pulls(steward: StewardContext, repository: str | None = None) -> list[Delivery]:
    return _still_open(steward.db, own_deliveries(steward, repository))


def awaiting_merge(db: Database, visible: Visibility = EVERYTHING) -> list[Delivery]:
    """For the inbox: only a person merges or closes the steward's pull requests."""
    return [d for d in _still_open(db, _own(Deliveries(db, visible))) if not d.closed]


def _own(deliveries: Deliveries, repository: str | None = None) -> list[Delivery]:
    recent = deliveries.list(repository=repository, limit=_LOOKED_BACK)
    return [delivery for delivery in recent if delivery.stewarded]


def _still_open(db: Database, deliveries: list[Delivery]) -> list[Delivery]:
    facts = StewardValues(db)
    return [d for d in deliveries if d.pr_url and not d.merged and facts.get(ENDED + d.id) is None]


def has_room(steward: StewardContext) -> bool:
    return len(open_pulls(steward)) < steward.settings.steward.max_open_pulls


def number_of(delivery: Delivery) -> int:
    return int(str(delivery.pr_url).rpartition("/")[2])


async def trace(
    steward: StewardContext, watched: WatchedRepository, commit: str
) -> Delivery | None:
    """The delivery of ours that a commit came from: as it was, merged, or squashed."""
    store = watched.clone.store
    shown = await ask_git(store, "show", "-s", "--format=%P%n%B", commit, "--") or ""
    parents, _, message = shown.partition("\n")
    for delivery in [d for d in own_deliveries(steward, watched.id) if d.head][:_TRACED]:
        own = await ask_git(store, "rev-list", f"{delivery.base}..{delivery.tip}", "--") or ""
        squashed = delivery.pr_url and f"(#{number_of(delivery)})" in message.partition("\n")[0]
        merged = delivery.tip in parents.split()[1:] or delivery.branch in message
        if commit in own.split() or merged or squashed:
            return delivery
    return None
