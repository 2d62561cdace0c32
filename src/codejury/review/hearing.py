"""Putting findings before a seat that deliberates: all of them in one request where they fit."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar, get_args

from codejury.domain.findings import Finding, Position, Remark, Role
from codejury.domain.report import SeatReport
from codejury.domain.seats import Seat
from codejury.models.prompts import load
from codejury.models.types import Forfeit, Prompt
from codejury.review.case import Case
from codejury.review.listing import clipped, listing, one_line, placed
from codejury.review.replies import Rulings, Stances
from codejury.review.units import LINE_CHARS
from codejury.review.wording import instructions

Reply = TypeVar("Reply", Stances, Rulings)

QUOTE_BYTES = 800
BODY_BYTES = 1200
REASON_BYTES = 500
DESCRIPTION_BYTES = 1000
_STANCES: dict[str, Position] = {"agree": "agree", "disagree": "disagree"}
_DECISIONS: dict[str, Position] = {"uphold": "uphold", "dismiss": "dismiss", "escalate": "escalate"}
_PROOFS = {
    "proved": "A test fails because of it.",
    "not_reproduced": "A test written to show it passes.",
}


class Hearing:
    """Ids that a reply invents are never looked up, and so have no effect."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._seats: dict[str, SeatReport] = {}
        self.duplicates: list[tuple[str, str]] = []  # a copy's id, and its original's

    def failed(self, seat: Seat) -> bool:
        return seat.id in self._seats and self._seats[seat.id].outcome == "forfeited"

    def reports(self) -> list[SeatReport]:
        return sorted(self._seats.values(), key=lambda s: (get_args(Role).index(s.role), s.id))

    def notes(self) -> list[str]:
        return [
            f"The {seat.role} did not answer, so the rule decided in its place."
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
        remarks = {}
        for reply in await self._ask(seat, role, findings, Rulings):
            for said in reply.rulings:
                if position := _DECISIONS.get(said.decision.strip().lower()):
                    remarks[said.id] = Remark(seat.id, role, position, said.reason or "")
                if said.duplicate_of:
                    self.duplicates.append((said.id, said.duplicate_of))
        return remarks

    async def _ask(
        self, seat: Seat, role: Role, findings: Sequence[Finding], reply: type[Reply]
    ) -> list[Reply]:
        if not findings:
            return []
        court = self._case.court
        prompt = self._prompt(seat, role, findings)
        if prompt.size <= court.models.budget(seat) or len(findings) == 1:
            outcome = await court.models.ask(seat, prompt, reply, stage="deliberation")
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
        case, votes = self._case, role in ("supporter", "devils_advocate")
        purpose = f"{case.change.description}\n{case.extras.context}".strip()
        sections = (
            ("The author's description", one_line(clipped(purpose, DESCRIPTION_BYTES))),
            ("Code", "\n\n".join(self._code(findings)) if votes else ""),
            ("Findings", "\n\n".join(_entry(finding) for finding in findings)),
        )
        return Prompt(
            instructions("supporter" if votes else "ruling", case.court.settings.language),
            "\n\n".join(f"# {title}\n{text}" for title, text in sections if text),
            seat.brief if votes else f"{load(__package__, role)}\n{seat.brief}".strip(),
        )

    def _code(self, findings: Sequence[Finding]) -> Iterator[str]:
        """Lines that several findings share are shown once."""
        source, reach = self._case.source, self._case.court.settings.discussion.code_snippet_range
        wanted: dict[str, set[int]] = defaultdict(set)
        for f in findings:
            if f.path and f.line:
                wanted[f.path].update(range(f.line - reach, (f.end_line or f.line) + reach + 1))
        for path, numbers in sorted(wanted.items()):
            hunks, lines = (
                source.files[path].hunks if path in source.files else (),
                source.lines(path),
            )
            rows = [(n, line) for hunk in hunks for n, line in placed(hunk) if n in numbers]
            code = listing(rows, {n: lines[n] for n in numbers if n in lines})
            yield "\n".join([f"## {one_line(path)}", *(ln[:LINE_CHARS] for ln in code.split("\n"))])


def _entry(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}{', removed code' if finding.removed else ''}"
    parts = [
        f"## {finding.id} {finding.severity} {place}, from {', '.join(finding.reported_by)}",
        finding.title,
        clipped(finding.body, BODY_BYTES),
        *(f"> {line}" for line in clipped(finding.quote, QUOTE_BYTES).splitlines()),
        _PROOFS.get(finding.proof.result, "") if finding.proof else "",
        *(
            f"{f'Round {r.round}, ' if r.round else ''}{r.seat}: {r.position}. "
            + clipped(r.reason, REASON_BYTES)
            for r in finding.remarks
        ),
    ]
    return "\n".join(one_line(part) for part in parts if part)
