"""Stored reviews, with their diffs and what people thought of their findings."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.domain.change import FileChange, Repository
from codejury.domain.errors import NotFound
from codejury.domain.findings import Finding, Status
from codejury.domain.report import Report
from codejury.domain.usage import Usage
from codejury.history.runs import stored_report, whole_usage
from codejury.review.findings.learning import reviewed_diff
from codejury.review_tools import feedback
from codejury.store.deliveries import Deliveries
from codejury.store.feedback import FeedbackStore, Mark, newest_marks
from codejury.store.runs import Run, Runs


class Headline(Struct, frozen=True):
    title: str
    status: Status


class SeatOutcome(Struct, frozen=True):
    id: str
    outcome: str


class ReportSummary(Struct, frozen=True):
    """As much of a report as a list shows, which is far quicker to read."""

    reason: str
    findings: tuple[Headline, ...]
    seats: tuple[SeatOutcome, ...]
    usage: Usage


class Listed(Struct, frozen=True):
    run: Run
    usage: Usage
    gist: ReportSummary | None
    verified: bool  # a repair that has its patch


class PastReview(Struct, frozen=True):
    run: Run
    report: Report
    files: list[FileChange]
    marks: dict[str, Mark]  # by finding

    def finding(self, typed: str) -> Finding:
        wanted = feedback.id_prefix(typed)
        found = [finding for finding in self.report.findings if finding.id.startswith(wanted)]
        if not found:
            raise NotFound(f"This review has no finding {typed}.")
        if len({finding.id for finding in found}) > 1:
            raise feedback.ambiguous(typed)
        return found[0]


class MarkEntry(Struct, frozen=True, kw_only=True):
    repository: str  # empty for diffs that were reviewed by themselves
    finding: str
    verdict: Literal["right", "wrong"]
    path: str | None
    title: str
    reason: str
    by: str
    given: float


def listed(context: AppContext, runs: list[Run]) -> list[Listed]:
    store = Runs(context.db)
    gists = [store.result(run.id, ReportSummary) if run.verdict else None for run in runs]
    return [
        Listed(
            run,
            whole_usage(context, run, gist.usage if gist else Usage()),
            gist,
            run.status == "dry_run" and Deliveries(context.db).get(run.id).verified,
        )
        for run, gist in zip(runs, gists, strict=True)
    ]


def past_review(context: AppContext, run: Run) -> PastReview:
    if (report := stored_report(context, run)) is None:
        raise NotFound(f"Run {run.id} has no report. It is a {run.kind}, and is {run.status}.")
    marks = {mark.lesson.id: mark for mark in FeedbackStore(context.db, run.repository).marks()}
    return PastReview(run, report, reviewed_diff(Runs(context.db), run.id), marks)


def marks(context: AppContext, before: float | None, limit: int) -> list[MarkEntry]:
    """Newest first. For the next page, pass the last one's `given` as `before`."""
    return [
        MarkEntry(
            repository=repository,
            finding=mark.lesson.id,
            verdict="wrong" if mark.wrong else "right",
            path=mark.lesson.path,
            title=mark.lesson.title,
            reason=mark.lesson.reason,
            by=mark.lesson.by,
            given=mark.given,
        )
        for repository, mark in newest_marks(context.db, context.visible, before, limit)
    ]


def give_feedback(
    context: AppContext, run: Run, finding: str, *, wrong: bool, reason: str = ""
) -> feedback.FeedbackEntry:
    id = past_review(context, run).finding(finding).id
    return feedback.give_feedback(_in(context, run.repository), id, wrong=wrong, reason=reason)


def undo_feedback(context: AppContext, run: Run, finding: str) -> None:
    id = past_review(context, run).finding(finding).id
    feedback.undo_feedback(_in(context, run.repository), id)


def remove_mark(context: AppContext, repository: str, finding: str) -> None:
    """A mark outlives the reviews that reported its finding."""
    if not context.visible.allows(repository):
        raise NotFound(f"There is no feedback on {finding}.")
    feedback.undo_feedback(_in(context, repository), finding)


def _in(context: AppContext, repository: str | None) -> AppContext:
    """Feedback belongs to a repository, whose checkout is never touched from here."""
    own = Repository(repository, context.home) if repository else None
    return replace(context, repository=own, cwd=context.home)
