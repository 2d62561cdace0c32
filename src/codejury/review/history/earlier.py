"""Finding the previous review's findings in today's code."""

import heapq
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import Change
from codejury.domain.findings import Decision, Finding
from codejury.domain.memory import Track
from codejury.domain.report import Report
from codejury.review.context.units import digest
from codejury.review.findings.decisions import is_serious
from codejury.review.prepared import PreparedReview
from codejury.review.request import PreviousReview, ReviewRequest
from codejury.store.runs import Runs

_SAMPLE = 16  # lines
_RECENT = 10  # reviews of other branches, among which the same work is looked for
_TELLING = 8  # characters; a shorter line may be in any change


class Earlier(Struct, frozen=True, kw_only=True):
    finding: Finding  # in its place today, if it still has one
    track: Track
    closed: bool  # as fixed, or by the prover's dismissal
    gone: bool  # the code that it quotes is no more
    withdrawn: bool  # and its file is no longer part of the change


def with_history(request: ReviewRequest, runs: Runs, *, waited: bool = False) -> ReviewRequest:
    """Pull requests and deliveries bring their own. A review that was `waited` for adds to it."""
    given, head = request.previous, request.change.head
    if not (given.carry_over or given.answered):
        return replace(request, previous=_previous_review(request.change, runs))
    if not (waited and head):
        return request
    latest = _previous_review(request.change, runs)
    if latest.memory.head != head.id:
        return request
    findings = {f.id: f for f in (*given.findings, *latest.findings)}
    closed = {finding.id for finding in latest.memory.closed}
    still_open = tuple(finding for id, finding in findings.items() if id not in closed)
    return replace(request, previous=replace(given, findings=still_open, memory=latest.memory))


def _previous_review(change: Change, runs: Runs) -> PreviousReview:
    return _with_other_views(_same_view(change, runs), change, runs)


def _same_view(change: Change, runs: Runs) -> PreviousReview:
    """The last review of the same branch, compared with the same thing."""
    if not (report := _last_report(change, runs)):
        return PreviousReview()
    before = report.memory
    moved_on = before.base not in ("", change.base.id if change.base else "")
    if moved_on and not change.narrowed and _edited_lines(change).isdisjoint(before.sample):
        return PreviousReview()  # that work was committed or merged, and this is the next
    findings = {finding.id: finding for finding in (*report.unchecked, *report.findings)}
    return PreviousReview(findings=tuple(findings.values()), memory=before)


def _with_other_views(previous: PreviousReview, change: Change, runs: Runs) -> PreviousReview:
    """Add what has since been found in this work while it was staged, or against another base."""
    if not (change.repository and change.branch):
        return previous
    past = runs.list(kind="review", repository=change.repository.id, branch=change.branch)
    since = takewhile(lambda run: not _is_alike(run.title, change), (r for r in past if r.verdict))
    reports = [report for r in islice(since, _RECENT) if (report := runs.result(r.id, Report))]
    edited = _edited_lines(change) if reports else set()
    found: dict[str, tuple[Finding, Track]] = {}
    for report in (report for report in reversed(reports) if _holds_most(edited, report)):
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
    return PreviousReview(findings=tuple(known.values()), memory=memory)


def _is_open(finding: Finding) -> bool:
    """Of a model's serious findings. Checks and tests would raise theirs again."""
    return finding.source == "model" and (finding.status == "blocking" or finding.unresolved)


def _is_alike(label: str, change: Change) -> bool:
    """A fetch or a pull moves the default base between `main` and `origin/main`."""
    return label.replace(" origin/", " ") == change.label.replace(" origin/", " ")


def _holds_most(edited: set[str], report: Report) -> bool:
    return 2 * len(edited.intersection(report.memory.sample)) > len(report.memory.sample)


def _last_report(change: Change, runs: Runs) -> Report | None:
    """A branch with no review of its own may have been renamed, or be checked out detached."""
    if not (repository := change.repository):
        return None

    def reports(branch: str | None) -> Iterator[Report | None]:
        past = runs.list(kind="review", repository=repository.id, branch=branch)
        return (runs.result(r.id, Report) for r in past if r.verdict and _is_alike(r.title, change))

    if change.branch and (own := next(reports(change.branch), None)):
        return own
    if change.foreign or not change.history:
        return None
    edited = _edited_lines(change)
    for report in filter(None, islice(reports(None), _RECENT)):
        if _holds_most(edited, report):
            return report
    return None


