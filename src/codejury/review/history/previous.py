"""Which past reviews were of the same work, and what they left open."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from codejury.domain.change import Change
from codejury.domain.findings import Finding
from codejury.domain.memory import Track
from codejury.domain.report import Report
from codejury.review.context.units import digest
from codejury.review.findings.decisions import original_of
from codejury.review.record import kept_source
from codejury.review.request import PreviousReview, ReviewRequest
from codejury.store.runs import Run, Runs
from codejury.workspace.git import ask_git

_SAMPLE = 16  # lines
_AT_ONCE = 10_000
_RECENT = 10  # reviews of other branches, among which the same work is looked for
_TELLING = 8  # characters; a shorter line may be in any change


async def with_history(
    request: ReviewRequest, runs: Runs, *, waited: bool = False, local: bool = False
) -> ReviewRequest:
    """Pull requests and deliveries bring their own. A review that was `waited` for adds to it.

    `local`: it is of a person's own checkout, whose address may have been another before.
    """
    change, given = request.change, request.previous
    if not (given.carry_over or given.answered):
        former = await _under_former_ids(change, runs) if local else []
        return replace(request, previous=_previous_review(change, runs, former))
    if given.carry_over and local:
        given = _with_open_findings(given, _unposted(change, runs), change)
    if waited and change.head:
        latest = _previous_review(change, runs)
        if latest.memory.head == change.head.id:
            findings = {f.id: f for f in (*given.findings, *latest.findings)}
            closed = {finding.id for finding in latest.memory.closed}
            still_open = tuple(finding for id, finding in findings.items() if id not in closed)
            given = replace(given, findings=still_open, memory=latest.memory)
    return replace(request, previous=given)


def sample_of(change: Change) -> tuple[str, ...]:
    digests, sample = _edits(change), list[str]()
    while some := set(islice(digests, _AT_ONCE)):
        sample = heapq.nsmallest(_SAMPLE, some.union(sample))
    return tuple(sample)


def _previous_review(change: Change, runs: Runs, former: Sequence[Run] = ()) -> PreviousReview:
    """The last review against the same base, and what has been found in this work besides:
    while it was staged, against another base, or under another address."""
    if not change.repository:
        return PreviousReview()
    own = _reviews(runs, change.repository.id, change.branch) if change.branch else []
    alike = (run for run in (*own, *former) if _is_alike(run.title, change))
    last = next(alike, None)
    report = runs.result(last.id, Report) if last else _of_another_branch(change, runs)
    newest_first = sorted((*own, *former), key=lambda run: -run.number)
    since = list(islice(_reports(runs, takewhile(lambda r: r != last, newest_first)), _RECENT))
    edited = _edited_lines(change) if since else set()
    same_work = [report for report in reversed(since) if _holds_most(edited, report)]
    return _with_open_findings(_left_by(report, change), same_work, change)


def _left_by(report: Report | None, change: Change) -> PreviousReview:
    if not report:
        return PreviousReview()
    before = report.memory
    moved_on = before.base not in ("", change.base.id if change.base else "")
    if moved_on and not change.narrowed and _edited_lines(change).isdisjoint(before.sample):
        return PreviousReview()  # that work was committed or merged, and this is the next
    findings = {finding.id: finding for finding in (*report.unchecked, *report.findings)}
    return PreviousReview(findings=tuple(findings.values()), memory=before)


def _with_open_findings(
    previous: PreviousReview, oldest_first: Sequence[Report], change: Change
) -> PreviousReview:
    found: dict[str, tuple[Finding, Track]] = {}
    for report in oldest_first:
        for finding in report.memory.closed:
            found.pop(finding.id, None)
        for finding in (*report.unchecked, *report.findings):
            found[finding.id] = finding, report.memory.tracks.get(finding.id, Track())
    paths, known = {file.path for file in change.files}, {f.id: f for f in previous.findings}
    new = {
        id: (finding, track)
        for id, (finding, track) in found.items()
        if _is_open(finding) and not (id in known and _is_open(known[id]))
        if finding.path in paths or not track.introduced
    }
    if not new:
        return previous
    memory = replace(
        previous.memory,
        closed=tuple(f for f in previous.memory.closed if f.id not in new),
        tracks=previous.memory.tracks | {id: track for id, (_, track) in new.items()},
        settled="",
    )
    known |= {id: finding for id, (finding, _) in new.items()}
    return replace(previous, findings=tuple(known.values()), memory=memory)


def _of_another_branch(change: Change, runs: Runs) -> Report | None:
    """A branch with no review of its own may have been renamed, or be checked out detached."""
    if change.foreign or not (change.history and change.repository):
        return None
    alike = (r for r in _reviews(runs, change.repository.id) if _is_alike(r.title, change))
    edited = _edited_lines(change)
    recent = islice(_reports(runs, alike), _RECENT)
    return next((report for report in recent if _holds_most(edited, report)), None)


def _unposted(change: Change, runs: Runs) -> list[Report]:
    """This machine's last review of a pull request, if the comments know nothing of it."""
    past = _reviews(runs, change.repository.id, change.branch) if change.repository else []
    last = next((run for run in past if run.title == change.label), None)
    if not (last and (source := kept_source(runs, last.id))):
        return []
    return [] if source.post and last.status == "done" else list(_reports(runs, [last]))


