"""Nothing is read twice: what a juror has already said, and what it has yet to read."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.findings import Finding
from codejury.review.case import Case
from codejury.review.casefile.units import Unit, digest
from codejury.review.jury.roster import Juror
from codejury.store.readings import Reading, Readings


class Record(Struct, kw_only=True):
    """One juror's progress through the change."""

    juror: Juror
    keys: dict[Unit, str]  # all that it has to read, each with the key of its reading
    readings: dict[Unit, Reading]
    pending: dict[Unit, list[Finding]]  # earlier findings on code that it must read again
    errors: list[str] = []

    @property
    def unread(self) -> list[Unit]:
        return [unit for unit in self.keys if unit not in self.readings]

    def findings(self) -> list[Finding]:
        """A new reading of a hunk replaces the old; until there is one, the old stands."""
        cleared = {id for reading in self.readings.values() for id in reading.cleared}
        found = [
            finding
            for unit in self.keys
            for finding in (
                self.readings[unit].findings
                if unit in self.readings
                else self.pending.get(unit, ())
            )
        ]
        # An id can repeat: a finding on unchanged code may come from several batches.
        return list({f.id: f for f in found if f.id not in cleared}.values())


def file_under(findings: Iterable[Finding], units: Sequence[Unit]) -> dict[Unit, list[Finding]]:
    """Each finding goes with the nearest hunk of its file, else with the first."""
    by_path = defaultdict(list)
    for unit in units:
        by_path[unit.file.path].append(unit)
    filed = defaultdict(list)
    for finding in findings if units else ():
        near = by_path.get(finding.path or "", units[:1])
        filed[min(near, key=lambda unit: unit.distance(finding.line or 0))].append(finding)
    return filed


async def recall(case: Case, juror: Juror, instructions: str) -> Record:
    court, seat = case.court, juror.seat
    units = [unit for unit in case.units if juror.reads(unit.file.path)]
    reader = digest(seat.id, seat.brief, instructions, court.models.identity(seat))
    rules = {path: digest(*map(str, case.guidance.for_paths([path]))) for path in case.source.files}
    keys = {unit: digest(reader, rules[unit.file.path], unit.key) for unit in units}
    record = Record(juror=juror, keys=keys, readings={}, pending={})
    if not court.settings.review.cache:
        return record

    own = [_as_reported(f, seat.id) for f in case.extras.earlier if seat.id in f.reported_by]
    record.pending = file_under(await _still_there(case, own), units)
    stored = await asyncio.to_thread(Readings(court.db).find, list(keys.values()))
    for unit, key in keys.items():
        if case.extras.contested and unit in record.pending:
            continue
        if reading := stored.get(key):
            moved = [_moved(f, unit, reading) for f in reading.findings if f.grounded]
            astray = [f for f in reading.findings if not f.grounded]
            findings = (*await _still_there(case, moved), *astray)
            record.readings[unit] = replace(reading, findings=findings)
        elif key in case.extras.already_read:
            record.readings[unit] = Reading(tuple(record.pending.get(unit, ())))
    return record


async def _still_there(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in await case.grounder.ground(findings) if finding.grounded]


def _moved(finding: Finding, unit: Unit, reading: Reading) -> Finding:
    if finding.path != unit.file.path or not finding.line:
        return finding
    return replace(finding, line=finding.line + unit.first - reading.first_line)


def _as_reported(finding: Finding, seat: str) -> Finding:
    """One juror's share of a finding, without what deliberation made of it."""
    fresh = {"status": "advisory", "why": "", "unresolved": False, "remarks": (), "claims": ()}
    return replace(finding, reported_by=(seat,), source="model", **fresh)
