"""The project's own tests, compared with the base. A new failure goes back to Dev."""

from pathlib import Path

from msgspec.structs import replace

from codejury.delivery.briefing import bullets
from codejury.delivery.workshop import Workshop
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.report import SuiteReport
from codejury.store.approvals import Approvals
from codejury.workspace.gate.bench import Bench, open_bench
from codejury.workspace.gate.compare import Comparison, compare, find_suites
from codejury.workspace.gate.environments import build_environment
from codejury.workspace.gate.layout import is_manifest, is_test_file

INSTALL = "install"  # the kind of approval
_FAILURES_SHOWN = 4
_OUTPUT_CHARS = 1500
_NO_SANDBOX = SuiteReport(
    name="tests", signal="no_signal", detail="no sandbox works here; `codejury doctor` says why"
)


async def gate(delivery: Delivery, shop: Workshop) -> Delivery:
    delivery, result = await run_tests(delivery, shop, delivery.tip, only_covering=False)
    suites = tuple(replace(suite, detail=shop.mask(suite.detail)) for suite in result.suites)
    delivery = replace(delivery, tests=suites)
    ran = result.signal != "green" and _NO_SANDBOX not in suites and not delivery.install_failed
    if ran and (changed := await _new_manifests(delivery, shop)):
        return _awaiting_install(delivery, shop, changed)
    return replace(delivery, feedback=failures_text(result, shop))


async def run_tests(
    delivery: Delivery, shop: Workshop, commit: str, *, only_covering: bool
) -> tuple[Delivery, Comparison]:
    """With the tools at hand. Only if those give no signal is an environment built."""
    bench = await bench_for(delivery, shop)
    if bench is None:
        return delivery, Comparison((_NO_SANDBOX,))
    async with shop.change(delivery, commit) as change:
        found = await find_suites(change, await shop.clone.tree(commit), bench.tests)
        named = [*(delivery.plan.tests if delivery.plan else ()), *(f.path for f in change.files)]
        result = await compare(
            change,
            bench,
            db=shop.court.db,
            first=[path for path in dict.fromkeys(named) if is_test_file(path)],
            only_covering=only_covering,
            found=found,
        )
    settled = result.signal != "no_signal" or result.doubts or not found[1].suites
    if settled or delivery.installs_from or delivery.install_failed:
        return delivery, result
    installing = replace(delivery, installs_from=delivery.base)
    try:
        if await environment_of(installing, shop):
            return await run_tests(installing, shop, commit, only_covering=only_covering)
    except UserError as error:
        delivery = shop.noted(delivery, f"No test environment could be built: {error}")
        return replace(delivery, install_failed=True), result
    return installing, result


async def bench_for(delivery: Delivery, shop: Workshop) -> Bench | None:
    court, environment = shop.court, await environment_of(delivery, shop)
    return await open_bench(court.settings, court.env, shop.clone.project, environment=environment)


async def environment_of(delivery: Delivery, shop: Workshop) -> Path | None:
    """Built once for a set of manifests, and again only on a machine that lacks it."""
    if not delivery.installs_from:
        return None
    bench = await open_bench(shop.court.settings, shop.court.env, shop.clone.project)
    tree = await shop.clone.tree(delivery.installs_from)
    async with shop.change(delivery, latest := delivery.draft or delivery.tip) as change:
        head = await shop.clone.tree(latest)
        _, affected = await find_suites(change, head, shop.court.settings.tests)
    store = shop.clone.folder / "environments"
    return await build_environment(bench, tree, store, affected.suites) if bench else None


def failures_text(result: Comparison, shop: Workshop) -> str:
    failures = [f"## {r.test}\n{shop.mask(r.output)[-_OUTPUT_CHARS:]}" for r in result.regressions]
    rest = bullets(str(r.test) for r in result.regressions[_FAILURES_SHOWN:][:20])
    parts = list(filter(None, [*failures[:_FAILURES_SHOWN], rest, *result.doubts]))
    return (
        "\n".join(["These tests fail with your change, and did not before.", *parts])
        if parts
        else ""
    )


async def _new_manifests(delivery: Delivery, shop: Workshop) -> list[str]:
    trusted = await (await shop.clone.tree(delivery.installs_from or delivery.base)).blobs()
    now = await (await shop.clone.tree(delivery.tip)).blobs()
    return [path for path, blob in now.items() if is_manifest(path) and trusted.get(path) != blob]


def _awaiting_install(delivery: Delivery, shop: Workshop, manifests: list[str]) -> Delivery:
    title = f"Install the dependencies that Dev changed in {', '.join(manifests)}"
    asked = Approvals(shop.court.db).ask(
        INSTALL,
        delivery.id,
        title,
        {"commit": delivery.tip, "manifests": manifests},
        repository=delivery.source.repository,
    )
    message = (
        f"The tests are not green, and Dev changed {', '.join(manifests)}. Installing from that "
        f"runs with the network on: read the diff, then `codejury approve {delivery.id}`."
    )
    return replace(delivery, status="waiting", approval=asked.id, message=message)
