"""`codejury steward`."""

import asyncio
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from codejury.app.context import AppContext, open_context
from codejury.cli.progress import live_progress
from codejury.cli.recording import user_name
from codejury.cli.shell import env_file_option, format_option, read_text_argument, show
from codejury.domain.stewardship import BACKLOG, Item
from codejury.report.escaping import json_safe
from codejury.steward import owner
from codejury.steward.chat import converse
from codejury.steward.context import StewardContext
from codejury.steward.digest import digest as digest_text
from codejury.steward.intake import AlreadyDeclined
from codejury.steward.ladder import STILL_RED
from codejury.steward.messenger import send_waiting
from codejury.steward.status import status as read_status
from codejury.steward.status import status_text
from codejury.steward.tick import Tick
from codejury.steward_service import actions

Command = TypeVar("Command", bound=Callable[..., Any])


@click.group()
def steward() -> None:
    """Look after repositories, within the permissions given.

    With nothing watched, it looks after the current repository.
    """


def _command(function: Command) -> click.Command:
    return steward.command()(format_option(env_file_option(function)))


@contextmanager
def _opened(env_file: Path | None) -> Iterator[tuple[AppContext, StewardContext]]:
    with (
        asyncio.run(open_context(Path.cwd(), env_file=env_file)) as context,
        live_progress() as emit,
        actions.open_steward(context, emit, env_file) as steward,
    ):
        yield context, steward


@_command
def tick(format: str, env_file: Path | None) -> None:
    """Check the repositories, and work on the most urgent item."""
    with _opened(env_file) as (_, steward):
        result = asyncio.run(actions.full_tick(steward))
    show(result, format, _tick_text(result))


@_command
def run(format: str, env_file: Path | None) -> None:
    """Tick on a schedule, and at once on new work, until stopped. JSON is one tick a line."""
    from codejury.app.logs import set_up_logging
    from codejury.steward_service.schedule import run_steward

    def report(result: Tick) -> None:
        if format == "json":
            click.echo(json_safe(msgspec.json.encode(result).decode()))
        else:
            show(result, format, _tick_text(result))

    async def until_stopped() -> None:
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        with await open_context(Path.cwd(), env_file=env_file) as context:
            set_up_logging(context)
            async with run_steward(context, env_file, report=report):
                await stopping.wait()

    asyncio.run(until_stopped())


@_command
@click.argument("text")
@click.option("--rung", default=BACKLOG, show_default=True, help="Its full name, or p0 to p5.")
@click.option("--repo", help="A folder or clone URL. Default: this repository.")
@click.option(
    "--worker", help="fix, research, or one of steward.workers. Default: triage's choice."
)
def add(
    text: str, rung: str, repo: str | None, worker: str | None, format: str, env_file: Path | None
) -> None:
    """Queue TEXT (or - for stdin) as work on a rung."""
    with _opened(env_file) as (context, steward):
        try:
            item = asyncio.run(
                actions.add(context, steward, read_text_argument(text), rung, repo, worker)
            )
        except AlreadyDeclined as refusal:
            item = refusal.item
            steward.warn(str(refusal))
        if item.rung not in steward.settings.priorities:
            steward.warn(f"{item.rung} is not among `priorities`, so this waits until it is.")
    _show_item(item, format)


@_command
@click.argument("repo")
def watch(repo: str, format: str, env_file: Path | None) -> None:
    """Look after REPO, a folder or a clone URL."""
    with _opened(env_file) as (context, steward):
        id, place = asyncio.run(actions.watch(context, steward, repo))
    show({"repository": id, "place": place}, format, f"Watching {place}.")


@_command
@click.argument("repo")
def unwatch(repo: str, format: str, env_file: Path | None) -> None:
    """Stop looking after REPO."""
    with _opened(env_file) as (context, steward):
        id, place = actions.unwatch(context, steward, repo)
    show({"repository": id, "place": place}, format, f"No longer watching {place}.")


@_command
def status(format: str, env_file: Path | None) -> None:
    """Say what it is doing, or why it is idle."""
    with _opened(env_file) as (_, steward):
        now = read_status(steward)
    show(now, format, status_text(now))


