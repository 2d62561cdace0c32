import csv
import io
import re

from codejury.domain.events import Notice, Stage
from codejury.domain.usage import Usage
from codejury.store.runs import Runs
from codejury.store.spend import Ledger, Payer
from codejury.web import diffs

from fakes.crew import REQUEST, deliver
from fakes.desk import module
from fakes.workers import new_file, until
from juries import BUG, break_cart, configure, finding, found, review, seat, stances
from support import codejury

PRIVATE = "words_that_stay_on_the_server"


def text_of(html):
    return re.sub(r"<[^>]+>", "", html)


def test_a_command_line_review_shows_with_its_debate_and_can_be_judged(site, repo, provider, home):
    break_cart(repo)
    configure(home, reviewers=[seat("a")], supporters={"pool": [seat("s")]})
    invented = finding(quote="launch()", line=8, title="Invented", severity="WARNING")
    provider.script(a=found(finding(), invented), s=stances("agree", "Five more, indeed."))
    report = review(provider)
    run, id = report["run"], report["findings"][0]["id"]
    assert f"/reviews/{run}" in site.viewer.get("/reviews").text
    assert site.viewer.get(f"/api/reviews/{run}").json()["findings"] == report["findings"]
    assert "# " in site.viewer.get(f"/api/reviews/{run}/export").text

    html = site.viewer.get(f"/reviews/{run}").text
    diff, dismissed = text_of(html).split("Dismissed, and why")
    order = (BUG, "The discount is added", "Five more, indeed.", "Reported by a", "def average")
    assert sorted(order, key=diff.index) == list(order)
    assert "Invented" in dismissed and report["findings"][1]["why"] in dismissed
    assert '<span class="k">return</span>' in html and "/feedback/" not in html

    site.member.put(f"/api/reviews/{run}/feedback/{id}", json={"verdict": "wrong"})
    assert "Marked wrong" in site.viewer.get(f"/reviews/{run}").text
    assert id in codejury("feedback", "--list").stdout
    site.member.delete(f"/api/reviews/{run}/feedback/{id}")
    assert id not in codejury("feedback", "--list").stdout


def test_files_past_the_pages_share_load_when_opened(site, repo, provider, monkeypatch):
    monkeypatch.setattr(diffs, "PAGE_LINES", 3)
    repo.write({"a.py": "first = 1\n" * 3, "b.py": "second = '\u202e'\n"})
    run = review(provider, "--mode", "checks")["run"]
    page = site.viewer.get(f"/reviews/{run}").text
    [late] = re.findall(r'data-loads="([^"]+)"', page)
    rest = site.viewer.get(late).text
    assert ("first" in page) != ("first" in rest) and ("second" in page) != ("second" in rest)
    assert "\u202e" not in page + rest and "U+202E" in page + rest


def test_runs_are_paged_and_followed(site):
    runs = Runs(site.context.db)
    ids = [runs.start("review", f"change {n}") for n in range(31)]
    first = site.viewer.get("/api/runs", params={"limit": 30}).json()
    last = site.viewer.get("/api/runs", params={"before": first["next"]}).json()
    assert [run["id"] for run in first["runs"] + last["runs"]] == ids[::-1] and not last["next"]
    assert f"/runs?before={first['next']}" in site.viewer.get("/runs").text

    def poll(html):
        return site.viewer.get(re.search('data-live="([^"]+)"', html)[1].replace("&amp;", "&"))

    runs.recorder(ids[0])(Notice("Old news"))
    page = site.viewer.get(f"/runs/{ids[0]}").text
    assert poll(page).status_code == 204
    runs.recorder(ids[0])(Stage("tests", "started"))
    news = poll(page).text
    assert "tests: started" in news and "Old news" not in news and poll(news).status_code == 204
    runs.finish(ids[0], "done")
    assert poll(news).status_code == 205


def test_a_queued_review_is_cancelled_and_resumed(site):
    run = site.member.post("/api/reviews", json={"patch": new_file(1), "mode": "checks"}).json()[
        "run"
    ]
    assert site.member.post(f"/api/runs/{run}/cancel").json()["status"] == "cancelled"
    assert f"/api/runs/{run}/resume" in site.member.get(f"/runs/{run}").text
    assert site.member.post(f"/api/runs/{run}/resume").json()["status"] == "queued"
    assert site.finished(run)["verdict"] == "ACCEPT"


