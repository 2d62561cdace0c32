import json
import signal
import time

import pytest

from fakes import prover
from fakes.provider import cut, hang, http_error
from juries import BUG, CART, CLEAN, break_cart, configure, finding, found, review, seat, statuses
from support import codejury, spawn


@pytest.fixture(autouse=True)
def pair(home, repo):
    configure(home, jury={"pair": [seat("a"), seat("b")]})
    break_cart(repo)


def test_two_clean_opinions_accept(provider):
    report = review(provider)
    assert (report["verdict"], report["exit"], report["usage"]["calls"]) == ("ACCEPT", 0, 2)
    assert [(s["id"], s["outcome"]) for s in report["seats"]] == [
        ("a", "answered"),
        ("b", "answered"),
    ]


def test_one_jurors_word_rejects(provider):
    provider.script(a=found())
    report = review(provider)
    (only,) = report["findings"]
    assert (report["verdict"], report["exit"]) == ("REJECT", 1)
    assert (only["path"], only["line"], only["reported_by"]) == ("cart.py", 3, ["a"])


def test_a_fault_that_both_report_is_shown_once(provider):
    provider.script(a=found(), b=found(finding(title="Discount added instead of subtracted")))
    assert [f["reported_by"] for f in review(provider)["findings"]] == [["a", "b"]]


def test_jurors_share_the_case_file_and_differ_only_in_the_brief(provider):
    review(provider)
    (a,), (b,) = provider.to("a"), provider.to("b")
    assert a.text != b.text
    assert a.text.partition("Your brief")[0] == b.text.partition("Your brief")[0]
    assert f"3+    {BUG}" in a.text


@pytest.mark.parametrize(
    ("fields", "flags", "verdict", "status"),
    [
        ({"severity": "WARNING"}, [], "ACCEPT", "advisory"),
        ({"severity": "WARNING"}, ["--fail-on", "warning"], "REJECT", "blocking"),
        ({}, ["--fail-on", "HARSHLY_CRITICAL"], "ACCEPT", "advisory"),
        ({"confidence": 0.3, "severity": "WARNING"}, [], "ACCEPT", "dismissed"),
        ({"confidence": 90, "severity": "high"}, [], "REJECT", "blocking"),
    ],
)
def test_severity_and_confidence_decide_what_blocks(provider, fields, flags, verdict, status):
    provider.script(a=found(finding(**fields)))
    report = review(provider, *flags)
    assert (report["verdict"], statuses(report)) == (verdict, [status])


def test_the_confidence_floor_is_a_setting(provider):
    provider.script(a=found(finding(confidence=0.3, severity="WARNING")))
    assert statuses(review(provider, env={"JURY_MIN_CONFIDENCE": "0.2"})) == ["advisory"]


