"""Time every command, route, page and MCP tool on a small input and one over ten times larger.

    python benchmarks/everything.py FOLDER [--pr-agent VENV] [--only TOUR...]

FOLDER holds source archives from PyPI: cachetools 5.5.1 and 5.5.2, and tornado 6.3.3 and 6.4, each
named NAME-VERSION.tar.gz. VENV has pr-agent installed with compiled bytecode. The model and the
code host are on loopback and answer at once, and the projects' own tests are not run, so what is
timed is the product's own work. A request that only reads is the median of five; all else is run
once. Needs Linux. A whole run fails if the product has something that no tour timed.
"""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from harness import Cost
from tours import commands, routes, tools
from tours.world import Project, open_world, prepare

from codejury.cli import main as codejury
from codejury.web.server import APIS, PAGES

# Package, two releases, a function that has callers and tests, and its file.
PROJECTS = (
    Project("cachetools", "5.5.1", "5.5.2", "hashkey", "src/cachetools/keys.py", past_runs=500),
    Project("tornado", "6.3.3", "6.4", "url_concat", "tornado/httputil.py", past_runs=5000),
)
TOURS = {
    "review": commands.reviewing,
    "pulls": commands.pull_requests,
    "kb": commands.knowledge,
    "delivery": commands.delivering,
    "setup": commands.setting_up,
    "operate": commands.operating,
    "steward": commands.stewarding,
    "web": routes.everything,
    "mcp": tools.everything,
    "pr-agent": commands.pr_agent,
}


def command_names(command: click.Command, name: str) -> Iterator[str]:
    if not isinstance(command, click.Group):
        yield name
        return
    context = click.Context(command)
    for each in command.list_commands(context):
        yield from command_names(command.get_command(context, each), f"{name} {each}")


def surface() -> set[str]:
    """All that the product offers, by the name of its row."""
    paths = [route for group in (*APIS, *PAGES) for route in group.router.routes]
    requests = {f"{method} {route.path}" for route in paths for method in route.methods - {"HEAD"}}
    return {*command_names(codejury, "codejury"), *requests, *tools.names()}


def print_table(small: dict[str, Cost], large: dict[str, Cost]) -> None:
    print("\n| What | Small: CPU ms | Wall ms | MiB | Large: CPU ms | Wall ms | MiB | CPU growth |")
    print("| --- |" + " ---: |" * 7)
    for name in small:
        both = small[name], large[name]
        cells = (f"{1000 * c.cpu:.0f} | {1000 * c.wall:.0f} | {c.mib:.0f}" for c in both)
        growth = f"{large[name].cpu / small[name].cpu:.1f}x" if small[name].cpu else ""
        what, comma, remark = name.partition(", ")
        print(f"| `{what}`{comma}{remark} | {' | '.join(cells)} | {growth} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pr-agent", type=lambda name: Path(name).resolve(), metavar="VENV")
    parser.add_argument("--only", nargs="+", choices=TOURS, metavar="TOUR", help=", ".join(TOURS))
    args = parser.parse_args()
    logging.disable(logging.INFO)  # which building an MCP server would turn on for every library
    offered = surface()
    small: dict[str, Cost] = {}
    large: dict[str, Cost] = {}
    for project, costs in zip(PROJECTS, (small, large), strict=True):
        with tempfile.TemporaryDirectory() as folder:
            template = Path(folder, "template")
            print(prepare(template, project, args.folder))
            for name in args.only or TOURS:
                print(f"{project.name}: {name}", file=sys.stderr)
                with open_world(Path(folder, name), template, project, args.pr_agent) as world:
                    TOURS[name](world)
                    costs |= world.costs
    print_table(small, large)
    timed = {name.partition(",")[0] for name in small}
    if not args.only and (missing := offered - timed):
        sys.exit(f"No tour times these: {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main()
