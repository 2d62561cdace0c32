"""Asking a model to vote or rule on findings: all in one request, where they fit."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import dedent
from typing import TypeVar, get_args

from codejury.domain.findings import Finding, Position, Remark, Role
from codejury.domain.report import SeatReport
from codejury.domain.seats import Seat
from codejury.models.prompts import load
from codejury.models.types import Forfeit, Prompt
from codejury.review.context.listing import clipped, one_line, placed
from codejury.review.context.units import LINE_CHARS
from codejury.review.jury.instructions import in_language
from codejury.review.jury.replies import Rulings, Stances
from codejury.review.prepared import PreparedReview

Reply = TypeVar("Reply", Stances, Rulings)

REMOVED_REACH = 4  # removed lines are shown only this near to a finding
QUOTE_BYTES = 800
BODY_BYTES = 1200
REASON_BYTES = 500
DESCRIPTION_BYTES = 1000
_STANCES: dict[str, Position] = {"agree": "agree", "disagree": "disagree"}
_DECISIONS: dict[str, Position] = {"uphold": "uphold", "dismiss": "dismiss", "escalate": "escalate"}
_PROOFS = {
    "proved": "An experiment fails because of it",
    "not_reproduced": "An experiment written to show it passes",
    "inconclusive": "An experiment settled nothing",
}


class DeliberationClient:
    """Ids that a reply invents are never looked up, and so have no effect."""

    def __init__(self, prepared: PreparedReview) -> None:
        self._prepared = prepared
        self._seats: dict[str, SeatReport] = {}
        self.duplicates: list[tuple[str, str]] = []  # a copy's id, and its original's

    def failed(self, seat: Seat) -> bool:
        return seat.id in self._seats and self._seats[seat.id].outcome == "forfeited"

    def reports(self) -> list[SeatReport]:
        return sorted(self._seats.values(), key=lambda s: (get_args(Role).index(s.role), s.id))

    def notes(self) -> list[str]:
        return [
            f"The {seat.role} did not answer, so the findings stand as they were before that step."
            for seat in self.reports()
            if seat.outcome == "forfeited" and seat.role in ("foreperson", "moderator", "head")
        ]

    async def stances(
        self, seat: Seat, role: Role, findings: Sequence[Finding], round: int
    ) -> dict[str, Remark]:
        remarks = {}
        for reply in await self._ask(seat, role, findings, Stances):
            for said in reply.stances:
                position = _STANCES.get(said.stance.strip().lower(), "unsure")
                remarks[said.id] = Remark(seat.id, role, position, said.reason or "", round)
        return remarks

    async def rulings(
        self, seat: Seat, role: Role, findings: Sequence[Finding]
    ) -> dict[str, Remark]:
        remarks, originals, ids = {}, {}, {finding.id for finding in findings}
        for reply in await self._ask(seat, role, findings, Rulings):
            for said in reply.rulings:
                if position := _DECISIONS.get(said.decision.strip().lower()):
                    remarks[said.id] = Remark(seat.id, role, position, said.reason or "")
                if said.duplicate_of in ids and said.duplicate_of != said.id:
                    originals[said.id] = said.duplicate_of
        self.duplicates += originals.items()
        # To dismiss a finding as a copy says that it is false only if the original is.
        dismissed = {id for id, remark in remarks.items() if remark.position == "dismiss"}
        false = dismissed - originals.keys()
        copies = {id for id in dismissed - false if originals[id] not in false}
        return {id: remark for id, remark in remarks.items() if id not in copies}

    async def _ask(
        self, seat: Seat, role: Role, findings: Sequence[Finding], reply: type[Reply]
    ) -> list[Reply]:
        if not findings:
            return []
        context = self._prepared.context
        prompt = self._prompt(seat, role, findings)
        if prompt.size <= context.models.budget(seat) or len(findings) == 1:
            outcome = await context.models.ask(seat, prompt, reply, stage="deliberation")
            if not isinstance(outcome, Forfeit):
                self._note(seat, role, None)
                return [outcome.value]
            if not outcome.fits or len(findings) == 1:
                self._note(seat, role, outcome.reason)
                return []
        halves = findings[: len(findings) // 2], findings[len(findings) // 2 :]
        first, second = await asyncio.gather(*(self._ask(seat, role, h, reply) for h in halves))
        return first + second

    def _note(self, seat: Seat, role: Role, error: str | None) -> None:
        if not self.failed(seat):
            self._seats[seat.id] = SeatReport(
                id=seat.id,
                model=seat.route.model,
                provider=seat.route.provider,
                role=role,
                outcome="forfeited" if error else "answered",
                error=error,
            )

    def _prompt(self, seat: Seat, role: Role, findings: Sequence[Finding]) -> Prompt:
        """Those who vote see the code around each finding; those who rule weigh what was said."""
        prepared, votes = self._prepared, role in ("supporter", "devils_advocate")
        purpose = f"{prepared.change.description}\n{prepared.change.background}".strip()
        sections = (
            ("The author's description", one_line(clipped(purpose, DESCRIPTION_BYTES))),
            ("Code", "\n\n".join(self._code(findings)) if votes else ""),
            ("Findings", "\n\n".join(_entry(finding, votes) for finding in findings)),
        )
        return Prompt(
            in_language(
                load(__package__, "supporter" if votes else "ruling"),
                prepared.context.settings.language,
            ),
            "\n\n".join(f"# {title}\n{text}" for title, text in sections if text),
            seat.brief if votes else f"{load(__package__, role)}\n{seat.brief}".strip(),
        )

    def _code(self, findings: Sequence[Finding]) -> Iterator[str]:
        """Lines that several findings share are shown once. Every voter pays for them in every
        round, so they go without numbers, blank lines and shared indentation."""
        source, reach = (
            self._prepared.source,
            self._prepared.context.settings.discussion.code_snippet_range,
        )
        spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for f in findings:
            if f.path and f.line:
                spans[f.path].append((f.line, f.end_line or f.line))
        for path, places in sorted(spans.items()):
            file, lines = source.files.get(path), source.lines(path)
            rows = [row for hunk in (file.hunks if file else ()) for row in placed(hunk)]
            added = {number for number, line in rows if line.kind == "+"}
            near = _around(places, min(reach, REMOVED_REACH))
            removed = defaultdict(list)
            for number, line in rows:
                if line.kind == "-" and number in near:
                    removed[number].append(("-", line.text))
            numbers = sorted(n for n in _around(places, reach) if n in lines or n in removed)
            for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
                block = [number for _, number in run]
                signed = [
                    row
                    for n in block
                    for row in (*removed[n], ("+" if n in added else " ", lines.get(n, "")))
                    if row[1].strip()
                ]
                texts = dedent("\n".join(text[:LINE_CHARS] for _, text in signed)).split("\n")
                code = (sign + text for (sign, _), text in zip(signed, texts, strict=False))
                yield "\n".join([one_line(f"## {path}:{block[0]}-{block[-1]}"), *code])


def _around(places: Sequence[tuple[int, int]], reach: int) -> set[int]:
    return {n for first, last in places for n in range(first - reach, last + reach + 1)}


def _entry(finding: Finding, every_round: bool) -> str:
    # Whoever rules gets each seat's last word for each position that it took.
    latest = {(r.seat, r.position): r for r in finding.remarks}
    remarks = [r for r in finding.remarks if every_round or latest[r.seat, r.position] is r]
    seats, proof, ruling = finding.reported_by, finding.proof, finding.ruling
    reporters = ", ".join(seats) if len(seats) < 3 else f"{len(seats)} jurors"
    place = f"{finding.path}:{finding.line}{', removed code' if finding.removed else ''}"
    parts = [
        f"## {finding.id} {finding.severity} {place}, from {reporters}",
        finding.title,
        clipped(finding.body, BODY_BYTES),
        *(f"> {line}" for line in clipped(finding.quote, QUOTE_BYTES).splitlines()),
        f"{_PROOFS[proof.result]}. {clipped(proof.summary, REASON_BYTES)}" if proof else "",
        f"prover: {ruling.decision}. {clipped(ruling.reason, REASON_BYTES)}" if ruling else "",
        *(
            f"{f'({r.round}) ' if r.round else ''}{r.seat}: {r.position}. "
            + clipped(r.reason, REASON_BYTES)
            for r in remarks
        ),
    ]
    return "\n".join(one_line(part) for part in parts if part)
