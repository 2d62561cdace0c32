"""The default branch has turned red: in its own tests, or in CI."""

from codejury.delivery.base_branch import newest_base
from codejury.delivery.briefing import bullets, sections
from codejury.domain.errors import UserError
from codejury.domain.stewardship import INCIDENT, REGRESSION, Item, item_id
from codejury.steward import pulls
from codejury.steward.bisection import Diagnosis, diagnose, history_of
from codejury.steward.permissions import permit
from codejury.steward.post import Post, Ward
from codejury.steward.testing import bench_of
from codejury.workspace.gate.summary import listed
from codejury.workspace.git import ask_git

_CI_HISTORY = 20
_CI_SILENCE = 3  # commits with no result, after which the project is taken to have no CI


async def red_tests(post: Post, ward: Ward) -> list[Item]:
    diagnosis = await _diagnosis(post, ward)
    if diagnosis.never_green:
        post.warn(f"In {ward.place}, {listed(diagnosis.never_green)} never passed in the sandbox.")
    return [
        await _incident(post, ward, found.commit, listed(found.tests), found.output, found.tests)
        for found in diagnosis.breakages
    ]


async def red_ci(post: Post, ward: Ward) -> list[Item]:
    """The breaking commit is the oldest of the latest failures."""
    failures: tuple[str, ...] = ()
    culprit = None
    async with ward.clone.origin.host() as host:
        if host is None:
            return []
        tip = await newest_base(ward.clone, ask_origin=True) or ward.tip
        for place, commit in enumerate(await history_of(ward, tip, _CI_HISTORY)):
            status = await host.ci_status(commit)
            if status.state == "failing":
                failures, culprit = failures or status.failures, commit
            elif status.state == "passing":
                break
            elif status.state == "none" and not failures and place + 1 >= _CI_SILENCE:
                return []
        else:
            culprit = None  # it was never seen green, so it has not turned red
    if culprit is None or broken_tests(post, ward):  # those say more than CI can
        return []
    return [await _incident(post, ward, culprit, "CI", bullets(failures), ())]


def broken_tests(post: Post, ward: Ward) -> set[str]:
    """As last diagnosed."""
    known = post.working.get(f"tests:{ward.id}", Diagnosis) or Diagnosis("")
    return {str(test) for breakage in known.breakages for test in breakage.tests}


async def _diagnosis(post: Post, ward: Ward) -> Diagnosis:
    """Tests run once for each tip."""
    earlier = post.working.get(f"tests:{ward.id}", Diagnosis)
    if earlier and earlier.tip == ward.tip:
        return earlier
    if permit(post.settings, "investigate", lookup=True) != "run":
        raise UserError("its tests are run only while `investigate` is `allow`")
    if (bench := await bench_of(post, ward)) is None:
        raise UserError("no sandbox works here; `codejury doctor` says why")
    diagnosis = await diagnose(ward, bench, earlier)
    defects = [(test, ward.tip, "is flaky") for test in diagnosis.flaky]
    defects += [(found.tests[0], found.commit, "broke") for found in diagnosis.breakages]
    for test, commit, outcome in defects:
        post.remember(
            id=item_id(ward.id, str(test), commit),
            signature=f"test:{ward.id}:{test}",
            label="defect",
            area=ward.id,
            title=str(test),
            outcome=outcome,
            detail=f"At commit {commit[:12]}.",
        )
    post.working.set(f"tests:{ward.id}", diagnosis)
    return diagnosis


async def _incident(
    post: Post, ward: Ward, commit: str, what: str, output: str, tests: tuple[tuple[str, str], ...]
) -> Item:
    store = ward.clone.store
    subject = await ask_git(store, "show", "-s", "--format=%s", commit, "--") or ""
    files = await ask_git(store, "diff", "--name-only", f"{commit}^", commit, "--") or ""
    own = await pulls.trace(post, ward, commit)
    title = f"Commit {commit[:12]} broke {what} on {ward.branch}"
    remedy = (
        f"Mend the code so that it passes again, or undo that commit (`git revert {commit}`). "
        "Do not weaken or remove a test."
    )
    details = sections(
        ("The commit", f"{subject[:200]}\n{bullets(files.splitlines()[:30])}"),
        ("It came from our own delivery", own.id if own else ""),
        ("The failure", output),
    )
    return Item(
        id=item_id("red", ward.id, commit),
        rung=REGRESSION if own and REGRESSION in post.settings.priorities else INCIDENT,
        title=title,
        action=ward.action(
            worker="fix",
            text=f"{title}\n\n{remedy}\n\n{details}",
            failing=tuple((file, name) for file, name in tests),
        ),
        culprit=commit,
    )
