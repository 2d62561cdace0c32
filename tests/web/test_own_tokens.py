"""A saved GitHub token serves only what its owner sets off."""

from msgspec.structs import replace

from codejury.store.deliveries import Deliveries

from fakes.crew import NOTHING, deliver, edits
from fakes.forge import TOKEN


def test_a_delivery_is_pushed_as_whoever_acts_and_not_as_its_requester(
    site, crew, repo, github, monkeypatch
):
    github.adopt(repo)
    run = deliver().json["run"]
    Deliveries(site.context.db).change(run, lambda found: replace(found, requester="@mia"))
    monkeypatch.setenv("DEMO_MODE", "false")
    used = set()
    monkeypatch.setattr(github, "_takes", lambda token: used.add(token) or bool(token))
    site.member.put("/api/me/github-token", json={"token": "mias-token"}).raise_for_status()
    noah = site.user("noah", "member")

    def tokens_for(action, **body):
        used.clear()
        noah.post(f"/api/deliveries/{run}/{action}", json=body).raise_for_status()
        assert site.finished(run)["status"] == "shipped"
        return used - {""}

    assert tokens_for("ship") == {TOKEN}

    noah.put("/api/me/github-token", json={"token": "noahs-token"}).raise_for_status()
    crew.script(NOTHING, dev=edits({"path": "calc.py", "append": "\n\nZERO = 0\n"}))
    assert tokens_for("messages", text="Add a constant for zero.") == {"noahs-token"}
    assert "ZERO" in github.git("show", f"{github.pulls[0].branch}:calc.py")


def test_a_review_is_resumed_with_the_token_of_whoever_resumes_it(site, hub, monkeypatch):
    github, used = hub.forge, set()
    link = github.link(hub.open({"new.py": "total = 1\n"}))
    site.add(github.clone_url)
    site.member.put("/api/me/github-token", json={"token": "mias-token"}).raise_for_status()
    noah = site.user("noah", "member")
    noah.put("/api/me/github-token", json={"token": "noahs-token"}).raise_for_status()
    run = site.member.post("/api/reviews", json={"pull": link, "post": True}).json()["run"]
    site.member.post(f"/api/runs/{run}/cancel").raise_for_status()
    monkeypatch.setattr(github, "_takes", lambda token: used.add(token) or bool(token))
    noah.post(f"/api/runs/{run}/resume").raise_for_status()
    assert site.finished(run)["status"] == "done"
    assert "noahs-token" in used and "mias-token" not in used
