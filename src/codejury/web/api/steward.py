"""The steward: its state, its switches, its alerts, and its sign-ins to MCP servers."""

from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from msgspec import Struct

from codejury.app.accounts import Forbidden
from codejury.app.steward import mcp_servers as steward_mcp
from codejury.app.steward import service
from codejury.app.workers import webhooks
from codejury.domain.stewardship import BACKLOG, Episode, Item, Rung, rung_named
from codejury.steward import asking, chat, intake, owner
from codejury.steward.post import Post
from codejury.steward.status import Status, status
from codejury.web.access import Caller, Here
from codejury.web.routes import Api, Body, Name, decode, read_body

api = Api("steward")
ALERT_BYTES = 64 << 10
MCP_CALLBACK = "/settings/mcp/{issuer_hash}/callback"


def _post(request: Request, context: Here) -> Iterator[Post]:
    with service.open_post(context, env_file=request.app.state.env_file, queued=True) as post:
        yield post


AtPost = Annotated[Post, Depends(_post)]


class Work(Body):
    text: str
    rung: Rung | Literal["p0", "p1", "p2", "p3", "p4", "p5"] = BACKLOG
    repository: Name | None = None
    worker: Name | None = None


class Place(Body):
    repository: Name


class Words(Body):
    text: str


class Switch(Body):
    paused: bool


class Said(Struct):
    answer: str


class AlertReceipt(Struct):
    item: str | None


class SignIn(Struct):
    url: str


@api.route("GET", "/steward", "viewer")
def steward_status(post: AtPost) -> Status:
    return status(post)


@api.route("GET", "/steward/episodes", "viewer")
def steward_episodes(
    post: AtPost, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> list[Episode]:
    """Newest first."""
    return post.episodes.recall(limit=limit)


@api.route("PUT", "/steward/pause", "member")
def pause_steward(post: AtPost, body: Switch) -> None:
    """Resuming also begins a tick at once."""
    owner.pause(post, body.paused)


@api.route("POST", "/steward/items", "member", 201)
def add_steward_item(post: AtPost, user: Caller, body: Work) -> Item:
    """`repository` names a watched one. Only an admin can queue one of the owner's commands."""
    if body.worker not in (None, "fix", "research") and not user.may("admin"):
        raise Forbidden("Only an admin can queue a command.")
    where = intake.only_or_named(post, body.repository)
    return intake.add(post, body.text, rung_named(body.rung), where, body.worker)


@api.route("POST", "/steward/items/{id}/answer", "member")
def answer_steward(id: str, post: AtPost, body: Words) -> Item:
    return owner.answer(post, id, body.text)


@api.route("POST", "/steward/items/{id}/decline", "member")
def decline_steward_item(id: str, post: AtPost, user: Caller) -> Item:
    """It is never proposed again."""
    return asking.decline(post, id, f"Declined by {user.handle}.")


@api.route("POST", "/steward/items/{id}/retry", "admin")
def retry_steward_item(id: str, post: AtPost) -> Item:
    return owner.retry(post, id)


@api.route("POST", "/steward/items/{id}/revert", "admin")
def revert_for_steward_item(id: str, post: AtPost) -> Item:
    """Have a red branch mended by reverting the commit that broke it."""
    return owner.retry(post, id, revert=True)


@api.route("POST", "/steward/watch", "admin")
async def watch_repository(context: Here, post: AtPost, body: Place) -> None:
    """A folder on the server, or a clone URL."""
    await service.watch(context, post, body.repository)


@api.route("POST", "/steward/unwatch", "admin")
def unwatch_repository(context: Here, post: AtPost, body: Place) -> None:
    service.unwatch(context, post, body.repository)


@api.route("POST", "/steward/chat", "admin")
async def chat_with_steward(post: AtPost, body: Words) -> Said:
    """As its owner: the chat can call tools and queue commands, within the permissions."""
    return Said(await chat.converse(post, body.text))


@api.route("POST", "/webhooks/alerts", "anyone", 202)
async def alert_webhook(request: Request, context: Here) -> AlertReceipt:
    """`{"title", "description", "id", "repository", "status": "firing|resolved"}`.

    Signed with `X-Hub-Signature-256`. Off until `STEWARD_ALERT_SECRET` is set.
    """
    if not (secret := context.settings.steward.alert_secret):
        raise Forbidden("This webhook is off. Set STEWARD_ALERT_SECRET to turn it on.")
    body = await read_body(request, ALERT_BYTES)
    webhooks.check_signature(secret, body, request.headers.get("x-hub-signature-256", ""))
    with service.open_post(context) as post:
        item = intake.receive(post, decode(body, intake.Alert))
    return AlertReceipt(item.id if item else None)


@api.route("GET", "/mcp/servers", "admin")
async def mcp_servers(context: Here) -> list[steward_mcp.Listing]:
    return await steward_mcp.servers(context)


@api.route("POST", "/mcp/servers/{name}/connect", "admin")
async def connect_mcp_server(name: str, request: Request, context: Here, user: Caller) -> SignIn:
    """Where to sign in. The same user's browser then comes back to Settings."""
    callback = str(request.base_url).rstrip("/") + MCP_CALLBACK
    return SignIn(await steward_mcp.start_sign_in(context, name, user.handle, callback))


@api.route("DELETE", "/mcp/servers/{name}/connect", "admin")
async def disconnect_mcp_server(name: str, context: Here) -> None:
    await steward_mcp.sign_out(context, name)
