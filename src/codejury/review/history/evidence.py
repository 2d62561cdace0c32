"""What can close a finding without a model, and the code that a closure rests on."""

import posixpath
import re
from collections.abc import Iterable

from msgspec.structs import replace

from codejury.domain.experiments import Execution, Experiment
from codejury.domain.findings import Finding
from codejury.languages.probes import stopping_at_end
from codejury.review.checks.breaks import SEAT as CALLERS_SEAT
from codejury.review.checks.builtin import CHECKS_SEAT, RULES_SEAT
from codejury.review.context.units import digest
from codejury.review.history.earlier import Earlier
from codejury.review.prepared import PreparedReview
from codejury.review.proving.evidence import GateResult

_TESTS_SEAT = "tests"
_WHOLE_CHANGE, _AROUND = "", "/"  # keys beside paths
_INLINE = {"python": "py", "node": "js", "ruby": "rb", "sh": "sh", "bash": "sh"}
_COMPARED = 280  # characters at the end of an output; a pull request's comment keeps few more


def has_experiment(finding: Finding) -> bool:
    return finding.proved and finding.proof is not None and finding.proof.experiment is not None


async def run_again(prepared: PreparedReview, finding: Finding) -> Execution | None:
    """None if it could not run. One pass may be luck, so it must pass twice."""
    if not prepared.context.settings.review.prove:
        return None
    from codejury.review.proving.proof import rerun

    result = await rerun(finding, prepared.change, prepared.context)
    if result and result.passed:
        result = await rerun(finding, prepared.change, prepared.context)
    return None if result is None or result.not_run else result


async def ran_its_check(prepared: PreparedReview, finding: Finding, run: Execution) -> bool | None:
    """Whether an experiment that exits with 0 got to its end. None if that can't be told.

    A change can make it pass by exiting early, or by having its test skipped.
    """
    from codejury.review.proving.proof import rerun

    if not ((proof := finding.proof) and proof.experiment):
        return None
    sound = [r.output for r in (proof.on_base, proof.with_fix) if r and r.passed]
    alike = [output for output in sound if _steady(run.output).endswith(_ending(output))]
    if not (probe := _stopping_at_end(proof.experiment)):
        return any(map(_ending, alike)) or None
    probing = replace(finding, proof=replace(proof, experiment=probe))
    change, context = prepared.change, prepared.context
    if not (probed := await rerun(probing, change, context)) or not probed.passed:
        return bool(probed and probed.failed and alike) or None
    # The project's own code may always have ended the program.
    before = await rerun(probing, change, context, change.base) if tells(finding, run) else None
    return False if before and before.failed else None


def _stopping_at_end(experiment: Experiment) -> Experiment | None:
    *start, last = command = experiment.command
    kind = _INLINE.get(posixpath.basename(command[0]).rstrip("0123456789."))
    if kind and start and start[-1] in ("-c", "-e") and not experiment.files:
        inline = stopping_at_end(f"inline.{kind}", last)
        return replace(experiment, command=(*start, inline)) if inline else None
    for path, source in experiment.files.items():
        if path in map(posixpath.normpath, command) and (probe := stopping_at_end(path, source)):
            return replace(experiment, files=experiment.files | {path: probe})
    return None


def _ending(output: str) -> str:
    return _steady(output if len(output) <= _COMPARED else output[-_COMPARED:].partition("\n")[2])


def _steady(output: str) -> str:
    """Its words and counts, without timings."""
    return " ".join(re.findall(r"\w+", re.sub(r"\d+\.\d+\w*|\d+ ?m?s\b", "", output)))


def tells(finding: Finding, run: Execution | None) -> bool:
    """An experiment on new code fails without that code too, as it did on the base."""
    return bool(run and finding.proof and finding.proof.on_base and finding.proof.on_base.passed)


def settles_nothing(old: Earlier, run: Execution | None) -> bool:
    """It passes, but was written for another finding. Or the code that it ran may have moved."""
    finding = old.finding
    if run and run.passed and finding.proof and finding.proof.borrowed:
        return True
    moved = old.left and not (old.withdrawn or old.closed)
    return moved and not (tells(finding, run) and run and run.failed)


def failed_test(finding: Finding) -> tuple[str, str] | None:
    """The file and name of the project's test that raised it."""
    if _TESTS_SEAT not in finding.reported_by or not finding.proof:
        return None
    file, _, name = finding.proof.test.partition("::")
    return file, name


async def ran_clean(prepared: PreparedReview, finding: Finding, gate: GateResult) -> bool:
    """Whether the check, tool or test that raised a finding has run again without raising it."""
    if test := failed_test(finding):
        passed = finding.proof is not None and finding.proof.test in gate.passed
        # Some runners give no more than an exit code.
        unnamed = not gate.passed and {suite.signal for suite in gate.suites} == {"green"}
        return passed or unnamed or await _taken_back(prepared, *test)
    ran = {
        CHECKS_SEAT,
        RULES_SEAT,
        CALLERS_SEAT,
        *(opinion.seat for opinion in prepared.request.opinions),
    }
    ran |= {suite.name for suite in gate.suites if suite.signal != "no_signal"}
    return not ran.isdisjoint(finding.reported_by)


async def digests(
    prepared: PreparedReview, finding: Finding, keys: Iterable[str]
) -> dict[str, str]:
    change = prepared.change
    blobs = await change.head.blobs() if change.head else {}
    around = digest(*sorted(prepared.lessons.lesson_of(finding).fingerprint.values()))
    whole = change.head.id if change.head else digest(*(unit.key for unit in prepared.units))
    others = {_WHOLE_CHANGE: whole, _AROUND: around}
    return {key: (others.get(key) or blobs.get(key, ""))[:16] for key in keys}


async def closure_rests_on(prepared: PreparedReview, finding: Finding) -> dict[str, str]:
    """The finding's file, the code related to it, and the file that the prover quoted.

    With no quote, any file may matter.
    """
    quoted = finding.ruling.path if finding.ruling else None
    keys = {finding.path or _WHOLE_CHANGE, quoted or _WHOLE_CHANGE, _AROUND}
    return await digests(prepared, finding, keys)


async def _taken_back(prepared: PreparedReview, file: str, name: str) -> bool:
    """A test that the change had added, and no longer has."""
    change, word = prepared.change, name.rpartition("::")[2].partition("[")[0].encode()
    if not (change.base and change.head and "." in file):
        return False
    sides = [(await tree.read([file])).get(file) for tree in (change.base, change.head)]
    return all(content is None or word not in content for content in sides)