def test_a_member_cannot_reach_the_servers_files(site, repo, crew, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text(f"{PRIVATE} = 1\nknown = 2\n")
    (repo.root / "link.py").symlink_to(outside)
    repo.commit({".gitignore": "ignored.py\n", "ignored.py": outside.read_text()})
    id, member, seen = site.add(repo.root), site.member, []

    for path, body in (("reviews", {"branch": "main"}), ("deliveries", {"text": "Do it."})):
        named = member.post(f"/api/{path}", json=body | {"repository": str(repo.root)})
        assert named.status_code == 404
    for branch in ("--output=x", "stash@{0}", "main:calc.py", "HEAD"):
        assert member.post(
            "/api/reviews", json={"repository": id, "branch": branch}
        ).status_code in (400, 404)
    for path in (str(outside), "../outside.py", "link.py", "ignored.py"):
        for verb, q in (("snippet", f"{path}:1-2"), ("outline", path), ("grep", "words_that")):
            query = {"repository": id, "verb": verb, "q": q}
            seen.append(member.get("/api/knowledge/query", params=query).text)
        patch = f"--- a/{path}\n+++ b/{path}\n@@ -2 +2 @@\n-known = 2\n+known = 3\n"
        started = member.post("/api/reviews", json={"repository": id, "patch": patch})
        if started.is_success:
            site.finished(run := started.json()["run"])
            seen.append(member.get(f"/api/reviews/{run}/diff").text)
    assert crew.requests and PRIVATE not in "".join([*seen, *(r.text for r in crew.requests)])


def test_no_spelling_of_an_address_takes_a_member_to_another_project(site, hub, monkeypatch):
    github = hub.forge
    number = str(hub.open({"new.py": module("BUG: Wrong sum")}).number)
    id = site.add(github.clone_url)
    monkeypatch.setenv("GITHUB_REPOSITORY", "secret/project")
    assert site.member.post("/api/reviews", json={"pull": number}).status_code == 403
    text = f'{github.url}/secret/project/issues/1#;passphrase="correct horse battery staple"'
    asked = site.member.post("/api/deliveries", json={"repository": id, "text": text})
    assert asked.status_code == 403

    started = site.member.post("/api/reviews", json={"pull": number, "repository": id})
    assert site.finished(started.json()["run"])["verdict"] == "REJECT"
    assert "secret/project" not in str(github.requests)


def test_a_member_reaches_only_added_projects_and_posts_as_themselves(site, hub):
    github = hub.forge
    link = github.link(hub.open({"new.py": module("BUG: Wrong sum")}))
    assert site.member.post("/api/reviews", json={"pull": link}).status_code == 403
    id = site.add(github.clone_url)
    other = {"repository": id, "text": f"{github.url}/secret/project/issues/1"}
    assert site.member.post("/api/deliveries", json=other).status_code == 403

    started = site.member.post("/api/reviews", json={"pull": link, "post": True})
    assert site.finished(started.json()["run"])["verdict"] == "REJECT"
    assert "Wrong sum" in until(lambda: github.inline)[0].body
    site.member.put("/api/me/github-token", json={"token": "mias-own-token"})
    github.requests.clear()
    site.finished(site.member.post("/api/reviews", json={"pull": link}).json()["run"])
    assert any("mias-own-token" in str(request.headers) for request in github.requests)


def test_the_knowledge_page_finds_a_symbol_and_its_neighbours(site, repo):
    repo.commit({"tax.py": "def levy(n):\n    return n\n\n\ndef bill(n):\n    return levy(n)\n"})
    id = site.add(repo.root)
    site.finished(site.viewer.get("/api/runs", params={"kind": "index"}).json()["runs"][0]["id"])
    assert "2 files" in site.viewer.get("/knowledge").text
    assert "symbol=tax.py%3A%3Alevy" in site.viewer.get("/knowledge", params={"q": "levy"}).text
    page = text_of(site.viewer.get("/knowledge", params={"symbol": "tax.py::levy"}).text)
    assert "bill" in page.partition("Called by")[2]
    site.admin.delete("/api/repositories", params={"repository": id})
    assert "No repository yet" in site.viewer.get("/knowledge").text


def test_an_edited_ticket_needs_approving_afresh(site, crew):
    run = codejury("scope", REQUEST, "--format=json").json["run"]
    [stale] = site.viewer.get("/api/approvals").json()
    [card] = site.viewer.get("/api/tickets").json()
    site.member.patch(f"/api/tickets/{card['ticket']['key']}", json={"title": "Something else"})

    def decide(approval):
        return site.member.post(f"/api/approvals/{approval['id']}", json={"decision": "deny"})

    assert decide(stale).status_code == 409
    assert "Something else" in site.viewer.get("/inbox").text
    assert decide(site.viewer.get("/api/approvals").json()[0]).status_code == 204
    assert "Declined by @mia" in site.viewer.get(f"/chat/{run}").text


def test_only_an_admin_ships_past_demo_mode(site, crew):
    ship = f"/api/deliveries/{(run := deliver().json['run'])}/ship"
    assert site.member.post(ship).status_code == 403
    assert ship not in site.member.get(f"/chat/{run}").text
    assert site.admin.post(ship).json()["status"] == "running"


def test_an_unknown_cost_is_never_zero_and_no_cell_is_a_formula(site):
    ledger = Ledger(site.context.db)
    for name, model, cost in (("=1+1", "priced", 0.25), (" @x;=2", "local", None)):
        usage = Usage(1, 100, 0, 10, cost)
        hold = ledger.reserve(Payer("r", "review", name), model, usage, worst=1, least=0, seconds=1)
        ledger.settle(hold, model, usage, 0)
    page = text_of(site.viewer.get("/costs").text)
    assert "unknown" in page and "≥ $0.2500" in page and "$0.00" not in page
    assert "220" in site.viewer.get("/costs", params={"measure": "tokens"}).text
    table = csv.DictReader(
        io.StringIO(site.viewer.get("/api/costs.csv").content.decode("utf-8-sig"))
    )
    seats = {row["name"]: row["cost_usd"] for row in table if row["group"] == "seat"}
    assert seats == {"'=1+1": "0.250000", "'@x,=2": "unknown"}


def test_long_code_is_shown_with_its_own_line_numbers(site, repo):
    repo.commit({"long.py": "def lengthy():\n" + "".join(f"    v{n} = {n}\n" for n in range(2000))})
    site.add(repo.root)
    for query in ("q", "symbol"):
        page = site.viewer.get("/knowledge", params={query: "lengthy"}).text
        assert "v1 " in page and "cut" in page and "fills a gap" not in page
