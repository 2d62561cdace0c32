"""What a review pays for, on a provider that caches as Anthropic and OpenAI document."""

import pytest

from codejury.models.types import Prompt

from fakes.provider import http_error, slow, tool_call
from support import codejury

NONE = {"findings": []}
CASE_FILE = "total = price * count\n" * 1000
ROUTES = [
    ("anthropic", "claude-sonnet-5-5"),
    ("bedrock", "global.anthropic.claude-sonnet-5-5"),
    ("azure", "gpt-6.1-sol"),
    ("openai", "gpt-6.1-sol"),
    ("openrouter", "anthropic/claude-sonnet-5.5"),
    ("bedrock", "global.openai.gpt-5.6-sol"),
]


def two_lookups(request):
    done = request.text.count("found ")
    return slow(tool_call("grep", text=f"{done} " * 2000) if done < 2 else NONE, 0.05)


@pytest.mark.parametrize(("name", "model"), ROUTES)
def test_a_pair_with_lookups_pays_full_price_for_each_text_once(desk, provider, name, model):
    desk.env = provider.env(name, model)
    provider.bill_for_caching()
    provider.script(two_lookups)
    desk.ask_all([Prompt("JSON.", CASE_FILE, brief) for brief in ("Logic.", "Safety.")], lookups=2)
    assert len(provider.requests) == 6
    usage = desk.models.usage
    assert usage.cached_tokens == sum(request.cached for request in provider.requests)
    longest = max(request.tokens for request in provider.requests)
    distinct = 2 * longest - len(CASE_FILE) // 4
    assert usage.input_tokens - usage.cached_tokens <= distinct + 50 < usage.input_tokens / 2


def test_claude_is_forbidden_its_tools_only_after_it_ignores_the_last_lookup(desk, provider):
    desk.env = provider.env("anthropic")
    provider.script([tool_call("grep", text="a"), tool_call("grep", text="b"), NONE])
    assert desk.titles(lookups=1) == []
    choices = [request.body.get("tool_choice") for request in provider.requests]
    assert choices == [None, None, {"type": "none"}]


@pytest.mark.parametrize(("name", "model"), ROUTES)
def test_refused_marks_are_left_out(desk, provider, name, model):
    def refusing(request):
        marks = [mark for mark in ("cache_control", "prompt_cache") if mark in str(request.body)]
        return http_error(400, f"Unknown parameter: {marks[0]}") if marks else NONE

    desk.env = provider.env(name, model)
    provider.script(refusing)
    assert desk.titles() == []
    assert len(provider.requests) == 2


@pytest.mark.parametrize(("name", "model"), ROUTES[::3])
def test_a_review_by_a_pair_on_one_model_reads_most_from_the_cache(repo, provider, name, model):
    def juror(request):
        turns = str(request.body).count("'step_1'") + str(request.body).count('"step_1"')
        return slow(tool_call("kb", verb="grep", query="step_1") if turns < 2 else NONE, 0.05)

    repo.write({"steps.py": "".join(f"def step_{n}(x):\n    return x + {n}\n" for n in range(150))})
    provider.bill_for_caching()
    provider.script(juror)
    usage = codejury("review", "--format", "json", env=provider.env(name, model)).json["usage"]
    assert usage["calls"] == 6
    assert usage["cached_tokens"] > usage["input_tokens"] / 2