@_command
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
def log(limit: int, format: str, env_file: Path | None) -> None:
    """Show what it has done, newest first."""
    with _opened(env_file) as (_, steward):
        episodes = steward.episodes.recall(limit=limit)
    entries = (
        f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(e.at))}  {e.label}  {e.outcome}  "
        + "\n    ".join([e.title, *filter(None, e.detail.splitlines())])
        for e in episodes
    )
    show({"episodes": episodes}, format, "\n".join(entries) or "Nothing has happened yet.")


@_command
def pause(format: str, env_file: Path | None) -> None:
    """Start no new work until resumed."""
    with _opened(env_file) as (_, steward):
        owner.pause(steward, True)
    show({"paused": True}, format, "Paused.")


@_command
def resume(format: str, env_file: Path | None) -> None:
    """Go on after a pause."""
    with _opened(env_file) as (_, steward):
        owner.pause(steward, False)
    show({"paused": False}, format, "Resumed.")


@_command
@click.argument("id")
@click.argument("text")
def answer(id: str, text: str, format: str, env_file: Path | None) -> None:
    """Answer its question about an item."""
    with _opened(env_file) as (_, steward):
        item = owner.answer(steward, id, read_text_argument(text), by=user_name())
    _show_item(item, format)


@_command
@click.argument("id")
def decline(id: str, format: str, env_file: Path | None) -> None:
    """Never propose an item again."""
    with _opened(env_file) as (_, steward):
        item = owner.decline(steward, id, by=user_name())
    _show_item(item, format)


@_command
@click.argument("id")
def retry(id: str, format: str, env_file: Path | None) -> None:
    """Start an item again, even one that failed or was declined."""
    with _opened(env_file) as (_, steward):
        item = owner.retry(steward, id, by=user_name())
    _show_item(item, format)


@_command
@click.argument("id")
def revert(id: str, format: str, env_file: Path | None) -> None:
    """Fix a failing branch by reverting the commit that broke it."""
    with _opened(env_file) as (_, steward):
        item = owner.retry(steward, id, by=user_name(), revert=True)
    _show_item(item, format)


@_command
@click.argument("text")
def chat(text: str, format: str, env_file: Path | None) -> None:
    """Send the steward a message."""
    with _opened(env_file) as (_, steward):
        said = asyncio.run(converse(steward, read_text_argument(text)))
        asyncio.run(send_waiting(steward))
    show({"answer": said}, format, said)


@_command
def digest(format: str, env_file: Path | None) -> None:
    """Print the digest of the last 24 hours."""
    with _opened(env_file) as (_, steward):
        text = digest_text(steward)
    show({"digest": text}, format, text)


def run_to_end(item: Item, format: str, env_file: Path | None) -> None:
    """After an answer in the inbox: what was approved runs here, unless something holds it."""
    if item.state != "approved":
        _show_item(item, format)
        return
    with _opened(env_file) as (_, steward):
        result = asyncio.run(actions.full_tick(steward, only=item.id))
    later = "" if result.picked else "Approved. It runs on a later tick.\n"
    show(result, format, later + _tick_text(result))


def _show_item(item: Item, format: str) -> None:
    show(item, format, f"{item.id} is {item.state} on {item.rung}: {item.title}")


def _tick_text(result: Tick) -> str:
    if result.picked is None:
        word = "Waiting" if result.result.startswith(STILL_RED) else "Idle"
        return f"{word} ({result.mode}). {result.result}"
    word = "Failed" if result.failed else result.decision.capitalize()
    lines = [
        f"{word} ({result.mode}, {result.action_class}): {result.picked.title}",
        f"{result.picked.id} on {result.picked.rung}",
        result.judgement,
        result.result,
    ]
    if result.state == "question":
        lines.append(f'`codejury steward answer {result.picked.id} "TEXT"` answers it.')
    elif result.approval:
        lines.append(f"`codejury approve {result.approval}` runs it; `deny` declines it.")
    return "\n".join(filter(None, lines))
