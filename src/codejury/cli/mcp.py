"""`codejury mcp`."""

from pathlib import Path

import click

from codejury.cli.shell import env_file_option


@click.command()
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="The repository to serve.  [default: the current folder]",
)
@env_file_option
def mcp(repo: Path, env_file: Path | None) -> None:
    """Serve review, search, feedback and scoping to a coding agent, over MCP on stdio."""
    from codejury.mcp_server.server import build_server

    build_server(repo, env_file).run()
