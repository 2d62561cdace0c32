"""The tools of one `codejury mcp`, as its client sees them. CPU and memory are the server's."""

import asyncio
import time
from pathlib import Path
from typing import Any

import mcp
from harness import CODEJURY, Cost, usage_of, watching

from codejury.mcp_server.server import build_server
from tours.world import REQUEST, World


def names() -> list[str]:
    return [f"tool {tool.name}" for tool in asyncio.run(build_server(Path.cwd()).list_tools())]


def everything(world: World) -> None:
    asyncio.run(_call_each(world))


async def _call_each(world: World) -> None:
    # The client does not tell its server's process id, so a shell notes it.
    script = ["-c", 'echo $$ > "$HOME/pid" && exec "$0" mcp', CODEJURY]
    server = mcp.StdioServerParameters(command="sh", args=script, env=world.env, cwd=world.root)
    started = time.perf_counter()
    async with mcp.Client(server) as client:
        pid = int((world.home / "pid").read_text())
        cpu, mib = usage_of(pid)
        world.costs["codejury mcp, to start"] = Cost(cpu, time.perf_counter() - started, mib)

        async def call(name: str, refused: bool = False, **arguments: object) -> Any:
            with watching(pid) as cost:
                result = await client.call_tool(name.partition(",")[0], arguments)
            assert bool(result.is_error) == refused, result.content
            world.costs[f"tool {name}"] = cost()
            return result.structured_content

        await call("search, indexing first", query="warm up")
        for verb, query in world.project.queries.items():
            await call(verb, query=query)
        await call("notes")
        report = await call("review")
        await call("feedback", finding=report["findings"][0]["id"], verdict="right")
        await call("reproduce, refused without a proof", True, finding=report["findings"][0]["id"])
        await call("experiment", command=["true"])
        await call("test, of a command that does nothing")
        await call("scope", text=REQUEST)
