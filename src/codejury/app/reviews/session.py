"""Review a change under the settings that it must be judged by, and record the run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.configuring.seating import how_to_seat
from codejury.app.context import Context, Store, open_context
from codejury.domain.change import Change, Tree
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Event, ignore
from codejury.domain.findings import Finding, Opinion
from codejury.domain.report import Forecast, Report
from codejury.models.asking import Models
from codejury.review import engine
from codejury.review.court import Court, Extras
from codejury.store.runs import Runs
from codejury.workspace.git import find_repository
from codejury.workspace.trust import TrustedTree, edited_policy_files, trusted_tree


class Session(Struct, frozen=True):
    """A change, with the settings and rules from before it."""

    change: Change
    context: Context
    trusted: TrustedTree
    notes: tuple[str, ...]


@asynccontextmanager
async def open_session(
    change: Change,
    *,
    cwd: Path,
    flags: Mapping[str, Any] = {},
    trust_change: bool = False,
    env_file: Path | None = None,
    store: Store | None = None,
) -> AsyncIterator[Session]:
    """A long-lived caller passes its `store`, which then stays open."""
    trusted = await trusted_tree(change, trust_change=trust_change, cwd=cwd)
    context = await open_context(
        cwd,
        flags=flags,
        env_file=env_file,
        trusted=trusted,
        repository=change.repository,
        store=store,
    )
    notes = (*context.notes, *await _policy_notes(change, trusted))
    try:
        yield Session(change, context, trusted, notes)
    finally:
        if store is None:
            context.store.close()


@asynccontextmanager
async def open_court(session: Session, run: str, emit: Emit) -> AsyncIterator[Court]:
    context, review = session.context, session.context.settings.review
    async with Models(
        context.settings,
        context.env,
        context.db,
        run=run,
        emit=emit,
        max_cost=review.max_cost,
        reuse=review.cache,
    ) as models:
        yield Court(
            settings=context.settings,
            env=context.env,
            home=context.home,
            db=context.db,
            models=models,
            run=run,
            emit=emit,
            trusted=session.trusted,
        )


async def review_change(
    change: Change,
    *,
    extras: Extras = engine.NO_EXTRAS,
    emit: Emit = ignore,
    run: str | None = None,
    parent: str | None = None,
    **options: Any,
) -> Report:
    """`options` are those of `open_session`. `run` is the id of a run that was queued."""
    async with open_session(change, **options) as session:
        return await review_session(session, extras=extras, emit=emit, run=run, parent=parent)


async def review_session(
    session: Session,
    *,
    extras: Extras = engine.NO_EXTRAS,
    emit: Emit = ignore,
    run: str | None = None,
    parent: str | None = None,
    publish: Callable[[Report], Awaitable[None]] | None = None,
) -> Report:
    """The run is done only once `publish` is. If that fails, the report is still kept."""
    change, runs = session.change, Runs(session.context.db)
    extras = _with_history(extras, change, runs)
    repository = change.repository.id if change.repository else None
    queued = run is not None  # then its worker says what a failure means: it may be tried again
    run = runs.start("review", change.label, repository, change.branch, parent, run)
    record = runs.recorder(run)

    def broadcast(event: Event) -> None:
        record(event)
        emit(event)

    try:
        async with open_court(session, run, broadcast) as court:
            report = await engine.review(change, court, extras)
        report = replace(report, notes=_notes(session, report))
        if publish:
            await asyncio.to_thread(runs.keep_result, run, report)
            await publish(report)
    except BaseException as error:
        if not queued:
            runs.finish(run, "failed" if isinstance(error, Exception) else "interrupted")
        raise
    await asyncio.to_thread(runs.finish, run, "done", report)
    return report


async def forecast_session(session: Session, extras: Extras = engine.NO_EXTRAS) -> Forecast:
    extras = _with_history(extras, session.change, Runs(session.context.db))
    async with open_court(session, "", ignore) as court:
        forecast = await engine.forecast(session.change, court, extras)
    return replace(forecast, notes=_notes(session, forecast))


async def tool_opinions(logs: Mapping[str, bytes], cwd: Path) -> tuple[Opinion, ...]:
    """The results in SARIF logs, given by name."""
    if not logs:
        return ()
    from codejury.report.sarif import read_sarif

    repository = await find_repository(cwd)
    opinions = []
    for name, log in logs.items():
        try:
            opinions += read_sarif(log, repository.root if repository else cwd)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
    return tuple(opinions)


async def _policy_notes(change: Change, trusted: Tree) -> list[str]:
    if not (edited := edited_policy_files(change)):
        return []
    applied = await trusted.read(edited)
    proposed = await change.head.read(edited) if change.head else None
    own = [
        path for path in edited if proposed is not None and applied.get(path) == proposed.get(path)
    ]
    notes = [f"The change edits {', '.join(own)}, and is judged by that version."] if own else []
    if held := [path for path in edited if path not in own]:
        notes.append(
            f"The change edits {', '.join(held)}. It is judged by the rules from before it; "
            "--trust-change applies its own."
        )
    return notes


def _notes(session: Session, result: Report | Forecast) -> tuple[str, ...]:
    advice = [how_to_seat(session.context.env)] if result.unseated else []
    links = (
        f"The link {link} was not followed: it leads outside, to a secret or to itself."
        for link in sorted(session.trusted.barred_links)
    )
    return (*session.notes, *links, *result.notes, *advice)


def _with_history(extras: Extras, change: Change, runs: Runs) -> Extras:
    """Unless the caller knows better, what the last such review left open goes along."""
    if extras.carry_over or extras.earlier or not (change.repository and change.branch):
        return extras
    past = runs.list(kind="review", repository=change.repository.id, branch=change.branch)
    previous = next((run for run in past if run.verdict and run.title == change.label), None)
    report = runs.result(previous.id, Report) if previous else None
    findings: tuple[Finding, ...] = report.findings + report.unchecked if report else ()
    return replace(extras, earlier=tuple(f for f in findings if f.status != "dismissed"))
