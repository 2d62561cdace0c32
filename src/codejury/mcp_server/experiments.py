"""The tools that run code in the sandbox."""

from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context as Request
from mcp.types import ToolAnnotations
from pydantic import Field

from codejury.domain.experiments import Experiment
from codejury.mcp_server.calls import Calls
from codejury.mcp_server.results import BothSidesResult, ReproductionResult
from codejury.review_tools import reproduce as experiments
from codejury.workspace.changes import Selection, open_change

# Whatever runs has a scratch copy and no network.
_CONFINED = ToolAnnotations(read_only_hint=True, open_world_hint=False)


def add_experiments(server: MCPServer, calls: Calls) -> None:
    @server.tool(annotations=_CONFINED)
    async def reproduce(
        request: Request,
        finding: Annotated[str, Field(description="A finding's id, such as F-1a2b3c4d.")],
    ) -> ReproductionResult:
        """Run a finding's stored experiment on the working tree, with no model. It fails while
        the fault stands, so call it to check a fix."""
        async with calls.open(request) as (context, _):
            return ReproductionResult.of(await experiments.reproduce(context, finding))

    @server.tool(annotations=_CONFINED)
    async def experiment(
        request: Request,
        command: Annotated[
            list[str],
            Field(description="A program and its arguments, run at the root with no shell."),
        ],
        files: Annotated[
            dict[str, str] | None,
            Field(description="Content by relative path, written over both sides."),
        ] = None,
        base: Annotated[str | None, Field(description="Compare with this branch.")] = None,
    ) -> BothSidesResult:
        """Run a command on the working tree and on its base, each in a sandboxed copy with no
        network, and get both outputs. It shows whether the change altered a behaviour."""
        async with (
            calls.open(request) as (context, _),
            open_change(context.cwd, Selection(base=base or None)) as change,
        ):
            given = Experiment(files or {}, tuple(command))
            return BothSidesResult.of(await experiments.on_both_sides(context, change, given))
