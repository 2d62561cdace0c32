"""Today's findings against the earlier ones. Silence closes nothing."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from codejury.domain.experiments import Execution
from codejury.domain.findings import (
    Claim,
    Decision,
    Finding,
    Proof,
    at_least,
    severity_rank,
)
from codejury.domain.memory import Memory, Reading
from codejury.review.deliberation.panel import can_absorb
from codejury.review.findings.claims import as_finding, claims_beyond, other_claims, with_claims_of
from codejury.review.findings.decisions import (
    escalate,
    fold_into,
    is_serious,
    original_of,
    screen,
    uphold,
)
from codejury.review.findings.merging import inherit_ids
from codejury.review.history import evidence
from codejury.review.history.closing import Circumstances, bars
from codejury.review.history.earlier import (
    Earlier,
    settlement_key,
)
from codejury.review.history.remembering import Outcome, memory_of
from codejury.review.prepared import PreparedReview
from codejury.review.proving.evidence import GateResult, ProvingResult
from codejury.review.proving.intent import is_asked_for
from codejury.review.verdict import final_status

_NEVER_QUOTED = (
    "Unknown. The juror's quote was never in the code, so its absence shows nothing. "
    "Look for the fault that the finding describes."
)


class History:
    """Call `restore` before the prover and deliberation, `reconcile` after them, then `memory`."""

    def __init__(self, prepared: PreparedReview, earlier: Mapping[str, Earlier]) -> None:
        self._prepared, self._earlier = prepared, dict(earlier)
        self._previous = previous = prepared.request.previous
        self._fail_on = prepared.context.settings.review.fail_on
        self._key = settlement_key(prepared)
        reuse = prepared.context.settings.review.cache and not previous.answered
        self._repeat = reuse and self._key == previous.memory.settled
        self._shown = set(earlier)  # a claim that is split off was never shown by itself
        self._runs: dict[str, Execution | None] = {}
        self._closed: dict[str, Finding] = {}
        self._rests_on: dict[str, dict[str, str]] = {}
        self._overruled: set[str] = set()
        self._circumstances = Circumstances(prepared)
        self._upheld: set[str] = set()  # by the prover, in this review
        self._hollow: dict[str, Proof | None] = {}  # passes, but may not have run its check
        self.fixed: list[Finding] = []  # closed since the previous review
        self.unchecked: list[Finding] = []  # outside what this review looked at
        self.rulings = ProvingResult(())

    async def restore(
        self, findings: Sequence[Finding], fresh: Collection[tuple[str | None, str]]
    ) -> tuple[list[Finding], list[Finding]]:
        """Those settled already, and the rest. `fresh`: the path and title of each just said."""
        if not self._repeat:
            await self._run_experiments()
        earlier, settled, unsettled = self._earlier, [], []
        for finding in inherit_ids(findings, [e.finding for e in earlier.values()]):
            old = earlier.get(finding.id) if finding.source == "model" else None
            just_said = (finding.path, finding.title) in fresh
            if old and self._passes(old):
                # A juror who has read the new code may see what the experiment doesn't.
                unsettled += [finding] if just_said else []
            elif old and self._still_proved(old):
                kept = with_claims_of(self._rerun(old, finding), old.finding)
                settled.append(with_claims_of(kept, finding))
            elif old and self._repeat and not just_said and self._is_final(old):
                settled.append(old.finding)
            else:
                unsettled.append(finding)
        return self._with_marks(settled), self._with_marks(unsettled)

    async def reconcile(self, findings: Sequence[Finding], gate: GateResult) -> list[Finding]:
        """Add the earlier findings that nothing has closed, and date them all."""
        today = {finding.id: finding for finding in findings}
        if not self._repeat:
            self._upheld = {f.id for f in findings if f.ruling and f.ruling.decision == "uphold"}
        doubts = [f for f in findings if final_status(f, self._fail_on).unresolved]
        questions: list[Earlier] = []
        await self._split_from_tools(today, gate)
        for id, old in self._earlier.items():
            if id in self._previous.retracted and old.track.overruled:
                # There is nothing to fix, and only a juror can bring it back.
                if not (id in today or old.gone):
                    today |= {f.id: f for f in self._with_marks([old.finding]) if f.dismissed}
                continue
            if id in today and await self._supersedes(today[id], old):
                if not (old.closed or self._is_cleared(today[id]) or self._passes(old)):
                    today[id] = with_claims_of(today[id], old.finding)
                continue
            old = self._with_intent_checked(old)
            if old.finding.source != "model":
                kept = await self._from_a_tool(old, gate)
            elif self._needs_prover(old) and not await self._closure_holds(old):
                kept = self._reopened(old)
                questions.append(old)
            else:
                kept = await self._without_a_model(old)
            if kept:
                [today[id]] = self._with_marks([kept])
        asked = [q for q in questions if not self._is_set_aside(today[q.finding.id])]
        await self._ask_prover(asked, today)
        # What closes an earlier finding doesn't answer today's doubt about the same code.
        today |= {f.id: f for f in self._with_marks(doubts) if self._is_cleared(today.get(f.id))}
        for id in self._earlier.keys() & today.keys():
            if not (today[id].grounded or today[id].proved or today[id].intended):
                today[id] = screen(today[id], 0, self._fail_on)  # it may be open, but can't block
        self._fold_duplicates(today)
        await self._keep_unless_cleared(today)
        for finding in today.values():
            if self._is_set_aside(finding) and finding.ruling and finding.id not in self._overruled:
                rests_on = await evidence.closure_rests_on(self._prepared, finding)
                self._rests_on[finding.id] = rests_on
        was_open = {id for id, e in self._earlier.items() if not e.closed}
        self.fixed = [f for f in self.fixed if self._is_cleared(today.get(f.id))]
        for finding in self.fixed:
            today.pop(finding.id, None)
        self._closed = {id: f for id, f in self._closed.items() if id not in today}
        if not self._earlier:
            return list(today.values())
        return [replace(f, history="open" if f.id in was_open else "new") for f in today.values()]

    def memory(
        self, findings: Sequence[Finding], readings: Mapping[str, Reading], *, complete: bool
    ) -> Memory:
        outcome = Outcome(
            findings=findings,
            closed=list(self._closed.values()),
            unchecked=self.unchecked,
            upheld=self._upheld,
            overruled=self._overruled,
            rests_on=self._rests_on,
            settled=self._key if complete else "",
        )
        return memory_of(self._prepared, self._earlier, outcome, readings, self._circumstances)

    async def _run_experiments(self) -> None:
        rerun = [old for old in self._earlier.values() if evidence.has_experiment(old.finding)]
        runs = await asyncio.gather(*(evidence.run_again(self._prepared, e.finding) for e in rerun))
        for old, run in zip(rerun, runs, strict=True):
            finding = old.finding
            if run and run.passed:
                checked = await evidence.ran_its_check(self._prepared, finding, run)
                run = None if checked is False else run
                self._hollow |= {finding.id: finding.proof} if checked is None else {}
            if finding.id in self._hollow or evidence.settles_nothing(old, run):  # ask the prover
                self._earlier[finding.id] = replace(old, finding=replace(finding, proof=None))
            else:
                self._runs[finding.id] = run
                if run and run.passed and not old.closed:
                    self._split(old, other_claims(finding))

    async def _split_from_tools(self, today: Mapping[str, Finding], gate: GateResult) -> None:
        """A test that passes again doesn't answer what a juror said of code that still stands."""
        jurors = {juror.seat.id for juror in self._prepared.roster.jurors}
        for id, old in list(self._earlier.items()):
            finding = old.finding
            if finding.source != "model" and not (id in today or old.gone or old.track.overruled):
                claims = [claim for claim in other_claims(finding) if claim.seat in jurors]
                if claims and await evidence.ran_clean(self._prepared, finding, gate):
                    self._split(old, claims)

    def _split(self, old: Earlier, claims: Sequence[Claim]) -> None:
        unheard = replace(old.track, upheld=False)
        for other in (as_finding(claim, old.finding) for claim in claims):
            self._earlier[other.id] = replace(old, finding=other, track=unheard)

    async def _keep_unless_cleared(self, today: dict[str, Finding]) -> None:
        """Whatever the steps before did, a model's open finding stops counting only on evidence."""
        for id, old in self._earlier.items():
            before, now = self._reopened(old), today.get(id)
            if before.source != "model" or bars(before, self._fail_on) <= bars(now, self._fail_on):
                continue
            if await self._is_cleared_without_a_model(old, today):
                continue
            ruled = now or self._closed.get(id)
            if why := self._circumstances.lacking(old, ruled, needs_quote=id in self._hollow):
                # A prover of two minds neither blocks nor approves.
                unsure = old.gone or before.unresolved or (now and (now.dismissed or now.intended))
                kept = escalate(before, why) if unsure else _kept_open(before, why)
                today[id] = kept if kept.grounded else screen(kept, 0, self._fail_on)
                self._rests_on.pop(id, None)
        for id, proof in self._hollow.items():
            if id in today and bars(today[id], self._fail_on) and not today[id].proved:
                today[id] = replace(today[id], proof=proof)

    async def _is_cleared_without_a_model(self, old: Earlier, today: Mapping[str, Finding]) -> bool:
        id = old.finding.id
        by_a_person = id in self._overruled or (
            old.track.overruled and (old.gone or id in self._previous.retracted)
        )
        original = today.get(original_of(today[id]) or "") if id in today else None
        stays_closed = old.closed and (
            old.gone or self._repeat or not self._in_view(old) or await self._closure_holds(old)
        )
        left_for_later = any(finding.id == id for finding in self.unchecked)
        by_the_code = old.withdrawn or self._passes(old)
        folded = bool(bars(original, self._fail_on))
        return by_a_person or by_the_code or stays_closed or left_for_later or folded

    def _fold_duplicates(self, today: dict[str, Finding]) -> None:
        """A duplicate is tracked by itself, since it may outlast its original."""
        for id, old in self._earlier.items():
            copy, original = today.get(id), today.get(old.original or "")
            if copy and original and can_absorb(original, copy):
                today[id] = fold_into(copy, original.id)

    def _with_marks(self, findings: Sequence[Finding]) -> list[Finding]:
        marked = self._prepared.lessons.apply(findings)
        self._overruled |= {f.id for f, given in zip(marked, findings, strict=True) if f != given}
        return marked

    def _is_set_aside(self, finding: Finding) -> bool:
        """A serious finding with a wrong quote is listed as dismissed, but is still open."""
        misquoted = finding.latest_decision.action == "unverified"
        return finding.dismissed and not (misquoted and is_serious(finding, self._fail_on))

    def _is_cleared(self, finding: Finding | None) -> bool:
        return finding is None or self._is_set_aside(finding)

    def _passes(self, old: Earlier) -> bool:
        if self._repeat:
            return old.closed and evidence.has_experiment(old.finding)
        run = self._runs.get(old.finding.id)
        return run is not None and run.passed

    def _still_proved(self, old: Earlier) -> bool:
        """Whether a change was intended depends on its description, so that is asked again."""
        finding = old.finding
        unknown = old.closed and not self._runs.get(finding.id)
        return evidence.has_experiment(finding) and not (finding.intended or unknown)

    def _is_final(self, old: Earlier) -> bool:
        watched = any(f.id == old.finding.id for f in self._previous.memory.closed)
        return not (old.track.overruled or watched)

    def _rerun(self, old: Earlier, today: Finding | None = None) -> Finding:
        """A proved finding whose experiment has not passed."""
        finding, run = old.finding, self._runs.get(old.finding.id)
        if self._repeat or not (proof := finding.proof):
            return finding
        if today and today.code != finding.code:  # its place, words and fix fit today's code
            graver = max(today.severity, finding.severity, key=severity_rank)
            proof = replace(proof, fix_verified=False, edits=())
            finding = replace(today, severity=graver, ruling=finding.ruling, proof=proof)
        if not run:
            gone = old.gone and not today
            return self._not_checked(finding, gone, "its experiment could not run")
        finding = replace(finding, proof=replace(proof, on_change=run, output=run.output))
        return _kept_open(finding, "its experiment still fails")

    def _not_checked(self, finding: Finding, gone: bool, cause: str) -> Finding:
        """Nobody is blocked over code that is gone, but a person must say that it is fixed."""
        self.rulings = replace(
            self.rulings, notes=(*self.rulings.notes, f"{finding.id} was not checked: {cause}.")
        )
        why = f"still open, and not checked this time: {cause}"
        was_unsure = finding.unresolved and not finding.proved
        return escalate(finding, why) if gone or was_unsure else _kept_open(finding, why)

    async def _supersedes(self, finding: Finding, old: Earlier) -> bool:
        """Today's word replaces the earlier one if it is no milder, or rules on that claim."""
        if self._passes(old):
            return not finding.dismissed
        if "model" not in (finding.source, old.finding.source) or finding.id in self._overruled:
            return True
        if not is_serious(old.finding, self._fail_on):
            return True
        if old.closed and (old.gone or self._repeat or await self._closure_holds(old)):
            return True
        decision = finding.ruling.decision if finding.ruling else "escalate"
        outvoted = finding.dismissed and decision == "uphold"
        raised = [finding.severity, *(claim.severity for claim in finding.claims)]
        as_grave = any(at_least(severity, old.finding.severity) for severity in raised)
        same_claim = finding.title == old.finding.title and as_grave
        same_claim = same_claim and not claims_beyond(finding, old.finding)
        if same_claim and decision != "escalate" and not outvoted:
            return not old.finding.proved or finding.intended or finding.proved
        return self._weight(finding) >= self._weight(self._reopened(old))

    def _with_intent_checked(self, old: Earlier) -> Earlier:
        """A change is intended only while the description has the words that asked for it."""
        finding, ruling = old.finding, old.finding.ruling
        if not ruling or ruling.decision != "intended" or finding.dismissed:
            return old
        if is_asked_for(self._prepared, finding, ruling.quote):
            return old
        why = "the description no longer has the words that asked for it"
        if evidence.has_experiment(finding):  # the prover is not asked about these again
            unsure = replace(finding, ruling=replace(ruling, decision="escalate", reason=why))
            return replace(old, finding=escalate(unsure, why))
        return replace(old, finding=uphold(replace(finding, ruling=None), why))

    def _weight(self, finding: Finding) -> tuple[bool, ...]:
        final = final_status(finding, self._fail_on)
        return final.status == "blocking", final.unresolved, final.status == "advisory"

    def _in_view(self, old: Earlier) -> bool:
        source, path = self._prepared.source, old.finding.path
        if self._prepared.change.narrowed and path not in source.files:
            return False
        seated = bool(self._prepared.roster.jurors)
        return old.finding.source != "model" or (seated and path not in source.excluded)

    def _needs_prover(self, old: Earlier) -> bool:
        finding = old.finding
        if self._repeat or old.withdrawn or not self._in_view(old):
            return False
        if evidence.has_experiment(finding):
            return False
        if old.closed:
            return not old.gone
        if self._is_set_aside(finding) or (old.gone and old.track.overruled):
            return False
        if is_serious(finding, self._fail_on):
            return True
        now = self._prepared.lessons.lesson_of(finding).fingerprint
        return finding.grounded and not old.gone and now != old.track.fingerprint

    async def _closure_holds(self, old: Earlier) -> bool:
        then = old.track.rests_on
        return bool(then) and then == await evidence.digests(self._prepared, old.finding, then)

    def _reopened(self, old: Earlier) -> Finding:
        if not old.closed:
            return old.finding
        return uphold(replace(old.finding, ruling=None), "what closed it has changed")

    async def _without_a_model(self, old: Earlier) -> Finding | None:
        """The finding, if it stays open."""
        finding, run = old.finding, self._runs.get(old.finding.id)
        minor = not is_serious(finding, self._fail_on)
        if experiment := evidence.has_experiment(finding):
            fixed = self._passes(old) or (old.withdrawn and not evidence.tells(finding, run))
            stays_closed = old.closed and not run and (old.gone or await self._closure_holds(old))
        else:
            fixed = not old.closed and (old.withdrawn or (old.gone and minor))
            stays_closed = old.closed
        if not old.closed and (self._is_set_aside(finding) or (old.gone and old.track.overruled)):
            return None
        if stays_closed or (old.closed and not run and not self._in_view(old)):
            self._closed[finding.id], self._rests_on[finding.id] = finding, old.track.rests_on
        elif fixed and (run or old.withdrawn or self._in_view(old)):
            await self._close(old, finding)
        elif not (run or self._in_view(old)):
            return self._out_of_view(old)
        else:
            return self._rerun(old) if experiment else finding
        return None

    async def _from_a_tool(self, old: Earlier, gate: GateResult) -> Finding | None:
        finding = old.finding
        if finding.dismissed:
            return None
        if not self._in_view(old):
            return self._out_of_view(old)
        if old.withdrawn or await evidence.ran_clean(self._prepared, finding, gate):
            self.fixed.append(finding)  # whatever raised it would raise it again
            return None
        if evidence.failed_test(finding):
            return self._not_checked(finding, old.gone, "its test did not run")
        return None if old.gone else self._out_of_view(old)

    def _out_of_view(self, old: Earlier) -> Finding | None:
        if self._previous.carry_over:
            return old.finding
        hidden = old.finding.path in self._prepared.source.excluded
        if hidden and old.finding.source == "model" and not old.finding.dismissed:
            [marked] = self._with_marks([old.finding])
            if bars(marked, self._fail_on):
                return escalate(marked, "still open, and its file is now left out of the review")
        self.unchecked.append(old.finding)
        return None

    async def _ask_prover(self, asked: Sequence[Earlier], today: dict[str, Finding]) -> None:
        if not asked:
            return
        from codejury.review.proving.proof import rule_on_earlier

        stored = {f.id: f for f in (*self._previous.memory.closed, *self._previous.findings)}
        then = (stored.get(e.finding.id, e.finding) for e in asked)
        old_code = {finding.id: "\n".join(finding.code) for finding in then}
        old_code |= {e.finding.id: _NEVER_QUOTED for e in asked if not e.finding.grounded}
        result = await rule_on_earlier(self._prepared, [today[id] for id in old_code], old_code)
        self.rulings = replace(result, notes=self.rulings.notes + result.notes)
        for old, ruled in zip(asked, result.findings, strict=True):
            decision = ruled.ruling.decision if ruled.ruling else None
            self._upheld |= {ruled.id} if decision == "uphold" else set()
            if decision == "fixed" and not (ruled.grounded or (ruled.ruling and ruled.ruling.path)):
                continue  # with no old code to compare, only quoted code can show a fix
            if decision == "fixed":
                del today[ruled.id]
                await self._close(old, ruled)
            elif decision in ("dismiss", "intended") or evidence.has_experiment(ruled):
                today[ruled.id] = ruled
            elif decision is None and is_serious(ruled, self._fail_on):
                kept = today[ruled.id]
                today[ruled.id] = self._not_checked(kept, old.gone, "the prover gave no ruling")

    async def _close(self, old: Earlier, finding: Finding) -> None:
        if not old.closed and old.finding.id in self._shown:
            self.fixed.append(final_status(old.finding, self._fail_on))
        if is_serious(finding, self._fail_on):
            watched = finding.decided(Decision("uphold"))
            self._closed[finding.id] = final_status(watched, self._fail_on)
            by_prover = finding if not finding.proved else replace(finding, ruling=None)
            self._rests_on[finding.id] = await evidence.closure_rests_on(self._prepared, by_prover)


def _kept_open(finding: Finding, why: str) -> Finding:
    decision = finding.ruling.decision if finding.ruling else None
    if decision == "intended":
        return finding
    return escalate(finding, why) if decision == "escalate" else uphold(finding, why)
