"""Whether a change brings a test that fails without it."""

from collections.abc import Collection

from codejury.delivery.context import DeliveryContext
from codejury.delivery.environments import test_environment_for
from codejury.domain.deliveries import Delivery
from codejury.languages.paths import ecosystem_of, is_test_file, supports_tests
from codejury.testing.results import SuiteRun, cause
from codejury.testing.targeted import run_test
from codejury.workspace.trees import EditedTree, File

SHOWN = "fails without this change, and passes with it."
_FILES_TRIED = 3


async def failing_on_base(
    delivery: Delivery, context: DeliveryContext, commit: str, passed: Collection[str]
) -> str:
    """The answer as a sentence for QA and the pull request. Empty if no code has changed.

    `passed` names what passes on the commit.
    """
    if (support := await _test_code(delivery, context, commit)) is None:
        return ""
    if not (tests := list(filter(is_test_file, support))[:_FILES_TRIED]):
        return "No test file was added or changed, so no test is shown to fail without this change."
    ran, unloaded = False, ""
    for path in tests if passed else ():
        before = await _on_base(delivery, context, commit, support, path)
        failed = before.having("failed")
        # A failure counts only if it is gone with the change, and so is no old one.
        if shown := [test for test in failed if test.name and test.file and str(test) in passed]:
            # A parameter can look like a secret, and a masked name helps nobody.
            named = min(map(str, shown), key=lambda name: context.mask(name) != name)
            return context.mask(f"`{named}` {SHOWN}")
        if not unloaded and (whole := [test for test in failed if str(test) in passed]):
            unloaded = (
                f"No single test is shown to fail without this change: `{path}` then fails as a "
                f"whole ({cause(before.results[whole[0]].output)}). So it needs the new code, "
                "which does not show that it checks it."
            )
        ran = ran or bool(before.passes())
    if unloaded:
        return await context.mask_output(delivery, unloaded)
    if not ran:
        return "Whether the new tests fail without this change was not checked: they could not run."
    return f"No test in {', '.join(f'`{path}`' for path in tests)} fails without this change."


async def run_new_tests_on_base(delivery: Delivery, context: DeliveryContext, commit: str) -> None:
    """The run that `failing_on_base` needs first, which need not wait for the change's own."""
    support = await _test_code(delivery, context, commit) or []
    for path in list(filter(is_test_file, support))[:1]:
        await _on_base(delivery, context, commit, support, path)


async def _test_code(delivery: Delivery, context: DeliveryContext, commit: str) -> list[str] | None:
    """The changed tests and what they use. None if no other code has changed."""
    async with context.change(delivery, commit) as change:
        changed = [file.path for file in change.files if file.status != "deleted"]
    support = [path for path in changed if supports_tests(path) or is_test_file(path)]
    has_code = any(ecosystem_of(path) for path in changed if path not in support)
    return support if has_code and not delivery.repairs else None


async def _on_base(
    delivery: Delivery, context: DeliveryContext, commit: str, support: list[str], path: str
) -> SuiteRun:
    if not (test_env := await test_environment_for(delivery, context)):
        return SuiteRun()
    contents = await (await context.clone.tree(commit)).read(support)
    edits = {name: File(content) for name, content in contents.items()}
    base = EditedTree(await context.clone.tree(delivery.base), edits)
    key = ("new tests", base.id, path, delivery.installs_from)
    return await context.once(key, lambda: run_test(test_env, base, path))
