"""Where a report goes, in which format, and the exit status that follows from it."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from codejury.domain.errors import UserError
from codejury.domain.report import EXIT_CODES, Forecast, Report
from codejury.report.formats import FORMATS, render, render_forecast
from codejury.report.page import Page

Command = TypeVar("Command", bound=Callable[..., Any])


def output_options(command: Command) -> Command:
    """Adds the arguments `format`, `output` and `exit_zero`."""
    command = click.option("--exit-zero", is_flag=True, help="Exit 0 whatever the verdict.")(
        command
    )
    command = click.option(
        "--output",
        "-o",
        type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
        callback=_writable,
        help="Write the report to this file.",
    )(command)
    return click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        default="text",
        show_default=True,
        help="`github` writes workflow annotations.",
    )(command)


def finish(
    result: Report | Forecast, *, format: str, output: Path | None, exit_zero: bool, language: str
) -> NoReturn:
    colour, width = (False, None) if output else _screen()
    if isinstance(result, Forecast):
        text = render_forecast(result, format, language=language, colour=colour, width=width)
    else:
        text = render(result, format, language=language, colour=colour, width=width)
    if output:
        try:
            output.write_bytes(text.encode())
        except OSError as error:
            raise UserError(
                f"Cannot write {output}: {error.strerror}. Name another --output."
            ) from None
        verdict = f"{result.verdict}: " if isinstance(result, Report) else ""
        click.echo(f"{verdict}wrote {output}", err=True)
    else:
        _write(text)
    sys.exit(0 if exit_zero or isinstance(result, Forecast) else EXIT_CODES[result.verdict])


def new_page() -> Page:
    """A page that suits standard output."""
    return Page(*_screen())


def print_page(page: Page) -> None:
    _write(str(page))


def _screen() -> tuple[bool, int | None]:
    """Whether to colour, and where to wrap."""
    terminal = sys.stdout.isatty()
    capable = terminal and os.environ.get("TERM") != "dumb"
    forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
    colour = (capable or forced) and not os.environ.get("NO_COLOR")
    return colour, shutil.get_terminal_size().columns if terminal else None


def _write(text: str) -> None:
    # A pipe gets UTF-8 whatever the locale. A reader that leaves early mustn't change the exit.
    try:
        click.echo(text if sys.stdout.isatty() else text.encode(), nl=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _writable(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse before any model is paid."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist. Create it first.")
    return None if path == Path("-") else path
