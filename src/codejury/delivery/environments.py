"""Where a delivery runs things: with the checkout's tools, or in an environment built for it."""

from pathlib import Path

from codejury.delivery.context import DeliveryContext
from codejury.domain.deliveries import Delivery
from codejury.testing.compare import find_suites
from codejury.testing.environment import TestEnvironment, open_test_environment
from codejury.testing.installing import InstallOptions, build_environment


async def test_environment_for(
    delivery: Delivery, context: DeliveryContext
) -> TestEnvironment | None:
    environment = await environment_of(delivery, context)
    return await context.once(
        ("environment", environment),
        lambda: open_test_environment(
            context.settings, context.env, context.clone.project, environment=environment
        ),
    )


async def confined_environment(
    delivery: Delivery, context: DeliveryContext
) -> TestEnvironment | None:
    """A waiver of the sandbox covers the project's tests alone."""
    test_env = await test_environment_for(delivery, context)
    return test_env if test_env and test_env.sandbox.confines else None


async def is_before_code(delivery: Delivery, context: DeliveryContext) -> bool:
    """Whether Dev has yet to edit what a suite tests, so that only the plan says what is needed."""
    if not (delivery.plan and delivery.plan.targets):
        return False
    async with context.change(delivery, latest := delivery.draft or delivery.tip) as change:
        head = await context.clone.tree(latest)
        _, affected = await find_suites(change, head, context.settings.tests)
        return not (change.files and affected.suites)


async def environment_of(delivery: Delivery, context: DeliveryContext) -> Path | None:
    """Built once for a set of manifests, and again only on a machine that lacks it."""
    if not delivery.installs_from:
        return None
    test_env = await open_test_environment(context.settings, context.env, context.clone.project)
    if test_env is None:
        return None
    tree = await context.clone.tree(delivery.installs_from)
    latest = delivery.draft or delivery.tip
    opening = (
        context.planned_change(delivery)
        if await is_before_code(delivery, context)
        else context.change(delivery, latest)
    )
    async with opening as change:
        head = await context.clone.tree(latest)
        _, affected = await find_suites(change, head, context.settings.tests)
    own = context.settings.delivery
    options = InstallOptions(own.install_scripts, own.install_timeout, context.emit)
    store = context.clone.folder / "environments"
    return await build_environment(test_env, tree, store, affected.suites, options)
