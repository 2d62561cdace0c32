"""Who read what: quorum for each hunk, and the files that went unread."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from codejury.domain.findings import Finding
from codejury.domain.plurals import counted
from codejury.domain.report import FileReport, SeatReport
from codejury.domain.seats import Route
from codejury.review.jury.readings import JurorProgress
from codejury.review.prepared import PreparedReview

_NAMED_FILES = 5


def unread_files(prepared: PreparedReview, records: Sequence[JurorProgress]) -> dict[str, str]:
    """Each file that could not be shown or had a hunk with no quorum, with the reason."""
    pool = [record for record in records if not record.juror.specialist]
    forfeits = Counter(unit for record in pool for unit in record.unread)
    threshold = prepared.context.settings.error_handling.forfeit_threshold
    absent: dict[str, set[str]] = {}
    for record in records:
        # Debaters share one brief, so some may be missing. Every other seat has its own.
        dispensable = prepared.roster.mode == "debate" and not record.juror.specialist
        for unit in record.unread:
            if not dispensable or forfeits[unit] / len(pool) >= threshold:
                absent.setdefault(unit.file.path, set()).add(record.juror.seat.id)
    unread = {
        path: f"not fully reviewed by {', '.join(sorted(ids))}" for path, ids in absent.items()
    }
    read = {unit for record in records for unit in record.readings}
    missed = {
        unit.file.path: "no juror read all of it" for unit in prepared.units if unit not in read
    }
    return missed | unread | prepared.unseen


def doubts(prepared: PreparedReview, unread: dict[str, str]) -> list[str]:
    if prepared.roster.unseated:
        return ["No model reviewed this change. Only the built-in checks ran."]
    unseen = [f"{path} was not read ({why})." for path, why in prepared.unseen.items()]
    unseen = unseen[:_NAMED_FILES]
    if not (names := sorted(unread.keys() - prepared.unseen.keys())):
        return unseen
    more = f" and {len(names) - _NAMED_FILES} more" if len(names) > _NAMED_FILES else ""
    return [
        *unseen,
        f"Too few jurors answered for {counted(len(names), 'file')}: "
        f"{', '.join(names[:_NAMED_FILES])}{more}.",
    ]


def limits(prepared: PreparedReview, records: Sequence[JurorProgress]) -> list[str]:
    """What somebody who reads no more than "ACCEPT" and its reason should still know."""
    if prepared.roster.jurors and not prepared.source.files:
        return ["Every changed file is excluded from review, so no juror saw the change."]
    said = []
    if absent := sum(bool(record.unread) for record in records):
        said.append(f"{absent} of {len(records)} jurors gave no usable answer.")
    if any(0 < record.recalled < len(record.readings) for record in records):
        said.append("Only what the latest edits bear on was read again; `--no-cache` reads all.")
    return said


def file_reports(prepared: PreparedReview, unread: dict[str, str]) -> tuple[FileReport, ...]:
    skipped = {**prepared.source.excluded, **unread}
    return tuple(
        FileReport(
            path=file.path,
            old_path=file.old_path,
            status=file.status,
            binary=file.binary,
            reviewed=file.path not in skipped,
            skipped=skipped.get(file.path),
            added=sum(1 for _ in file.added()),
            removed=sum(1 for _ in file.removed()),
        )
        for file in prepared.change.files
    )


def with_stand_ins(seats: Iterable[SeatReport], routes: Mapping[str, Route]) -> list[SeatReport]:
    """Credit the fallback that answered, and name the model that didn't."""
    return [
        replace(s, model=r.model, provider=r.provider, instead_of=f"{s.provider}:{s.model}")
        if (r := routes.get(s.id))
        else s
        for s in seats
    ]


def with_independence(finding: Finding, seats: Sequence[SeatReport]) -> Finding:
    """A model that agrees with itself corroborates nothing."""
    models = {seat.id: seat.model.rpartition("/")[2] for seat in seats}
    voices = {*finding.reported_by, *(r.seat for r in finding.remarks if r.position == "agree")}
    if finding.source != "model" or not voices <= models.keys():
        return finding
    return replace(finding, one_model=len({models[voice] for voice in voices}) == 1)


def seat_reports(records: Sequence[JurorProgress]) -> list[SeatReport]:
    return [
        SeatReport(
            id=record.juror.seat.id,
            model=record.juror.seat.route.model,
            provider=record.juror.seat.route.provider,
            outcome="forfeited" if record.unread else "answered",
            error="; ".join(sorted(set(record.errors))[:3]) or None,
        )
        for record in records
        if record.keys
    ]
