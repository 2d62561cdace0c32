"""`codejury deliver`, and the commands that do the same step by step."""

import asyncio
import getpass
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from codejury.app import delivery as use
from codejury.app.approvals import Answer, decide
from codejury.app.context import Context, open_context
from codejury.app.delivery_outcome import outcome
from codejury.cli.delivery_view import draw_scope, print_outcome
from codejury.cli.output import Command
from codejury.cli.progress import live_progress
from codejury.cli.shell import (
    env_file_option,
    format_option,
    interactive,
    read_text_argument,
    show,
    warn,
)
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import NotFound, UserError
from codejury.report.page import Page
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


class Desk:
    """What each of these commands does once it has recorded a decision."""

    def __init__(self, context: Context, format: str, env_file: Path | None) -> None:
        self.context, self._format, self._env_file = context, format, env_file
        self._announced: set[str] = set()

    def run(self, due: Sequence[Delivery]) -> list[Delivery]:
        from codejury.app.delivery_jobs import run_here

        if new := [delivery.id for delivery in due if delivery.id not in self._announced]:
            warn(f"Delivery {', '.join(new)}. If this is interrupted: `codejury resume`.")
            self._announced.update(new)
        with live_progress() as emit:
            return asyncio.run(run_here(self.context, due, emit, self._env_file))

    def see_through(self, delivery: Delivery, *, converse: bool = False) -> None:
        while delivery.status == "running":
            delivery = self.run([delivery])[0]
            if delivery.status == "cancelled":  # from elsewhere: a script must not go on
                self.report([delivery])
                sys.exit(1)
            if converse and interactive() and delivery.status == "waiting" and not delivery.started:
                delivery = self._converse(delivery)
        self.report([delivery])

    def report(self, deliveries: Sequence[Delivery]) -> None:
        """One outcome is printed as itself, and several as a list."""
        outcomes = [outcome(self.context, delivery) for delivery in deliveries]
        if self._format == "json" and len(outcomes) > 1:
            show({"runs": outcomes}, self._format, "")
        else:
            for each in outcomes:
                print_outcome(each, self._format)
        if failed := [d for d in deliveries if d.status == "gave_up"]:
            if self._format == "json":
                warn(failed[0].message)
            sys.exit(2 if failed[0].bad_input else 1)

    def _converse(self, delivery: Delivery) -> Delivery:
        draw_scope(page := Page(), outcome(self.context, delivery))
        click.echo(page, err=True)
        asking = "Your answer" if delivery.questions else "Approve? Say yes, no, or what to change"
        said = click.prompt(f"{asking} (nothing: decide later)", "", show_default=False, err=True)
        word = said.strip().lower()
        if not word:
            return delivery
        if not delivery.questions and word in ("y", "yes", "n", "no"):
            with live_progress() as emit:
                answer = Answer(approve=word[0] == "y", by=user_name(), emit=emit)
                asyncio.run(decide(self.context, delivery.id, answer))
                return Deliveries(self.context.db).get(delivery.id)
        return use.revise(self.context, delivery.id, said)


@contextmanager
def open_desk(format: str, env_file: Path | None) -> Iterator[Desk]:
    with asyncio.run(open_context(Path.cwd(), env_file=env_file)) as context:
        yield Desk(context, format, env_file)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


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
    asked = use.Request(text=_request_text(request), by=user_name(), **choices)
    with open_desk(format, env_file) as desk:
        desk.see_through(asyncio.run(use.submit(desk.context, asked)), converse=True)


@click.command()
@click.argument("id")
@_cost_option
@format_option
@env_file_option
def build(id: str, max_cost: float | None, format: str, env_file: Path | None) -> None:
    """Build a delivery's approved tickets, or try again after it gave up."""
    with open_desk(format, env_file) as desk:
        desk.see_through(asyncio.run(use.build(desk.context, id, max_cost=max_cost)))


@click.command()
@click.argument("id")
@click.argument("text")
@_cost_option
@format_option
@env_file_option
def revise(id: str, text: str, max_cost: float | None, format: str, env_file: Path | None) -> None:
    """Answer the PM, or continue a built delivery's branch with further instructions."""
    with open_desk(format, env_file) as desk:
        revised = use.revise(desk.context, id, read_text_argument(text), max_cost=max_cost)
        desk.see_through(revised, converse=True)


@click.command()
@click.argument("id")
@format_option
@env_file_option
def ship(id: str, format: str, env_file: Path | None) -> None:
    """Push a dry run's branch and open its pull request. No model is called."""
    with open_desk(format, env_file) as desk:
        desk.see_through(asyncio.run(use.ship(desk.context, id)))


@click.command()
@click.argument("id", required=False)
@format_option
@env_file_option
def resume(id: str | None, format: str, env_file: Path | None) -> None:
    """Finish every interrupted delivery, or the one named. Nothing is paid for twice."""
    with open_desk(format, env_file) as desk:
        if id and (run := _queued_run(desk.context, id)):
            from codejury.app import jobs

            asyncio.run(jobs.resume(desk.context, run))
            show({"run": run, "status": "queued"}, format, f"Queued {run} for a worker.")
        elif id:
            desk.see_through(Deliveries(desk.context.db).get(id))
        elif due := use.interrupted(desk.context):
            desk.report(desk.run(due))
        else:
            show({"runs": []}, format, "Nothing was interrupted.")


@click.command()
@click.argument("id")
@format_option
@env_file_option
def cancel(id: str, format: str, env_file: Path | None) -> None:
    """Stop a delivery or a queued job, wherever it runs. Commits are kept."""
    with open_desk(format, env_file) as desk:
        if run := _queued_run(desk.context, id):
            from codejury.app import jobs

            asyncio.run(jobs.cancel(desk.context, run))
            show({"run": run, "status": "cancelled"}, format, f"Cancelled {run}.")
        else:
            desk.report([use.cancel(desk.context, id)])


def _queued_run(context: Context, name: str) -> str | None:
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
