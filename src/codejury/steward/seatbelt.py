"""What a change to CodeJury's own source must pass, beyond what every delivery does."""

import posixpath

from codejury.delivery.briefing import bullets
from codejury.domain.deliveries import Delivery
from codejury.steward.post import Post, Ward
from codejury.steward.testing import bench_of, passes, run_tests
from codejury.workspace.changes import between
from codejury.workspace.gate.layout import is_manifest, supports_tests
from codejury.workspace.gate.plan import changed_paths
from codejury.workspace.trees import EditedTree, File

_LANDMARK = "codejury/steward/seatbelt.py"
# Permissions, the seatbelt, and all that they rest on.
PROTECTED = (
    "codejury/steward",
    "codejury/app/steward",
    "codejury/app/approvals",
    "codejury/app/context",
    "codejury/delivery/shipping",
    "codejury/domain/stewardship",
    "codejury/settings",
    "codejury/store/agenda",
    "codejury/store/approvals",
    "codejury/workspace/gate",
    "codejury/workspace/sandbox",
    "tests/steward",
)
_STEERS_TESTS = ("conftest.py", "pytest.ini", "tox.ini", "sitecustomize.py")


async def is_own_source(ward: Ward) -> bool:
    """By what it holds, so that a fork or a copy counts too."""
    return any(path.endswith(_LANDMARK) for path in await (await ward.clone.tree(ward.tip)).blobs())


async def objection(post: Post, ward: Ward, delivery: Delivery) -> str | None:
    """Why the change may not go on, if it may not."""
    clone = ward.clone
    async with between(clone.repository, delivery.base, delivery.tip, merge_base=False) as change:
        changed = sorted(changed_paths(change))
    if touched := [p for p in changed if any(f"/{part}" in f"/{p.lower()}" for part in PROTECTED)]:
        return f"It touches permissions or the seatbelt:\n{bullets(touched)}"
    bench = await bench_of(post, ward)
    if bench is None or not bench.sandbox.confines:
        return "No sandbox works here, so it cannot be tested."
    base, head = await clone.tree(delivery.base), await clone.tree(delivery.tip)
    expected = (await run_tests(bench, base)).passes()
    if not expected:
        return "No test passed before the change, so nothing can vouch for it."
    harness = [path for path in changed if _is_harness(path)]
    originals = {path: File(content) for path, content in (await base.read(harness)).items()}
    after = await run_tests(bench, EditedTree(head, dict.fromkeys(harness) | originals))
    lost = [str(test) for test in expected if not passes(after, test)]
    return (
        f"These tests from before the change no longer pass:\n{bullets(lost[:20])}"
        if lost
        else None
    )


def _is_harness(path: str) -> bool:
    return supports_tests(path) or is_manifest(path) or posixpath.basename(path) in _STEERS_TESTS
