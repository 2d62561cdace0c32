"""A verified fix: a finding's test must go from red to green, and the gate must stay green."""

from msgspec.structs import replace

from codejury.delivery.briefing import bullets, findings_text
from codejury.delivery.testing import bench_for, gate
from codejury.delivery.workshop import GiveUp, Workshop
from codejury.domain.deliveries import Delivery, Judgement
from codejury.domain.findings import Finding
from codejury.workspace.gate.results import Run
from codejury.workspace.gate.targeted import run_test

_OUTPUT_CHARS = 1500


def proof_file(finding: Finding) -> str | None:
    """The file of the test that proved a finding: a new one, or one of the project's own."""
    if not (finding.proof and finding.proved):
        return None
    return finding.proof.path or finding.proof.test.partition("::")[0].strip()


async def reproduce(delivery: Delivery, shop: Workshop) -> Delivery:
    """Commit the proofs' tests, and see each of them fail."""
    proofs = [f.proof for f in delivery.repairs if f.proof]
    files = {proof.path: proof.test.encode() for proof in proofs if proof.path}
    tree = await shop.clone.with_files(delivery.base, files)
    head = await shop.clone.commit(tree, [delivery.base], "Add a failing test", delivery.id)
    delivery = replace(delivery, head=head, red=head)
    for path, run in (await _run_proofs(delivery, shop)).items():
        if run.signal != "red":
            raise GiveUp(
                f"{path} does not fail on the code as it is now, so it can show no fix. "
                "Review the change again."
            )
    asked = "Mend the code so that these tests pass. They are in place, and must stay as they are."
    return replace(delivery, feedback=f"{asked}\n\n{findings_text(delivery.repairs)}")


async def verify(delivery: Delivery, shop: Workshop) -> Delivery:
    trees = [
        await shop.clone.tree(commit) for commit in (delivery.red or delivery.base, delivery.tip)
    ]
    before, after = [await tree.blobs() for tree in trees]
    if altered := [path for path in _paths(delivery) if before.get(path) != after.get(path)]:
        return replace(delivery, feedback=f"Put these tests back as they were:\n{bullets(altered)}")
    failing = [
        f"## {path}\n{shop.mask(run.output)[-_OUTPUT_CHARS:]}"
        for path, run in (await _run_proofs(delivery, shop)).items()
        if run.signal != "green"
    ]
    if failing:
        return replace(delivery, feedback="\n".join(["These tests still do not pass.", *failing]))
    delivery = await gate(delivery, shop)
    if delivery.feedback or delivery.status != "running":
        return delivery
    if silent := [suite for suite in delivery.tests if suite.signal != "green"]:
        raise GiveUp(f"The fix cannot be verified. {silent[0].name}: {silent[0].detail}", delivery)
    message = "The test went from red to green, and the project's tests are still green."
    judgement = Judgement(commit=delivery.tip, outcome="verified", reason=message)
    return replace(delivery, status="dry_run", message=message, judgement=judgement)


def _paths(delivery: Delivery) -> list[str]:
    return list(dict.fromkeys(filter(None, map(proof_file, delivery.repairs))))


async def _run_proofs(delivery: Delivery, shop: Workshop) -> dict[str, Run]:
    bench = await bench_for(delivery, shop)
    if bench is None or not bench.sandbox.confines:
        raise GiveUp("A fix is verified only in a sandbox. `codejury doctor` says why none works.")
    tree = await shop.clone.tree(delivery.tip)
    return {path: await run_test(bench, tree, path) for path in _paths(delivery)}
