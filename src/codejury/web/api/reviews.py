"""Starting a review, reading one, and judging its findings."""

from typing import Annotated, Any, Literal

from fastapi import Query, Response

from codejury.accounts import repositories
from codejury.connectors.hosts.locating import locate_pull
from codejury.domain.change import FileChange
from codejury.domain.errors import NotFound
from codejury.domain.report import Mode
from codejury.history import reviews
from codejury.report.formats import render, report_document
from codejury.review_tools.feedback import FeedbackEntry
from codejury.web import downloads
from codejury.web.access import Caller, Here, NamedRun
from codejury.web.api.runs import Started
from codejury.web.routes import ApiRoutes, Body, Name
from codejury.workers import jobs, repairs, repeating

api = ApiRoutes("reviews")
MOST_BYTES = 20 << 20


class NewReview(Body):
    """One of `patch`, `branch` and `pull`: a URL, or a number in `repository`."""

    patch: str | None = None
    branch: Name | None = None
    base: Name | None = None
    pull: Name | None = None
    repository: Name | None = None
    mode: Mode | None = None
    post: bool = False
    title: Name = ""


class FeedbackRequest(Body):
    verdict: Literal["right", "wrong"]
    reason: str = ""


@api.route("POST", "/reviews", "member", 202, MOST_BYTES)
async def start_review(context: Here, user: Caller, body: NewReview) -> Started:
    source = repositories.find(context, body.repository) if body.repository else None
    if body.pull:
        address = locate_pull(body.pull, source.origin if source else None, context.settings.hosts)
        source = repositories.of_address(context, user, address)
    request = jobs.QueuedReview(
        by=user.handle,
        source=source,
        patch=body.patch,
        branch=body.branch,
        base=body.base,
        pull=body.pull,
        mode=body.mode,
        post=body.post,
        title=body.title,
        pasted_by=user.handle,
    )
    return Started(await jobs.queue_review(context, request))


@api.route("POST", "/reviews/{id}/again", "member", 202)
async def review_again(run: NamedRun, context: Here, user: Caller) -> Started:
    """As a new run. Answers about unchanged code are reused, so only what failed is paid for."""
    return Started(await repeating.review_again(context, user, run))


@api.route("GET", "/reviews/{id}", "viewer")
def get_review(run: NamedRun, context: Here) -> dict[str, Any]:
    """The report, as `codejury review --format json` prints it."""
    return report_document(reviews.past_review(context, run).report)


@api.route("GET", "/reviews/{id}/diff", "viewer")
def get_diff(run: NamedRun, context: Here) -> list[FileChange]:
    """What was reviewed, with secrets masked."""
    return reviews.past_review(context, run).files


@api.route("GET", "/reviews/{id}/patch", "viewer")
def get_pasted_diff(run: NamedRun, context: Here) -> Response:
    """The diff as you pasted it."""
    if (patch := jobs.pasted_diff(context, run)) is None:
        raise NotFound("No diff of yours is kept with this review.")
    return downloads.attachment(f"review-{run.id}.patch", patch)


@api.route("GET", "/reviews/{id}/export", "viewer")
def export_review(
    run: NamedRun, context: Here, format: Literal["markdown", "sarif"] = "markdown"
) -> Response:
    report = reviews.past_review(context, run).report
    return downloads.attachment(
        f"review-{report.run}.{'md' if format == 'markdown' else format}",
        render(report, format, language=report.language),
        "text/markdown" if format == "markdown" else "application/sarif+json",
    )


@api.route("GET", "/reviews/{id}/findings/{finding}/fix", "viewer")
def download_fix(run: NamedRun, finding: str, context: Here) -> Response:
    """The suggested fix, for `git apply`."""
    past = reviews.past_review(context, run)
    found = past.finding(finding)
    if not (patch := downloads.fix_patch(found, past.files)):
        raise NotFound(f"{found.id} has no fix that can be given as a patch.")
    return downloads.attachment(f"fix-{found.id}.patch", patch)


@api.route("GET", "/reviews/{id}/findings/{finding}/proof", "viewer")
def download_proof(run: NamedRun, finding: str, context: Here) -> Response:
    """The experiment's file, or a zip of several."""
    return downloads.proof_download(reviews.past_review(context, run).finding(finding))


@api.route("POST", "/reviews/{id}/findings/{finding}/repair", "member", 202)
async def repair_finding(run: NamedRun, finding: str, context: Here, user: Caller) -> Started:
    """A delivery that ends as a patch with which the finding's experiment and the tests pass."""
    found = reviews.past_review(context, run).finding(finding)
    return Started((await repairs.queue_repair(context, user, run, found)).id)


@api.route("PUT", "/reviews/{id}/feedback/{finding}", "member")
def give_feedback(
    run: NamedRun, finding: str, context: Here, body: FeedbackRequest
) -> FeedbackEntry:
    wrong = body.verdict == "wrong"
    return reviews.give_feedback(context, run, finding, wrong=wrong, reason=body.reason)


@api.route("DELETE", "/reviews/{id}/feedback/{finding}", "member")
def undo_feedback(run: NamedRun, finding: str, context: Here) -> None:
    reviews.undo_feedback(context, run, finding)


@api.route("GET", "/marks", "viewer")
def list_marks(
    context: Here,
    before: Annotated[float | None, Query(ge=0, le=2**53)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> list[reviews.MarkEntry]:
    """What people marked right or wrong, newest first. For more, pass a `given` as `before`."""
    return reviews.marks(context, before, limit)


@api.route("DELETE", "/marks/{finding}", "member")
def remove_mark(finding: str, context: Here, repository: str = "") -> None:
    reviews.remove_mark(context, repository, finding)
