"""The steward: its state, its switches, its alerts, and its sign-ins to MCP servers."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from msgspec import Struct

from codejury.accounts.users import Forbidden
from codejury.connectors.hosts.adapter import sha256_signature
from codejury.domain.errors import Conflict, NotFound
from codejury.domain.stewardship import BACKLOG, Episode, Item, Rung, rung_named
from codejury.steward import chat, intake, owner
from codejury.steward.context import StewardContext
from codejury.steward.status import Status, status
from codejury.steward_service import actions
from codejury.steward_service import mcp_servers as steward_mcp
from codejury.web.access import Caller, Here, SeesEverything
from codejury.web.routes import ApiRoutes, Body, Name, decode, read_body
from codejury.workers import webhooks

api = ApiRoutes("steward")
ALERT_BYTES = 64 << 10
MCP_CALLBACK = "/settings/mcp/{issuer_hash}/callback"


def _open_steward(request: Request, context: Here) -> Iterator[StewardContext]:
    with actions.open_steward(context, env_file=request.app.state.env_file, queued=True) as steward:
        yield steward


_Opened = Annotated[StewardContext, Depends(_open_steward)]


def _whole(_: SeesEverything, steward: _Opened) -> StewardContext:
    return steward


def _of_item(id: str, context: Here, steward: _Opened) -> StewardContext:
    with suppress(NotFound):
        if context.visible.allows(steward.agenda.get(id).action.repository):
            return steward
    raise NotFound(f"The steward has no item {id!r}.")


# Its budget, pause and memory span all repositories. An item is of one.
Steward = Annotated[StewardContext, Depends(_whole)]
ItemSteward = Annotated[StewardContext, Depends(_of_item)]


class Work(Body):
    text: str
    rung: Rung | Literal["p0", "p1", "p2", "p3", "p4", "p5"] = BACKLOG
    repository: Name | None = None
    worker: Name | None = None


class Place(Body):
    repository: Name


class OwnerMessage(Body):
    text: str


class Switch(Body):
    paused: bool


class ChatAnswer(Struct):
    answer: str


class AlertReceipt(Struct):
    item: str | None


class SignIn(Struct):
    url: str


@api.route("GET", "/steward", "viewer")
def steward_status(steward: Steward) -> Status:
    return status(steward)


@api.route("GET", "/steward/episodes", "viewer")
def steward_episodes(
    steward: Steward, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> list[Episode]:
    """Newest first."""
    return steward.episodes.recall(limit=limit)


@api.route("PUT", "/steward/pause", "member")
def pause_steward(steward: Steward, body: Switch) -> None:
    """Resuming also begins a tick at once."""
    owner.pause(steward, body.paused)


@api.route("POST", "/steward/tick", "member")
def tick_steward(steward: Steward) -> None:
    """Whatever ticks on a schedule does so now. It is refused during a pause."""
    owner.tick_now(steward)


@api.route("POST", "/steward/items", "member", 201)
def add_steward_item(steward: Steward, user: Caller, body: Work) -> Item:
    """`repository` names a watched one. Only an admin can queue one of the owner's commands."""
    if body.worker not in (None, "fix", "research") and not user.may("admin"):
        raise Forbidden("Only an admin can queue a command.")
    where = intake.only_or_named(steward, body.repository)
    return intake.add(steward, body.text, rung_named(body.rung), where, body.worker)


@api.route("POST", "/steward/items/{id}/answer", "member")
def answer_steward(id: str, steward: ItemSteward, user: Caller, body: OwnerMessage) -> Item:
    return owner.answer(steward, id, body.text, by=user.handle)


@api.route("POST", "/steward/items/{id}/decline", "member")
def decline_steward_item(id: str, steward: ItemSteward, user: Caller) -> Item:
    """It is never proposed again, unless it is restored."""
    return owner.decline(steward, id, by=user.handle)


@api.route("POST", "/steward/items/{id}/restore", "member")
def restore_steward_item(id: str, steward: ItemSteward, user: Caller) -> Item:
    """Undo a decline. Only an admin can, for one of the owner's commands or a tool call."""
    item = steward.agenda.get(id)
    if item.state != "declined":
        raise Conflict(f"{item.id} is not declined: it is {item.state}.")
    if item.action.worker in ("command", "tool") and not user.may("admin"):
        raise Forbidden("Only an admin can bring back a command or a tool call.")
    return owner.retry(steward, id, by=user.handle)


@api.route("POST", "/steward/items/{id}/retry", "admin")
def retry_steward_item(id: str, steward: ItemSteward, user: Caller) -> Item:
    return owner.retry(steward, id, by=user.handle)


@api.route("POST", "/steward/items/{id}/revert", "admin")
def revert_for_steward_item(id: str, steward: ItemSteward, user: Caller) -> Item:
    """Fix a failing branch by reverting the commit that broke it."""
    return owner.retry(steward, id, by=user.handle, revert=True)


@api.route("POST", "/steward/watch", "admin")
async def watch_repository(context: Here, steward: Steward, body: Place) -> None:
    """A folder on the server, or a clone URL."""
    await actions.watch(context, steward, body.repository)


@api.route("POST", "/steward/unwatch", "admin")
def unwatch_repository(context: Here, steward: Steward, body: Place) -> None:
    actions.unwatch(context, steward, body.repository)


@api.route("POST", "/steward/chat", "admin")
async def chat_with_steward(steward: Steward, body: OwnerMessage) -> ChatAnswer:
    """As its owner: the chat can call tools and queue commands, within the permissions."""
    return ChatAnswer(await chat.converse(steward, body.text))


@api.route("POST", "/webhooks/alerts", "anyone", 202)
async def alert_webhook(request: Request, context: Here) -> AlertReceipt:
    """`{"title", "description", "id", "repository", "status": "firing|resolved"}`.

    Signed with `X-Hub-Signature-256`. Off until `STEWARD_ALERT_SECRET` is set.
    """
    if not (secret := context.settings.steward.alert_secret):
        raise Forbidden("This webhook is off. Set STEWARD_ALERT_SECRET to turn it on.")
    body = await read_body(request, ALERT_BYTES)
    webhooks.check_signature(
        sha256_signature(secret, body), request.headers.get("x-hub-signature-256", "")
    )
    with actions.open_steward(context) as steward:
        item = intake.receive(steward, decode(body, intake.Alert))
    return AlertReceipt(item.id if item else None)


@api.route("GET", "/mcp/servers", "admin")
async def mcp_servers(context: Here) -> list[steward_mcp.McpServerStatus]:
    return await steward_mcp.servers(context)


@api.route("POST", "/mcp/servers/{name}/connect", "admin")
async def connect_mcp_server(name: str, request: Request, context: Here, user: Caller) -> SignIn:
    """Where to sign in. The same user's browser then comes back to Settings."""
    callback = str(request.base_url).rstrip("/") + MCP_CALLBACK
    return SignIn(await steward_mcp.start_sign_in(context, name, user.handle, callback))


@api.route("DELETE", "/mcp/servers/{name}/connect", "admin")
async def disconnect_mcp_server(name: str, context: Here) -> None:
    await steward_mcp.sign_out(context, name)
