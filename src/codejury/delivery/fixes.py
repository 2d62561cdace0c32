"""Whether a change fixes the findings that it was asked to. Only an experiment can say so."""

from msgspec.structs import replace

from codejury.delivery.context import DeliveryContext
from codejury.delivery.environments import confined_environment
from codejury.domain.deliveries import Delivery
from codejury.domain.experiments import Execution
from codejury.domain.findings import Finding
from codejury.testing.experiments import run_experiment

_OUTPUT_CHARS = 1500


async def rerun(
    delivery: Delivery, context: DeliveryContext, finding: Finding, commit: str
) -> Execution | None:
    """None if the finding has no experiment, or nothing may run."""
    experiment = finding.proof.experiment if finding.proof and finding.proved else None
    if not (experiment and (test_env := await confined_environment(delivery, context))):
        return None
    tree = await context.clone.tree(commit)
    ran = await run_experiment(test_env, tree, experiment, near=filter(None, [finding.path]))
    return replace(ran, output=(await context.mask_output(delivery, ran.output))[-_OUTPUT_CHARS:])


async def check_fixes(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """An experiment that still fails goes back to Dev."""
    results, failing = [], []
    for finding in delivery.fixes:
        after = await rerun(delivery, context, finding, delivery.tip)
        passes = after and after.passed
        before = await rerun(delivery, context, finding, delivery.base) if passes else None
        if after and after.failed:
            failing.append(f"## {finding.title}\n{after.output}")
        elif before and before.failed:
            results.append(f"{finding.id} is fixed: its experiment failed before, and passes now.")
        else:
            results.append(f"{finding.id} is not shown to be fixed: no experiment settles it.")
    heading = "These findings are not fixed: their experiments still fail."
    feedback = "\n".join([heading, *failing]) if failing else ""
    return replace(delivery, fix_results=tuple(results), feedback=feedback)
