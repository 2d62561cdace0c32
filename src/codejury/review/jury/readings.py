"""What a juror has already answered, and which hunks it has yet to read."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.findings import Finding, at_least
from codejury.domain.memory import Lookup, Reading
from codejury.models.exchange import ToolCall
from codejury.models.lookups import look_up
from codejury.models.types import Tool
from codejury.review.context.units import Unit, digest
from codejury.review.jury.reading_keys import names_in, unit_keys
from codejury.review.prepared import PreparedReview
from codejury.review.roster.builder import Juror
from codejury.store.readings import Readings


class JurorProgress(Struct, kw_only=True):
    """One juror's progress through the change."""

    juror: Juror
    keys: dict[Unit, str]  # all that it has to read, each with the key of its reading
    readings: dict[Unit, Reading] = {}
    reusable: dict[str, Reading] = {}  # those of its readings that a later review may use, by key
    fresh: list[Finding] = []  # what it said in this review, in answers that broke off too
    errors: list[str] = []
    recalled: int = 0  # how many of its readings come from earlier reviews

    @property
    def unread(self) -> list[Unit]:
        return [unit for unit in self.keys if unit not in self.readings]

    def findings(self) -> list[Finding]:
        read = (f for reading in self.readings.values() for f in reading.findings)
        # An id can repeat: a finding on unchanged code may come from several batches.
        found: dict[str, Finding] = {}
        for finding in (*read, *self.fresh):
            if at_least(finding.severity, found.get(finding.id, finding).severity):
                found[finding.id] = finding
        return list(found.values())


def file_under(findings: Iterable[Finding], units: Sequence[Unit]) -> dict[Unit, list[Finding]]:
    """Each finding goes with the nearest hunk of its file, else with the one most like it."""
    by_path = defaultdict(list)
    for unit in units:
        by_path[unit.file.path].append(unit)
    names: dict[Unit, set[str]] = {}
    filed = defaultdict(list)
    for finding in findings if units else ():
        if near := by_path.get(finding.path or ""):
            filed[min(near, key=lambda unit: unit.distance(finding.line or 0))].append(finding)
            continue
        names = names or {u: names_in("\n".join(x.text for x in u.hunk.lines)) for u in units}
        said = names_in(f"{finding.quote}\n{finding.title}")
        filed[max(units, key=lambda unit: len(said & names[unit]))].append(finding)
    return filed


def recording(tools: Sequence[Tool], log: list[Lookup]) -> list[Tool]:
    """The same tools, noting each call so that a later review can see if it gives the same."""

    def noted(tool: Tool) -> Tool:
        async def call(arguments: dict[str, Any]) -> str:
            text = json.dumps(arguments, sort_keys=True)
            result = await look_up(ToolCall(tool.name, text), tools)
            log.append(Lookup(tool.name, text, digest(result)))
            return result

        return replace(tool, call=call)

    return [noted(tool) for tool in tools]


def lessons_in(prepared: PreparedReview, text: str) -> tuple[str, ...]:
    return tuple(digest(lesson) for lesson in prepared.lessons.standing if lesson in text)


async def recall(
    prepared: PreparedReview, instructions: str, tools: Sequence[Tool]
) -> list[JurorProgress]:
    """Each juror's record, with the earlier readings that still hold."""
    keys, checker = unit_keys(prepared), _ReadingChecker(prepared, tools)
    records = [_record(prepared, juror, instructions, keys) for juror in prepared.roster.jurors]
    if not prepared.context.settings.review.cache or _only_reworded(prepared):
        return records
    for record in records:
        wanted = list(record.keys.values())
        stored = await asyncio.to_thread(Readings(prepared.context.db).find, wanted)
        for unit, key in record.keys.items():
            reading = stored.get(key) or prepared.request.previous.memory.readings.get(key)
            if reading and (current := await checker.current(reading, unit)):
                record.readings[unit], record.reusable[key] = current, reading
        record.recalled = len(record.readings)
    return records


def _record(
    prepared: PreparedReview, juror: Juror, instructions: str, keys: Mapping[Unit, str]
) -> JurorProgress:
    models, seat, head = prepared.context.models, juror.seat, prepared.change.head
    # Nobody sees which files an agent opens, so its reading rests on all of them.
    tree = head.id if head and models.router.is_agent(seat.route) else ""
    lookups = str(prepared.context.settings.jury.tool_calls)
    reader = digest(seat.id, seat.brief, instructions, models.identity(seat), tree, lookups)
    own = {unit: digest(reader, key) for unit, key in keys.items() if juror.reads(unit.file.path)}
    return JurorProgress(juror=juror, keys=own)


def _only_reworded(prepared: PreparedReview) -> bool:
    """A new description of the same code has no new hunk to be read with."""
    before, change = prepared.request.previous.memory, prepared.change
    same_code = change.head is not None and change.head.id == before.head
    return same_code and digest(change.description) != before.description


class _ReadingChecker:
    def __init__(self, prepared: PreparedReview, tools: Sequence[Tool]) -> None:
        self._prepared, self._tools = prepared, tools
        self._lessons = set(map(digest, prepared.lessons.standing))
        self._results: dict[ToolCall, str] = {}

    async def current(self, reading: Reading, unit: Unit) -> Reading | None:
        """The reading with its findings in today's places. None if it no longer holds."""
        objected = reading.findings and self._prepared.request.previous.answered
        if objected or not self._lessons.issuperset(reading.lessons):
            return None
        for lookup in reading.lookups:
            if (call := ToolCall(lookup.tool, lookup.arguments)) not in self._results:
                self._results[call] = digest(await look_up(call, self._tools))
            if self._results[call] != lookup.result:
                return None
        moved = [_moved(f, unit, reading) for f in reading.findings if f.grounded]
        placed = await self._prepared.grounder.ground(moved) if moved else []
        if not all(finding.grounded for finding in placed):
            return None
        misquoted = (finding for finding in reading.findings if not finding.grounded)
        return replace(reading, findings=(*placed, *misquoted))


def _moved(finding: Finding, unit: Unit, reading: Reading) -> Finding:
    if finding.path != unit.file.path or not finding.line:
        return finding
    return replace(finding, line=finding.line + unit.first - reading.first_line)
