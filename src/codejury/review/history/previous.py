"""Which past reviews were of the same work, and what they left open."""

import heapq
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from codejury.domain.change import Change, Tree, split_lines
from codejury.domain.findings import Finding
from codejury.domain.memory import Track
from codejury.domain.report import Report
from codejury.review.context.units import digest
from codejury.review.findings.decisions import original_of
from codejury.review.record import kept_source
from codejury.review.request import PreviousReview, ReviewRequest
from codejury.store.runs import Run, Runs
from codejury.workspace.git import ask_git, branches_before

_SAMPLE = 16  # lines
_AT_ONCE = 10_000
_RECENT = 10  # reviews, among which the same work is looked for
_DISTINCT = 16  # characters of a line by which a finding is known in other work
_TELLING = 8  # characters; a shorter line may be in any change


async def with_history(
    request: ReviewRequest, runs: Runs, *, waited: bool = False, local: bool = False
) -> ReviewRequest:
    """Pull requests and deliveries bring their own. A review that was `waited` for adds to it.

    `local`: it is of a person's own checkout, where work moves between branches and addresses.
    """
    change, given = request.change, request.previous
    if not (given.carry_over or given.answered):
        return replace(request, previous=await _previous_review(change, runs, local=local))
    if given.carry_over and local:
        given = _with_open_findings(given, _unposted(change, runs), _Work(change, whole=True))
    if waited and change.head:
        latest = await _previous_review(change, runs, local=False)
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


class _Work:
    """Tells whether a past review, or one of its findings, was about this change."""

    def __init__(self, change: Change, *, whole: bool = False) -> None:
        """`whole`: every review that it is asked about is known to be."""
        self.change, self._whole = change, whole
        self.paths = {file.path for file in change.files}

    @cached_property
    def edited(self) -> set[str]:
        return set(_edits(self.change))

    def share_of(self, report: Report) -> float:
        """How much of what was reviewed then is still being changed."""
        sample = report.memory.sample
        return len(self.edited.intersection(sample)) / len(sample) if sample else 0

    def continues(self, report: Report) -> bool:
        change, before = self.change, report.memory
        same_start = change.base and change.base.id == before.base and not change.branch
        amended = (
            same_start and change.description and digest(change.description) == before.description
        )
        return self._whole or bool(amended) or self.share_of(report) >= 0.5

    def adds_code_of(self, finding: Finding) -> bool:
        lines = ("+-"[finding.removed] + line.strip() for line in finding.code)
        return any(len(line) > _DISTINCT and digest(line) in self.edited for line in lines)


async def _previous_review(change: Change, runs: Runs, *, local: bool) -> PreviousReview:
    """The branch's last review against the same base, and what else was found in this work:
    staged or amended, on another branch, against another base, or under another address."""
    if not change.repository:
        return PreviousReview()
    work = _Work(change)
    own = _reviews(runs, change.repository.id, change.branch) if change.branch else []
    former = await _under_former_ids(work, runs, any_branch=not own) if local else []
    anywhere = _reviews(runs, change.repository.id) if not change.foreign else []

    def latest_on(branch: str | None, past: Iterable[Run]) -> Run | None:
        alike = (r for r in past if branch and r.branch == branch and _is_alike(r.title, change))
        return next(alike, None)

    last = latest_on(change.branch, (*own, *former))
    if not last and local and change.branch and (past := [*anywhere, *former]):
        names = await branches_before(change.repository.root, change.branch)
        last = next(filter(None, (latest_on(name, past) for name in names)), None)
    if not last and change.history:  # the branch may have been renamed, or be detached
        alike = [run for run in anywhere if _is_alike(run.title, change)][:_RECENT]
        last = next((r for r in alike for x in _reports(runs, [r]) if work.share_of(x) > 0.5), None)
    report = runs.result(last.id, Report) if last else None
    recent = {*own[:_RECENT], *former[:_RECENT], *anywhere[: _RECENT if local else 0]}
    # What ended before the last review began was handed on to it, if that was of this work.
    same = report and change.head and change.head.id == report.memory.head
    after = last.started if last and report and (same or work.continues(report)) else 0
    since = (run for run in recent if run != last and (run.finished or run.started) > after)
    others = sorted({*since, *([] if after or not last else [last])}, key=lambda run: run.number)
    return _with_open_findings(await _left_by(report, work), _reports(runs, others), work)


async def _left_by(report: Report | None, work: _Work) -> PreviousReview:
    if not report:
        return PreviousReview()
    before, base = report.memory, work.change.base
    moved_on = base and before.base not in ("", base.id) and not work.change.narrowed
    if base and moved_on and not work.share_of(report) and await _is_merged(report, base):
        return PreviousReview()
    findings = {finding.id: finding for finding in (*report.unchecked, *report.findings)}
    return PreviousReview(findings=tuple(findings.values()), memory=before)


