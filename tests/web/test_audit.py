import getpass

from codejury.store.audit import AuditLog
from codejury.store.database import Database
from codejury.store.settings_edits import note_environment

from fakes.crew import REQUEST, command, deliver
from fakes.desk import module
from fakes.site import PASSWORD
from juries import break_cart, found, review

KEY = "dummy-key-for-the-audit-log"


def log(site, **filters):
    entries = site.admin.get("/api/audit", params=filters).json()["entries"]
    return [(e["actor"], e["subject"], e["detail"]) for e in reversed(entries)]


def test_approvals_and_overrules_are_on_the_record_wherever_they_are_made(site, crew, repo):
    first, second = (command("scope", REQUEST).json["run"] for _ in range(2))
    site.member.post(f"/api/approvals/{first}", json={"decision": "deny", "note": "Not now."})
    command("approve", second)
    declined, approved = log(site, action="approval")
    assert declined[:2] == ("@mia", first) and declined[2].startswith("Declined")
    assert "Not now." in declined[2] and approved[1] == second and "Approved" in approved[2]

    break_cart(repo)
    crew.script(jury=found())
    report = review(crew)
    address = f"/api/reviews/{report['run']}/feedback/{report['findings'][0]['id']}"
    site.member.put(address, json={"verdict": "wrong", "reason": "It is a surcharge."})
    site.admin.delete(address)
    marked, undone = log(site, action="overrule")
    assert (marked[0], undone[0]) == ("@mia", "@admin") and "It is a surcharge." in marked[2]
    assert log(site, q="SURCHARGE mia") == [marked]
    assert "It is a surcharge." in site.admin.get("/settings/audit").text
    assert site.member.get("/api/audit").status_code == 403


def test_changes_to_settings_and_access_are_on_the_record_without_their_secrets(site, repo):
    headers = {"llm.headers": {"custom": {"X-Key": KEY}}}
    for values in ({"review.maxCost": 2}, {"review.maxCost": 2}, {"review.maxCost": -1}):
        site.admin.patch("/api/settings", json=values)
    site.admin.patch("/api/settings", json={"OPENAI_API_KEY": KEY, **headers})
    site.admin.delete("/api/settings/review.maxCost")
    assert [entry[1:] for entry in log(site, action="setting")] == [
        ("review.maxCost", "Set to 2.0"),
        ("OPENAI_API_KEY", "Set to (hidden)"),
        ("llm.headers", "Set to (hidden)"),
        ("review.maxCost", "Reset; was 2.0"),
    ]
    id = site.add(repo.root)
    site.admin.post("/api/users", json={"username": "dana", "password": PASSWORD})
    site.admin.patch("/api/users/dana", json={"role": "member", "repositories": [id]})
    site.token(site.sign_in("dana"), label="CI")
    assert [entry[2] for entry in log(site, q="dana")] == [
        "Added as viewer of all repositories",
        f"Now member of {repo.root.name} ({id[:10]}); was viewer of all repositories",
        "By password, from 127.0.0.1",
        "Made, with the role member",
    ]
    assert str(repo.root) in log(site, action="repository")[0][2]
    first = site.admin.get("/api/audit", params={"limit": 3}).json()
    assert len(log(site, before=first["next"])) == len(log(site)) - 3
    assert KEY not in str(log(site)) and PASSWORD not in str(log(site))


def test_edits_to_settings_files_are_on_the_record_whatever_made_them(site, repo, home):
    me, hand = getpass.getuser(), "someone's editor"
    assert log(site, action="setting") == []
    command("config-set", "review.maxCost", "2")
    command("config-set", "OPENAI_API_KEY", KEY)
    command("config-set", "--repo", "review.failOn", "WARNING")
    (home / "config.yaml").write_text("review: {maxCost: nonsense}")
    command("config")
    (home / "config.yaml").write_text("review: {maxCost: 3}  # more\nlanguage: ko")
    (home / ".env").write_text(f"OPENAI_API_KEY={KEY}-2\n")
    site.admin.get("/api/settings")
    (repo.root / ".codejury/config.yaml").unlink()
    command("config")
    entries = log(site, action="setting")
    assert [(who, what, said.split("\n")[0]) for who, what, said in entries] == [
        (me, "review.maxCost", "Set to 2.0"),
        (me, "OPENAI_API_KEY", "Set to (hidden)"),
        (me, "review.failOn", 'Set to "WARNING"'),
        (hand, "review.maxCost", "Set to 3.0; was 2.0"),
        (hand, "language", 'Set to "ko"'),
        (hand, "OPENAI_API_KEY", "Set to (hidden); was (hidden)"),
        (hand, "review.failOn", 'Reset; was "WARNING"'),
    ]
    assert str(home / "config.yaml") in entries[0][2]
    assert KEY not in str(site.context.db.query("SELECT * FROM settings_seen"))

    for mode in ("pair", "pair", "single"):
        note_environment(site.context.db, {"JURY_MODE": mode, "UNRELATED": mode})
    [(_, what, said)] = log(site, q="environment")
    assert what == "jury.mode" and said.startswith('Set to "single"; was "pair"')


def test_a_restore_keeps_the_record_of_setting_up_its_new_home(tmp_path, monkeypatch, home):
    command("config-set", "review.maxCost", "2")
    assert command("backup", str(tmp_path / "backup")).code == 0
    monkeypatch.setenv("CODEJURY_HOME", str(tmp_path / "new"))
    command("config-set", "language", "ko")
    assert command("restore", str(tmp_path / "backup")).code == 0
    with Database(f"sqlite:///{tmp_path}/new/codejury.db") as db:
        assert [e.subject for e in AuditLog(db).entries()] == ["language", "review.maxCost"]


def test_what_the_command_line_approves_unasked_is_on_the_record(site, crew, repo, github):
    github.adopt(repo)
    run = deliver().json["run"]
    command("ship", run)
    item = command("steward", "add", "Tidy up").json["id"]
    command("steward", "decline", item)
    command("steward", "retry", item)
    entries = log(site, action="approval")
    assert {who for who, _, _ in entries} == {getpass.getuser()}
    assert [(what, said.partition(":")[0]) for _, what, said in entries] == [
        (run, "Approved in advance"),
        (run, "Shipped"),
        (item, "Declined"),
        (item, "Restored"),
    ]


def test_a_dismissal_on_a_pull_request_is_on_the_record_once(site, hub):
    github = hub.forge
    pull = hub.open({"new.py": module("BUG: Wrong sum")})

    def review_it():
        started = site.admin.post("/api/reviews", json={"pull": github.link(pull), "post": True})
        return site.finished(started.json()["run"])

    id = review_it()["findings"][0]["id"]
    github.write(pull, "maintainer", f"/codejury dismiss {id} It is meant.")
    assert [review_it()["verdict"] for _ in range(2)] == ["ACCEPT"] * 2
    [(who, what, said)] = log(site, action="overrule")
    assert "maintainer" in who and what == id and "It is meant." in said
