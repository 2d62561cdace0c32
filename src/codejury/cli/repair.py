"""`codejury fix --verify`."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import msgspec

from codejury.app.context import AppContext
from codejury.cli.delivery_console import Console
from codejury.cli.delivery_view import draw_diff
from codejury.cli.output import new_page, print_page
from codejury.cli.recording import user_name
from codejury.cli.shell import show
from codejury.delivery_service.outcome import outcome
from codejury.delivery_service.repair import apply_repair, submit_repair
from codejury.domain.findings import Finding
from codejury.report.page import Page


def verified_fix(
    context: AppContext,
    findings: Sequence[Finding],
    *,
    agreed: Callable[[], bool],
    format: str,
    env_file: Path | None,
) -> None:
    """Have Dev repair the proved findings. Only a patch that is verified is shown and offered."""
    due = asyncio.run(submit_repair(context, findings, by=user_name()))
    (delivery,) = Console(context, format, env_file).run([due])
    result = outcome(context, delivery)
    if delivery.status != "dry_run":
        withheld = msgspec.structs.replace(result, diff="")
        show(msgspec.to_builtins(withheld) | {"applied": False}, format, result.message)
        sys.exit(2 if delivery.bad_input else 1)
    page = new_page() if format == "text" else Page()
    draw_diff(page, result.diff)
    page.gap()
    page.prose(result.message, "good")
    if format == "text":
        print_page(page)
    else:
        click.echo(page, err=True)
    if applied := agreed():
        asyncio.run(apply_repair(context, delivery))
    text = "Applied." if applied else f"Not applied. The patch is kept in {result.workspace}."
    show(msgspec.to_builtins(result) | {"applied": applied}, format, text)
