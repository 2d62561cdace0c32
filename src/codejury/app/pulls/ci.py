"""A CI job: find the event that started it, handle that, and leave the results for the runner."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import open_context
from codejury.app.pulls.commands import Handled, handle_event
from codejury.app.pulls.pull_requests import PostingFailed
from codejury.app.reviews.session import review_change
from codejury.connectors.host import Topic
from codejury.connectors.host_events import HostEvent, parse_event
from codejury.domain.errors import UserError
from codejury.domain.report import Report
from codejury.report.escaping import markdown_line
from codejury.report.formats import render
from codejury.report.outline import standing
from codejury.workspace.changes import Selection, open_change

_SUMMARY_BYTES = 1_000_000  # GitHub drops a job summary of over a mebibyte


class Job(Struct, frozen=True, kw_only=True):
    verdict: str  # a report's, or SKIPPED: nothing was judged, which is no approval
    note: str = ""
    report: Report | None = None
    posted: bool = False
    failure: str | None = None  # why posting failed, where it should have worked
    pull_request: int | None = None
    head: str | None = None


async def run_job(env: Mapping[str, str], *, post: bool, **options: Any) -> Job:
    """`options` are those of `handle_event`."""
    event, is_fork = _find_event(env)
    if event is None:
        return Job(verdict="SKIPPED", note="Skipped: this event asks nothing of CodeJury.")
    failure = None
    try:
        if event.kind == "gitlab" and not await _has_gitlab_token(options):
            post, handled = False, await _review_checkout(env, **options)
        else:
            handled = await handle_event(event, post=post, **options)
    except PostingFailed as error:
        # A fork's token may only read, so there the job's summary is the review.
        failure = None if is_fork and error.status in (403, 404) else str(error)
        note = "The review could not be posted."
        post, handled = False, Handled(report=error.report, head=error.head, note=note)
    report = handled.report
    judged = report and (not report.unseated or report.verdict == "REJECT")
    unseated = (
        "No model sat, so only the built-in checks ran." if report and report.unseated else ""
    )
    return Job(
        verdict=report.verdict if report and judged else "SKIPPED",
        note=f"{unseated} {handled.note}".strip(),
        report=report,
        posted=post and report is not None,
        failure=failure,
        pull_request=event.topic.number if event.topic.kind == "pull" else None,
        head=handled.head,
    )


def leave_results(job: Job, env: Mapping[str, str], sarif: Path | None) -> None:
    """The SARIF file, and on GitHub the job's summary and the step's outputs."""
    outputs = {"verdict": job.verdict, "pull-request": job.pull_request, "head-sha": job.head}
    summary = markdown_line(job.note)
    if report := job.report:
        summary += f"\n\n{_summary(report)}"
        if sarif:
            _write(sarif, render(report, "sarif"), "w")
            outputs["sarif-file"] = str(sarif)
    if path := env.get("GITHUB_STEP_SUMMARY"):
        _write(Path(path), summary.strip() + "\n", "a")
    if path := env.get("GITHUB_OUTPUT"):
        _write(Path(path), "".join(f"{k}={v}\n" for k, v in outputs.items() if v), "a")


def _summary(report: Report) -> str:
    findings = tuple(filter(standing, report.findings))
    while (
        len((text := render(report, "markdown", language=report.language)).encode())
        > _SUMMARY_BYTES
    ):
        findings = findings[: len(findings) // 2]
        note = f"Only the first {len(findings)} findings fit here. The job's log has them all."
        report = replace(report, findings=findings, fixed=(), notes=(note,))
    return text


def _write(path: Path, text: str, mode: str) -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Check its folder.") from None


def _find_event(env: Mapping[str, str]) -> tuple[HostEvent | None, bool]:
    """Also whether the job runs for a fork, or for Dependabot, whose token can't write."""
    if path := env.get("GITHUB_EVENT_PATH"):
        try:
            payload = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(f"GITHUB_EVENT_PATH names no readable event: {error}.") from None
        event = parse_event("github", env.get("GITHUB_EVENT_NAME", ""), payload)
        pull = (event and payload.get("pull_request")) or {}
        home = (pull.get("head", {}).get("repo") or {}).get("full_name")
        foreign = bool(pull and event and home != event.project)
        return event, foreign or env.get("GITHUB_ACTOR") == "dependabot[bot]"
    if env.get("GITLAB_CI"):
        number, project = (
            env.get("CI_MERGE_REQUEST_IID", ""),
            env.get("CI_MERGE_REQUEST_PROJECT_PATH"),
        )
        if not (number.isdecimal() and project):
            return None, False
        return HostEvent("gitlab", project, Topic("pull", int(number))), False
    raise UserError(
        "This is no job of GitHub Actions or GitLab CI. Elsewhere, run `codejury review --pr URL`."
    )


async def _has_gitlab_token(options: Mapping[str, Any]) -> bool:
    opened = open_context(options["cwd"], env_file=options.get("env_file"), project_file=False)
    with await opened as context:
        return bool(context.settings.hosts.gitlab.token)


async def _review_checkout(env: Mapping[str, str], *, cwd: Path, **options: Any) -> Handled:
    """A fork's pipeline has no token to ask GitLab with, but it has the commits."""
    head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA", "HEAD")
    commits = f"{env.get('CI_MERGE_REQUEST_DIFF_BASE_SHA', 'origin/HEAD')}..{head}"
    async with open_change(cwd, Selection(commit=commits)) as change:
        report = await review_change(replace(change, foreign=True), cwd=cwd, **options)
    return Handled(report=report, head=head, note="Nothing was posted: GITLAB_TOKEN is not set.")
