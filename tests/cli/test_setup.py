import json
import os
import pty
import stat

import pytest

from fakes.loopback import Handler, Server
from fakes.provider import http_error
from support import codejury, require, spawn

GROQ_KEY = "gsk_" + "dummy" * 4


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch, home):
    """Only git is installed, and an Ollama that has the models put in `ollama_models`."""
    programs, models = tmp_path / "bin", []
    programs.mkdir()
    (programs / "git").symlink_to(require("git"))
    monkeypatch.setenv("PATH", str(programs))

    class Ollama(Handler):
        def do_GET(self):
            status = 200 if self.path == "/api/tags" else 404
            self.reply(status, json.dumps({"models": models}).encode())

    class Machine:
        ollama_models = models

        def install(self, name, script):
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)

    with Server(Ollama) as server:
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
        yield Machine()


def init(*args, **options):
    return codejury("init", "--format", "json", *args, **options)


def doctor(*args, **options):
    result = codejury("doctor", "--format", "json", *args, **options)
    return result.code, {check["name"]: check for check in result.json["checks"]}


def in_terminal(*args, typed):
    keyboard, terminal = pty.openpty()
    child = spawn(*args, stdin=terminal, stderr=terminal, start_new_session=True)
    os.write(keyboard, typed.encode())
    printed = child.communicate()[0]
    os.close(terminal)
    os.close(keyboard)
    return printed


def test_a_piped_key_is_saved_privately_and_seats_its_provider(home):
    result = init("--key", "-", stdin=GROQ_KEY + "\r\n")
    assert [route.partition(":")[0] for route in result.json["jurors"]] == ["groq"]
    assert (home / ".env").read_text() == f"GROQ_API_KEY={GROQ_KEY}\n"
    assert stat.S_IMODE((home / ".env").stat().st_mode) == 0o600
    assert GROQ_KEY not in result.stdout + result.stderr


def test_a_second_key_spreads_the_jury_unless_its_provider_is_named():
    def providers(*args, **options):
        return {route.partition(":")[0] for route in init(*args, **options).json["jurors"]}

    init("--key", GROQ_KEY)
    assert providers("--key", "xai-dummy") == {"groq", "xai"}
    assert providers("--provider", "DeepSeek", stdin="sk-dummy") == {"deepseek"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--key", "sk-dummy"], "Add --provider"),
        (["--key", "-"], "No key was given"),
        (["--provider", "groq"], "No key was given"),
        (["--provider", "grog"], "Did you mean"),
        (["--provider", "custom"], "--base-url"),
        (["--key", "export K=x", "--provider", "groq"], "Paste the key alone"),
        (["--base-url", "example.com"], "https://"),
    ],
)
def test_an_unusable_seat_is_refused_and_nothing_is_written(repo, home, args, message):
    result = init(*args)
    assert (result.code, home.exists(), repo.git("status", "--porcelain")) == (2, False, "")
    assert message in result.stderr


def test_a_saved_key_is_replaced_only_by_force(home):
    init("--key", GROQ_KEY)
    assert [init("--key", key).code for key in (GROQ_KEY, "gsk_other")] == [0, 2]
    assert GROQ_KEY in (home / ".env").read_text()
    init("--key", "gsk_other", "--force")
    assert (home / ".env").read_text() == "GROQ_API_KEY=gsk_other\n"


def test_changing_provider_forgets_the_old_providers_model():
    init("--base-url", "https://example.com/v1", "--model", "mine")
    jurors = init("--provider", "groq", "--key", GROQ_KEY, "--force").json["jurors"]
    assert jurors and "groq:mine" not in jurors


def test_a_signed_in_cli_is_seated_only_with_a_yes(machine):
    machine.install("claude", """echo '{"loggedIn": true}'""")
    unasked = init()
    assert (unasked.json["jurors"], "--provider claude" in unasked.stderr) == ([], True)
    assert init("--yes").json["jurors"] == ["claude:default"]


def test_a_signed_out_cli_is_passed_over_for_a_model_that_ollama_runs_locally(machine):
    machine.install("claude", """echo '{"loggedIn": false}'""")
    machine.install("codex", "exit 1")
    machine.ollama_models += [{"name": name} for name in ("text-embed", "far:cloud", "coder:30b")]
    assert init("--yes").json["jurors"] == ["ollama:coder:30b"]
    assert doctor(env={"REVIEW_PROVIDER": "codex"})[1]["seat works"]["status"] == "failed"


