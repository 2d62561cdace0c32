import stat

from codejury.settings.fields import fields

from fakes.crew import command
from juries import break_cart, review
from support import codejury

KEY = "dummy-key-for-the-dashboard"


def setting(site, key):
    return next(s for s in site.admin.get("/api/settings").json()["settings"] if s["key"] == key)


def save(site, **values):
    return site.admin.patch("/api/settings", json=values)


def test_a_value_outranks_the_environment_until_it_is_reset(site, monkeypatch):
    monkeypatch.setenv("JURY_TOOL_CALLS", "7")
    save(site, **{"jury.toolCalls": "2"})
    now = setting(site, "jury.toolCalls")
    assert (now["value"], now["source"], now["saved"]) == (2, "the dashboard", True)
    assert "the dashboard" in codejury("config", "jury.toolCalls").stdout
    site.admin.delete("/api/settings/jury.toolCalls")
    now = setting(site, "jury.toolCalls")
    assert (now["value"], now["source"]) == (7, "JURY_TOOL_CALLS in the environment")


def test_a_bad_value_saves_nothing(site):
    for bad, cause in (
        ({"jury.toolCalls": 99}, "jury.toolCalls"),
        ({"jury.toolCall": 1}, "Did you mean"),
        ({"REVIEW_PROVIDER": "opnai"}, "openai"),
        ({"DATABASE_URL": "sqlite:///other.db"}, "config-set"),
        ({"llm.headers": {"custom": {"X-Key": "(hidden)"}}}, "in full"),
    ):
        refused = save(site, language="ko", **bad)
        assert refused.status_code == 400 and cause in refused.json()["detail"]
    assert site.context.store.saved().values == {}


def test_a_value_that_cannot_work_is_refused_by_name(site):
    for key, value, cause in (
        ("jury.pair", [{"persona": "secuirty"}], "Did you mean security?"),
        ("supporters.personaPool", ["builtin:nobody"], "no persona"),
        ("reviewContext.pathRules", {"*.py": "strict"}, "no persona"),
        ("supporters.devilsAdvocate", {"provider": "opnai"}, "openai"),
        ("reviewers", {"count": 2, "constraints": {"preferProviders": ["x"]}}, "not a provider"),
        ("hosts.github.apiUrl", "not a url", "must be an address"),
        ("hosts.github.repository", "just words", "OWNER/NAME"),
        ("hosts.gitlab.repository", "https://gitlab.example/a/b", "OWNER/NAME"),
        ("delivery.reposDir", __file__, "must be a folder"),
        ("delivery.reposDir", "~nobody-at-all/clones", "must be a folder"),
        ("steward.taskFolder", f"{__file__}/tasks", "must be a folder"),
        ("steward.taskFolder", "not/there", "a folder that exists"),
        ("knowledge.vectorsPath", __file__, "must be a folder"),
        ("memory.ledger", "/", "must be a file"),
        ("language", "klingon", "such as en, ko"),
        ("knowledge.ripgrepPath", "/no/rg", "no program"),
        ("knowledge.embeddingModel", "/no/model", "OWNER/NAME"),
        ("hosts.github.appPrivateKey", "/no/app.pem", ".pem file"),
        ("hosts.gitea.token", "two words", "no spaces"),
        ("delivery.jira.email", "dana", "email address"),
        ("delivery.jira.projectKey", "My shop", "such as SHOP"),
        ("llm.clouds.awsRegion", "US East", "us-east-1"),
        ("llm.fallbacks", ["opnai:big"], "openai"),
        ("llm.headers", {"opnai": {"X-Team": "a"}}, "openai"),
        ("llm.prices", {"m": {"input": 1, "output": 1, "cached": -1}}, "at least 0"),
        ("reviewers", {"count": 2, "constraints": {"contextMin": "big"}}, "32k"),
        ("tests.env", {"A B": "1"}, "variable's name"),
        ("tests.image", "my image", "image's name"),
        ("memory.episodic.dsn", "localhost", "postgresql://"),
        ("mcp.servers", [{"name": "a", "command": "no-such-program"}], "no program"),
        ("steward.workers", {"a": {"command": ["true"], "actionClass": "x"}}, "action class"),
        ("llm.baseUrls.groq", "api.example/v1", "must be an address"),
        ("llm.backends", {"mine": {"http": "https://a:b/"}}, "must be an address"),
        ("steward.digestWebhook", "ftp://x", "must be an address"),
        ("memory.working.url", "localhost:6379", "redis://"),
        ("server.oidc.issuer", "example.com", "must be an address"),
        ("server.allowedHosts", "https://jury.example", "bare names"),
        ("server.trustedProxies", "proxy", "IP addresses"),
        ("server.sessionDays", 0.000001, "at least"),
        ("server.adminPassword", "something long", "first boot"),
    ):
        said = save(site, **{key: value}).json()["detail"]
        assert key in said and cause in said, said
    assert site.context.store.saved().values == {}
    fine = {"jury.pair": [{"persona": "docs/strict.md"}, {"persona": "Security"}]}
    fine |= {"delivery.reposDir": "not/yet", "hosts.azureDevops.repository": "acme/My Shop/web"}
    assert save(site, **fine).status_code == 200


