"""A revert as a delivery: git writes the change, and it is tested and reviewed like any other."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.stewardship import Item
from codejury.domain.tickets import Plan, Ticket
from codejury.steward.post import Post, Ward
from codejury.store.deliveries import Deliveries
from codejury.workspace.git import ask_git, git, try_git


async def submit_revert(post: Post, item: Item, ward: Ward, request: str) -> Delivery:
    clone, commit = ward.clone, item.action.undoes
    tree = await _without(ward, commit)
    subject = await ask_git(clone.store, "show", "-s", "--format=%s", commit, "--") or ""
    title, summary = f'Revert "{subject[:100]}"', f"This reverts commit {commit}."
    wanted = (f"What commit {commit[:12]} changed is undone.",)
    ticket = Ticket(key="", title=title, description=item.title, acceptance=wanted)
    delivery = await post.crew.submit(ward, request, "", (ticket,))
    head = await clone.commit(tree, [ward.tip], f"{title}\n\n{summary}\n", delivery.id)
    written = {"head": head, "attempts": 1, "summary": summary, "plan": Plan(summary=summary)}
    # As if warned already, so that Dev edits a revert only over something that blocks it.
    return Deliveries(post.db).change(delivery.id, lambda now: replace(now, warned=True, **written))


async def _without(ward: Ward, commit: str) -> str:
    """The id of the tip's tree, with that commit undone."""
    store, patch = ward.clone.store, await ward.clone.diff(commit, f"{commit}^")
    with tempfile.TemporaryDirectory(prefix="codejury-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        await git(store, "read-tree", ward.tip, env=env)
        if (await try_git(store, "apply", "--cached", "--3way", stdin=patch, env=env)).code:
            raise UserError(f"Commit {commit[:12]} cannot be reverted: later changes conflict.")
        return (await git(store, "write-tree", env=env)).decode().strip()