def test_a_first_review_in_a_terminal_offers_a_seat_and_then_uses_it(repo, machine):
    machine.install("pi", """echo '{"findings": []}'""")
    repo.write({"a.py": "x = 1\n"})
    assert "ACCEPT" in in_terminal("review", "--no-prove", typed="y\n")
    assert init().json["jurors"] == ["pi:default"]


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize(("roster", "seats"), [("debate", 10), ("declarative", 9)])
def test_a_written_roster_can_sit_as_it_is(repo, roster, seats, suffix):
    written = init("--roster", roster, "--file-format", suffix).json["written"]
    assert written[0].endswith(f"/config.{suffix}")
    code, checks = doctor(env={"OPENROUTER_API_KEY": "dummy"})
    assert (code, checks["jury"]["detail"]) == (0, "debate")  # a missing persona would be noted
    assert sum(name.startswith("seat ") for name in checks) == seats


def test_a_repositorys_file_is_replaced_only_by_force_and_then_kept(repo):
    repo.commit({".codejury/config.yaml": "language: ko", ".ca/personas/strict.md": "Mine."})
    assert (init().code, init("--roster", "debate").code) == (0, 2)
    assert repo.git("status", "--porcelain") == ""
    init("--roster", "debate", "--force")
    assert (repo.root / ".codejury/config.yaml.bak").read_text() == "language: ko"
    assert (repo.root / ".ca/personas/strict.md").read_text() == "Mine."
    assert doctor(env={"OPENROUTER_API_KEY": "dummy"})[1]["jury"]["detail"] == "debate"


def test_init_says_to_commit_a_file_only_when_it_wrote_one(repo):
    first, second = (" ".join(init().json["next"]) for _ in range(2))
    assert "Commit" in first and "Commit" not in second
    assert "run `codejury init --key -`" in second


def test_the_workflow_seats_the_same_provider_and_holds_no_key(repo):
    repo.write({"go.mod": "module shop\n"})
    init("--ci", "--provider", "groq", "--key", GROQ_KEY)
    workflow = (repo.root / ".github/workflows/codejury.yml").read_text()
    assert "secrets.GROQ_API_KEY" in workflow
    assert 'REVIEW_PROVIDER: "groq"' in workflow
    assert GROQ_KEY not in workflow
    assert "go-version-file: go.mod" in workflow
    assert init("--ci").code == 2


def test_doctor_says_what_a_bare_machine_lacks_without_failing(machine):
    machine.install("codex", "exit 9")
    code, checks = doctor()
    assert (code, checks["sandbox"]["status"], checks["jury"]["status"]) == (
        0,
        "warning",
        "warning",
    )
    assert "--provider codex" in checks["jury"]["remedy"]
    assert "GRAPH_BINARY isn't needed" in codejury("doctor").stdout
    assert doctor("--live")[0] == 2


@pytest.mark.parametrize(
    ("files", "env", "name", "cause"),
    [
        ({".ca/config.json": "{"}, {}, "settings", ".ca/config.json: line 1"),
        ({".reviewrules": "rules: ["}, {}, "rules", ".reviewrules"),
        ({}, {"REVIEW_PROVIDER": "groq"}, "jury", "GROQ_API_KEY is not set"),
    ],
)
def test_doctor_fails_and_names_the_cause(repo, files, env, name, cause):
    repo.write(files)
    code, checks = doctor(env=env)
    assert (code, checks[name]["status"]) == (2, "failed")
    assert cause in checks[name]["detail"]


def test_only_a_live_doctor_calls_each_seat_and_no_fallback_hides_a_fault(repo, home, provider):
    seats = [{"id": name, "provider": "custom", "model": name} for name in ("good", "bad")]
    repo.write({".ca/config.json": json.dumps({"reviewers": seats})})
    codejury("config-set", "llm.fallbacks", "[custom:good]")
    provider.script(bad=http_error(401, "Wrong key."))
    assert (doctor(env=provider.env())[0], provider.requests) == (0, [])
    for calls in (1, 2):
        code, checks = doctor("--live", env=provider.env())
        assert (code, checks["seat good"]["status"], checks["seat bad"]["status"]) == (
            2,
            "ok",
            "failed",
        )
        assert len(provider.to("good")) == calls
    assert "stats.py" in provider.requests[0].text