FAULTS = {
    "server error": http_error(500),
    "rate limit for ever": http_error(429, headers={"retry-after": "0"}),
    "garbage": "Looks good to me!",
    "empty": "",
    "another shape": {"verdict": "ACCEPT"},
    "unknown severity": found(finding(severity="dreadful")),
    "confidence out of ten": found(finding(confidence=9)),
    "cut inside the first finding": cut('{"findings": [{"path": "cart.py", "title": "The dis'),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_juror_that_fails_cannot_approve_and_is_asked_again(provider, fault):
    provider.script(a=FAULTS[fault])
    provider.script_prover("No idea.")
    report = review(provider)
    assert (report["verdict"], report["exit"]) == ("NEEDS_HUMAN", 3)
    assert report["seats"][0]["outcome"] == "forfeited"
    assert report["seats"][0]["error"]
    assert not report["files"][0]["reviewed"]

    provider.script(a=found())
    assert review(provider)["verdict"] == "REJECT"
    assert len(provider.to("b")) == 1


def test_a_reply_cut_after_a_finding_keeps_it_and_forfeits(provider):
    provider.script(a=cut(json.dumps(found(finding(), finding(title="More")))[:-40]))
    report = review(provider)
    assert (report["verdict"], report["seats"][0]["outcome"]) == ("REJECT", "forfeited")


def test_a_hung_juror_costs_one_deadline(provider, home):
    seats = [seat("a", timeout=0.3), seat("b")]
    configure(home, jury={"pair": seats}, errorHandling={"maxRetries": 2})
    provider.script(a=hang())
    assert review(provider)["verdict"] == "NEEDS_HUMAN"
    assert len(provider.to("a")) == 1


def test_the_spend_ceiling_stops_calls_before_they_are_sent(provider, home):
    configure(home)
    env = provider.env("openai", model="gpt-4o")
    report = review(provider, "--max-cost", "0.00001", env=env)
    assert (report["verdict"], provider.requests) == ("NEEDS_HUMAN", [])


@pytest.mark.parametrize(
    "path",
    [
        "my file.py",
        "café/größe.py",
        "src/security.py",
        "docs/conf.py",
        "requirements.txt",
        "src/index.js",
    ],
)
def test_no_file_is_skipped_for_its_name(provider, repo, path):
    repo.write({path: "eval(text)\n"})
    provider.script(a=found(finding(path=path, line=1, quote="eval(text)")))
    report = review(provider)
    assert (report["verdict"], report["findings"][0]["path"]) == ("REJECT", path)


def test_a_pure_rename_is_read_once(provider, repo):
    repo.write({"cart.py": None, "basket.py": CART})
    report = review(provider)
    assert (report["verdict"], len(provider.requests)) == ("ACCEPT", 2)
    assert review(provider)["usage"]["calls"] == 0
    assert (report["files"][0]["status"], report["files"][0]["old_path"]) == ("renamed", "cart.py")


@pytest.mark.parametrize("origin", ["build/lib/tax.py", "vendor/tax.py"])
@pytest.mark.parametrize("edit", ["", "RATE = 2\n"])
def test_a_file_moved_out_of_an_excluded_path_is_read_whole(provider, repo, origin, edit):
    tax = "".join(f"STEP_{n} = {n}\n" for n in range(20))
    repo.commit({origin: tax, ".reviewignore": "vendor/\n"})
    repo.write({origin: None, "tax.py": tax + edit})
    provider.script(a=found(finding(path="tax.py", line=1, quote="STEP_0 = 0")))
    report = review(provider)
    assert (report["verdict"], report["files"][0]["old_path"]) == ("REJECT", origin)
    assert "1+STEP_0 = 0" in provider.to("b")[0].text


def test_a_file_moved_between_excluded_paths_stays_unsent(provider, repo):
    repo.commit({"dist/a.js": "let a = 1\n"})
    repo.write({"dist/a.js": None, "dist/b.js": "let a = 1\n"})
    assert (review(provider)["verdict"], provider.requests) == ("ACCEPT", [])


def test_a_patch_that_only_names_a_move_out_of_dist_needs_a_person(provider, tmp_path):
    patch = tmp_path / "move.patch"
    patch.write_text(
        "diff --git a/dist/x.js b/x.js\nsimilarity index 100%\n"
        "rename from dist/x.js\nrename to x.js\n"
    )
    report = review(provider, patch)
    assert report["verdict"] == "NEEDS_HUMAN"
    assert "lacks its content" in report["files"][0]["skipped"]


def test_secrets_are_neither_sent_nor_stored(provider, repo, home):
    key, other = "ghp_" + "q7Rt2LmX9vB4nK8sW1zC6yH3dF5gJ0aPe2Tu", "AKIA" + "Q7RT2LMX5VB4NK3S"
    repo.write({"client.py": f'TOKEN = "{key}"\n', ".env": f"AWS_KEY={other}\nHOST=inner\n"})
    report = review(provider)
    sent = "".join(request.text for request in provider.requests)
    stored = b"".join(p.read_bytes() for p in home.rglob("*") if p.is_file()).decode("latin-1")
    assert report["verdict"] == "REJECT"
    assert "TOKEN = " in sent
    assert "HOST=inner" not in sent
    assert not any(secret in sent + stored + json.dumps(report) for secret in (key, other))


def test_a_bad_rule_file_is_refused_before_anything_is_paid_for(provider, repo):
    repo.write({".reviewrules": "rules:\n  - {id: x, pattern: '(', message: m}\n"})
    result = codejury("review", env=provider.env(model=None))
    assert (result.code, provider.requests) == (2, [])


def test_with_no_model_only_checks_mode_accepts(home):
    configure(home)
    report = codejury("review", "--format", "json").json
    assert (report["verdict"], report["seats"]) == ("NEEDS_HUMAN", [])
    assert "No model reviewed" in report["reason"]
    assert "codejury init" in " ".join(report["notes"])
    assert codejury("review", "--mode", "checks").code == 0


def test_a_roster_without_its_key_says_what_is_missing(home):
    configure(home, reviewers=[{"provider": "openrouter", "model": "x/y"}])
    report = codejury("review", "--format", "json").json
    assert report["verdict"] == "NEEDS_HUMAN"
    assert "OPENROUTER_API_KEY" in " ".join(report["notes"])


def test_one_key_seats_two_different_models(provider, home):
    configure(home)
    codejury("review", env=provider.env("xai", model=None))
    assert len({request.model for request in provider.requests}) == 2


def test_a_disabled_jury_is_one_reviewer_unless_a_flag_says_otherwise(provider):
    env = provider.env() | {"JURY_ENABLED": "false"}
    assert [s["model"] for s in review(provider, env=env)["seats"]] == ["m"]
    assert len(review(provider, "--mode", "pair", env=env)["seats"]) == 2


def test_a_dry_run_counts_requests_and_calls_nothing(provider):
    forecast = review(provider, "--dry-run")
    assert (forecast["requests"], forecast["exit"], provider.requests) == (2, 0, [])


def test_ctrl_c_loses_no_paid_answer(provider):
    provider.script(a=found(), b=hang())
    process = spawn("review", "--no-prove", env=provider.env(model=None))
    while "answered" not in (line := process.stderr.readline()):
        assert line, "the review ended before its first answer"
    while not provider.to("b"):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130

    provider.script(b=CLEAN)
    assert review(provider)["verdict"] == "REJECT"
    assert len(provider.to("a")) == 1


def test_reviews_run_side_by_side_in_one_home(provider):
    env = provider.env(model=None)
    processes = [spawn("review", "--no-prove", "--no-cache", env=env) for _ in range(3)]
    assert [(p.communicate()[1], p.returncode)[1] for p in processes] == [0, 0, 0]


def test_a_review_loads_no_heavy_library(provider):
    env = provider.env(model=None) | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = spawn("review", "--no-prove", env=env).communicate()[1]
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "httpx2" in loaded
    assert not loaded & {"dbos", "sqlalchemy", "mcp", "fastapi", "fastembed", "psycopg", "numpy"}


def test_a_scanners_message_does_not_leak_the_secret_it_quotes(repo, tmp_path):
    key = "ghp_" + "q7Rt2LmX9vB4nK8sW1zC6yH3dF5gJ0aPe2Tu"
    place = {"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 3}}
    result = {"message": {"text": f"Found {key}"}, "locations": [{"physicalLocation": place}]}
    log = {
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "scan"}}, "results": [result]}],
    }
    (tmp_path / "scan.sarif").write_text(json.dumps(log))
    shown = codejury("review", "--mode", "checks", "--sarif", tmp_path / "scan.sarif").stdout
    assert "Found " in shown
    assert key not in shown


