"""What works on this machine, and how to mend what does not."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.configuring.seating import how_to_seat
from codejury.app.context import Context, open_context
from codejury.app.faults import masked
from codejury.app.reviews.session import Session, open_court
from codejury.domain.change import Change
from codejury.domain.errors import UserError
from codejury.domain.events import ignore
from codejury.domain.seats import Seat
from codejury.models import health
from codejury.models.prompts import load
from codejury.models.types import Forfeit, Prompt
from codejury.review.checks.rules import load_rules
from codejury.review.court import Court
from codejury.review.jury.replies import Findings
from codejury.review.jury.roster import seat_jury
from codejury.review.jury.wording import instructions
from codejury.settings.display import without_credentials
from codejury.settings.extras import install_command
from codejury.settings.layers import DEFAULT
from codejury.store.runs import Runs
from codejury.workspace.git import git
from codejury.workspace.sandbox.find import diagnose
from codejury.workspace.trust import trusted_tree

Status = Literal["ok", "note", "warning", "failed"]
_EXTRAS = {
    "semantic": ("fastembed", "search by meaning"),
    "grammars": ("tree_sitter_c", "C, C++, C#, Ruby and PHP"),
}


class Check(Struct, frozen=True):
    name: str
    status: Status
    detail: str
    remedy: str = ""


async def examine(cwd: Path, *, env_file: Path | None = None, live: bool = False) -> list[Check]:
    """Only `live` calls a model."""
    checks: list[Check] = []
    step = "git"
    try:
        checks.append(Check(step, "ok", (await git(cwd, "version")).decode().strip()))
        step = "settings"
        with await open_context(cwd, env_file=env_file) as context:
            checks += [*_settings(context), await _sandbox(context), *_tools(context)]
            step = "database"
            checks.append(Check(step, "ok", without_credentials(context.db.url)))
            step = "rules"
            change = Change((), "doctor", repository=context.repository)
            trusted = await trusted_tree(change, trust_change=False, cwd=cwd)
            await load_rules(trusted)
            step = "jury"
            checks += await _jury(Session(change, context, trusted, ()), live)
    except UserError as error:
        checks.append(Check(step, "failed", masked(str(error))))
    return checks


def _settings(context: Context) -> Iterator[Check]:
    sources = dict.fromkeys(source for source in context.sources.values() if source != DEFAULT)
    yield Check("settings", "ok", f"from {', '.join(sources)}" if sources else "all defaults")
    for note in context.notes:
        yield Check("settings", "warning", note)
    for path in (context.home / ".env", context.home / ".secret.key"):
        if os.name == "posix" and path.exists() and path.stat().st_mode & 0o077:
            yield Check("secrets", "warning", f"Others can read {path}.", f"Run chmod 600 {path}")
    if context.repository:
        yield Check("repository", "ok", context.repository.id)
    else:
        yield Check("repository", "note", "None here, so only a patch can be reviewed.")


async def _sandbox(context: Context) -> Check:
    found = await diagnose(context.settings, context.env)
    if found.sandbox:
        return Check("sandbox", "ok", found.detail)
    return Check("sandbox", "warning", f"{found.detail}, so no test is run.", found.remedy)


def _tools(context: Context) -> Iterator[Check]:
    knowledge = context.settings.knowledge
    if ripgrep := shutil.which(knowledge.ripgrep_path, path=context.env.get("PATH")):
        yield Check("ripgrep", "ok", ripgrep)
    else:
        yield Check("ripgrep", "note", "Not installed; `git grep` stands in.")
    yield Check("code graph", "ok", "built in; GRAPH_BINARY isn't needed")
    for extra, (module, purpose) in _EXTRAS.items():
        if find_spec(module):
            yield Check(extra, "ok", purpose)
        else:
            remedy = f"Run {install_command(extra)}"
            yield Check(extra, "note", f"Not installed; it adds {purpose}.", remedy)


async def _jury(session: Session, live: bool) -> list[Check]:
    """A live check is a run, so that what it spends is on record."""
    context, runs = session.context, Runs(session.context.db)
    review = replace(context.settings.review, cache=False)
    fresh = replace(context, settings=replace(context.settings, review=review))
    run = runs.start("doctor", "doctor --live", context.repository_id) if live else ""
    try:
        async with open_court(replace(session, context=fresh), run, ignore) as court:
            return await _seats(court, live)
    finally:
        if live:
            runs.finish(run, "done")


async def _seats(court: Court, live: bool) -> list[Check]:
    roster = await seat_jury(court, {}, None)
    if roster.mode == "checks":
        return [Check("jury", "note", "The mode is `checks`, so no model sits.")]
    if not roster.jurors:
        # Having named a model that cannot sit is a fault; having named none yet is not.
        status: Status = "failed" if live or roster.notes else "warning"
        detail = "\n".join(["No model is seated.", *roster.notes])
        return [Check("jury", status, detail, how_to_seat(court.env))]
    supporters = court.settings.supporters.pool
    if roster.mode == "debate" and len(supporters) > len(roster.supporters):
        everyone = replace(court.settings.supporters, pick_count=len(supporters))
        settings = replace(court.settings, supporters=everyone)
        roster = await seat_jury(replace(court, settings=settings), {}, None)
    officers = filter(None, (roster.foreperson, roster.moderator, roster.head))
    seats = (*(juror.seat for juror in roster.jurors), *roster.voters, *officers)
    return [
        Check("jury", "ok", roster.mode),
        *await asyncio.gather(*(_seat(court, seat, live) for seat in seats)),
        *(Check("jury", "warning", note) for note in roster.notes),
    ]


async def _seat(court: Court, seat: Seat, live: bool) -> Check:
    name, router = f"seat {seat.id}", court.models.router
    if missing := router.missing(seat.route):
        spare = next((route for route in seat.fallbacks if not router.missing(route)), None)
        if spare is None:
            return Check(name, "failed", f"{seat.route}: {missing}")
        return Check(name, "warning", f"{seat.route}: {missing}; {spare} stands in")
    if not live:
        if router.is_agent(seat.route) and (await health.check(router, seat.route)).ok is False:
            return Check(name, "failed", f"{seat.route}: not signed in")
        return Check(name, "ok", f"{seat.route} (not called; --live does)")
    started = time.monotonic()
    system = instructions("juror", court.settings.language)
    prompt = Prompt(system, load(__package__, "sample-change"), seat.brief)
    # Without fallbacks, which would hide the fault.
    outcome = await court.models.ask(replace(seat, fallbacks=()), prompt, Findings, stage="doctor")
    if isinstance(outcome, Forfeit):
        cause = await health.check(router, seat.route)
        remedy = cause.detail if cause.ok is False and cause.detail not in outcome.reason else ""
        return Check(name, "failed", f"{seat.route}: {outcome.reason}", remedy)
    seconds = time.monotonic() - started
    return Check(name, "ok", f"{seat.route} reviewed a sample change in {seconds:.1f} s")
