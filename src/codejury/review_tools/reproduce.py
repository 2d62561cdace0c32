"""Running an experiment for a person or an agent: a finding's stored one, or one of their own."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.domain.change import Change, Tree
from codejury.domain.errors import NotFound, UserError
from codejury.domain.experiments import Execution, Experiment
from codejury.domain.findings import Finding
from codejury.domain.masking import Masker
from codejury.domain.report import Report
from codejury.review_tools.feedback import ambiguous, id_prefix
from codejury.settings.variables import secret_values
from codejury.store.runs import Runs
from codejury.testing.environment import open_test_environment
from codejury.testing.experiments import malformed, run_experiment
from codejury.workspace.checkout import place_in, replace_file
from codejury.workspace.trees import working_tree

_SEARCHED_REVIEWS = 200


class Reproduction(Struct, frozen=True):
    id: str
    title: str
    experiment: Experiment
    execution: Execution


class BothSides(Struct, frozen=True):
    on_change: Execution
    on_base: Execution


def stored_experiment(
    context: AppContext, typed: str, posted: Iterable[Finding] | None = None
) -> tuple[Finding, Experiment]:
    """From the newest review of this repository that has one for the finding.

    `posted` are the findings in a pull request's comments, to look among instead.
    """
    prefix, bare = id_prefix(typed), None
    for known in _reviewed(context) if posted is None else [posted]:
        matches = {finding.id: finding for finding in known if finding.id.startswith(prefix)}
        if len(matches) > 1:
            raise ambiguous(typed)
        for finding in matches.values():
            if finding.proof and finding.proof.experiment:
                return finding, finding.proof.experiment
            bare, prefix = bare or finding, finding.id
    if bare is None and posted is not None:
        raise NotFound(
            f"That pull request has no finding {typed} in a comment by a bot, by you, "
            "or by someone known to have write access."
        )
    if bare is None:
        raise NotFound(
            f"No review of this repository has a finding {typed}. See `codejury runs`, "
            "or add --pr URL if it is from a pull request's comment."
        )
    if bare.proof and bare.proved:
        test = bare.proof.path or bare.proof.test
        raise UserError(f"{bare.id} has no experiment. The test {test} shows it: run that.")
    raise UserError(
        f"{bare.id} has no experiment. The prover writes one for a serious finding, "
        "in a review with a sandbox and without --no-prove."
    )


def _reviewed(context: AppContext) -> Iterator[Iterable[Finding]]:
    runs = Runs(context.db)
    for run in runs.list(kind="review", repository=context.repository_id, limit=_SEARCHED_REVIEWS):
        if report := runs.result(run.id, Report) if run.verdict else None:
            yield (*report.findings, *report.unchecked, *report.fixed)


async def reproduce(
    context: AppContext, typed: str, posted: Iterable[Finding] | None = None
) -> Reproduction:
    """On the working tree, with no model."""
    finding, experiment = stored_experiment(context, typed, posted)
    if not context.repository:
        raise UserError("This is not a git repository. Run this in the one that was reviewed.")
    async with working_tree(context.repository) as tree:
        execution = await _run(context, tree, experiment, [finding.path or ""], again=True)
    before = finding.proof and finding.proof.on_change
    if execution.timed_out and not (before and before.timed_out):  # perhaps only a cold build
        execution = replace(execution, not_run="it timed out, which it did not in the review")
    return Reproduction(finding.id, finding.title, experiment, execution)


async def on_both_sides(context: AppContext, change: Change, experiment: Experiment) -> BothSides:
    if not (change.head and change.base):
        raise UserError("An experiment needs a git repository.")
    if problem := malformed(experiment):
        raise UserError(f"The experiment cannot run: {problem}.")
    near = [file.path for file in change.files[:1]]
    runs = (_run(context, tree, experiment, near) for tree in (change.head, change.base))
    return BothSides(*await asyncio.gather(*runs))


def write_files(experiment: Experiment, folder: Path) -> list[Path]:
    """All or none, and never over a file that differs."""
    files = {place_in(folder, path): text.encode() for path, text in experiment.files.items()}
    for place, content in files.items():
        if os.path.lexists(place) and not (place.is_file() and place.read_bytes() == content):
            raise UserError(f"{place} exists, so nothing was written. Name another folder.")
    for place, content in files.items():
        replace_file(place, content)
        if content.startswith(b"#!"):
            place.chmod(0o755)
    return list(files)


async def _run(
    context: AppContext, tree: Tree, experiment: Experiment, near: list[str], *, again: bool = False
) -> Execution:
    test_env = await open_test_environment(context.settings, context.env, context.repository)
    if not (test_env and test_env.sandbox.confines):
        raise UserError(
            "An experiment runs only in a sandbox. `codejury doctor` says how to get one, and "
            "`codejury reproduce ID --write FOLDER` writes its files out for you to read and run."
        )
    done = await run_experiment(test_env, tree, experiment, near=near, again=again)
    return replace(done, output=Masker(secret_values(context.env)).mask(done.output))
