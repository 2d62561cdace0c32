"""The prover settles each serious suspicion: by experiment, or by reading where nothing may run."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from codejury.domain.change import Change, Tree
from codejury.domain.events import Stage
from codejury.domain.experiments import Execution
from codejury.domain.findings import Finding, severity_rank
from codejury.domain.plurals import counted
from codejury.domain.report import SeatReport
from codejury.domain.seats import Seat
from codejury.models.exchange import ToolCall
from codejury.models.prompts import load
from codejury.review.findings.decisions import is_suspicion, is_worth_an_experiment, uphold
from codejury.review.findings.edits import with_verified_fix
from codejury.review.jury.batches import Batch
from codejury.review.jury.jurors import JuryRound
from codejury.review.prepared import PreparedReview, prepare_review
from codejury.review.proving.evidence import ProvingResult
from codejury.review.proving.experimenter import Experimenter
from codejury.review.proving.gate import test_environment_for
from codejury.review.proving.investigation import Investigation, Prover
from codejury.review.proving.leads import leads_of
from codejury.review.proving.own_words import ProverMasker
from codejury.review.proving.stored import StoredAnswers
from codejury.review.request import ReviewRequest
from codejury.review.run import RunContext
from codejury.testing.printed import output_masker
from codejury.workspace.trust import private_files

TOGETHER = 3  # findings in one conversation
AT_ONCE = 6  # conversations


async def prove(
    prepared: PreparedReview, findings: Sequence[Finding], poll: JuryRound | None = None
) -> ProvingResult:
    """`poll` is what the jurors were sent and looked up. Findings with a ruling are left alone."""
    fail_on = prepared.context.settings.review.fail_on
    open_ = [f for f in findings if is_worth_an_experiment(f, fail_on)]
    experimenter = await _experimenter_for(prepared) if open_ else None
    open_ = [f for f in open_ if experimenter or is_suspicion(f, fail_on)]
    notes: tuple[str, ...] = ()
    if open_ and not experimenter and prepared.context.settings.review.prove:
        lacking = "there is no sandbox" if prepared.change.head else "the patch has no repository"
        notes = (f"No experiment was run: {lacking}.",)
    if not experimenter and prepared.roster.mode not in ("single", "pair"):
        open_ = []  # they go on to deliberate, which is reading too
    batches = [request.batch for request in poll.requests] if poll else []
    leads = {finding.id: leads_of(poll.records, finding) for finding in open_} if poll else {}
    result = await _investigate(prepared, open_, experimenter, batches=batches, leads=leads)
    settled = {finding.id: finding for finding in result.findings}
    findings = tuple(settled.get(finding.id, finding) for finding in findings)
    return ProvingResult(findings, result.seats, notes + result.notes)


async def rule_on_earlier(
    prepared: PreparedReview, findings: Sequence[Finding], old_code: Mapping[str, str] = {}
) -> ProvingResult:
    """Ask whether earlier findings are fixed. One with no `ruling` afterwards got no answer."""
    extras = {
        f.id: "The code as it was then:\n" + (old_code.get(f.id) or "\n".join(f.code) or f.quote)
        for f in findings
    }
    experimenter = await _experimenter_for(prepared) if findings else None
    # What was proved of the old code says nothing about the new.
    asked = [replace(finding, ruling=None, proof=None) for finding in findings]
    result = await _investigate(prepared, asked, experimenter, task="earlier", extras=extras)
    proofs = {finding.id: finding.proof for finding in findings}
    ruled = (f if f.proved else replace(f, proof=proofs[f.id] or f.proof) for f in result.findings)
    return replace(result, findings=tuple(ruled))


async def answer_objection(
    finding: Finding, objection: str, change: Change, context: RunContext
) -> ProvingResult:
    """Have a finding looked at again. With no `ruling` afterwards, it got no answer."""
    quoted = "\n".join(f"> {line}" for line in objection.splitlines())
    extras = {finding.id: load(__package__, "objection", objection=quoted)}
    async with prepare_review(ReviewRequest(change), context) as prepared:
        experimenter = await _experimenter_for(prepared)
        asked = [replace(finding, ruling=None)]
        return await _investigate(prepared, asked, experimenter, extras=extras)


async def rerun(
    finding: Finding, change: Change, context: RunContext, tree: Tree | None = None
) -> Execution | None:
    """A stored experiment's result, by default on the change. None if nothing may run."""
    experiment = finding.proof and finding.proof.experiment
    if not experiment or not (experimenter := await _experimenter(change, context)):
        return None
    return await experimenter.run(experiment, tree or experimenter.head, finding.path or "")


async def _experimenter_for(prepared: PreparedReview) -> Experimenter | None:
    seat, router = _seat(prepared), prepared.context.models.router
    agent = bool(seat and any(map(router.is_agent, (seat.route, *seat.fallbacks))))
    covering = prepared.related.covering_tests()
    return await _experimenter(prepared.change, prepared.context, covering, agent=agent)


def _seat(prepared: PreparedReview) -> Seat | None:
    return prepared.context.models.router.role("prover") or prepared.roster.first


