"""Finding the previous review's findings in today's code."""

from collections import Counter
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import Change
from codejury.domain.findings import Decision, Finding
from codejury.domain.memory import Track
from codejury.review.context.source import MaskedCode
from codejury.review.context.units import digest
from codejury.review.findings.decisions import is_serious, original_of
from codejury.review.findings.merging import code_lines, tidy
from codejury.review.prepared import PreparedReview


class Earlier(Struct, frozen=True, kw_only=True):
    finding: Finding  # in its place today, if it still has one
    track: Track
    closed: bool  # as fixed, or by the prover's dismissal
    gone: bool  # the code that it quotes is no more
    left: bool  # and its file is no longer part of the change
    withdrawn: bool  # which closes it, unless it is serious and may have been rewritten elsewhere
    original: str | None  # of which it was ruled a duplicate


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


class BaseLines:
    """How often a finding's lines stand in the base, which changes once the work is merged."""

    def __init__(self, source: MaskedCode) -> None:
        self._source = source
        self._counts: dict[str, Counter[str]] = {}

    def count(self, finding: Finding) -> int:
        if (path := finding.path or "") not in self._counts:
            times = self._counts[path] = Counter(map(tidy, self._source.lines(path).values()))
            if file := self._source.files.get(path):
                times.update(tidy(line.text) for line in file.removed())
                times.subtract(tidy(line.text) for line in file.added())
        return min((self._counts[path][line] for line in code_lines(finding)), default=0)

    def has_merged(self, finding: Finding, track: Track) -> bool:
        times = self.count(finding)
        return times < track.in_base if finding.removed else times > track.in_base


async def locate(prepared: PreparedReview) -> dict[str, Earlier]:
    """By id. What has since been merged into the base is no longer this change's to answer for."""
    previous, change = prepared.request.previous, prepared.change
    rebased = previous.memory.base not in ("", change.base.id if change.base else "")
    set_aside = {id for id, track in previous.memory.tracks.items() if track.merged}
    closed, found = {finding.id for finding in previous.memory.closed} - set_aside, {}
    changed = {path for file in change.files for path in (file.path, file.old_path)}
    added = added_lines(change) if previous.memory.tracks else {}
    in_base = BaseLines(prepared.source)
    for finding in (*previous.memory.closed, *previous.findings):
        track = previous.memory.tracks.get(finding.id, Track())
        if (original := original_of(finding)) or track.overruled:
            finding = finding.decided(Decision("uphold"))
        now = await _find(prepared, finding) if finding.grounded and finding.quote else finding
        if now and now.line and track.introduced and not is_introduced(now, added):
            # Its line number may have drifted to a copy of its code in the base.
            now = await _find(prepared, replace(finding, line=None)) or now
        if track.introduced and not (now and is_introduced(now, added)):
            may_have_merged = (rebased or track.merged) and not change.narrowed
            if may_have_merged and in_base.has_merged(finding, track):
                continue
            now = None if finding.path not in changed else now
        left = finding.path not in changed and not change.narrowed
        if left and now is None and not finding.removed:
            now = await _moved_elsewhere(prepared, finding, added)
        left = left and (not changed or (now is None and track.introduced))
        serious = is_serious(finding, prepared.context.settings.review.fail_on)
        may_have_moved = serious and finding.source == "model" and any(added.values())
        found[finding.id] = Earlier(
            finding=now or replace(finding, replacement=None),
            track=track,
            closed=finding.id in closed or bool(track.rests_on and not original),
            original=original,
            gone=now is None,
            left=left,
            withdrawn=left and not may_have_moved,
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
