"""Reviews that the command line started, taken up on the dashboard."""

import shutil
import signal

import pytest

from codejury.domain.errors import UserError
from codejury.review import engine
from codejury.store.runs import Runs

from fakes.crew import CALC, FIX, command, edits, objection
from fakes.prover import ruling
from fakes.provider import hang
from fakes.workers import until
from support import codejury, spawn

MENDED = CALC.replace("a - b", "a + b")
CHECK = "from calc import add\n\nassert add(2, 3) == 5\n"


@pytest.fixture
def failed(site, monkeypatch):
    """Runs a review that fails once it has begun, and gives its id."""

    async def fail(*_):
        raise UserError("The disk is full.")

    def run(*args, **options):
        with monkeypatch.context() as broken:
            broken.setattr(engine, "_review", fail)
            assert codejury("review", *args, **options).code == 2
        return Runs(site.context.db).list(kind="review")[0].id

    return run


def again(site, client, run):
    assert "Run again" in client.get(f"/reviews/{run}").text
    record = site.finished(client.post(f"/api/reviews/{run}/again").json()["run"])
    assert record["status"] == "done", record["events"]
    return record


def refusal(client, run):
    page, answer = client.get(f"/reviews/{run}").text, client.post(f"/api/reviews/{run}/again")
    assert answer.is_client_error and "/again" not in page and "Paste the diff" in page
    assert "cannot be run again" in page
    return answer.json()["detail"]


def paths(record):
    return [file["path"] for file in record["files"]]


def test_a_killed_review_of_uncommitted_work_is_run_again_by_an_admin(site, crew, repo):
    repo.write({"a.py": "a = 1\n", "b.py": "b = 1\n"})
    crew.script(jury=[hang(), {"findings": []}])
    with spawn("review", "--mode=single", "--path=a.py") as process:
        until(lambda: crew.to("jury"))
        process.send_signal(signal.SIGKILL)
    [run] = site.admin.get("/api/runs").json()["runs"]
    assert run["status"] == "interrupted"
    assert "only an admin" in refusal(site.member, run["id"])
    record = again(site, site.admin, run["id"])
    assert (paths(record), record["mode"]) == (["a.py"], "single")
    assert site.member.post(f"/api/reviews/{record['run']}/again").is_client_error


def test_each_kind_of_change_is_found_again(site, crew, repo, failed, tmp_path):
    site.add(repo.root)
    repo.git("switch", "-qc", "topic")
    repo.commit({"a.py": "a = 1\n"})
    branch, commit = failed(), failed("--commit=HEAD")
    repo.commit({"b.py": "b = 1\n"})
    repo.write({"c.py": "c = 1\n", "private.py": "d = 1\n"})
    repo.git("add", "c.py")
    (tmp_path / "c.patch").write_text(repo.git("diff", "--staged") + "\n")
    staged, patch = failed("--staged"), failed(str(tmp_path / "c.patch"))
    assert "The disk is full." in site.member.get(f"/reviews/{branch}").text
    assert paths(again(site, site.member, branch)) == ["a.py", "b.py"]
    assert paths(again(site, site.member, commit)) == ["a.py"]
    assert (
        paths(again(site, site.admin, staged)) == paths(again(site, site.admin, patch)) == ["c.py"]
    )


def test_a_member_cannot_follow_a_branch_in_a_folder_that_was_not_added(
    site, crew, repo, failed, tmp_path, monkeypatch
):
    site.add(repo.root)
    repo.git("switch", "-qc", "topic")
    repo.commit({"a.py": "a = 1\n"})
    monkeypatch.chdir(shutil.copytree(repo.root, tmp_path / "private"))
    branch, commit = failed(), failed("--commit=HEAD")
    assert "folder has not been added" in refusal(site.member, branch)
    assert "Run again" in site.member.get(f"/reviews/{commit}").text
    assert "Run again" in site.admin.get(f"/reviews/{branch}").text


def test_a_pull_request_is_reviewed_and_posted_again(site, hub, failed):
    link = hub.forge.link(hub.open({"new.py": "total = 1\n"}))
    run = failed("--pr", link, "--post")
    assert "not one of your repositories" in refusal(site.member, run)
    again(site, site.admin, run)
    assert hub.summary


def test_what_cannot_be_run_again_says_why(site, crew, repo, failed, tmp_path, monkeypatch):
    site.add(repo.root)
    repo.write({"calc.py": MENDED})
    (file := tmp_path / "fix.patch").write_text(repo.git("diff") + "\n")
    (results := tmp_path / "results.xml").write_text("<testsuite/>")
    piped, named = failed("-", stdin=file.read_text()), failed(str(file))
    file.unlink()
    assert "standard input" in refusal(site.admin, piped)
    assert "file is gone" in refusal(site.admin, named)
    assert "JUnit" in refusal(site.admin, failed("--junit", str(results)))
    run = failed()
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(repo.root)
    assert "folder that it ran in is gone" in refusal(site.admin, run)
    assert "Review the branch" in site.admin.get(f"/reviews/{run}").text


@pytest.mark.parametrize("where", ["uncommitted", "pull"])
def test_a_finding_is_fixed_and_verified(site, tested, repo, github, where):
    repo.commit({"calc.py": MENDED})
    experiment = {"files": {"check.py": CHECK}, "command": ["python", "check.py"]}
    tested.script(jury=objection(quote="return a - b"), dev=edits(FIX))
    tested.script_prover(ruling("uphold", reason="It subtracts.", experiment=experiment))
    if where == "pull":
        github.adopt(repo)
        repo.git("switch", "-qc", "topic")
        repo.commit({"calc.py": CALC})
        github.git("fetch", "-q", str(repo.root), "topic:topic")
        site.add(github.clone_url)
        wanted = {"pull": github.link(github.open_pull("topic")), "mode": "single"}
        report = site.finished(site.member.post("/api/reviews", json=wanted).json()["run"])
    else:
        site.add(repo.root)
        repo.write({"calc.py": CALC})
        report = command("review", "--mode=single").json
        assert "/repair" not in site.member.get(f"/reviews/{report['run']}").text
    address = f"/api/reviews/{report['run']}/findings/{report['findings'][0]['id']}/repair"
    site.finished(run := site.admin.post(address).raise_for_status().json()["run"])
    assert "+    return a + b" in site.admin.get(f"/api/deliveries/{run}/patch").text
    assert (repo.root / "calc.py").read_text() == CALC
    for path in ("/runs", f"/runs/{run}", "/chat", f"/chat/{run}"):
        page = site.admin.get(path).text
        assert ">Verified<" in page and ">Dry run</span>" not in page, path
    assert [card["lane"] for card in site.admin.get("/api/tickets").json()] == ["done"]


def test_a_stopped_scan_says_how_to_go_on(site):
    runs = Runs(site.context.db)
    runs.finish(run := runs.start("scan", "src", None), "interrupted")
    assert "run <code>codejury scan</code> again" in site.admin.get(f"/runs/{run}").text