async def _under_former_ids(change: Change, runs: Runs) -> list[Run]:
    """The branch's reviews from before `origin` was added, changed or removed."""
    if not (repository := change.repository) or change.foreign:
        return []
    past = [run for run in _reviews(runs, None, change.branch) if not run.requester]
    latest = {run.repository: run for run in reversed(past)}
    others = (run for id, run in latest.items() if id not in (None, repository.id))
    edited = cache(lambda: _edited_lines(change))
    ids = {r.repository for r in others if await _was_here(r, runs, repository.root, edited)}
    return [run for run in past if run.repository in ids]


async def _was_here(run: Run, runs: Runs, root: Path, edited: Callable[[], set[str]]) -> bool:
    """Another project may have had the same folder, or the same edits, but not the same history."""
    source, report = kept_source(runs, run.id), runs.result(run.id, Report)
    if not report or (source and source.kind == "pull"):
        return False
    base, sample = report.memory.base, report.memory.sample
    if not base:  # of version 0.1, which kept no more than the id: a root commit, with no origin
        base = run.repository or ""
    elif not (source and Path(source.folder).resolve().is_relative_to(root)):
        base = "" if edited().isdisjoint(sample) else base
    return base.isalnum() and bool(await ask_git(root, "cat-file", "-t", base))


def _reviews(runs: Runs, repository: str | None, branch: str | None = None) -> list[Run]:
    past = runs.list(kind="review", repository=repository, branch=branch)
    return [run for run in past if run.verdict]


def _reports(runs: Runs, past: Iterable[Run]) -> Iterator[Report]:
    return filter(None, (runs.result(run.id, Report) for run in past))


def _is_open(finding: Finding) -> bool:
    """Of a model's serious findings. Checks and tests would raise theirs again."""
    is_open = finding.status == "blocking" or finding.unresolved or bool(original_of(finding))
    return finding.source == "model" and is_open


def _is_alike(label: str, change: Change) -> bool:
    """A fetch or a pull moves the default base between `main` and `origin/main`."""
    return label.replace(" origin/", " ") == change.label.replace(" origin/", " ")


def _holds_most(edited: set[str], report: Report) -> bool:
    return 2 * len(edited.intersection(report.memory.sample)) > len(report.memory.sample)


def _edited_lines(change: Change) -> set[str]:
    return set(_edits(change))


def _edits(change: Change) -> Iterator[str]:
    """A digest of each edited line. Short ones count only where there is no other."""

    def texts() -> Iterator[str]:
        lines = (line for file in change.files for hunk in file.hunks for line in hunk.lines)
        return (line.kind + line.text.strip() for line in lines if line.kind != " ")

    least = _TELLING if any(len(text) > _TELLING for text in texts()) else 0
    return (digest(text) for text in texts() if len(text) > least)
