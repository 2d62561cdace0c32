"""`config`, `config-set`, `config-edit` and `language`."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from codejury.app.context import open_context
from codejury.cli.output import new_page, print_page
from codejury.cli.recording import recording_edits
from codejury.cli.shell import (
    env_file_option,
    format_option,
    interactive,
    read_text_argument,
    show,
    warn,
)
from codejury.domain.errors import UserError
from codejury.settings import files
from codejury.settings.layers import DEFAULT
from codejury.settings.schema import Settings
from codejury.setup import configuration
from codejury.setup.configuration import Scope, SettingEntry
from codejury.setup.moves import destinations, moves
from codejury.setup.validation import LANGUAGE_CODE, check_edit


def scope_options(command: Callable[..., None]) -> Callable[..., None]:
    user = click.option("--user", "scope", flag_value="user", help="Use your own file.")
    repo = click.option("--repo", "scope", flag_value="repo", help="Use the repository's file.")
    return user(repo(command))


@click.command()
@click.argument("key", required=False)
@click.option("--changed", is_flag=True, help="Hide settings that have their default value.")
@env_file_option
@format_option
def config(key: str | None, changed: bool, env_file: Path | None, format: str) -> None:
    """Show each setting, or those under KEY, and where it came from. Secrets are hidden."""
    with asyncio.run(open_context(Path.cwd(), env_file=env_file)) as context:
        found = [
            e for e in configuration.entries(context, key) if not changed or e.source != DEFAULT
        ]
    for note in context.notes:
        warn(note)
    if format == "json":
        show({"home": context.home, "settings": found}, format, "")
    else:
        _print_entries(found)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@scope_options
@format_option
@recording_edits()
def config_set(key: str, value: str, scope: Scope | None, format: str) -> None:
    """Set KEY to VALUE, keeping the rest of the file as it is.

    KEY is a dotted key or a variable's name. A list or mapping is written as in JSON, `null`
    clears a value, and `-` reads it from standard input. The repository's file is used if it has
    one that may hold KEY, else your own; secrets go to the .env in CODEJURY_HOME. How a project
    is tested (tests.command and its like) always goes to the repository's file.
    """
    if value == "-" and interactive():
        value = click.prompt(key, hide_input=True, err=True)
    asyncio.run(_set(key, read_text_argument(value) if value.strip() else "", scope, format))


@click.command()
@scope_options
@recording_edits()
def config_edit(scope: Scope | None) -> None:
    """Open the active settings file in $VISUAL or $EDITOR, then check it."""
    file = asyncio.run(configuration.active_file(Path.cwd(), scope))
    if not (interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise UserError(f"There is no terminal and no EDITOR. Set EDITOR, or open {file.path}.")
    if not file.path.exists():
        file.write(b"")
    before, written = asyncio.run(_destinations()), Settings()
    with contextlib.suppress(UserError):
        written = file.load(files.read_file(file.path))
    check = asyncio.run(_checker())
    while True:
        click.edit(filename=str(file.path))
        try:
            check(written, file.load(files.read_file(file.path)))
            break
        except UserError as error:
            if not (interactive() and click.confirm(f"{error}\nEdit again?", True, err=True)):
                raise UserError(f"{error} Your edit is saved, but has this error.") from None
    show(None, "text", f"{file.path} is valid.")
    for move in moves(before, asyncio.run(_destinations())):
        warn(move)


@click.command()
@click.argument("code", required=False)
@scope_options
@format_option
def language(code: str | None, scope: Scope | None, format: str) -> None:
    """Have findings written in the language CODE, such as en, ko or pt-BR; or show the choice.

    The report's own words exist in English and Korean.
    """
    if code is None:
        with asyncio.run(open_context(Path.cwd())) as context:
            show({"language": context.settings.language}, format, context.settings.language)
    elif tag := re.fullmatch(LANGUAGE_CODE, code.strip()):
        scope = scope or asyncio.run(configuration.language_scope(Path.cwd()))
        with recording_edits():
            asyncio.run(_set("language", tag[1].lower() + tag[2].replace("_", "-"), scope, format))
    else:
        raise UserError(f"{code!r} is not a language code. Give one such as en, ko or pt-BR.")


async def _set(key: str, text: str, scope: Scope | None, format: str) -> None:
    before = await _destinations()
    written = await configuration.set_setting(Path.cwd(), key, text, scope, await _checker())
    show(written, format, f"{written.key} = {_text(written.value)}  ({written.file})")
    try:
        with await open_context(Path.cwd()) as context:
            caveats = await configuration.caveats(context, written)
    except UserError as error:
        caveats = [f"Another setting is invalid: {error}"]
    for caveat in (*caveats, *moves(before, await _destinations())):
        warn(caveat)


async def _checker() -> configuration.Check:
    """Against the settings in force, or the defaults while those are invalid."""
    with contextlib.suppress(UserError), await open_context(Path.cwd()) as context:
        return partial(check_edit, context.settings, context.home)
    return partial(check_edit, Settings(), files.find_home(os.environ))


async def _destinations() -> dict[str, str]:
    """Empty while the settings are invalid."""
    with contextlib.suppress(UserError), await open_context(Path.cwd()) as context:
        return destinations(context)
    return {}


def _print_entries(entries: list[SettingEntry]) -> None:
    page, group = new_page(), ""
    width = max((len(entry.key) for entry in entries), default=0) + 2
    for entry in entries:
        section = entry.key.partition(".")[0] if "." in entry.key else ""
        if section != group:
            page.gap()
            group = section
        usual = entry.source == DEFAULT
        first, *more = _lines(entry.value)
        page.spans(
            (entry.key.ljust(width), "" if usual else "bold"),
            (first.ljust(24), "" if usual else "accent"),
            (f"  {entry.source}", "dim"),
        )
        for item in more:
            page.spans((" " * width + item, "accent"))
    if not entries:
        page.prose("Every setting has its default.")
    print_page(page)


def _lines(value: Any) -> list[str]:
    """A mapping gets a line for each key, and a roster one for each seat."""
    if value and isinstance(value, dict):
        return [f"{key}: {_text(item)}" for key, item in value.items()]
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [", ".join(_lines(item)) for item in value]
    return [_text(value)]


def _text(value: Any) -> str:
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
