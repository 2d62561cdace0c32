"""What a review leaves for the next one."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.findings import Finding
from codejury.domain.memory import Memory, Reading, Track
from codejury.review.context.units import digest
from codejury.review.history.closing import Circumstances, bars
from codejury.review.history.earlier import BaseLines, Earlier, added_lines, is_introduced
from codejury.review.history.previous import is_open, sample_of
from codejury.review.prepared import PreparedReview
from codejury.review.request import PreviousReview

_WATCHED = 100  # closed findings


class Outcome(Struct, frozen=True, kw_only=True):
    """What became of today's findings and the earlier ones."""

    findings: Sequence[Finding]
    closed: Sequence[Finding]
    unchecked: Sequence[Finding]
    upheld: Collection[str]  # by the prover, in this review
    overruled: Collection[str]
    rests_on: Mapping[str, dict[str, str]]
    settled: str  # empty unless the review was complete


def memory_of(
    prepared: PreparedReview,
    earlier: Mapping[str, Earlier],
    outcome: Outcome,
    readings: Mapping[str, Reading],
    circumstances: Circumstances,
) -> Memory:
    previous, change = prepared.request.previous, prepared.change
    before, seated = previous.memory, bool(prepared.roster.jurors)
    closed, closed_ids = outcome.closed[-_WATCHED:], {f.id for f in outcome.closed}
    added = added_lines(change) if closed or outcome.findings else {}
    in_base, fail_on = BaseLines(prepared.source), prepared.context.settings.review.fail_on

    def track(finding: Finding) -> Track:
        old, lesson = earlier.get(finding.id), prepared.lessons.lesson_of(finding)
        introduced = is_introduced(finding, added)
        if old and old.gone and old.finding.quote == finding.quote:  # its line means nothing now
            introduced = old.track.introduced
        upheld, stood_on = (old.track.upheld, old.track.stood_on) if old else (False, {})
        stands = finding.id not in closed_ids and bars(finding, fail_on)
        if stands and finding.source == "model" and (finding.id in outcome.upheld or not stood_on):
            upheld, stood_on = finding.id in outcome.upheld, circumstances.of(finding)
        return Track(
            introduced=introduced,
            in_base=in_base.count(finding) if introduced else 0,
            overruled=finding.id in outcome.overruled,
            within=lesson.within,
            fingerprint=lesson.fingerprint,
            upheld=upheld,
            stood_on=stood_on,
            rests_on=outcome.rests_on.get(finding.id, {}),
        )

    tracks = {f.id: track(f) for f in (*closed, *outcome.findings)}
    tracks |= {f.id: earlier[f.id].track for f in outcome.unchecked}
    merged = [finding for finding in _merged(previous, earlier) if finding.id not in tracks]
    tracks |= {f.id: replace(before.tracks[f.id], merged=True) for f in merged}
    return Memory(
        readings=dict(readings) if seated else before.readings,
        closed=(*merged, *closed),
        tracks=tracks,
        settled=outcome.settled,
        base=change.base.id if change.base else "",
        head=change.head.id if change.head and seated else before.head,
        description=digest(change.description) if seated else before.description,
        sample=before.sample if change.narrowed and before.sample else sample_of(change),
    )


def _merged(previous: PreviousReview, earlier: Mapping[str, Earlier]) -> list[Finding]:
    """Open findings whose code the base now holds. A pull request can be given another base."""
    if not previous.carry_over:
        return []
    memory = previous.memory
    waiting = (f for f in memory.closed if memory.tracks.get(f.id, Track()).merged)
    still_open = (*waiting, *filter(is_open, previous.findings))
    return [finding for finding in still_open if finding.id not in earlier]
