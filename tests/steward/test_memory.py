import redis

from support import codejury, require


def titles(steward):
    return [episode["title"].partition("] ")[2] for episode in reversed(steward.episodes())]


def test_no_episode_is_lost_when_postgres_stops_in_the_middle_of_a_tick(
    steward, staff, postgres_server, postgres_url, tmp_path, monkeypatch
):
    def stopping(request):
        postgres_server.stop()
        return {"judgement": "Go on."}

    ledger = tmp_path / "elsewhere/ledger.jsonl"
    monkeypatch.setenv("JARVIS_LEDGER", str(ledger))
    steward.configure(memory={"episodic": {"kind": "postgres", "dsn": postgres_url}})
    for title in ("Before", "During", "Still down", "After"):
        steward.add(title)
    assert not steward.tick()["warnings"] and not ledger.exists()
    staff.script(orchestrator=[stopping, {"judgement": "Go on."}])
    try:
        assert "Postgres is unavailable" in codejury("steward", "tick").stderr
        with ledger.open("a") as file:
            file.write('{"id": "cut short by a cra')
        steward.tick()
        assert titles(steward) == ["During", "Still down"]
    finally:
        postgres_server.start()
    assert not steward.tick()["warnings"]
    ledger.unlink()
    assert titles(steward) == ["Before", "During", "Still down", "After"]


def test_a_malformed_address_degrades_without_showing_its_password(steward):
    steward.configure(memory={"episodic": {"kind": "postgres", "dsn": "postgres//me:hunter22@"}})
    steward.add("Fix the sum")
    done = codejury("steward", "tick")
    assert done.code == 0 and "ledger" in done.stderr and "hunter22" not in done.stderr
    assert "Fix the sum" in (steward.home / "ledger.jsonl").read_text()


def test_while_postgres_is_down_the_ledger_shows_what_recurs_and_nothing_known_is_lost(
    steward, staff
):
    down = {"episodic": {"kind": "postgres", "dsn": "postgres//nowhere"}}
    broken = {"servers": [{"name": "ops", "command": "no-such-program"}]}
    steward.configure("autonomous", memory=down, mcp=broken, action_classes={"investigate": "ask"})
    staff.script(orchestrator={"answer": "Hello."})
    for _ in range(2):
        steward("chat", "Hello")
    assert "keeps failing: the MCP server ops" in steward.tick()["picked"]["title"]
    (steward.home / "ledger.jsonl").unlink()
    assert "1 waiting for approval" in steward.tick()["result"]


def test_episodes_can_be_kept_in_the_ledger_alone(steward):
    require("bwrap")
    steward.configure(memory={"episodic": {"kind": "jsonl"}})
    steward.add("Fix the sum")
    assert not steward.tick()["warnings"] and titles(steward) == ["Fix the sum"]
    assert "Fix the sum" in (steward.home / "ledger.jsonl").read_text()


def test_working_memory_is_in_redis_and_survives_its_stopping(steward, staff, redis_server):
    def stopping(request):
        redis_server.stop()
        return {"judgement": "Go on."}

    steward.configure(memory={"working": {"kind": "redis", "url": redis_server.url}})
    steward.add("Before")
    steward.add("During")
    assert not steward.tick()["warnings"]
    with redis.Redis.from_url(redis_server.url) as client:
        assert b"Before" in client.get("codejury:steward:last tick")
    staff.script(orchestrator=stopping)
    done = steward.tick()
    assert done["decision"] == "proposed" and "Redis is down" in done["warnings"][0]
    assert titles(steward) == ["Before", "During"]


def test_all_its_records_work_in_either_database(steward, db_url, monkeypatch):
    monkeypatch.setenv("CODEJURY_DATABASE_URL", db_url)
    steward.allow()
    steward("watch", ".")
    steward.add("Fix the sum")
    assert codejury("deny", steward.tick()["approval"]).code == 0
    assert steward.tick()["decision"] == "idle" and "Fix the sum" in titles(steward)
    assert steward("status")["spent_today"] == 0


def test_secrets_are_masked_in_all_that_is_kept(steward):
    steward("add", "Rotate hunter2-hunter2", DEPLOY_TOKEN="hunter2-hunter2")
    steward.tick()
    assert not any(b"hunter2" in file.read_bytes() for file in steward.home.glob("*.db*"))


def test_its_roles_are_told_its_name_and_its_owner(steward, staff):
    steward.configure(identity={"name": "Jeeves", "owner": "Bertie"})
    staff.script(orchestrator={"answer": "Hello."})
    steward("chat", "Hello")
    assert all(name in staff.to("orchestrator")[0].text for name in ("Jeeves", "Bertie"))


def test_postgres_password_signs_in_where_the_address_has_none(
    steward, postgres_server, postgres_url
):
    rules = postgres_server.folder / "data/pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 password\n" + rules.read_text())
    postgres_server.execute("CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'open-sesame'")
    postgres_server.stop()
    postgres_server.start()
    dsn = postgres_url.replace("//test@", "//guarded@")
    steward.configure(memory={"episodic": {"kind": "postgres", "dsn": dsn}})
    assert "Postgres is unavailable" in codejury("steward", "log").stderr
    assert not codejury("steward", "log", env={"POSTGRES_PASSWORD": "open-sesame"}).stderr
