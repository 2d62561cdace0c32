"""What is particular to Bitbucket and to Azure DevOps."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.connectors.hosts import bitbucket_markdown
from codejury.connectors.hosts.adapter import parse_event
from codejury.connectors.hosts.base import InlineComment, Topic
from codejury.connectors.hosts.markers import marker
from codejury.connectors.http import ServiceError
from codejury.report.escaping import markdown_block, markdown_text

from fakes.bitbucket import check_rendering
from fakes.calling import call
from fakes.desk import Desk, marked_lines, module
from fakes.forge import TOKEN

BUGGY = {"shop.py": module("", "BUG: Total overflows", *[""] * 8)}
LINES = st.sampled_from(["<sub>x</sub>", "</details>", "```", "_x_", "[//]: # (codejury:x y)", "a"])


@given(st.lists(LINES).map("\n".join))
def test_state_and_code_come_back_from_bitbucket_as_they_were_sent(code):
    text = f"{marker('finding', [code])}\n\n{markdown_block(code)}\n\n<sub>A hint.</sub>"
    check_rendering(bitbucket_markdown.written(text))
    assert bitbucket_markdown.read(bitbucket_markdown.written(text)) == text
    assert "<!--" not in bitbucket_markdown.read(markdown_text("[//]: # (codejury:summary x)"))


@pytest.mark.parametrize("kind", ["bitbucket", "bitbucket_dc", "azure_devops"])
def test_text_is_cut_to_a_limit_in_which_an_emoji_counts_twice(request, topic, kind):
    forge = request.getfixturevalue(kind)
    forge.adopt(topic)
    pull = forge.open_pull("topic")

    async def write(host):
        await host.edit_pull(pull.number, title="T", body="👍" * host.max_description)
        await host.say(Topic("pull", pull.number), "👍" * host.max_body)

    call(forge, write)
    assert all(text.endswith("size limit.)") for text in (pull.body, forge.said[0].body))


@pytest.mark.parametrize(
    "kind, reviewer", [("bitbucket", {"uuid": "{1}"}), ("bitbucket_dc", {"user": {"name": "dev"}})]
)
def test_an_edit_keeps_the_reviewers_and_a_newer_push_gets_no_stale_lines(
    request, topic, kind, reviewer
):
    forge = request.getfixturevalue(kind)
    forge.adopt(topic)
    forge.reviewers[forge.open_pull("topic").number] = [reviewer]
    comment = InlineComment(
        path="a.txt", old_path="a.txt", first=5, last=5, old_line=None, body="x"
    )

    async def review_late(host):
        await host.edit_pull(1, title="T", body="B")
        reviewed = await host.pull(1)
        topic.commit({"b.txt": "More.\n"})
        forge.receive(topic)
        return await host.post_review(reviewed, "", [comment], blocking=False)

    assert (call(forge, review_late), forge.reviewers[1]) == ([comment], [reviewer])


@pytest.mark.parametrize(
    "why, names, may_ask, kept",
    [
        ("left", ["Zoë Ng", "Sam"], False, ["{1}"]),
        ("left", ["Sam", "Sam"], True, ["{1}"]),
        ("deactivated", ["Zoë Ng", "Sam"], True, ["{1}"]),
        ("left", ["Sam", "Sam"], False, None),
        ("deactivated", ["Zoë Ng", "Sam"], False, None),
    ],
)
def test_an_edit_drops_only_a_reviewer_known_to_be_gone(
    bitbucket, topic, why, names, may_ask, kept
):
    bitbucket.adopt(topic)
    pull = bitbucket.open_pull("topic")
    bitbucket.reviewers[1] = [{"uuid": f"{{{n}}}", "display_name": names[n]} for n in (0, 1)]
    getattr(bitbucket, why).add("{0}")
    bitbucket.is_admin = may_ask
    with contextlib.nullcontext() if kept else pytest.raises(ServiceError, match="reviewers: "):
        call(bitbucket, lambda host: host.edit_pull(1, title="T", body="B"))
    assert [user["uuid"] for user in bitbucket.reviewers[1]] == (kept or ["{0}", "{1}"])
    assert (pull.title == "T") == bool(kept)


def test_an_edit_drops_the_reviewers_that_data_center_refuses(bitbucket_dc, topic):
    bitbucket_dc.adopt(topic)
    pull = bitbucket_dc.open_pull("topic")
    bitbucket_dc.left = {f"former-colleague-{n}" for n in range(9)}
    bitbucket_dc.reviewers[1] = [{"user": {"name": n}} for n in (*bitbucket_dc.left, "dev")]
    call(bitbucket_dc, lambda host: host.edit_pull(1, title="T", body="B"))
    assert (pull.title, bitbucket_dc.reviewers[1]) == ("T", [{"user": {"name": "dev"}}])


@pytest.mark.parametrize("fork", [False, True])
def test_data_centers_head_ref_is_at_a_push_that_nobody_has_looked_at(bitbucket_dc, topic, fork):
    bitbucket_dc.adopt(topic)
    bitbucket_dc.open_pull("topic", fork=fork)
    pull = call(bitbucket_dc, lambda host: host.pull(1))
    assert bitbucket_dc.git("rev-parse", pull.head_ref) == pull.head_sha
    assert pull.head_ref.startswith("refs/heads/") != fork


def test_an_edit_keeps_the_choice_to_close_the_branch(bitbucket, topic):
    bitbucket.adopt(topic)
    bitbucket.closes_branch[bitbucket.open_pull("topic").number] = True
    call(bitbucket, lambda host: host.edit_pull(1, title="T", body="B"))
    assert bitbucket.closes_branch == {1: True}


def test_either_kind_of_bitbucket_token_learns_its_name_and_leaves_nothing(bitbucket, topic):
    bitbucket.adopt(topic)
    bitbucket.write(bitbucket.open_pull("topic"), "jury", "Ours")

    async def knows_itself(host):
        [comment] = await host.comments(Topic("pull", 1))
        return comment.author == await host.me()

    assert call(bitbucket, knows_itself) and not bitbucket.drafts
    bitbucket.personal = True
    bitbucket.requests.clear()
    assert call(bitbucket, knows_itself, email="jury@example.com") and not bitbucket.writes
    git_env = call(bitbucket, lambda host: host.git_env(), email="jury@example.com")
    assert bitbucket.admits_git(dict([git_env["GIT_CONFIG_VALUE_0"].split(": ")]))


@pytest.mark.parametrize("login", ["jury+ci@example.com", "access-token-user/2/117"])
def test_data_center_names_a_tokens_user_only_in_an_encoded_header(bitbucket_dc, login):
    bitbucket_dc.login = login
    assert call(bitbucket_dc, lambda host: host.me()) == login


def test_an_azure_fork_has_its_branch_in_one_place_and_its_ref_in_another(azure_devops, topic):
    azure_devops.adopt(topic)
    azure_devops.open_pull("topic", fork=True)
    pull = call(azure_devops, lambda host: host.pull(1))
    assert (pull.from_fork, pull.head_branch, pull.head_ref) == (
        True,
        "topic",
        "refs/pull/1/source",
    )


def test_an_azure_build_that_never_started_gives_its_reason_for_a_log(azure_devops, topic):
    azure_devops.adopt(topic)
    azure_devops.fail_ci(azure_devops.open_pull("topic"), "")
    azure_devops.yaml_error = "/azure-pipelines.yml (Line: 3): Unexpected value 'stepz'"

    async def read_log(host):
        [job] = (await host.ci_status("topic")).failed
        return await host.job_log(job)

    assert call(azure_devops, read_log) == azure_devops.yaml_error


@pytest.mark.parametrize("kind", ["bitbucket", "azure_devops"])
def test_a_token_that_may_not_ask_who_writes_trusts_only_the_listed_ids(request, topic, kind):
    forge = request.getfixturevalue(kind)
    forge.adopt(topic)
    forge.is_admin = forge.reads_security = False
    forge.open_pull("topic")
    author = call(forge, lambda host: host.pull(1)).author
    name, _, id = author.rpartition(" ")
    asked = [call(forge, lambda host: host.can_write(author), writers=w) for w in ("", name, id)]
    assert asked == [None, None, True]


def test_azure_reads_a_work_item_as_text_and_every_page_of_pull_requests(azure_devops, topic):
    azure_devops.adopt(topic)
    azure_devops.open_issue("Bug", "<div>1 &lt; 2</div><div><b>Fix</b> it</div>")
    assert call(azure_devops, lambda host: host.issue(1)).body == "1 < 2\nFix it"
    azure_devops.sha = lambda ref: "0" * 40  # quicker than asking git
    for _ in range(101):
        azure_devops.open_pull("topic")
    assert len(call(azure_devops, lambda host: host.open_pulls())) == 101


@pytest.mark.parametrize(
    "kind, variables",
    [
        ("bitbucket", {"BITBUCKET_REPO_FULL_NAME": "acme/shop", "BITBUCKET_PR_ID": "1"}),
        (
            "azure_devops",
            {
                "TF_BUILD": "True",
                "BUILD_REPOSITORY_PROVIDER": "TfsGit",
                "BUILD_REPOSITORY_NAME": "shop",
                "SYSTEM_COLLECTIONURI": "https://dev.azure.com/acme/",
                "SYSTEM_TEAMPROJECT": "Web Shop",
                "SYSTEM_PULLREQUEST_PULLREQUESTID": "1",
            },
        ),
    ],
)
def test_a_pipeline_reviews_its_pull_request(request, repo, provider, tmp_path, kind, variables):
    desk = Desk(request.getfixturevalue(kind), repo, provider, tmp_path)
    provider.script(marked_lines)
    desk.open(BUGGY)
    result = desk.run("ci", env=variables | provider.env())
    assert result.code == 1 and TOKEN not in result.stdout + result.stderr
    assert "👎" not in desk.thread("Total overflows").body


def test_a_forks_commits_come_from_the_fork_and_the_checkout_need_not_have_them(
    bitbucket, repo, provider, tmp_path
):
    desk = Desk(bitbucket, repo, provider, tmp_path)
    provider.script(marked_lines)
    desk.push({"notes.py": "SIZE = 1\n"})
    desk.open(BUGGY, fork=True)
    bitbucket.git("clone", "-q", "--bare", ".", "../../dev/shop.git")
    bitbucket.git("config", "transfer.hideRefs", "refs/heads/topic")
    repo.git("clone", "-q", "--no-local", "--single-branch", "-b", "main", ".", "../checkout")
    repo.git("-C", "../checkout", "remote", "set-url", "origin", bitbucket.clone_url)
    with contextlib.chdir(tmp_path / "checkout"):
        assert desk.post(env=provider.env()).code == 1
    assert desk.thread("Total overflows")


@pytest.mark.parametrize(
    ("remote", "organisation"),
    [
        ("https://acme@dev.azure.com/acme/Web%20Shop/_git/shop", "acme"),
        ("https://acme.visualstudio.com/DefaultCollection/_git/shop", "acme"),
        ("https://dev.azure.com/Web%20Shop/_git/shop", "Web Shop"),
        ("https://code.example.com/tfs/Main/Web%20Shop/_git/shop", "Main"),
        ("https://code.example.com/tfs/Main/_git/shop", "Main"),
    ],
)
def test_an_azure_event_may_name_its_organisation_only_in_the_clone_url(remote, organisation):
    home = {"name": "shop", "project": {"name": "Web Shop"}, "remoteUrl": remote}
    payload = {
        "eventType": "git.pullrequest.created",
        "resource": {"status": "active", "pullRequestId": 1, "repository": home},
        "resourceContainers": {"collection": {"id": "1"}, "account": {"id": "2"}},
    }
    assert parse_event("azure_devops", "", payload).project == f"{organisation}/Web Shop/shop"
