"""The default branch has turned red: in its own tests, or in CI."""

from codejury.delivery.base_branch import newest_base
from codejury.delivery.briefing import bullets, sections
from codejury.domain.errors import UserError
from codejury.domain.stewardship import INCIDENT, REGRESSION, Item, item_id
from codejury.steward import pulls
from codejury.steward.bisection import BisectResult, diagnose, history_of
from codejury.steward.context import StewardContext, WatchedRepository
from codejury.steward.permissions import permit
from codejury.steward.testing import test_environment_of
from codejury.testing.summary import listed
from codejury.workspace.git import ask_git

_CI_HISTORY = 20
_CI_SILENCE = 3  # commits with no result, after which the project is taken to have no CI


async def red_tests(steward: StewardContext, watched: WatchedRepository) -> list[Item]:
    diagnosis = await _diagnosis(steward, watched)
    if diagnosis.never_green:
        steward.warn(
            f"In {watched.place}, {listed(diagnosis.never_green)} never passed in the sandbox."
        )
    return [
        await _incident(
            steward, watched, found.commit, listed(found.tests), found.output, found.tests
        )
        for found in diagnosis.breakages
    ]


async def red_ci(steward: StewardContext, watched: WatchedRepository) -> list[Item]:
    """The breaking commit is the oldest of the latest failures."""
    failures: tuple[str, ...] = ()
    culprit = None
    async with watched.clone.origin.host() as host:
        if host is None:
            return []
        tip = await newest_base(watched.clone, ask_origin=True) or watched.tip
        for place, commit in enumerate(await history_of(watched, tip, _CI_HISTORY)):
            status = await host.ci_status(commit)
            if status.state == "failing":
                failures, culprit = failures or status.failures, commit
            elif status.state == "passing":
                break
            elif status.state == "none" and not failures and place + 1 >= _CI_SILENCE:
                return []
        else:
            culprit = None  # it was never seen green, so it has not turned red
    if culprit is None or broken_tests(steward, watched):  # those say more than CI can
        return []
    return [await _incident(steward, watched, culprit, "CI", bullets(failures), ())]


def broken_tests(steward: StewardContext, watched: WatchedRepository) -> set[str]:
    """As last diagnosed."""
    known = steward.working.get(f"tests:{watched.id}", BisectResult) or BisectResult("")
    return {str(test) for breakage in known.breakages for test in breakage.tests}


async def _diagnosis(steward: StewardContext, watched: WatchedRepository) -> BisectResult:
    """Tests run once for each tip."""
    earlier = steward.working.get(f"tests:{watched.id}", BisectResult)
    if earlier and earlier.tip == watched.tip:
        return earlier
    if permit(steward.settings, "investigate", lookup=True) != "run":
        raise UserError("its tests are run only while `investigate` is `allow`")
    if (test_env := await test_environment_of(steward, watched)) is None:
        raise UserError("no sandbox works here; `codejury doctor` says why")
    diagnosis = await diagnose(watched, test_env, earlier)
    defects = [(test, watched.tip, "is flaky") for test in diagnosis.flaky]
    defects += [(found.tests[0], found.commit, "broke") for found in diagnosis.breakages]
    for test, commit, outcome in defects:
        steward.remember(
            id=item_id(watched.id, str(test), commit),
            signature=f"test:{watched.id}:{test}",
            label="defect",
            area=watched.id,
            title=str(test),
            outcome=outcome,
            detail=f"At commit {commit[:12]}.",
        )
    steward.working.set(f"tests:{watched.id}", diagnosis)
    return diagnosis


async def _incident(
    steward: StewardContext,
    watched: WatchedRepository,
    commit: str,
    what: str,
    output: str,
    tests: tuple[tuple[str, str], ...],
) -> Item:
    store = watched.clone.store
    subject = await ask_git(store, "show", "-s", "--format=%s", commit, "--") or ""
    files = await ask_git(store, "diff", "--name-only", f"{commit}^", commit, "--") or ""
    own = await pulls.trace(steward, watched, commit)
    title = f"Commit {commit[:12]} broke {what} on {watched.branch}"
    remedy = (
        f"Fix the code so that it passes again, or undo that commit (`git revert {commit[:12]}`). "
        "Do not weaken or remove a test."
    )
    details = sections(
        ("The commit", f"{subject[:200]}\n{bullets(files.splitlines()[:30])}"),
        ("It came from our own delivery", own.id if own else ""),
        ("The failure", output),
    )
    return Item(
        id=item_id("red", watched.id, commit),
        rung=REGRESSION if own and REGRESSION in steward.settings.priorities else INCIDENT,
        title=title,
        action=watched.action(
            worker="fix",
            text=f"{title}\n\n{remedy}\n\n{details}",
            failing=tuple((file, name) for file, name in tests),
        ),
        culprit=commit,
        still_red=True,
    )
