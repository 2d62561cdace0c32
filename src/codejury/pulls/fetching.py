"""A pull request as a `Change`. Its diff comes from git, so its size is no limit, and what the
user's checkout lacks is fetched into a cache of our own."""

import contextlib
import hashlib
import re
import tempfile
from collections.abc import AsyncIterator
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.connectors.hosts.base import Host, PullRequest
from codejury.connectors.hosts.locating import locate_origin
from codejury.connectors.http import ServiceError
from codejury.delivery.posted_text import without_outcome
from codejury.domain.change import Change, ChangeSource, Repository
from codejury.domain.deliveries import BRANCH_PREFIX
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Stage
from codejury.workspace.changes import between
from codejury.workspace.git import GitError, ask_git, git, normalise_origin

FETCH_SECONDS = 1800
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--")


async def origin_of(checkout: Repository | None) -> str | None:
    if checkout is None:
        return None
    return await ask_git(checkout.root, "config", "--get", "remote.origin.url")


async def own_checkout(host: Host, context: AppContext) -> Repository | None:
    """The current repository, if it is a clone of the host's project."""
    home = locate_origin(await origin_of(context.repository), context.settings.hosts)
    same = home and home.project.lower() == host.address.project.lower()
    return context.repository if same else None


@contextlib.asynccontextmanager
async def pull_change(
    host: Host, pull: PullRequest, context: AppContext, emit: Emit, paths: tuple[str, ...] = ()
) -> AsyncIterator[Change]:
    commits = (pull.base_sha, pull.head_sha)
    if not all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits):
        raise UserError(f"The host has not yet compared {pull.url}. Try again in a moment.")
    checkout = await own_checkout(host, context)
    if context.repository and await _holds(context.repository.root, commits):
        checkout = source = context.repository
    else:
        source = await _fetch(host, pull, checkout, context.home, emit)
    ours = pull.head_branch.startswith(BRANCH_PREFIX) and not pull.from_fork
    body = without_outcome(pull.body) if ours else pull.body
    async with between(source, *commits, paths=paths) as change:
        yield replace(
            change,
            label=f"{host.address.project}#{pull.number}",
            # The checkout has the installed dependencies that the project's tests need.
            repository=checkout or source,
            branch=f"pull/{pull.number}",
            description=f"{pull.title}\n\n{body}".strip(),
            source=ChangeSource(kind="pull", name=pull.url, paths=paths),
            foreign=not (checkout and await _is_mine(host, pull)),
        )


async def _is_mine(host: Host, pull: PullRequest) -> bool:
    try:
        return not pull.by_bot and pull.author == await host.me()
    except ServiceError:  # without a token we are nobody
        return False


async def _holds(root: Path, commits: tuple[str, str]) -> bool:
    """A shallow clone may have both commits and still name the wrong merge base."""
    return bool(await ask_git(root, "merge-base", *commits)) and not await _shallow(root)


async def _shallow(root: Path) -> bool:
    return await ask_git(root, "rev-parse", "--is-shallow-repository") == "true"


async def _fetch(
    host: Host, pull: PullRequest, checkout: Repository | None, home: Path, emit: Emit
) -> Repository:
    # The checkout's own remote comes first: the user's SSH key or credential helper works there.
    origin, commits = await origin_of(checkout), (pull.base_sha, pull.head_sha)
    hosted = pull.clone_url or (await host.project()).clone_url
    id = normalise_origin(origin or hosted)
    cache = home / "pulls" / f"{hashlib.sha256(id.encode()).hexdigest()[:16]}.git"
    if not cache.exists():
        await _create(cache, checkout)
    if await _holds(cache, commits):
        return Repository(id, cache)

    emit(Stage("fetch", "started", host.address.project))
    urls = dict.fromkeys([origin or hosted, hosted])
    # A server that hands out only the tips of its refs has to be asked for those.
    bases = (pull.base_sha, f"refs/heads/{pull.base_branch}")
    heads = (pull.head_sha, pull.head_ref or pull.head_sha)
    failures = []
    for url, base, head in product(urls, bases, dict.fromkeys(heads)):
        wanted = {url: [f"+{base}:refs/pulls/{pull.number}/base"]}
        wanted.setdefault(pull.head_clone_url or url, []).append(
            f"+{head}:refs/pulls/{pull.number}/head"
        )
        try:
            for source, refs in wanted.items():
                await git(cache, *_FETCH, source, *refs, env=host.git_env(), timeout=FETCH_SECONDS)
        except GitError as error:
            failures.append(error)
        else:
            emit(Stage("fetch", "done"))
            return Repository(id, cache)
    raise UserError(f"Can't fetch {pull.url}. Check that the token may read code. {failures[0]}")


async def _create(cache: Path, checkout: Repository | None) -> None:
    """A complete checkout seeds the cache by hard links, so that only what is new is fetched."""
    cache.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
        new = Path(scratch) / "new.git"
        if checkout and await _complete(checkout.root):
            await git(
                cache.parent, "clone", "--quiet", "--bare", "--", str(checkout.root), str(new)
            )
        else:
            await git(cache.parent, "init", "--quiet", "--bare", str(new))
        with contextlib.suppress(OSError):  # another process was quicker
            new.rename(cache)


async def _complete(root: Path) -> bool:
    partial = await ask_git(root, "config", "--get-regexp", r"^remote\..*\.promisor$")
    return not partial and not await _shallow(root)
