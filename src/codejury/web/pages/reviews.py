"""The list of reviews, the form that starts one, and a review with its diff."""

from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse

from codejury.domain.change import FileChange
from codejury.domain.findings import Finding, severity_rank
from codejury.domain.report import Mode
from codejury.history import reviews as past_reviews
from codejury.report.outline import standing
from codejury.web import diffs, downloads
from codejury.web.access import Caller, Here, NamedRun
from codejury.web.api.runs import RunSearch, list_runs
from codejury.web.pages import runs
from codejury.web.rendering import bare_page, page
from codejury.web.routes import Cursor, Pages
from codejury.workers import jobs, repairs, repeating

pages = Pages()


@pages.get("/", "viewer")
def home() -> Response:
    return RedirectResponse("/reviews", 303)


@pages.get("/reviews", "viewer")
def reviews(
    request: Request, context: Here, user: Caller, search: RunSearch, before: Cursor = None
) -> Response:
    found = list_runs(context.db, user, search, "review", before, runs.PAGE_SIZE)
    return page(
        request,
        context,
        "reviews.html",
        entries=past_reviews.listed(context, found.runs),
        next=found.next,
        before=before,
        search=search,
    )


@pages.get("/reviews/marks", "viewer")
def marks(
    request: Request, context: Here, before: Annotated[float | None, Query(ge=0, le=2**53)] = None
) -> Response:
    found = past_reviews.marks(context, before, runs.PAGE_SIZE + 1)
    shown = found[: runs.PAGE_SIZE]
    next = shown[-1].given if found[runs.PAGE_SIZE :] else None
    return page(request, context, "marks.html", marks=shown, before=before, next=next)


@pages.get("/reviews/new", "member")
def new_review(
    request: Request,
    context: Here,
    of: Literal["diff", "branch", "pull"] = "diff",
    repository: str = "",
    branch: str = "",
) -> Response:
    given = {"of": of, "repository": repository, "branch": branch}
    return page(request, context, "new_review.html", modes=get_args(Mode), **given)


@pages.get("/reviews/{id}", "viewer")
def review(run: NamedRun, request: Request, context: Here, user: Caller) -> Response:
    if not run.verdict:
        return runs.one_run(run, request, context, user)
    past = past_reviews.past_review(context, run)
    findings = sorted(filter(standing, past.report.findings), key=_urgency)
    paths = {file.path for file in past.files}
    return page(
        request,
        context,
        "review.html",
        run=run,
        report=past.report,
        marks=past.marks,
        findings=findings,
        places={finding.id: place for place, finding in enumerate(findings)},
        elsewhere=[finding for finding in findings if finding.path not in paths],
        dismissed=[finding for finding in past.report.findings if not standing(finding)],
        files=diffs.file_views(past.files, findings),
        skipped={file.path: file.skipped for file in past.report.files},
        fix_patch=partial(downloads.fix_patch, files=past.files),
        proof_files=downloads.proof_files,
        obstacle=repeating.obstacle(context, user, run),
        repairable=repairs.can_repair(context, user, run),
        latest_repair=partial(repairs.latest_repair, context, run),
        pasted=jobs.pasted_diff(context, run) is not None,
    )


@pages.get("/reviews/{id}/files/{index}", "viewer")
def late_file(run: NamedRun, index: int, request: Request, context: Here) -> Response:
    return file_rows(request, past_reviews.past_review(context, run).files, index)


def _urgency(finding: Finding) -> tuple[bool, bool, int]:
    return finding.status != "blocking", not finding.unresolved, -severity_rank(finding.severity)


def file_rows(request: Request, files: list[FileChange], index: int) -> Response:
    return bare_page(request, "late_file.html", 200, files=diffs.file_views(files, only=index))
