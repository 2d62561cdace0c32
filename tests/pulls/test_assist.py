import json

import pytest

from fakes.credentials import TOKENS
from fakes.desk import marked_lines
from fakes.provider import http_error, tool_call
from support import codejury

CART = "def total(items):\n    return sum(item.price for item in items)\n"
STEP = {"paths": ["cart.py", "invented.py"], "change": "Add `total`."}
ACCOUNT = {"title": "Add a cart total", "summary": "Sums prices for @you.", "walkthrough": [STEP]}


@pytest.fixture
def model(provider, monkeypatch):
    for name, value in provider.env().items():
        monkeypatch.setenv(name, value)
    return provider


def test_describe_reads_like_a_commit_message_and_sends_no_secret(repo, model):
    repo.write(
        {"cart.py": CART + f"KEY = '{TOKENS['aws']}'\n", ".env": "PASSWORD=hunter2hunter2\n"}
    )
    model.script(ACCOUNT)
    result = codejury("describe")
    assert (
        result.stdout == "Add a cart total\n\nSums prices for @you.\n\n- Add `total`. (cart.py)\n"
    )
    [request] = model.requests
    assert "item.price" in request.text
    assert "hunter2" not in request.text and TOKENS["aws"] not in request.text


def test_a_change_too_large_for_one_request_is_described_whole(repo, model):
    lines = [f"value_{n} = compute({n}, 'padding to make the line long')" for n in range(6000)]
    repo.write({"big.py": "\n".join(lines) + "\n"})
    model.script(lambda r: ACCOUNT | {"title": "Joined" if "to join" in r.text else "Part"})
    assert codejury("describe", "--format=json").json["title"] == "Joined"
    sent = {line.partition("+")[2] for r in model.requests for line in r.text.split("\n")}
    assert len(model.requests) > 2 and sent >= set(lines)


def test_describe_keeps_the_authors_text_and_replaces_its_own(desk):
    pull = desk.open({"cart.py": CART}, "Draft: wip", "My own words.\r\n")
    for summary in ("First try.", "For @you\n/merge"):
        desk.provider.script(ACCOUNT | {"summary": summary})
        assert desk.run("describe", "--pr", pull.number, "--post").code == 0
    assert "First try." not in pull.body + desk.provider.requests[0].text
    assert pull.body.startswith("My own words.") and pull.title == "Draft: wip"
    assert "@you" not in pull.body and "\n/merge" not in pull.body and "`cart.py`" in pull.body
    desk.run("describe", "--pr", pull.number, "--post", "--retitle")
    assert pull.title == "Draft: Add a cart total"


def test_ask_cites_only_lines_that_exist_at_their_true_place(repo, model):
    repo.commit({"cart.py": CART, "tax.py": "RATE = 0.2\n"})
    citations = [
        {"path": "cart.py", "line": 40, "quote": "return sum(item.price for item in items)"},
        {"path": "cart.py", "line": 1, "quote": "apply_discount(items)"},
    ]
    answer = {"answer": "It sums prices.", "citations": citations}
    model.script([tool_call("kb", verb="grep", query="RATE"), answer])
    result = codejury("ask", "How is the cart total computed?", "--format=json").json
    assert [(c["path"], c["line"]) for c in result["citations"]] == [("cart.py", 2)]
    assert "1 citation" in result["notes"][0]
    assert "item.price" in model.requests[0].text and "RATE = 0.2" in model.requests[1].text


def test_ask_shows_the_change_and_admits_an_answer_without_evidence(repo, model):
    repo.git("branch", "-m", "trunk")
    model.script({"answer": "Probably."})
    assert "cites no code" in codejury("ask", "-", stdin="Is it safe?").stdout
    repo.commit({"cart.py": CART})
    codejury("ask", "Is it safe?", "--commit=HEAD")
    assert "1+def total(items):" in model.requests[-1].text


@pytest.mark.parametrize("command", [["describe"], ["ask", "Why?"], ["trial"]])
def test_without_a_model_the_remedy_is_named(repo, command):
    repo.commit({"cart.py": CART})
    repo.write({"more.py": CART})
    result = codejury(*command)
    assert result.code == 2 and "needs a model" in result.stderr


@pytest.mark.parametrize(
    "answer", [http_error(401), "", {"title": "", "summary": "", "answer": ""}]
)
def test_a_failed_or_empty_answer_is_an_error(repo, model, answer):
    repo.write({"cart.py": CART})
    model.script(answer)
    assert [codejury(*command).code for command in (["describe"], ["ask", "Why?"])] == [2, 2]


@pytest.fixture
def history(repo, model):
    repo.commit({"a.py": "a = 1  # BUG: Since mended\n"}, "Add a")
    repo.git("switch", "-qc", "topic")
    repo.commit({"b.py": "b = 1  # BUG: Still wrong\n"}, "Start b")
    repo.commit({"c.py": "c = 1\n"}, "Finish b")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge b", "topic")
    repo.commit({"a.py": "a = 2\n"}, "Mend a")
    model.script(marked_lines)
    return repo


def test_a_trial_replays_each_merge_by_todays_settings(history, model):
    history.write({".codejury/config.yaml": "jury: {mode: single}"})
    trial = codejury("trial", "--last=20", "--format=json").json
    assert [(c["title"], c["verdict"], len(c["still_there"])) for c in trial["changes"]] == [
        ("Mend a", "ACCEPT", 0),
        ("Merge b", "REJECT", 1),
        ("Add a", "REJECT", 0),
    ]
    assert (trial["usage"]["calls"], len(model.requests), len(model.prover_requests)) == (5, 3, 2)
    assert "1 rejected" in codejury("trial", "--last=2").stdout


def test_a_trial_stops_at_its_ceiling(history, model, home):
    prices = {"m": {"input": 1000, "output": 0}}
    home.mkdir()
    (home / "config.yaml").write_text(json.dumps({"llm": {"prices": prices}}))
    trial = codejury("trial", "--mode=single", "--max-cost=1.5", "--format=json").json
    assert trial["changes"][0]["verdict"] == "ACCEPT" and trial["changes"][-1]["verdict"] is None
    assert 0 < trial["usage"]["cost_usd"] <= 1.5


def test_the_ceiling_holds_for_a_model_without_a_price_too(history, model):
    trial = codejury("trial", "--max-cost=0", "--format=json").json
    assert ([c["verdict"] for c in trial["changes"]], model.requests) == ([None] * 3, [])


def test_ask_takes_plain_prose_and_says_that_no_code_backs_it(repo, model):
    model.script("It adds the prices up.")
    answer = codejury("ask", "What does it do?", "--format", "json").json
    assert (answer["answer"], len(model.requests)) == ("It adds the prices up.", 1)
    assert "This answer cites no code." in answer["notes"]