def sample_of(change: Change) -> tuple[str, ...]:
    return tuple(heapq.nsmallest(_SAMPLE, _edited_lines(change)))


def settlement_key(prepared: PreparedReview) -> str:
    """The same for as long as a review would put the same questions to the same models."""
    change, context = prepared.change, prepared.context
    trees = (tree.id if tree else "" for tree in (change.base, change.head))
    settings = context.settings
    rules = (settings.review, settings.jury, settings.discussion, settings.prover)
    seats = (settings.supporters, settings.moderator, settings.head, settings.language)
    roles = (context.models.router.role(role) for role in ("prover", "foreperson"))
    asked = (*(juror.seat for juror in prepared.roster.jurors), *filter(None, roles))
    return digest(
        *trees,
        *prepared.source.files,
        change.description,
        change.background,
        msgspec.json.encode((rules, seats), order="sorted").decode(),
        *map(context.models.identity, asked if prepared.roster.jurors else ()),
    )


def added_lines(change: Change) -> dict[str, set[int | None]]:
    return {file.path: {line.new for line in file.added()} for file in change.files}


def is_introduced(finding: Finding, added: Mapping[str, set[int | None]]) -> bool:
    lines = range(finding.line or 0, (finding.end_line or finding.line or 0) + 1)
    return finding.removed or not added.get(finding.path or "", set()).isdisjoint(lines)


async def locate(prepared: PreparedReview) -> dict[str, Earlier]:
    """By id. What has since been merged into the base is no longer this change's to answer for."""
    previous, base = prepared.request.previous, prepared.change.base
    rebased = previous.memory.base not in ("", base.id if base else "")
    closed, found = {finding.id for finding in previous.memory.closed}, {}
    changed = {path for file in prepared.change.files for path in (file.path, file.old_path)}
    added = added_lines(prepared.change) if previous.memory.tracks else {}
    for finding in (*previous.memory.closed, *previous.findings):
        track = previous.memory.tracks.get(finding.id, Track())
        if track.overruled:
            finding = finding.decided(Decision("uphold"))
        now = await _find(prepared, finding) if finding.grounded and finding.quote else finding
        if now and track.introduced and not is_introduced(now, added):
            if rebased and not prepared.change.narrowed:
                continue
            now = None if finding.path not in changed else now
        left = finding.path not in changed and not prepared.change.narrowed
        if left and now is None and not finding.removed:
            now = await _moved_elsewhere(prepared, finding, added)
        found[finding.id] = Earlier(
            finding=now or replace(finding, replacement=None),
            track=track,
            closed=finding.id in closed or bool(track.rests_on),
            gone=now is None,
            withdrawn=left and (not changed or (now is None and track.introduced)),
        )
    return found


async def _find(prepared: PreparedReview, finding: Finding) -> Finding | None:
    """In its own file, or else in the one to which that file was moved."""
    files, path = prepared.source.files, finding.path or ""
    await prepared.source.include([path])
    paths = [path]
    if not prepared.source.lines(path) or (path in files and files[path].status == "deleted"):
        paths += [other for other, file in files.items() if file.status in ("added", "renamed")]
    for other in paths:
        [now] = await prepared.grounder.ground([replace(finding, path=other)])
        if now.grounded and now.removed == finding.removed:
            fix = finding.replacement if now.code == finding.code else None
            return replace(now, replacement=fix, suggestion=finding.suggestion)
    return None


async def _moved_elsewhere(
    prepared: PreparedReview, finding: Finding, added: Mapping[str, set[int | None]]
) -> Finding | None:
    """Its file has left the change, but the change may now add its code to another."""
    if not is_serious(finding, prepared.context.settings.review.fail_on):
        return None
    tried = [replace(finding, path=path, line=None) for path in added]
    for now in await prepared.grounder.ground(tried):
        if now.grounded and not now.removed and is_introduced(now, added):
            return replace(now, replacement=None, suggestion=finding.suggestion)
    return None


def _edited_lines(change: Change) -> set[str]:
    lines = (line for file in change.files for hunk in file.hunks for line in hunk.lines)
    edits = {line.kind + line.text.strip() for line in lines if line.kind != " "}
    return set(map(digest, [text for text in edits if len(text) > _TELLING] or edits))