def test_the_command_line_refuses_what_the_dashboard_does(home, tmp_path):
    for key, value in (
        ("language", "klingon"),
        ("steward.taskFolder", "not/there"),
        ("REVIEW_PROVIDER", "opnai"),
        ("STEWARD_DIGEST_WEBHOOK", "not a url"),
    ):
        refused = command("config-set", key, value)
        assert refused.code == 2, key
    assert not (home / "config.yaml").exists() and not (home / ".env").exists()
    command("config-set", "llm.backends.mine.http", "http://127.0.0.1:9/v1")
    for key, value in (("REVIEW_PROVIDER", "mine"), ("steward.taskFolder", str(tmp_path))):
        assert command("config-set", key, value).code == 0


def test_a_save_says_when_it_sends_code_elsewhere(site):
    save(site, OPENAI_API_KEY=KEY, GROQ_API_KEY=KEY, REVIEW_PROVIDER="openai")
    moved = site.admin.put("/api/routing/qa", json={"provider": "groq", "model": "small"})
    assert moved.headers["codejury-notice"].startswith("This moves qa from openai:")
    assert save(site, language="ko").headers["codejury-notice"] == ""


def test_every_setting_is_on_the_screen_and_takes_its_own_value_back(site):
    screen = site.admin.get("/settings/all").text
    assert [field.name for field in fields().values() if f'name="{field.name}"' not in screen] == []
    listed = site.admin.get("/api/settings").json()["settings"]
    again = save(site, **{s["key"]: s["value"] for s in listed if s["editable"]}).json()
    assert [s["value"] for s in again["settings"]] == [s["value"] for s in listed]


def test_a_saved_key_is_used_and_neither_stored_plainly_nor_sent_back(site, provider, home):
    provider.models = ["m"]
    answer = save(site, CUSTOM_API_KEY=KEY, CUSTOM_BASE_URL=provider.url, GITHUB_TOKEN=KEY)
    assert site.admin.post("/api/providers/custom/test").json()["ok"] is True
    save(site, OPENAI_BASE_URL=provider.url.replace("//", f"//user:{KEY}@"))
    site.admin.put("/api/me/github-token", json={"token": KEY})
    paths = ("/api/settings", "/api/providers", "/settings", "/settings/all", "/account")
    assert KEY not in answer.text + "".join(site.admin.get(path).text for path in paths)
    assert not any(KEY.encode() in file.read_bytes() for file in home.iterdir() if file.is_file())
    assert stat.S_IMODE((home / ".secret.key").stat().st_mode) == 0o600

    (home / ".secret.key").unlink()
    assert "CUSTOM_API_KEY cannot be decrypted" in site.admin.get("/settings").text
    assert "Your saved token cannot be decrypted" in site.admin.get("/account").text
    custom = next(p for p in site.admin.get("/api/providers").json() if p["name"] == "custom")
    assert custom["key_source"] is None


def test_routing_offers_and_keeps_only_what_the_model_takes(site, monkeypatch):
    monkeypatch.setenv("QA_MODEL", "from-the-environment")

    def route(role, **body):
        return site.admin.put(f"/api/routing/{role}", json=body).json()

    params = {"thinking": "high", "temperature": "0.5"}
    claude = route("qa", provider="anthropic", params=params)
    assert claude["route"].startswith("anthropic:claude") and "temperature" not in claude["offered"]
    assert claude["params"] == {"thinking": "high"}
    assert route("qa", provider="openai", params=params)["params"] == {"temperature": 0.5}
    assert route("qa", provider="openai")["params"] == {}
    assert route("triage", provider="groq", model="small")["route"] == "groq:small"
    assert "not a provider" in route("dev", provider="nobody")["detail"]
    assert "temperature" in site.admin.get("/settings/routing").text
    for role in ("qa", "triage"):
        site.admin.delete(f"/api/routing/{role}")
    assert site.context.store.saved().values == {}


def test_each_mode_keeps_its_roster_and_only_the_chosen_one_sits(site, repo, provider):
    def seats(*names):
        return [{"id": name, "provider": "custom", "model": name} for name in names]

    def sitting():
        return [seat["id"] for seat in review(provider)["seats"] if seat["role"] == "juror"]

    break_cart(repo)
    default = site.admin.get("/api/jury").json()
    assert site.admin.put("/api/jury", json=default).json() == default
    site.admin.delete("/api/settings/jury.mode")
    saved = site.admin.put("/api/jury", json={"rosters": {"debate": seats("d")}}).json()
    assert saved["mode"] == "pair" and saved["rosters"]["panel"] == default["rosters"]["panel"]
    rosters = {"pair": seats("a", "b"), "panel": seats("x", "y", "z")}
    site.admin.put("/api/jury", json={"mode": "panel", "rosters": rosters})
    assert sitting() == ["x", "y", "z"]
    site.admin.put("/api/jury", json={"mode": "pair"})
    assert sitting() == ["a", "b"]
    for bad in (
        seats("a", "a"),
        seats("a", "b", "c"),
        [{"provider": "x"}],
        [{"persona": "builtin:x"}],
    ):
        assert site.admin.put("/api/jury", json={"rosters": {"pair": bad}}).status_code == 400
