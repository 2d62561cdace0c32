"""Having a stored review's finding fixed and verified, on the code that was reviewed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from codejury.accounts import repositories
from codejury.app.context import AppContext
from codejury.delivery.base_branch import newest_base
from codejury.delivery_service.repair import start_repair, submit_repair
from codejury.delivery_service.source import clone_of
from codejury.domain.deliveries import Delivery, DeliverySource
from codejury.domain.errors import UserError
from codejury.domain.findings import Finding
from codejury.domain.masking import is_secret_file
from codejury.store.accounts import User
from codejury.store.deliveries import Deliveries
from codejury.store.runs import Run, Runs
from codejury.workers.jobs import QueuedReview, queue_delivery, repeatable_order
from codejury.workers.repeating import check_folder, command_of
from codejury.workspace.changes import Selection, open_change
from codejury.workspace.git import find_repository

_NOT_COMMITTED = ("uncommitted", "staged")
Start = tuple[DeliverySource, str, Mapping[str, bytes | None]]  # a commit, and edits on top of it


def can_repair(context: AppContext, user: User, run: Run) -> bool:
    """Whether the code that it reviewed can be found again."""
    command = command_of(context, run)
    if command and command.kind in _NOT_COMMITTED:
        with suppress(UserError):
            check_folder(context, user, run, command)
            return True
        return False
    added = any(source.repository == run.repository for source in repositories.added(context))
    return added and not run.parent and bool(run.branch or _patch_of(context, run))


def latest_repair(context: AppContext, run: Run, finding: Finding) -> Delivery | None:
    id = (Runs(context.db).attachment(run.id, f"repair:{finding.id}") or b"").decode()
    deliveries = Deliveries(context.db)
    return deliveries.get(id) if id and deliveries.exists(id) else None


async def queue_repair(context: AppContext, user: User, run: Run, finding: Finding) -> Delivery:
    """One that is under way is returned, so that it isn't paid for twice."""
    if (earlier := latest_repair(context, run, finding)) and earlier.status == "running":
        return earlier
    if not finding.proved:
        raise UserError("Only a finding that an experiment proved can have its fix verified.")
    if not can_repair(context, user, run):
        raise UserError("The reviewed code is not in an added repository. Review it from here.")
    if (command := command_of(context, run)) and command.kind in _NOT_COMMITTED:
        delivery = await _of_uncommitted(context, run, finding, Path(command.folder))
    else:
        source, base, files = await _start(context, run)
        delivery = await start_repair(context, (finding,), source, base, files, by=context.caller)
    Runs(context.db).attach(run.id, f"repair:{finding.id}", delivery.id.encode())
    await queue_delivery(context, delivery)
    return delivery


async def _start(context: AppContext, run: Run) -> Start:
    source = repositories.find(context, str(run.repository))
    if patch := _patch_of(context, run):
        return await _of_patch(context, source, patch)
    if number := re.fullmatch(r"pull/(\d+)", str(run.branch)):
        return await _of_pull(context, source, int(number[1]))
    return await _of_branch(context, source, str(run.branch))


async def _of_uncommitted(
    context: AppContext, run: Run, finding: Finding, folder: Path
) -> Delivery:
    """From the folder's files as they are now, as `fix --verify` there would."""
    repository = await find_repository(folder)
    if not repository or repository.id != run.repository:
        raise UserError("The folder that was reviewed no longer holds that repository.")
    there = replace(context, repository=repository)
    return await submit_repair(there, (finding,), by=context.caller)


def _patch_of(context: AppContext, run: Run) -> str | None:
    order = repeatable_order(context, run)
    return order.patch if isinstance(order, QueuedReview) else None


async def _of_patch(context: AppContext, source: DeliverySource, patch: str) -> Start:
    copy = await repositories.checkout(context, source)
    async with open_change(copy, Selection(patch=patch.encode(errors="replace"))) as change:
        if not (change.head and (base := change.base_commit or change.head_commit)):
            raise UserError(f"The diff no longer applies to {source.branch}. Paste a newer one.")
        touched = {path for file in change.files for path in (file.path, file.base_path)}
        paths = [path for path in touched if not is_secret_file(path)]
        return source, base, {**dict.fromkeys(paths), **await change.head.read(paths)}


async def _of_pull(context: AppContext, source: DeliverySource, number: int) -> Start:
    async with clone_of(context, source).origin.host() as host:
        pull = host and await host.pull(number)
    if not pull or pull.from_fork:
        raise UserError("This pull request's branch is in a fork. Download the suggested fix.")
    return replace(source, branch=pull.head_branch, ref=pull.head_branch), pull.head_sha, {}


async def _of_branch(context: AppContext, source: DeliverySource, name: str) -> Start:
    branch, folder = name.removeprefix("origin/"), clone_of(context, source).origin.checkout
    ref = await repositories.branch_ref(folder, name) if folder else branch
    source = replace(source, branch=branch, ref=ref)
    if not (base := await newest_base(clone_of(context, source), ask_origin=False)):
        raise UserError(f"The branch {branch} is not on the host. Push it, and try again.")
    return source, base, {}