def test_a_finding_without_a_severity_is_no_approval(repo, provider):
    break_cart(repo)
    provider.script(found(finding(severity=None)))
    report = review(provider)
    assert report["verdict"] == "REJECT"  # the prover upheld it
    assert "needs a severity" in report["seats"][0]["error"]


def test_an_acceptance_says_when_every_file_was_left_out(repo, provider):
    break_cart(repo, {".reviewignore": "*.py\n"})
    assert "Every changed file is excluded" in review(provider)["reason"]


@pytest.mark.parametrize("whole", [True, False])
def test_a_secret_in_a_jurors_answer_is_neither_shown_nor_stored(repo, home, provider, whole):
    token = "ghp_" + "aB3dE9fG7hJ2kL5mN8pQ1rS4tU6vW0xYz123"
    repo.write({"client.py": f'token = "{token}"\n'})
    reply = found(finding(path="client.py", line=1, quote=f'token = "{token}"', body=token))
    provider.script(reply if whole else cut(json.dumps(reply)[:-2]))
    report = review(provider)
    assert any("a" in f["reported_by"] and f["grounded"] for f in report["findings"])
    assert token not in json.dumps(report)
    assert not any(token.encode() in file.read_bytes() for file in home.glob("codejury.db*"))


@pytest.mark.parametrize(
    "cleared", [{"decision": "dismiss", "quote": BUG}, {"decision": "uphold", "severity": "nit"}]
)
def test_a_ruling_on_one_of_two_merged_claims_does_not_clear_the_other(provider, cleared):
    false = finding(title="The discount is added to the total before any tax is, wrongly")

    def answer(request):
        said = cleared if false["title"] in request.text else {"decision": "uphold"}
        return prover.ruling(**said)(request)

    provider.script(a=found(), b=found(false))
    provider.script_prover(answer)
    for _ in range(2):
        [real, other] = review(provider)["findings"]
        assert (real["title"], real["status"]) == (finding()["title"], "blocking")
        assert len(other["claims"]) == 2
    assert len(provider.prover_requests) == 2
