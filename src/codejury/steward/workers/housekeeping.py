"""Workers that tidy the steward's own folders."""

import asyncio

from codejury.delivery.workspaces import stale_workspaces
from codejury.domain.plurals import counted
from codejury.domain.stewardship import Item
from codejury.knowledge.base import open_knowledge
from codejury.steward.post import Post
from codejury.steward.workers.outcome import Outcome
from codejury.workspace.folders import remove


async def index(post: Post, item: Item) -> Outcome:
    ward = await post.ward(item.action.place)
    tree, project = await ward.clone.tree(ward.tip), ward.clone.repository
    async with open_knowledge(post.settings, post.home, project, tree, lazy=True) as knowledge:
        return Outcome(f"Indexed {counted(await knowledge.library.ensure(), 'file')}.")


async def prune(post: Post, item: Item) -> Outcome:
    ward = await post.ward(item.action.place)
    folders = await stale_workspaces(ward.clone, post.db, post.settings.delivery.workspace_days)
    for folder in folders:
        await asyncio.to_thread(remove, folder)
    return Outcome(f"Removed {counted(len(folders), 'working folder')}. Their branches are kept.")
