"""Proof is ours: we run the prover's final experiment, and decide what its results show."""

import asyncio
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import Tree
from codejury.domain.experiments import Execution, Experiment
from codejury.domain.findings import Edit, Finding, Proof
from codejury.languages.paths import is_test_file
from codejury.review.findings.applying import CannotApply
from codejury.review.findings.suggestions import with_fix_applied
from codejury.review.proving.controls import disguised, runs_no_code, stopped_at
from codejury.review.proving.experimenter import Experimenter
from codejury.workspace.trees import rewritten

_TEXTUAL = "It tells the two sides apart by their source text or files, not by what they do."
_BREAKS = "The fix breaks these tests. Mend it, or edit in it a test that expects the fault."
_VARIES = "Its result varies from run to run."
# Likeliest first: the line of an output that says what went wrong.
_TELLING = (
    r"^E {2,}(\S.*)",
    r"^\s*(?:Exception in thread \S+ )?([\w.$]*(?:Error|Exception)(?: \[\w+\])?: +\S.*)",
    r"^(panic: .*|SUMMARY: .*|assertion .*failed.*)",
    r"(?i)^(.*\bexpected\b.*\n\s*(?:actual|received|got|but was)\b.*)",
    r"(?i)^(.*\b(?:got|want|wanted|expected)\b.*)",
    r"(?i)^(.*(?:error|fail|assert|panic|exception|segmentation|not found).*)",
)


class Verified(Struct, frozen=True):
    proof: Proof
    retry: str = ""  # what the prover could do better, if anything


async def verify(
    experimenter: Experimenter, finding: Finding, experiment: Experiment, edits: Sequence[Edit]
) -> Verified:
    """It proves the finding if it fails on the change and passes on the base or with the fix.

    Each must happen twice, the second time with the other side's lines added as comments.
    """
    near, head, base = finding.path or "", experimenter.head, experimenter.base
    proof = Proof("inconclusive", experiment.source, "", experiment=experiment)

    def unsettled(why: str, *, retry: bool = True) -> Verified:
        output = f"{why}\n\n{proof.on_change.output if proof.on_change else ''}".strip()
        return Verified(replace(proof, output=output, summary=why), why if retry else "")

    if problem := await experimenter.problem(experiment):
        proof = replace(proof, experiment=None)
        return unsettled(f"The experiment was not run: {problem}.")
    if runs_no_code(experiment):
        return unsettled("It only looks at files, and runs none of the project's code.")

    async def run(tree: Tree | None) -> Execution | None:
        return await experimenter.run(experiment, tree, near) if tree else None

    on_change, on_base = await asyncio.gather(experimenter.run(experiment, head, near), run(base))
    proof = replace(proof, on_change=on_change, on_base=on_base)
    if on_change.not_run:
        return unsettled(f"The experiment could not run: {on_change.not_run}.", retry=False)
    if on_change.timed_out and on_base and on_base.timed_out:  # a fix could pass by luck
        return unsettled("It timed out on both sides.")
    if on_change.passed:
        why = "It passes on the change."
        return Verified(replace(proof, result="not_reproduced", output=why, summary=why), why)

    trouble = ""
    for tried in (edits, ()) if edits else ((),):  # the prover's fix, then the juror's
        fixed, problem = await _with_fix(experimenter, finding, tried)
        if with_fix := await run(fixed):
            proof = replace(proof, with_fix=with_fix)
            if with_fix.passed:
                trouble = ""
                break
            problem = f"With the fix it still {with_fix.summary}: {telling_line(with_fix)}"
        trouble = trouble or problem
    sound = {
        side: tree
        for side, tree, result in (
            ("on the base", base, on_base),
            ("with the fix", fixed, with_fix),
        )
        if tree and result and result.passed
    }
    if not sound:
        both = "on both sides" if on_base and on_base.failed else "on the change"
        why = f"It {on_change.summary} {both}" + _after_colon(telling_line(on_change))
        return replace(result := unsettled(why), retry=f"{result.retry}\n{trouble}".strip())

    doubts = await asyncio.gather(
        _doubt(experimenter, experiment, near, head, [*sound.values()], passes=False),
        *(_doubt(experimenter, experiment, near, t, [head], passes=True) for t in sound.values()),
    )
    steady = [side for side, doubt in zip(sound, doubts[1:], strict=True) if not doubt]
    if doubts[0] or not steady:
        return unsettled(next(filter(None, doubts)))
    works = "with the fix" in steady
    edited = [edit.path for edit in tried] or [near]
    if works and fixed and (broken := await experimenter.broken_by(fixed, edited)):
        works, trouble = False, f"{_BREAKS}\n{broken}"
    proved = replace(
        proof,
        result="proved",
        output=f"{on_change.output}\n\nIt passes {' and '.join(steady)}.".strip(),
        path=_test_to_keep(experiment),
        summary=telling_line(on_change) or f"It {on_change.summary}.",
        fix_verified=works,
        edits=tuple(tried) if works else (),
    )
    if on_base and telling_line(on_base) and _outcome(on_base) == _outcome(on_change):
        trouble = "It fails in the same way on the base. Uphold it only if the fault is new."
    return Verified(proved, trouble)


