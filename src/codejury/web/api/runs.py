"""Runs of every kind, and what they cost."""

import csv
import io
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response
from msgspec import Struct

from codejury.domain.findings import Verdict
from codejury.history import payoff, runs
from codejury.history.periods import start_of
from codejury.store.review_index import index_earlier_reports
from codejury.store.runs import Run, Runs, StoredEvent
from codejury.web.access import Caller, Db, Here, NamedRun
from codejury.web.routes import ApiRoutes, Cursor, SearchText
from codejury.workers import jobs, repeating

api = ApiRoutes("runs")
Days = Annotated[int | None, Query(ge=0, le=100_000, description="Default or 0: all time.")]
_COLUMNS = ("calls", "input_tokens", "cached_tokens", "output_tokens")


class Started(Struct):
    run: str


class RunPage(Struct):
    runs: list[Run]
    next: int | None  # pass it as `before`


class RunEvents(Struct):
    status: str
    events: list[StoredEvent]


def _run_search(
    q: SearchText = "",
    status: str = "",
    verdict: Verdict | Literal[""] = "",
    repository: str = "",
    since: Annotated[date | Literal[""], Query(description="The first day, in UTC.")] = "",
    until: Annotated[date | Literal[""], Query(description="The last day.")] = "",
) -> dict[str, Any]:
    named = {"q": q, "status": status, "verdict": verdict, "repository": repository}
    return {k: v for k, v in (named | {"since": since, "until": until}).items() if v}


RunSearch = Annotated[dict[str, Any], Depends(_run_search)]


@api.route("GET", "/runs", "viewer")
def list_runs(
    db: Db,
    user: Caller,
    search: RunSearch,
    kind: str = "",
    before: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> RunPage:
    """Newest first, those made on the command line included.

    `q` looks in titles, and in a review's repository, branch, files and findings.
    """
    if "q" in search:
        index_earlier_reports(db)
    found = Runs(db, user.visible).list(
        kind=kind or None,
        status=search.get("status"),
        verdict=search.get("verdict"),
        repository=search.get("repository"),
        text=search.get("q", ""),
        since=start_of(search["since"]) if "since" in search else None,
        until=start_of(search["until"]) + 86_400 if "until" in search else None,
        before=before,
        limit=limit + 1,
    )
    return RunPage(found[:limit], found[limit - 1].number if found[limit:] else None)


@api.route("GET", "/runs/{id}", "viewer")
def get_run(run: NamedRun, context: Here) -> dict[str, Any]:
    """As `codejury runs ID --format json` prints it."""
    return runs.record_document(runs.run_record(context, run.id))


@api.route("GET", "/runs/{id}/events", "viewer")
def follow_run(run: NamedRun, db: Db, after: Cursor = None) -> RunEvents:
    """To follow a run, pass the last event's `number` as `after`."""
    return RunEvents(run.status, Runs(db).events(run.id, after or 0))


@api.route("POST", "/runs/{id}/cancel", "member")
async def cancel_run(run: NamedRun, context: Here) -> Run:
    await jobs.cancel(context, run.id)
    return Runs(context.db).get(run.id)


@api.route("POST", "/runs/{id}/resume", "member")
async def resume_run(run: NamedRun, context: Here, user: Caller) -> Run:
    await repeating.resume_as(context, user, run)
    return Runs(context.db).get(run.id)


@api.route("GET", "/payoff", "viewer")
def get_payoff(context: Here, days: Days = None) -> payoff.Payoff:
    """For each repository over time: what reviews found, what was fixed, and what it cost."""
    return payoff.payoff(context, days)


@api.route("GET", "/costs", "viewer")
def get_costs(context: Here, days: Days = None) -> runs.Costs:
    """A `cost_usd` of null is a price that is unknown."""
    return runs.costs(context, days)


@api.route("GET", "/costs.csv", "viewer")
def export_costs(context: Here, days: Days = None) -> Response:
    """Every breakdown in one table. Each `group` sums by itself."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(("group", "name", *_COLUMNS, "cost_usd", "estimated"))
    for group, usages in runs.costs(context, days).by.items():
        for name, usage in usages.items():
            cost = "unknown" if usage.cost_usd is None else f"{usage.cost_usd:.6f}"
            counts = (getattr(usage, column) for column in _COLUMNS)
            table.writerow((group, _inert(name), *counts, cost, str(usage.estimated).lower()))
    headers = {"Content-Disposition": 'attachment; filename="codejury-costs.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _inert(cell: str) -> str:
    """No formula can start it, nor any piece that a spreadsheet splits off at `;` or a tab."""
    cell = " ".join(cell.replace(";", ",").split())
    return f"'{cell}" if cell.startswith(tuple("=+-@＝＋－＠")) else cell
