"""The prover's work on a few findings: it reads, runs experiments and rules, and we check."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.experiments import Execution
from codejury.domain.findings import Finding, ProverRuling, at_least
from codejury.domain.seats import Seat
from codejury.models.exchange import ToolCall
from codejury.models.prompts import load
from codejury.models.types import Forfeit, Prompt
from codejury.review.context.listing import clipped, one_line
from codejury.review.context.units import Unit
from codejury.review.findings.applying import CannotApply
from codejury.review.findings.claims import other_claims
from codejury.review.jury.batches import make_batches
from codejury.review.jury.instructions import shared_instructions, shared_tools
from codejury.review.prepared import PreparedReview
from codejury.review.proving import rulings
from codejury.review.proving.experimenter import Experimenter
from codejury.review.proving.intent import is_asked_for
from codejury.review.proving.leads import looked_up
from codejury.review.proving.replies import ProverReply, WrittenExperiment, WrittenRuling
from codejury.review.proving.stored import StoredAnswer, StoredAnswers
from codejury.review.proving.verification import clears, verify

ROUNDS = 3  # of rulings; one that our check does not bear out is sent back
CALLS_PER_TURN = 4
_NO_TWIN = "You called it a duplicate, but of no finding whose ruling covers it. Give it its own."
_PASSING_LINES = 12
_ENTRY_BYTES = 3000
_LEADS_BYTES = 6000
_SLOW_SECONDS = 10  # an experiment that takes longer is told how long
_SPARE_BYTES = 60_000  # kept free for what the tools return


class Prover(Struct, frozen=True, kw_only=True):
    """What the investigations of one review share."""

    prepared: PreparedReview
    seat: Seat
    experimenter: Experimenter | None  # None where nothing may run
    spent: Callable[[], str | None]  # names the budget that has run out
    stored: StoredAnswers
    task: str = "suspicions"  # its prompt; `earlier` asks whether findings are fixed
    extras: Mapping[str, str] = {}  # more to show with a finding, by id
    leads: Mapping[str, Sequence[ToolCall]] = {}  # what its jurors looked up


class Investigation:
    def __init__(self, prover: Prover, findings: Sequence[Finding], context: str | None) -> None:
        """`context` is what the jurors were sent, which providers will have cached."""
        self._prover, self._prepared = prover, prover.prepared
        self._given = {finding.id: finding for finding in findings}
        self._near = findings[0].path or ""
        self._context = context
        self._room = self._prepared.context.models.budget(prover.seat)
        self._turns = self._prepared.context.settings.prover.turns
        self._tried: list[WrittenExperiment] = []
        self._latest: dict[str, WrittenExperiment] = {}  # by finding
        self._twins: dict[str, str] = {}  # each duplicate, with the finding that it follows
        self._faults: dict[str, str] = {}  # why a ruling's experiment could not be made out
        self._answers: dict[str, StoredAnswer] = {}
        self.results: dict[str, Finding] = {}
        self.error: str | None = None

    async def run(self) -> None:
        recalled = await asyncio.gather(*map(self._recall, self._given.values()))
        waiting = {id: "" for id, known in zip(self._given, recalled, strict=True) if not known}
        earlier: dict[str, WrittenRuling] = {}
        for attempt in range(ROUNDS):
            if not waiting or self._turns < 1 or self.error or (attempt and self._prover.spent()):
                break
            said = await self._ask(waiting)
            fresh = [ruling for id, ruling in said.items() if ruling != earlier.get(id)]
            feedback = await asyncio.gather(*map(self._settle, fresh))
            earlier |= said
            waiting = {r.id: text for r, text in zip(fresh, feedback, strict=True) if text}
            self._answers |= {r.id: StoredAnswer(r, r.id not in waiting) for r in fresh}
            waiting = {id: t for id, t in waiting.items() if self._twins.get(id) not in waiting}
            waiting |= {id: _NO_TWIN for id in self._twins if id not in self._answers}
        for id, answer in self._answers.items() if not self.error else ():
            self._prover.stored.put(self._given[id], answer)

    async def _recall(self, finding: Finding) -> bool:
        """Whether an earlier answer holds as well as it did. Its experiment is run again."""
        if not (answer := self._prover.stored.get(finding)):
            return False
        if await self._settle(answer.ruling) and answer.borne_out:
            del self.results[finding.id]
        return finding.id in self.results

    async def _ask(self, waiting: Mapping[str, str]) -> dict[str, WrittenRuling]:
        prepared, calls = self._prepared, CALLS_PER_TURN * (self._turns - 1)
        outcome = await prepared.context.models.ask(
            self._prover.seat,
            await self._prompt(waiting, calls),
            ProverReply,
            stage="proof",
            tools=shared_tools(prepared, self._experiment),
            max_lookups=calls,
            max_turns=self._turns,
            tree=prepared.change.head,
            masker=experimenter.masker if (experimenter := self._prover.experimenter) else None,
        )
        if isinstance(outcome, Forfeit):
            if outcome.fits and self._context is not None:  # once more, with less around it
                self._room, self._context = outcome.fits, None
                return await self._ask(waiting)
            self.error, reply = outcome.reason, outcome.partial and outcome.partial.unfinished()
        else:
            self._turns -= outcome.turns
            reply = outcome.value
        given = {r.id: r for r in (reply.rulings if reply else ()) if r.id in waiting}
        said = {id: self._in_full(r) for id, r in given.items() if r.decision != "duplicate"}
        known = {id: answer.ruling for id, answer in self._answers.items()} | said
        self._twins |= {id: r.same_as or "" for id, r in given.items() if id not in said}
        self._twins = {id: other for id, other in self._twins.items() if id not in said}
        for id, other in self._twins.items():
            if other in known and other not in self._twins and (id in given or other in said):
                reason = f"The same fault as {other}. {known[other].reason or ''}".strip()
                shared = replace(known[other], id=id, reason=reason, same_as=other)
                if _may_share(shared, self._given[id], self._given[other]):
                    said[id] = shared
                elif id in self._answers and self._answers[id].ruling.same_as:  # now outdated
                    del self._answers[id], self.results[id]
        return said

    async def _prompt(self, waiting: Mapping[str, str], calls: int) -> Prompt:
        prover, prepared = self._prover, self._prepared
        means = load(__package__, "reading")
        if experimenter := prover.experimenter:
            means = load(
                __package__,
                "experiments",
                means=await experimenter.means(self._near),
                seconds=f"{experimenter.timeout:g}",
                budget=f"{experimenter.budget:g}",
            )
        share = min(_ENTRY_BYTES, self._room // 8 // len(waiting))
        parts = [load(__package__, "prover"), means, await self._leads()]
        parts += [load(__package__, prover.task, turns=self._turns, calls=calls)]
        for id, feedback in waiting.items():
            parts += [
                _entry(self._given[id], share, prover.task == "earlier"),
                clipped(prover.extras.get(id, ""), 2 * share),
            ]
            parts.append(clipped(feedback, 3 * share))
        brief = "\n\n".join(filter(None, parts))
        system = shared_instructions(prepared.context.settings.language)
        room = self._room - Prompt(system, "", brief).size - min(self._room // 5, _SPARE_BYTES)
        shared = self._context
        if shared is None or len(shared.encode(errors="replace")) > room:
            shared = self._focused(room)
        return Prompt(system, shared, brief)

    async def _leads(self) -> str:
        calls = [call for id in self._given for call in self._prover.leads.get(id, ())]
        room = min(_LEADS_BYTES, self._room // 16)
        return await looked_up(calls, self._prepared.related.tools, room)

    def _focused(self, room: int) -> str:
        """The hunks nearest to the findings, as many as fit."""
        places = [(f.path, f.line or 0) for f in self._given.values()]
        units = self._prepared.units
        near = {
            unit: min(distances)
            for unit in units
            if (distances := [unit.distance(n) for path, n in places if path == unit.file.path])
        }
        chosen: set[Unit] = set()
        left = room * 2 // 3
        for unit in sorted(near, key=near.__getitem__) or units:
            if (left := left - unit.size) < 0 and chosen:
                break
            chosen.add(unit)
        return make_batches(self._prepared, [u for u in units if u in chosen], room)[0].text

    async def _experiment(self, arguments: dict[str, Any]) -> str:
        if not (experimenter := self._prover.experimenter):
            return "Nothing can run in this review. Rule by reading."
        if budget := self._prover.spent():
            return f"Not run: {budget} is used up. Give your rulings now."
        try:
            # Masked as a reply is, so that what runs is what would be stored.
            masked = experimenter.masker.mask_experiment(arguments)
            written = msgspec.convert(masked, WrittenExperiment, strict=False).in_full(self._tried)
        except ValueError as error:
            return f"Not run: {error}."
        experiment, edits = written.experiment(), written.fix or []
        if problem := await experimenter.problem(experiment):
            return f"Not run: {problem}."
        self._tried.append(written)
        parts = [f"Experiment {len(self._tried)}."]
        trees = {"On the change": experimenter.head, "On the base": experimenter.base}
        try:
            trees["With the fix"] = await experimenter.fixed(edits) if edits else None
        except CannotApply as reason:
            parts.append(f"The fix does not apply: {reason}.")
        runs = {
            side: experimenter.run(experiment, tree, self._near)
            for side, tree in trees.items()
            if tree
        }
        before = experimenter.seconds
        parts.append(shown(dict(zip(runs, await asyncio.gather(*runs.values()), strict=True))))
        if (took := experimenter.seconds - before) >= _SLOW_SECONDS:
            left = max(experimenter.budget - experimenter.seconds, 0)
            parts.append(f"That took {took:.0f} s, and {left:.0f} s are left.")
        return "\n".join(parts)

    async def _settle(self, said: WrittenRuling) -> str:
        """Record the ruling as far as the evidence bears it out. Returns what to send back."""
        prepared, experimenter = self._prepared, self._prover.experimenter
        finding, retry, cleared = self._given[said.id], self._faults.pop(said.id, ""), False
        if (best := self.results.get(said.id)) and best.proved:
            finding = replace(finding, proof=best.proof)
        if experimenter and isinstance(written := said.experiment, WrittenExperiment):
            verified = await verify(experimenter, finding, written.experiment(), written.fix or ())
            if verified.proof.result == "proved" or not finding.proved:
                finding, retry = replace(finding, proof=verified.proof), verified.retry
            if said.decision in ("dismiss", "fixed"):
                # One experiment's passing does not undo another's proof.
                own = finding.proof is verified.proof
                cleared = own and await clears(experimenter, finding, verified.proof)
        if cleared and finding.proof and finding.proved:  # by its fix alone: the base has the fault
            why = "It fails in the same way on the base."
            old = replace(finding.proof, result="inconclusive", summary=why, path=None, edits=())
            finding = replace(finding, proof=old)
        if finding.proof and said.same_as:
            finding = replace(finding, proof=replace(finding.proof, borrowed=True))

        quote, path = said.quote or "", None
        if said.decision == "intended":
            supported = is_asked_for(prepared, finding, quote)
        else:
            path = await rulings.source_of(prepared, finding, quote)
            supported = cleared or path is not None
        closes = said.decision == "fixed" and self._prover.task == "earlier" and not finding.proved
        # While the faulty code stands, something else must have changed, and can be quoted.
        if closes and (supported or not await rulings.still_stands(prepared, finding)):
            ruling = ProverRuling("fixed", said.reason or "", quote if path else "", path)
            self.results[said.id] = replace(finding, ruling=ruling)
            return ""
        self.results[said.id] = rulings.ruled(
            finding, said, supported=supported, cleared=cleared, path=path
        )
        if gap := rulings.lacking(finding, said, supported=supported):
            retry = f"Your ruling cannot stand: {gap}."
        elif not (retry and said.decision == "uphold"):
            return ""
        if isinstance(written := said.experiment, WrittenExperiment):
            self._tried += [] if written in self._tried else [written]
            retry = f"{retry}\nIts experiment is number {self._tried.index(written) + 1}."
        return _sent_back(finding, said, retry)

    def _in_full(self, said: WrittenRuling) -> WrittenRuling:
        """With the experiment that it names by number, or that it gave in an earlier round."""
        written = said.experiment or self._latest.get(said.id)
        if isinstance(written, int):
            written = WrittenExperiment(extends=written)
        try:
            written = written and written.in_full(self._tried)
        except ValueError as error:
            written, self._faults[said.id] = None, f"The experiment was not run: {error}."
        if written:
            written = self._latest[said.id] = replace(written, fix=said.fix or written.fix)
        return replace(said, experiment=written, fix=None)


def _may_share(ruling: WrittenRuling, copy: Finding, original: Finding) -> bool:
    """What clears one place says nothing of another."""
    keeps = ruling.decision in ("uphold", "escalate")
    rated = ruling.rated() or copy.severity
    as_grave = at_least(rated, "CRITICAL") or at_least(rated, copy.severity)
    first, last = original.line or 0, original.end_line or original.line or 0
    overlaps = (copy.line or 0) <= last and first <= (copy.end_line or copy.line or 0)
    return (keeps and as_grave) or (copy.path == original.path and overlaps)


def shown(results: Mapping[str, Execution | None]) -> str:
    """Each side's outcome. An output that repeats the one before is not given again."""
    parts: list[str] = []
    before = None
    for side, result in results.items():
        if result:
            output = "(the same output)" if result.output == before else result.output
            if result.timed_out and not result.output:
                output = "It had printed nothing."
            if parts and result.passed:  # its end shows that something ran
                output = "\n".join(output.split("\n")[-_PASSING_LINES:])
            parts.append(f"{side} it {result.summary}.\n{output}".strip())
            before = result.output or None
    return "\n".join(parts)