async def clears(experimenter: Experimenter, finding: Finding, proof: Proof) -> bool:
    """Whether the experiment came to the finding's line, and found no new fault there."""
    experiment, on_change, on_base = proof.experiment, proof.on_change, proof.on_base
    if not (experiment and on_change and finding.path and finding.line) or on_change.timed_out:
        return False
    alike = on_base is not None and _outcome(on_base) == _outcome(on_change)
    if not (on_change.passed or (on_change.failed and alike)):
        return False
    if not (stopped := await stopped_at(experimenter.head, finding.path, finding.line)):
        return False
    trees = (experimenter.head, stopped)
    again, result = await asyncio.gather(
        *(experimenter.run(experiment, tree, finding.path, again=True) for tree in trees)
    )
    return _outcome(again) == _outcome(on_change) != _outcome(result)


def telling_line(execution: Execution) -> str:
    if execution.timed_out:
        return ""
    for pattern in _TELLING:
        if found := re.search(pattern, execution.output, re.MULTILINE):
            line = " ".join(part.strip() for part in found[1].split("\n"))
            if line.endswith((":", "failed")):  # the values follow
                after = execution.output[found.end() :].lstrip("\n").split("\n")[:3]
                values = (text.strip() for text in after if text[:1].isspace() or "=" in text)
                line = " ".join([line, *filter(None, values)][:3])
            return line[:300]
    return execution.output.strip().rpartition("\n")[2].strip()[:300]


def _outcome(execution: Execution) -> tuple[int, str]:
    """Without line numbers, addresses and timings, which differ for no reason."""
    line = "" if execution.passed else telling_line(execution)
    return execution.exit_code, re.sub(r":\d+|line \d+|0x\w+|\d+\.\d+ ?m?s\b", "", line)


def _after_colon(line: str) -> str:
    return f": {line}" if line else "."


async def _with_fix(
    experimenter: Experimenter, finding: Finding, edits: Sequence[Edit]
) -> tuple[Tree | None, str]:
    """The change with the prover's fix, else with the juror's; or why that doesn't apply."""
    if edits:
        try:
            return await experimenter.fixed(edits), ""
        except CannotApply as reason:
            return None, f"The fix does not apply: {reason}."
    head, path = experimenter.head, finding.path or ""
    content = with_fix_applied(
        (await head.read([path])).get(path, b""), finding, experimenter.masker
    )
    return rewritten(head, {path: content}) if content is not None else None, ""


async def _doubt(
    experimenter: Experimenter,
    experiment: Experiment,
    near: str,
    tree: Tree,
    others: Sequence[Tree],
    *,
    passes: bool,
) -> str:
    """Why the tree's first result cannot be trusted, if a second run does not bear it out."""

    def agrees(result: Execution) -> bool:
        return result.passed if passes else result.failed

    control = tree
    for other in others:
        control = await disguised(control, other, add_files=passes)
    if agrees(await experimenter.run(experiment, control, near, again=True)):
        return ""
    if agrees(repeat := await experimenter.run(experiment, tree, near, again=True)):
        return _TEXTUAL
    shown = telling_line(repeat) if repeat.failed else ""
    return f"{_VARIES} A repeat {repeat.summary}{_after_colon(shown)}"


def _test_to_keep(experiment: Experiment) -> str | None:
    """The path of a lone file that the project's runner would take for a test."""
    paths = list(experiment.files)
    return paths[0] if len(paths) == 1 and is_test_file(paths[0]) else None