async def _experimenter(
    change: Change, context: RunContext, covering: Sequence[str] = (), *, agent: bool = False
) -> Experimenter | None:
    if not (change.head and context.settings.review.prove):
        return None
    test_env = await test_environment_for(change, context)
    # A waiver of the sandbox never covers what a model wrote.
    if not (test_env and test_env.sandbox.confines):
        return None
    hidden = await private_files(change, context.trusted)
    usual = context.models.masker
    ignored = test_env.generated.values()
    printed = await output_masker(usual, change.head, change.base, hidden=hidden, ignored=ignored)
    masker = ProverMasker(usual, printed, agent=agent)
    return Experimenter(test_env, change, change.head, context, masker, hidden, covering)


async def _investigate(
    prepared: PreparedReview,
    findings: Sequence[Finding],
    experimenter: Experimenter | None,
    *,
    batches: Sequence[Batch] = (),
    leads: Mapping[str, Sequence[ToolCall]] = {},
    task: str = "suspicions",
    extras: Mapping[str, str] = {},
) -> ProvingResult:
    context, budget = prepared.context, prepared.context.settings.prover
    if not findings:
        return ProvingResult(())
    if not (seat := _seat(prepared)):
        note = "No finding was checked: there is no prover model. Set PROVER_PROVIDER."
        return ProvingResult(tuple(findings), notes=(note,))
    cost_before = context.models.usage.cost_usd or 0

    def spent() -> str | None:
        if experimenter and experimenter.seconds >= budget.seconds:
            return "prover.seconds"
        cost = (context.models.usage.cost_usd or 0) - cost_before
        return "prover.maxCost" if cost >= budget.max_cost else None

    prompts = (load(__package__, name) for name in ("prover", "experiments", task))
    ordered = sorted(findings, key=lambda f: (-severity_rank(f.severity), -f.confidence, f.id))
    means = await experimenter.means(ordered[0].path or "") if experimenter else None
    asked = (*prompts, str(means), str(extras), context.settings.language, str(budget.turns))
    prover = Prover(
        prepared=prepared,
        seat=replace(seat, id="prover", brief=""),
        experimenter=experimenter,
        spent=spent,
        stored=StoredAnswers(prepared, context.models.identity(seat), *asked),
        task=task,
        extras=extras,
        leads=leads,
    )
    unreached = {finding.id: "prover.maxFindings" for finding in ordered[budget.max_findings :]}
    results: dict[str, Finding] = {}
    errors: list[str] = []
    slots = asyncio.Semaphore(AT_ONCE)

    async def take(group: list[Finding], shared: str | None) -> None:
        async with slots:
            if used_up := spent():
                unreached.update({finding.id: used_up for finding in group})
                return
            investigation = Investigation(prover, group, shared)
            await investigation.run()
        results.update({id: with_verified_fix(f) for id, f in investigation.results.items()})
        if any(finding.id not in results for finding in group):
            errors.append(investigation.error or "it gave no ruling on a finding")

    context.emit(Stage("proof", "started", f"{counted(len(findings), 'finding')} to check"))
    await asyncio.gather(*(take(*g) for g in _groups(ordered[: budget.max_findings], batches)))
    context.emit(Stage("proof", "failed" if errors else "done"))

    def outcome(finding: Finding) -> Finding:
        if finding.id in results or finding.latest_decision.action != "uphold":
            return results.get(finding.id, finding)
        limit = unreached.get(finding.id)
        why = f"the budget in {limit} ran out" if limit else "the prover gave no ruling"
        return uphold(finding, f"reported by {', '.join(finding.reported_by)}; not checked: {why}")

    report = SeatReport(
        id="prover",
        model=seat.route.model,
        provider=seat.route.provider,
        role="prover",
        outcome="forfeited" if errors else "answered",
        error=min(errors, default=None),
    )
    limits = " and ".join(sorted(set(unreached.values())))
    note = f"The prover did not reach {counted(len(unreached), 'finding')}. Raise {limits}."
    seats = (report,) if results or errors else ()
    return ProvingResult(tuple(map(outcome, findings)), seats, (note,) if unreached else ())


def _groups(
    ordered: Sequence[Finding], batches: Sequence[Batch]
) -> Iterator[tuple[list[Finding], str | None]]:
    """Gravest first: a few findings from one batch, with that batch's text.

    Those of one file go together, as they are the likeliest to be one fault.
    """
    holders = defaultdict(list)
    for batch in batches:
        for unit in batch.units:
            holders[unit.file.path].append((unit, batch.text))
    texts = {batch.text for batch in batches}
    only = texts.pop() if len(texts) == 1 else None

    def text_of(finding: Finding) -> str | None:
        held = holders.get(finding.path or "", [])
        return min(held, key=lambda h: h[0].distance(finding.line or 0))[1] if held else only

    left = [(finding, text_of(finding)) for finding in ordered]
    while left:
        first, text = left[0]
        alike = [finding for finding, own in left if own == text]
        group = sorted(alike, key=partial(_distance, first))[:TOGETHER]
        left = [each for each in left if each[0] not in group]
        yield group, text


def _distance(one: Finding, other: Finding) -> float:
    return abs((one.line or 0) - (other.line or 0)) if one.path == other.path else math.inf
