"""A revert as a delivery: git writes the change, and it is tested and reviewed like any other."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from codejury.delivery.commit_messages import commit_message
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.stewardship import Item
from codejury.domain.tickets import Plan, Ticket
from codejury.steward.context import StewardContext, WatchedRepository
from codejury.store.deliveries import Deliveries
from codejury.workspace.git import ask_git, git, try_git


async def submit_revert(
    steward: StewardContext, item: Item, watched: WatchedRepository, request: str
) -> Delivery:
    clone, commit = watched.clone, item.action.undoes
    tree = await _without(watched, commit)
    subject = await ask_git(clone.store, "show", "-s", "--format=%s", commit, "--") or ""
    title, summary = f'Revert "{subject[:100]}"', f"This reverts commit {commit}."
    wanted = (f"What commit {commit[:12]} changed is undone.",)
    ticket = Ticket(key="", title=title, description=item.title, acceptance=wanted)
    delivery = await steward.delivery_service.submit(watched, request, "", (ticket,))
    message = commit_message(delivery, title, summary)
    head = await clone.commit(tree, [watched.tip], message, delivery.id)
    written = {"head": head, "attempts": 1, "summary": summary, "plan": Plan(summary=summary)}
    # As if warned already, so that Dev edits a revert only over something that blocks it.
    return Deliveries(steward.db).change(
        delivery.id, lambda now: replace(now, warned=True, **written)
    )


async def _without(watched: WatchedRepository, commit: str) -> str:
    """The id of the tip's tree, with that commit undone."""
    store, patch = watched.clone.store, await watched.clone.diff(commit, f"{commit}^")
    with tempfile.TemporaryDirectory(prefix="codejury-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        await git(store, "read-tree", watched.tip, env=env)
        if (await try_git(store, "apply", "--cached", "--3way", stdin=patch, env=env)).code:
            raise UserError(f"Commit {commit[:12]} cannot be reverted: later changes conflict.")
        return (await git(store, "write-tree", env=env)).decode().strip()
