import re

import pytest

from fakes.provider import http_error, tool_call
from juries import CLEAN, break_cart, configure, found, review, seat


@pytest.fixture(autouse=True)
def pair(home):
    configure(home, jury={"pair": [seat("a"), seat("b")]})


def module(name, functions):
    return "".join(
        f"def {name}_{n}(items, limit):\n    chosen = items[:{n}]  # mark {name} {n} a\n"
        f"    return sorted(chosen)[:limit]  # mark {name} {n} b\n\n"
        for n in range(functions)
    )


def marks(texts):
    return set(re.findall(r"mark \w+ \d+ [ab]", "\n".join(texts)))


def test_every_line_of_a_huge_change_reaches_both_jurors(provider, repo, home):
    configure(home, jury={"pair": [seat("a", context=16000), seat("b")]})
    provider.windows["a"] = 16000
    repo.commit({"CLAUDE.md": "Keep functions short and name them well.\n" * 500})
    files = {f"m{n}.py": module(f"m{n}", 250) for n in range(10)} | {"big.py": module("big", 2500)}
    repo.write(files)
    assert review(provider)["verdict"] == "ACCEPT"
    for model in "ab":
        texts = [request.text for request in provider.to(model)]
        assert marks(texts) == marks(files.values())
        assert sum(map(len, texts)) < 1.6 * sum(map(len, files.values()))
    assert all(request.status == 200 for request in provider.requests)

    provider.requests.clear()
    assert (review(provider)["verdict"], provider.requests) == ("ACCEPT", [])

    repo.write({"big.py": files["big.py"].replace("def big_900(", "ADDED = 1\ndef big_900(")})
    review(provider)
    assert len(provider.requests) == 2
    assert "ADDED = 1" in provider.requests[0].text
    assert len(marks([provider.requests[0].text])) < 100


def test_a_line_longer_than_the_window_is_read_in_pieces(provider, repo, home):
    configure(home, jury={"pair": [seat("a", context=8000), seat("b")]})
    provider.windows["a"] = 8000
    repo.write({"table.js": "".join(f"w{n:05}();" * 1 + " " for n in range(8000)) + "\n"})
    assert review(provider)["verdict"] == "ACCEPT"
    sent = "".join(request.text for request in provider.to("a"))
    assert len(set(re.findall(r"w\d{5}", sent))) == 8000


def test_the_rest_is_batched_again_when_a_provider_reports_a_smaller_window(provider, repo):
    provider.windows["a"] = 8000
    repo.write({"big.py": (text := module("big", 600))})
    assert review(provider)["verdict"] == "ACCEPT"
    assert marks(r.text for r in provider.to("a") if r.status == 200) == marks([text])


def test_a_batch_that_fails_names_its_file_and_bars_acceptance(provider, repo, home):
    configure(home, jury={"pair": [seat("a", context=8000), seat("b", context=8000)]})
    repo.write({f"{name}.py": module(name, 50) for name in ("core", "one", "two", "three", "zed")})
    provider.script(lambda request: http_error(500) if "mark core" in request.text else CLEAN)
    report = review(provider)
    reviewed = {file["path"]: file["reviewed"] for file in report["files"]}
    assert (report["verdict"], reviewed["core.py"], reviewed["zed.py"]) == (
        "NEEDS_HUMAN",
        False,
        True,
    )
    assert "core.py" in report["reason"]


def test_on_a_free_tier_the_rules_give_way_to_the_diff(provider, repo, home):
    configure(home)
    provider.free_tier()
    repo.commit({"CLAUDE.md": "Keep functions short and name them well.\n" * 500})
    repo.write({"new.py": (text := module("new", 50))})
    report = review(provider, env=provider.env("groq", model=None) | {"CUSTOM_BASE_URL": ""})
    assert report["verdict"] == "ACCEPT"
    assert [(r.status, marks([r.text])) for r in provider.requests] == [(200, marks([text]))] * 2


def test_jurors_get_the_enclosing_function_and_the_description(provider, repo):
    body = "".join(f"    step_{n} = {n}\n" for n in range(30))
    repo.commit(
        {
            "long.py": f"def run(first):\n{body}    return 1\n\n\ndef other():\n"
            + "    pass\n" * 9
            + "    far = 1\n"
        }
    )
    repo.git("checkout", "-qb", "topic")
    text = (repo.root / "long.py").read_text()
    repo.commit({"long.py": text.replace("return 1", "return 2")}, "Return two for the ledger")
    review(provider)
    sent = provider.requests[0].text
    assert all(part in sent for part in ("1 def run(first):", "step_3 = 3", "for the ledger"))
    assert "far = 1" not in sent


def test_rule_files_speak_only_for_their_own_paths(provider, repo):
    everywhere = [
        "CLAUDE.md",
        "AGENTS.md",
        "REVIEW.md",
        ".cursorrules",
        ".cursor/rules/all.mdc",
        ".github/copilot-instructions.md",
        "api/AGENTS.md",
    ]
    rules = {name: f"\ufeffRule of {name}.\r\n" for name in [*everywhere, "web/CLAUDE.md"]}
    rules[".cursor/rules/ts.mdc"] = "---\nglobs: *.ts\n---\nRule of TypeScript.\n"
    rules[".cursor/rules/py.mdc"] = "---\nglobs: *.go, *.py\n---\nRule of Python.\n"
    repo.commit(rules)
    repo.write({"api/views.py": "x = 1\n"})
    review(provider)
    assert set(re.findall(r"Rule of (\S+)\.", provider.requests[0].text)) == {*everywhere, "Python"}


def test_a_change_is_judged_by_the_rules_from_before_it(provider, repo):
    break_cart(repo, {".reviewignore": "nothing\n"})
    repo.write({".reviewignore": "cart.py\n"})
    provider.script(found())
    report = review(provider)
    assert report["verdict"] == "REJECT"
    assert "--trust-change" in " ".join(report["notes"])
    trusting = review(provider, "--trust-change")
    assert not next(f for f in trusting["files"] if f["path"] == "cart.py")["reviewed"]


def test_review_context_and_language_reach_the_jurors(provider, repo, home):
    context = {
        "deploymentType": "staging",
        "notes": "Prices are in cents",
        "pathRules": {"cart.*": "builtin:api-contract", "web/**": "builtin:performance"},
    }
    configure(home, jury={"pair": [seat("a"), seat("b")]}, reviewContext=context, language="ko")
    break_cart(repo)
    review(provider)
    sent = provider.requests[0].text
    assert all(part in sent for part in ("staging", "in cents", "API contracts", "Korean"))
    assert "Your brief: performance" not in sent


def test_jurors_get_callers_and_may_look_things_up(provider, repo):
    caller = "from cart import total\n\n\ndef checkout(basket):\n    return total(basket, 5)\n"
    break_cart(repo, {"shop.py": caller, "notes.txt": "Refunds take nine days\n"})
    provider.script(a=[tool_call("kb", verb="grep", query="Refunds"), CLEAN])
    assert review(provider)["verdict"] == "ACCEPT"
    first, second = provider.to("a")
    assert "total(basket, 5)" in first.text
    assert "nine days" in second.text

    review(provider, "--no-cache", env={"JURY_TOOL_CALLS": "0"})
    assert provider.requests[-1].tools == []
