"""The list of runs, and one run as it goes."""

from collections.abc import Sequence

from fastapi import Request, Response
from msgspec import Struct

from codejury.delivery_service import actions as delivery
from codejury.domain.events import RESUMED, Call, Notice, Progress, Stage, UnusableReply
from codejury.history import reviews
from codejury.history import runs as history
from codejury.report.events import event_line
from codejury.store.deliveries import RUN_KIND, Deliveries
from codejury.store.runs import Run, Runs, StoredEvent
from codejury.web.access import Caller, Db, Here, NamedRun
from codejury.web.api.runs import RunSearch, list_runs
from codejury.web.rendering import bare_page, page
from codejury.web.routes import Cursor, Pages
from codejury.workers import jobs, repeating

pages = Pages()
PAGE_SIZE = 30
_LOG_LINES = 2000


class Activity(Struct):
    """Where a run stands, by the last word on each stage and seat."""

    last: int = 0
    stages: dict[str, Stage] = {}
    seats: dict[str, Call] = {}
    progress: Progress | None = None
    notice: str = ""
    resumed: bool = False
    unusable: list[UnusableReply] = []
    log: list[tuple[float, str, bool]] = []  # seconds in, the line, and whether it is a failure


@pages.get("/runs", "viewer")
def runs(
    request: Request,
    context: Here,
    user: Caller,
    search: RunSearch,
    kind: str = "",
    before: Cursor = None,
) -> Response:
    found = list_runs(context.db, user, search, kind, before, PAGE_SIZE)
    entries = reviews.listed(context, found.runs)
    filters = {"search": search | ({"kind": kind} if kind else {}), "before": before}
    return page(request, context, "runs.html", entries=entries, next=found.next, **filters)


@pages.get("/runs/{id}", "viewer")
def one_run(run: NamedRun, request: Request, context: Here, user: Caller) -> Response:
    record = history.run_record(context, run.id)
    is_delivery = run.kind == RUN_KIND
    stopped = run.kind == jobs.REVIEW and run.status in ("failed", "interrupted", "cancelled")
    return page(
        request,
        context,
        "run.html",
        run=run,
        record=record,
        activity=activity(run, record.events),
        children=reviews.listed(context, record.children),
        delivery=Deliveries(context.db).get(run.id) if is_delivery else None,
        interrupted=is_delivery and run.id in (d.id for d in delivery.interrupted(context)),
        resumable=jobs.can_resume(context, run),
        stopped=stopped,
        obstacle=repeating.obstacle(context, user, run) if stopped else None,
        cancellable=jobs.can_cancel(context, run),
        pasted=jobs.pasted_diff(context, run) is not None,
    )


@pages.get("/runs/{id}/live", "viewer")
def live(run: NamedRun, request: Request, db: Db, status: str, after: Cursor = None) -> Response:
    """Polled by every watcher each second, so it reads no settings and sends only what is new."""
    store = Runs(db)
    if run.status != status:
        return Response(status_code=205)
    if not store.events(run.id, after or 0):
        return Response(status_code=204)
    now = activity(run, store.events(run.id), after or 0)
    return bare_page(request, "live.html", 200, run=run, activity=now)


def activity(run: Run, events: Sequence[StoredEvent], after: int = 0) -> Activity:
    now = Activity()
    for stored in events:
        match event := stored.event:
            case Stage():
                now.stages[event.name] = event
            case Call():
                now.seats[event.seat] = event
            case Progress():
                now.progress = event
            case Notice() if event == RESUMED:
                now.resumed = True
            case Notice():
                now.notice = event.text
            case UnusableReply():
                now.unusable.append(event)
        now.last = stored.number
        if stored.number > after and (line := event_line(event)):
            now.log.append((stored.at - run.started, line, getattr(event, "state", "") == "failed"))
    if "gate" in now.stages:  # a delivery's, which includes its tests and says how they ended
        now.stages.pop("tests", None)
    del now.log[:-_LOG_LINES]
    return now
