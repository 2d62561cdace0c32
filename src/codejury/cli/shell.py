"""Options and output that many commands share."""

import sys
from collections.abc import Callable
from pathlib import Path

import click
import msgspec

from codejury.domain.errors import UserError
from codejury.report.escaping import json_safe, terminal_text
from codejury.settings.documents import MAX_BYTES, read_text

format_option = click.option(
    "--format",
    "format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    show_default=True,
    help="How to print the result.",
)
env_file_option = click.option(
    "--env-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read this file in place of the .env in CODEJURY_HOME.",
)


def show(value: object, format: str, text: str | Callable[[], str]) -> None:
    """Print a result: `value` as JSON, or `text` with its control characters made harmless."""
    if format == "json":
        document = msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()
        click.echo(json_safe(document).encode())
    else:
        click.echo(terminal_text(text if isinstance(text, str) else text()))


def warn(text: str) -> None:
    click.echo(terminal_text(text), err=True)


def read_text_argument(argument: str) -> str:
    """The argument itself, or standard input for `-`."""
    if argument == "-":
        piped = sys.stdin.buffer.read(MAX_BYTES + 1)
        text = read_text(piped, "Standard input")
    else:
        text = read_text(argument.encode(errors="surrogateescape"), "The argument")
    if not text.strip():
        raise UserError("The text is empty. Give it as an argument, or pipe it in and give `-`.")
    return text.replace("\r\n", "\n").strip()


def interactive() -> bool:
    """Whether a person is there to answer a question."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
