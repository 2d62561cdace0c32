"""Which repository, branch and issue a request means."""

from itertools import accumulate
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.connectors.hosts.base import Address, Comment
from codejury.connectors.hosts.locating import locate_origin, locate_url, open_host
from codejury.connectors.hosts.markers import is_remark
from codejury.connectors.hosts.writers import by_writers, left_out_note
from codejury.delivery.clone import Clone
from codejury.delivery.origin import Origin, anchored, is_remote, without_credentials
from codejury.domain.change import Repository
from codejury.domain.deliveries import DeliverySource
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, ignore
from codejury.review.context.listing import clipped
from codejury.settings.schema import Settings
from codejury.workspace.git import (
    ask_git,
    current_branch,
    default_branch,
    find_commit,
    find_repository,
    normalise_origin,
)

_COMMENT_BYTES = 3000
_DISCUSSION_BYTES = 12_000


class IssueRequest(Struct, frozen=True, kw_only=True):
    url: str
    text: str
    discussion: str
    notes: tuple[str, ...]
    address: Address
    number: int
    clone_url: str

    def reference_from(self, source: DeliverySource, context: AppContext) -> str:
        own = locate_origin(source.origin, context.settings.hosts)
        same = own and own.project.lower() == self.address.project.lower()
        return f"{'' if same else self.address.project}#{self.number}"


def repos_dir(context: AppContext) -> Path:
    return (context.home / Path(context.settings.delivery.repos_dir).expanduser()).resolve()


def clone_of(context: AppContext, source: DeliverySource, emit: Emit = ignore) -> Clone:
    origin = Origin(source, context.settings.hosts, context.env, emit)
    return Clone(repos_dir(context), origin, context.db)


def delivery_settings(context: AppContext) -> Settings:
    """The settings, with the defaults that depend on others."""
    settings, given = context.settings, {k for k, v in context.sources.items() if v != "default"}
    if "delivery.dev_max_rounds" in given and "delivery.dev_rounds_per_step" not in given:
        settings = replace(settings, delivery=replace(settings.delivery, dev_rounds_per_step=0))
    return settings


async def locate(context: AppContext, repository: str | None, base: str | None) -> DeliverySource:
    """`repository` is a folder or a clone URL."""
    found = context.repository
    if repository:
        folder = context.cwd / Path(repository).expanduser()
        if is_remote(repository) or (folder / "objects").is_dir():
            return await _of_url(context, anchored(repository, context.cwd), base)
        if not folder.is_dir():
            raise UserError(f"There is no folder {repository}. Name a repository's, or its URL.")
        found = await find_repository(folder)
    if found is None:
        raise UserError(
            f"{repository or context.cwd} is not in a git repository. Run this inside one, "
            "or name one with --repo."
        )
    return await of_checkout(found, base)


async def of_checkout(repository: Repository, base: str | None) -> DeliverySource:
    root = repository.root
    ref = base or await default_branch(root) or await current_branch(root)
    if not (base or await find_commit(root, "HEAD") or (ref and await find_commit(root, ref))):
        raise UserError("This repository has no commits to start from. Make a first commit.")
    if ref is None:
        raise UserError("There is no default branch, and HEAD is detached. Name one with --base.")
    branch = ref.removeprefix("origin/")
    names = {ref: f"refs/heads/{ref}", f"origin/{branch}": f"refs/remotes/origin/{branch}"}
    known = [name for name, full in names.items() if await find_commit(root, full)]
    if not known:
        raise UserError(f"There is no branch {ref!r} to start from. Check --base, or `git fetch`.")
    source = DeliverySource(
        repository=repository.id, checkout=str(root), branch=branch, ref=known[0]
    )
    return await refreshed(source)


async def refreshed(source: DeliverySource) -> DeliverySource:
    """With the origin that its checkout has now."""
    if source.checkout and Path(source.checkout).is_dir():
        root = Path(source.checkout)
        if url := await ask_git(root, "config", "--get", "remote.origin.url"):
            return replace(source, origin=without_credentials(anchored(url, root)))
    return source


async def has_other_work(source: DeliverySource) -> bool:
    """Whether the checkout has edits or commits that the base branch lacks."""
    if source.checkout is None:
        return False
    root = Path(source.checkout)
    ahead = await ask_git(root, "rev-list", "-1", "HEAD", f"^{source.ref}", "--")
    return bool(ahead or await ask_git(root, "status", "--porcelain", "--untracked-files=no"))


async def read_issue(context: AppContext, text: str) -> IssueRequest | None:
    """None unless the text is an issue's URL."""
    address = locate_url(text, context.settings.hosts)
    if address is None or address.topic is None:
        return None
    if address.topic.kind != "issue":
        raise UserError("That is a pull request. Give an issue's URL, or say what should change.")
    async with open_host(address, context.settings.hosts, context.env) as host:
        issue, project = await host.issue(address.topic.number), await host.project()
        said = [comment for comment in await host.comments(address.topic) if is_remark(comment)]
        trusted = await by_writers(host, said)
    left_out = len(said) - len(trusted)
    return IssueRequest(
        url=issue.url,
        text=f"{issue.title}\n\n{issue.body}".replace("\r\n", "\n"),
        discussion=_discussion(trusted),
        notes=(left_out_note(left_out),) if left_out else (),
        address=address,
        number=issue.number,
        clone_url=project.clone_url,
    )


def _discussion(comments: list[Comment]) -> str:
    """Of a long one, the latest."""
    said = [
        f"{comment.author}: {clipped(comment.body.strip(), _COMMENT_BYTES)}" for comment in comments
    ]
    kept = [
        text
        for text, size in zip(reversed(said), accumulate(map(len, reversed(said))), strict=True)
        if size <= _DISCUSSION_BYTES
    ]
    return "\n\n".join(reversed(kept)).replace("\r\n", "\n").replace("\0", "")


async def _of_url(context: AppContext, url: str, base: str | None) -> DeliverySource:
    source = DeliverySource(
        repository=normalise_origin(url), origin=without_credentials(url), branch="", ref=""
    )
    clone = clone_of(context, source)
    await clone.create()
    branch = base or await clone.origin.default_branch(clone.store)
    return replace(source, branch=branch, ref=branch)
