"""The last review's suggestions: planned against the files as they are now, then applied."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.domain.errors import NotFound, UserError
from codejury.domain.findings import Finding
from codejury.domain.masking import Masker, has_mask
from codejury.domain.report import Report
from codejury.review.findings.applying import AlreadyApplied, CannotApply, FileDraft
from codejury.review.findings.edits import with_edits
from codejury.review.findings.suggestions import damages
from codejury.review_tools.feedback import ambiguous, id_prefix
from codejury.settings.variables import secret_values
from codejury.store.feedback import FeedbackStore
from codejury.store.runs import Runs
from codejury.workspace.checkout import place_in, replace_file
from codejury.workspace.git import current_branch


class Fix(Struct, frozen=True):
    finding: Finding  # at the lines where its code stands now
    status: Literal["ready", "applied", "already_applied", "refused"]
    why: str = ""
    test: str | None = None  # the path of the test that comes with it


class FixPlan(Struct):
    run: str
    fixes: list[Fix] = []
    drafts: dict[Path, FileDraft] = {}
    tests: dict[Path, bytes] = {}

    @property
    def has_work(self) -> bool:
        return bool(self.tests) or any(fix.status == "ready" for fix in self.fixes)


async def last_review(context: AppContext) -> Report:
    """The newest review that could be of this checkout; failing that, the repository's newest."""
    runs = Runs(context.db)
    branch = await current_branch(context.root) if context.repository else None
    recent = runs.list(kind="review", repository=context.repository_id)
    places = {(context.repository_id, branch), (context.repository_id, None)}
    mine = (r for r in recent if r.verdict and not r.parent and (r.repository, r.branch) in places)
    run = next(mine, None) or runs.latest("review", context.repository_id)
    if report := run and runs.result(run.id, Report):
        return report
    raise NotFound("There is no review of this repository yet. Run `codejury review` first.")


def named_findings(report: Report, ids: Sequence[str]) -> list[Finding]:
    named = {}
    for typed in ids:
        matches = [f for f in report.findings if f.id.startswith(id_prefix(typed))]
        if not matches:
            raise NotFound(
                f"The last review has no finding {typed}. `codejury runs {report.run}` lists them."
            )
        if len(matches) > 1:
            raise ambiguous(typed)
        named[matches[0].id] = matches[0]
    return list(named.values())


def plan_fixes(
    context: AppContext, report: Report, ids: Sequence[str] = (), *, with_tests: bool = False
) -> FixPlan:
    """Nothing is written. With no ids: every suggestion that nobody has dismissed."""
    feedback = FeedbackStore(context.db, context.repository_id)
    wrong = {mark.lesson.id for mark in feedback.marks() if mark.wrong}
    findings = named_findings(report, ids) or [
        f
        for f in report.findings
        if (f.has_fix or (with_tests and _has_test(f)))
        and f.status != "dismissed"
        and (f.proved or f.id not in wrong)
    ]
    plan = FixPlan(report.run)
    for finding in findings:
        if any(fix.status == "ready" and _cures(fix.finding, finding) for fix in plan.fixes):
            plan.fixes.append(Fix(finding, "ready"))
            continue
        if with_tests and not finding.has_fix and _has_test(finding):
            plan.fixes.append(_plan_test(plan, Fix(finding, "ready"), context.root))
            continue
        unique = any(reported.unique for reported in feedback.find(finding.id))
        try:
            fix = _plan_edit(plan, finding, context, may_have_moved=unique)
        except AlreadyApplied:
            fix = Fix(finding, "already_applied")
        except (CannotApply, UserError) as error:
            fix = Fix(finding, "refused", str(error))
        if with_tests and finding.proved and fix.status != "refused":
            fix = _plan_test(plan, fix, context.root)
        plan.fixes.append(fix)
    return plan


def apply_fixes(plan: FixPlan) -> list[Fix]:
    """Files may have been saved while the plan was being read; then nothing is written."""
    edits = {
        place: draft for place, draft in plan.drafts.items() if draft.content() != draft.original
    }
    stale = [p for p, draft in edits.items() if not p.is_file() or p.read_bytes() != draft.original]
    if stale := stale + [place for place in plan.tests if os.path.lexists(place)]:
        raise UserError(f"{stale[0]} changed just now, so nothing was applied. Run this again.")
    for place, draft in edits.items():
        replace_file(place, draft.content())
    for place, content in plan.tests.items():
        replace_file(place, content)
    return [replace(f, status="applied") if f.status == "ready" else f for f in plan.fixes]


def _cures(fixed: Finding, other: Finding) -> bool:
    """Duplicates share an experiment, which one's verified fix makes pass for both."""
    own, theirs = fixed.proof, other.proof
    return bool(own and theirs and own.fix_verified and own.experiment == theirs.experiment)


def _has_test(finding: Finding) -> bool:
    return bool(finding.proved and finding.proof and finding.proof.path)


def _plan_edit(
    plan: FixPlan, finding: Finding, context: AppContext, *, may_have_moved: bool
) -> Fix:
    if finding.edits:
        return _plan_verified_edits(plan, finding, context)
    if finding.replacement is None or not finding.path or finding.removed:
        raise CannotApply("it has no code to apply")
    draft = _draft(plan, finding.path, context)
    span = draft.locate(finding, may_have_moved=may_have_moved)
    draft.edit(span, finding)
    if damages(finding.path, draft.original, draft.content()):
        draft.withdraw(span)
        raise CannotApply("the file would no longer parse")
    return Fix(replace(finding, line=span.start + 1, end_line=span.stop), "ready")


def _plan_verified_edits(plan: FixPlan, finding: Finding, context: AppContext) -> Fix:
    """They may span several files, and are applied together or not at all."""
    planned, masker = [], Masker(secret_values(context.env))
    for path in dict.fromkeys(edit.path for edit in finding.edits):
        draft = _draft(plan, path, context)
        with contextlib.suppress(AlreadyApplied):
            own = (edit for edit in finding.edits if edit.path == path)
            planned.append((draft, draft.edits_towards(with_edits(draft.original, own, masker))))
    for draft, edits in planned:
        draft.accept(edits)
    return Fix(finding, "ready" if planned else "already_applied")


def _draft(plan: FixPlan, path: str, context: AppContext) -> FileDraft:
    place = place_in(context.root, path)
    if not (place.is_file() and os.access(place, os.R_OK | os.W_OK)):
        raise CannotApply("its file is gone, or is read-only")
    if place not in plan.drafts:
        plan.drafts[place] = FileDraft(place.read_bytes(), Masker(secret_values(context.env)))
    return plan.drafts[place]


def _plan_test(plan: FixPlan, fix: Fix, root: Path) -> Fix:
    proof = fix.finding.proof
    if not proof or not proof.path:
        return fix  # one of the project's own tests proved it
    try:
        place = place_in(root, proof.path)
        if place.is_file() and place.read_bytes() == proof.test.encode():
            return fix if fix.finding.has_fix else Fix(fix.finding, "already_applied")
        if os.path.lexists(root / proof.path) or place in plan.tests:
            raise CannotApply(f"{proof.path} exists")
        if has_mask(proof.test):
            raise CannotApply("it holds the mask of a secret")
    except (CannotApply, UserError) as error:
        status = fix.status if fix.finding.has_fix else "refused"
        return replace(fix, status=status, why=f"its test is left out: {error}")
    plan.tests[place] = proof.test.encode()
    return replace(fix, test=proof.path)