async def _is_merged(report: Report, base: Tree) -> bool:
    """Whether the base has most of the lines that the change added, or none that it removed."""
    contents = await base.read(file.path for file in report.files)
    lines = {line.strip() for content in contents.values() for line in split_lines(content)}
    sample = set(report.memory.sample)
    added, removed = (sum(getattr(f, kind) for f in report.files) for kind in ("added", "removed"))
    arrived, stayed = (sum(digest(sign + line) in sample for line in lines) for sign in "+-")
    return 2 * arrived * (added + removed) > len(sample) * added if added else not stayed


def _with_open_findings(
    previous: PreviousReview, oldest_first: Iterable[Report], work: _Work
) -> PreviousReview:
    found: dict[str, tuple[Finding, Track]] = {}
    for report in oldest_first:
        continued = work.continues(report)
        for finding in report.memory.closed if continued else ():
            found.pop(finding.id, None)
        for finding in (*report.unchecked, *report.findings):
            track = report.memory.tracks.get(finding.id, Track())
            in_view = finding.path in work.paths or not track.introduced
            copied = track.introduced and work.adds_code_of(finding)
            if (continued and (in_view or copied)) or (in_view and copied):
                found[finding.id] = finding, track
    known = {finding.id: finding for finding in previous.findings}
    new = {
        id: (finding, track)
        for id, (finding, track) in found.items()
        if is_open(finding) and not (id in known and is_open(known[id]))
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


def _unposted(change: Change, runs: Runs) -> list[Report]:
    """This machine's last review of a pull request, if the comments know nothing of it."""
    past = _reviews(runs, change.repository.id, change.branch) if change.repository else []
    last = next((run for run in past if run.title == change.label), None)
    if not (last and (source := kept_source(runs, last.id))):
        return []
    return [] if source.post and last.status == "done" else list(_reports(runs, [last]))


async def _under_former_ids(work: _Work, runs: Runs, *, any_branch: bool) -> list[Run]:
    """Reviews from before `origin` was added, changed or removed."""
    if not (repository := (change := work.change).repository) or change.foreign:
        return []
    latest_of_all = _reviews(runs, None)[:_RECENT] if any_branch else []
    found = {*_reviews(runs, None, change.branch), *latest_of_all}
    past = sorted((run for run in found if not run.requester), key=lambda run: -run.number)
    latest = {run.repository: run for run in reversed(past)}
    others = (run for id, run in latest.items() if id not in (None, repository.id))
    ids = {r.repository for r in others if await _was_here(r, runs, repository.root, work)}
    return [run for run in past if run.repository in ids]


async def _was_here(run: Run, runs: Runs, root: Path, work: _Work) -> bool:
    """Another project may have had the same folder, or the same edits, but not the same history."""
    source, report = kept_source(runs, run.id), runs.result(run.id, Report)
    if not report or (source and source.kind == "pull"):
        return False
    base = report.memory.base
    if not base:  # of version 0.1, which kept no more than the id: a root commit, with no origin
        base = run.repository or ""
    elif not (source and Path(source.folder).resolve().is_relative_to(root)):
        base = base if work.share_of(report) else ""
    return base.isalnum() and bool(await ask_git(root, "cat-file", "-t", base))


def _reviews(runs: Runs, repository: str | None, branch: str | None = None) -> list[Run]:
    past = runs.list(kind="review", repository=repository, branch=branch)
    return [run for run in past if run.verdict]


def _reports(runs: Runs, past: Iterable[Run]) -> Iterator[Report]:
    return filter(None, (runs.result(run.id, Report) for run in past))


def is_open(finding: Finding) -> bool:
    """Of a model's serious findings. Checks and tests would raise theirs again."""
    stands = finding.status == "blocking" or finding.unresolved or bool(original_of(finding))
    return finding.source == "model" and stands


def _is_alike(label: str, change: Change) -> bool:
    """A fetch or a pull moves the default base between `main` and `origin/main`."""
    return label.replace(" origin/", " ") == change.label.replace(" origin/", " ")


def _edits(change: Change) -> Iterator[str]:
    """A digest of each edited line. Short ones count only where there is no other."""

    def texts() -> Iterator[str]:
        lines = (line for file in change.files for hunk in file.hunks for line in hunk.lines)
        return (line.kind + line.text.strip() for line in lines if line.kind != " ")

    least = _TELLING if any(len(text) > _TELLING for text in texts()) else 0
    return (digest(text) for text in texts() if len(text) > least)
