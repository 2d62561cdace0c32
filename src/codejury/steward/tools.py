"""The tools that the researcher and the chat may call, each behind the permissions."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from codejury.domain.errors import UserError
from codejury.domain.stewardship import UNFINISHED, Action, Item, item_id
from codejury.knowledge.base import open_knowledge
from codejury.knowledge.tools import lookup_tools
from codejury.models.types import Tool
from codejury.review.casefile.listing import clipped
from codejury.settings.schema.steward import McpServer
from codejury.steward.asking import ask_leave
from codejury.steward.intake import FOLLOW_UPS
from codejury.steward.permissions import class_of, permit
from codejury.steward.post import Post, Ward
from codejury.steward.workers.outcome import Outcome

if TYPE_CHECKING:
    from codejury.connectors.mcp_client import Connection

LOOKUPS = 8  # for one question
_RESULT_BYTES = 6000
_ARGUMENT_BYTES = 20_000


@asynccontextmanager
async def open_tools(
    post: Post, ward: Ward | None, *, approved: bool = False
) -> AsyncIterator[list[Tool]]:
    """`approved`: the owner has allowed this investigation, and so reading the repository."""
    tools: list[Tool] = []
    async with AsyncExitStack() as stack:
        if ward and permit(post.settings, "investigate", approved=approved, lookup=True) == "run":
            tree, project = await ward.clone.tree(ward.tip), ward.clone.repository
            reading = open_knowledge(post.settings, post.home, project, tree, db=post.db, lazy=True)
            tools += lookup_tools(await stack.enter_async_context(reading))
        for server in (server for server in post.settings.mcp.servers if server.enabled):
            try:
                connection = await stack.enter_async_context(_connect(post, server))
            except UserError as error:
                post.warn(str(error))
                _note_fault(post, f"the MCP server {server.name}", error)
                continue
            for tool in connection.tools:
                name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server.name}__{tool.name}")[:64]
                call: Callable[[dict[str, Any]], Awaitable[str]]
                call = partial(_guarded, post, connection, tool.name)
                tools.append(Tool(name, tool.description[:500], tool.parameters, call))
        yield tools


async def approved_call(post: Post, item: Item) -> Outcome:
    """The worker for a call to which the owner has said yes."""
    name, _, tool = item.action.target.partition("/")
    server = next(s for s in post.settings.mcp.servers if s.name == name and s.enabled)
    async with _connect(post, server) as connection:
        return Outcome(await _call(post, connection, tool, item.action.arguments))


async def _guarded(
    post: Post, connection: "Connection", tool: str, arguments: dict[str, Any]
) -> str:
    action = Action(worker="tool", target=f"{connection.name}/{tool}", arguments=arguments)
    spelled = msgspec.json.encode(arguments, order="sorted").decode()
    if len(spelled) > _ARGUMENT_BYTES:
        raise UserError(f"they are over {_ARGUMENT_BYTES:,} characters")
    action_class = class_of(action, post.settings)
    ruling = permit(post.settings, action_class, lookup=True)
    if post.paused and action_class != "investigate":
        return "Not run: the steward is paused."
    post.remember(
        signature=f"tool:{action.target}",
        label="tool",
        title=f"Call {action.target}",
        outcome={"run": "executed", "ask": "asked", "propose": "proposed", "deny": "denied"}[
            ruling
        ],
        detail=spelled,
    )
    match ruling:
        case "run":
            return await _call(post, connection, tool, arguments)
        case "ask":
            return _ask(post, item_id(action.target, spelled), action)
        case "propose":
            return "Not run: in shadow mode this is only proposed."
        case "deny":
            return f"Not run: the owner's settings deny {action_class}."


def _ask(post: Post, id: str, action: Action) -> str:
    item = post.agenda.find(id)
    if item and item.state == "declined":
        return "Not run: the owner declined this call."
    if item is None or item.state not in ("asked", "approved", "working"):
        title = f"Call {action.target}"
        item = ask_leave(
            post, Item(id=id, source=FOLLOW_UPS, rung=UNFINISHED, title=title, action=action)
        )
    return f"Not run yet: the owner has been asked ({item.approval}), and it runs once on a yes."


async def _call(post: Post, connection: "Connection", tool: str, arguments: dict[str, Any]) -> str:
    try:
        return clipped(post.mask(await connection.call(tool, arguments)), _RESULT_BYTES)
    except UserError as error:
        _note_fault(post, f"the tool {connection.name}/{tool}", error)
        raise UserError(post.mask(str(error))) from None


def _connect(post: Post, server: McpServer) -> AbstractAsyncContextManager["Connection"]:
    from codejury.connectors.mcp_client import connect
    from codejury.connectors.mcp_oauth import SignIns

    auth = SignIns(post.settings.mcp, post.db, post.vault).auth(server) if server.url else None
    return connect(server, post.env, post.settings.mcp.timeout, auth)


def _note_fault(post: Post, what: str, error: UserError) -> None:
    post.remember(signature=what, label="tooling", title=what, outcome="failed", detail=str(error))
