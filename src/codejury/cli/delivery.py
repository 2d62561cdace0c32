"""`codejury deliver`, and the commands that do the same step by step."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from codejury.app.context import AppContext
from codejury.cli.delivery_console import open_console
from codejury.cli.output import Command
from codejury.cli.recording import user_name
from codejury.cli.shell import (
    env_file_option,
    format_option,
    read_text_argument,
    show,
)
from codejury.delivery_service import actions
from codejury.domain.errors import NotFound, UserError
from codejury.settings.documents import read_text
from codejury.settings.files import read_file
from codejury.store.deliveries import RUN_KIND, Deliveries
from codejury.store.runs import Runs

_repo_option = click.option(
    "--repo", "repository", help="A folder or clone URL. Default: this repository."
)
_base_option = click.option("--base", help="The branch to start from. Default: the default one.")
_cost_option = click.option(
    "--max-cost", type=click.FloatRange(0, 1e6), help="Dollars that the whole delivery may spend."
)


def _request_options(command: Command) -> Command:
    options = (env_file_option, format_option, _cost_option, _base_option, _repo_option)
    for option in (*options, click.argument("request")):
        command = option(command)
    return command


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Approve the tickets without asking.")
@_request_options
def deliver(yes: bool, **options: Any) -> None:
    """Turn REQUEST (text, a file, an issue's URL, or - for stdin) into a reviewed pull request."""
    _submit(preapproved=yes, **options)


@click.command()
@_request_options
def scope(**options: Any) -> None:
    """Turn REQUEST (text, a file, an issue's URL, or - for stdin) into tickets."""
    _submit(builds_on_approval=False, **options)


def _submit(request: str, format: str, env_file: Path | None, **choices: Any) -> None:
    asked = actions.DeliveryRequest(text=_request_text(request), by=user_name(), **choices)
    with open_console(format, env_file) as console:
        console.run_to_end(asyncio.run(actions.submit(console.context, asked)), converse=True)


@click.command()
@click.argument("id")
@_cost_option
@format_option
@env_file_option
def build(id: str, max_cost: float | None, format: str, env_file: Path | None) -> None:
    """Build a delivery's approved tickets, or try again after it gave up."""
    with open_console(format, env_file) as console:
        console.run_to_end(asyncio.run(actions.build(console.context, id, max_cost=max_cost)))


@click.command()
@click.argument("id")
@click.argument("text")
@_cost_option
@format_option
@env_file_option
def revise(id: str, text: str, max_cost: float | None, format: str, env_file: Path | None) -> None:
    """Answer the PM, or continue a built delivery's branch with further instructions."""
    with open_console(format, env_file) as console:
        revised = actions.revise(console.context, id, read_text_argument(text), max_cost=max_cost)
        console.run_to_end(revised, converse=True)


@click.command()
@click.argument("id")
@format_option
@env_file_option
def ship(id: str, format: str, env_file: Path | None) -> None:
    """Push a dry run's branch and open its pull request. No model is called."""
    with open_console(format, env_file) as console:
        console.run_to_end(asyncio.run(actions.ship(console.context, id, by=user_name())))


@click.command()
@click.argument("id", required=False)
@format_option
@env_file_option
def resume(id: str | None, format: str, env_file: Path | None) -> None:
    """Finish every interrupted delivery, or the one named. Nothing is paid for twice."""
    with open_console(format, env_file) as console:
        if id and (run := _queued_run(console.context, id)):
            from codejury.workers import jobs

            asyncio.run(jobs.resume(console.context, run))
            show({"run": run, "status": "queued"}, format, f"Queued {run} for a worker.")
        elif id:
            console.run_to_end(Deliveries(console.context.db).get(id))
        elif due := actions.interrupted(console.context):
            console.report(console.run(due))
        else:
            show({"runs": []}, format, "Nothing was interrupted.")


@click.command()
@click.argument("id")
@format_option
@env_file_option
def cancel(id: str, format: str, env_file: Path | None) -> None:
    """Stop a delivery or a queued job, wherever it runs. Commits are kept."""
    with open_console(format, env_file) as console:
        if run := _queued_run(console.context, id):
            from codejury.workers import jobs

            asyncio.run(jobs.cancel(console.context, run))
            show({"run": run, "status": "cancelled"}, format, f"Cancelled {run}.")
        else:
            console.report([actions.cancel(console.context, id)])


def _queued_run(context: AppContext, name: str) -> str | None:
    """The id of a run that is no delivery, and so only a worker's to stop or resume."""
    with suppress(NotFound):
        run = Runs(context.db).get(name.strip().lower())
        return None if run.kind == RUN_KIND else run.id
    return None


def _request_text(argument: str) -> str:
    if os.path.isfile(argument):
        return read_text(read_file(Path(argument)), argument).replace("\r\n", "\n")
    if len(argument.split()) == 1 and argument.lower().endswith((".md", ".txt")):
        raise UserError(
            f"There is no file {argument}. Check the path, or give the request as text."
        )
    return read_text_argument(argument)
