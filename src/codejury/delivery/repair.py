"""A verified fix: a finding's test must go from red to green, and the gate must stay green."""

from msgspec.structs import replace

from codejury.delivery.briefing import bullets, findings_text
from codejury.delivery.context import DeliveryContext, GiveUp
from codejury.delivery.environments import confined_environment
from codejury.delivery.fixes import rerun
from codejury.delivery.testing import gate
from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding
from codejury.domain.report import NOT_WAITED_FOR
from codejury.testing.results import Signal
from codejury.testing.targeted import run_test

_OUTPUT_CHARS = 1500


def proof_file(finding: Finding) -> str | None:
    """The file of the test that proved a finding: a new one, or one of the project's own."""
    if not (finding.proof and finding.proved):
        return None
    if finding.proof.experiment or finding.proof.path:
        return finding.proof.path
    return finding.proof.test.partition("::")[0].strip()


async def reproduce(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """Commit the proofs' tests, and see each of them fail."""
    proofs = [f.proof for f in delivery.repairs if f.proof]
    files = {proof.path: proof.test.encode() for proof in proofs if proof.path}
    tree = await context.clone.with_files(delivery.base, files)
    head = await context.clone.commit(tree, [delivery.base], "Add a failing test", delivery.id)
    delivery = replace(delivery, head=head, red=head)
    for path, (signal, _) in (await _run_proofs(delivery, context)).items():
        if signal != "red":
            raise GiveUp(
                f"{path} does not fail on the code as it is now, so it cannot verify a fix. "
                "Review the change again."
            )
    asked = "Fix the code so that these tests pass. They are in place, and must stay as they are."
    return replace(delivery, feedback=f"{asked}\n\n{findings_text(delivery.repairs)}")


async def verify(delivery: Delivery, context: DeliveryContext) -> Delivery:
    trees = [
        await context.clone.tree(commit) for commit in (delivery.red or delivery.base, delivery.tip)
    ]
    before, after = [await tree.blobs() for tree in trees]
    if altered := [path for path in _paths(delivery) if before.get(path) != after.get(path)]:
        return replace(delivery, feedback=f"Put these tests back as they were:\n{bullets(altered)}")
    failing = [
        f"## {path}\n{output}"
        for path, (signal, output) in (await _run_proofs(delivery, context)).items()
        if signal != "green"
    ]
    if failing:
        return replace(delivery, feedback="\n".join(["These tests still do not pass.", *failing]))
    delivery = await gate(delivery, context)
    if delivery.feedback or delivery.status != "running":
        return delivery
    if silent := [suite for suite in delivery.tests if suite.signal != "green"]:
        raise GiveUp(f"The fix cannot be verified. {silent[0].name}: {silent[0].detail}", delivery)
    cut = any(NOT_WAITED_FOR in suite.detail for suite in delivery.tests)
    tests = "those of the project's tests that finished in time" if cut else "the project's tests"
    message = f"The test went from red to green, and {tests} are still green."
    judgement = Judgement(commit=delivery.tip, outcome="verified", reason=message)
    return replace(delivery, status="dry_run", message=message, judgement=judgement)


def _paths(delivery: Delivery) -> list[str]:
    return list(dict.fromkeys(filter(None, map(proof_file, delivery.repairs))))


async def _run_proofs(
    delivery: Delivery, context: DeliveryContext
) -> dict[str, tuple[Signal, str]]:
    """The result and the output of each, by its name."""
    if (test_env := await confined_environment(delivery, context)) is None:
        raise GiveUp("A fix is verified only in a sandbox. `codejury doctor` says why none works.")
    tree = await context.clone.tree(delivery.tip)
    results: dict[str, tuple[Signal, str]] = {}
    for finding in delivery.repairs:
        if ran := await rerun(delivery, context, finding, delivery.tip):
            signal: Signal = "green" if ran.passed else "red" if ran.failed else "no_signal"
            results[proof_file(finding) or f"The experiment of {finding.id}"] = signal, ran.output
        elif (path := proof_file(finding)) and path not in results:
            run = await run_test(test_env, tree, path)
            output = await context.mask_output(delivery, run.output)
            results[path] = run.signal, output[-_OUTPUT_CHARS:]
    return results
