"""Progress on standard error: a live board in a terminal, plain lines anywhere else."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from codejury.domain.events import Emit, Event
from codejury.report.escaping import terminal_line
from codejury.report.events import event_line


@contextmanager
def live_progress() -> Iterator[Emit]:
    # With the results going to a pager or a pipe, the screen isn't ours to redraw.
    if sys.stderr.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from codejury.cli.board import live_board

        with live_board() as emit:
            yield emit
    else:
        yield _log


def _log(event: Event) -> None:
    if line := event_line(event):
        click.echo(terminal_line(line), err=True)