def _entry(finding: Finding, limit: int, with_claims: bool) -> str:
    place = f"{finding.path}:{finding.line}{', removed code' if finding.removed else ''}"
    parts = [
        one_line(f"## {finding.id} {finding.severity} {place}"),
        one_line(clipped(f"{finding.title}. {finding.body}", limit // 2)),
        *(f"> {line}" for line in clipped(finding.quote, limit // 4).splitlines()),
    ]
    for claim in other_claims(finding) if with_claims else ():
        said = clipped(f"{claim.title}. {claim.body}", limit // 4)
        parts.append(one_line(f"Uphold it too if only this holds: {said}"))
    if finding.suggestion:
        parts.append(f"Suggested in its place:\n{clipped(finding.suggestion, limit // 4)}")
    if finding.proved and finding.proof:
        parts.append(one_line(f"An experiment proved it: {finding.proof.summary}"))
    return "\n".join(parts)


def _sent_back(finding: Finding, said: WrittenRuling, problem: str) -> str:
    """A new request does not hold the earlier turns, so all is given again."""
    outputs, ruling = "", msgspec.to_builtins(said)
    if proof := finding.proof:
        sides = ("On the change", "On the base", "With the fix")
        results = (proof.on_change, proof.on_base, proof.with_fix)
        outputs = clipped(shown(dict(zip(sides, results, strict=True))), 4000)
    given = msgspec.json.encode({key: value for key, value in ruling.items() if value})
    return load(__package__, "again", problem=problem, outputs=outputs, ruling=given.decode())
