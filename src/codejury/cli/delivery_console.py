"""Running a delivery at the terminal: its progress, its questions and its outcome."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from codejury.app.context import AppContext, open_context
from codejury.approvals.decisions import ApprovalAnswer, decide
from codejury.cli.delivery_view import draw_scope, print_outcome
from codejury.cli.progress import live_progress
from codejury.cli.recording import user_name
from codejury.cli.shell import (
    interactive,
    show,
    warn,
)
from codejury.delivery_service import actions
from codejury.delivery_service.outcome import outcome
from codejury.domain.deliveries import Delivery
from codejury.report.page import Page
from codejury.store.deliveries import Deliveries


class Console:
    """What a command does once it has recorded a decision."""

    def __init__(self, context: AppContext, format: str, env_file: Path | None) -> None:
        self.context, self._format, self._env_file = context, format, env_file
        self._announced: set[str] = set()

    def run(self, due: Sequence[Delivery]) -> list[Delivery]:
        from codejury.delivery_service.jobs import run_here

        if new := [delivery.id for delivery in due if delivery.id not in self._announced]:
            warn(f"Delivery {', '.join(new)}. If this is interrupted: `codejury resume`.")
            self._announced.update(new)
        with live_progress() as emit:
            return asyncio.run(run_here(self.context, due, emit, self._env_file))

    def run_to_end(self, delivery: Delivery, *, converse: bool = False) -> None:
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
                answer = ApprovalAnswer(approve=word[0] == "y", by=user_name(), emit=emit)
                asyncio.run(decide(self.context, delivery.id, answer))
                return Deliveries(self.context.db).get(delivery.id)
        return actions.revise(self.context, delivery.id, said)


@contextmanager
def open_console(format: str, env_file: Path | None) -> Iterator[Console]:
    with asyncio.run(open_context(Path.cwd(), env_file=env_file)) as context:
        yield Console(context, format, env_file)
