"""Providers that want a request in another shape, or a different model."""

import pytest

from codejury.domain.events import Notice
from codejury.models.health import check
from codejury.models.types import Forfeit, Prompt

from fakes.envelopes import ENVELOPES, anthropic_events
from fakes.provider import (
    events,
    http_error,
    raw,
    slow,
    tool_call,
)

BUG = {"findings": [{"title": "Bug"}]}
NONE = '{"findings": []}'


def refusing(name, error):
    """Answers only once the request no longer holds that word."""
    return lambda request: error if name in str(request.body) else BUG


def test_the_caps_name_is_swapped_once_and_remembered(desk, provider):
    error = http_error(
        400,
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
        param="max_tokens",
        code="unsupported_parameter",
    )
    provider.script(refusing("'max_tokens'", error))
    assert desk.titles() == desk.titles(reuse=False) == ["Bug"]
    assert ["max_completion_tokens" in r.body for r in provider.requests] == [False, True, True]


def test_a_server_that_knows_only_the_old_cap_gets_that(desk, provider):
    desk.env = provider.env("openai")
    provider.script(
        refusing("max_completion_tokens", http_error(400, "Unknown field max_completion_tokens"))
    )
    assert desk.titles() == ["Bug"]
    assert "max_tokens" in provider.requests[1].body


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (
            400,
            "`max_tokens` must be less than or equal to `4096`, "
            "the maximum value for `max_tokens` is less than the `context_window`",
        ),
        (400, "max_tokens is too large: 16000. This model supports at most 4096 completion tokens"),
        (400, "max_tokens: 16000 > 4096, which is the maximum allowed number of output tokens"),
        (402, "You requested up to 16000 tokens, but can only afford 4096."),
    ],
)
def test_a_cap_that_is_too_high_is_lowered(desk, provider, status, message):
    provider.script([http_error(status, message), BUG])
    assert desk.titles() == ["Bug"]
    assert provider.requests[1].body["max_tokens"] == 4096


def test_no_sampling_or_reasoning_param_is_sent_unless_configured(desk, provider):
    desk.ask()
    assert provider.requests[0].body.keys() == {
        "model",
        "messages",
        "max_tokens",
        "response_format",
        "stream",
        "stream_options",
    }


@pytest.mark.parametrize(
    ("name", "value", "field"),
    [("temperature", 0, "temperature"), ("effort", "low", "reasoning_effort")],
)
def test_a_refused_param_is_dropped_and_the_user_told(desk, provider, name, value, field):
    desk.config = {"llm.params": {"review": {name: value}}}
    provider.script(refusing(field, http_error(400, "Unsupported value.", param=field)))
    assert desk.titles() == ["Bug"]
    assert provider.requests[0].body[field] == value
    assert Notice(f"custom:m refused `{name}`, so it is left out.") in desk.events


@pytest.mark.parametrize(
    "message", ["This model is only supported in v1/responses", "This is not a chat model"]
)
def test_a_model_that_needs_responses_is_asked_there(desk, provider, message):
    provider.script(
        lambda request: BUG if request.protocol == "responses" else http_error(404, message)
    )
    assert desk.titles() == ["Bug"]
    assert provider.requests[1].body["store"] is False


def test_where_tools_are_refused_lookups_are_asked_for_in_plain_json(desk, provider):
    error = http_error(
        400,
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
        "Please use /v1/responses instead.",
        param="reasoning_effort",
    )
    provider.script([error, {"lookups": [{"name": "grep", "arguments": {"text": "x"}}]}, BUG])
    assert desk.titles(lookups=1) == ["Bug"]
    assert [request.tools for request in provider.requests] == [["grep"], [], []]
    assert "grep(text): Search." in provider.requests[1].text
    assert desk.looked_up == ["x"]


def test_structured_output_steps_down_from_schema_to_json_to_prompt(desk, provider):
    provider.script(refusing("response_format", http_error(400, "Bad.", param="response_format")))
    assert desk.titles() == ["Bug"]
    formats = [request.body.get("response_format", {}) for request in provider.requests]
    assert [format.get("type") for format in formats] == ["json_schema", "json_object", None]
    item = formats[0]["json_schema"]["schema"]["properties"]["findings"]["items"]
    assert item["required"] == ["title", "line", "severity"]
    assert item["properties"]["line"] == {"type": ["integer", "null"]}
    assert item["additionalProperties"] is False


def test_an_unexplained_400_is_not_sent_again(desk, provider):
    provider.script(http_error(400, "No."))
    assert "HTTP 400" in desk.ask().reason
    assert len(provider.requests) == 1


class TestAnthropic:
    @pytest.fixture(autouse=True)
    def seated(self, desk, provider):
        desk.env = provider.env("anthropic") | {"ANTHROPIC_BASE_URL": provider.origin}
        provider.script(BUG)

    def altered(self, **fields):
        return lambda request: raw(ENVELOPES["anthropic"](request, slow(NONE, 0)) | fields)

    def test_the_request_is_pinned_capped_shaped_and_marked_for_caching(self, desk, provider):
        desk.config = {"llm.anthropicVersion": "2026-10-21"}
        desk.ask()
        (request,) = provider.requests
        assert request.headers["x-api-key"] == "dummy-anthropic-key"
        assert request.headers["anthropic-version"] == "2026-10-21"
        assert request.body.keys() == {
            "model",
            "max_tokens",
            "system",
            "messages",
            "output_config",
            "stream",
        }
        assert request.body["output_config"]["format"]["type"] == "json_schema"
        shared, brief = request.body["messages"][0]["content"]
        assert ("cache_control" in shared, "cache_control" in brief) == (True, False)

    def test_plain_json_is_taken_though_a_stream_was_asked_for(self, desk, provider):
        provider.streams = False
        assert desk.titles() == ["Bug"]

    def test_a_signed_thinking_block_is_replayed_untouched(self, desk, provider):
        provider.script([tool_call("grep", text="x"), BUG])
        desk.ask(lookups=1)
        assert provider.requests[1].body["messages"][1]["content"] == [
            {"type": "thinking", "thinking": "", "signature": "signed"},
            {"type": "tool_use", "id": "toolu_0", "name": "grep", "input": {"text": "x"}},
        ]

    def test_a_refused_thinking_budget_becomes_adaptive(self, desk, provider):
        desk.config = {"llm.params": {"review": {"thinking": "medium"}}}
        provider.script(
            refusing("budget_tokens", http_error(400, "thinking.type.enabled is not supported"))
        )
        assert desk.titles() == ["Bug"]
        first, second = provider.requests
        assert (first.body["thinking"]["budget_tokens"], first.cap) == (10_000, 26_000)
        assert second.body["thinking"] == {"type": "adaptive"}

    @pytest.mark.parametrize(
        "reason", ["pause_turn", "refusal", "model_context_window_exceeded", "new"]
    )
    def test_other_stop_reasons_are_no_answer(self, desk, provider, reason):
        provider.script(self.altered(stop_reason=reason))
        assert isinstance(desk.ask(), Forfeit)

    @pytest.mark.parametrize(
        "last", [[], [{"type": "error", "error": {"type": "overloaded_error"}}]]
    )
    def test_a_stream_that_errs_or_never_stops_is_tried_again(self, desk, provider, last):
        def broken(request):
            *start, _ = anthropic_events(self.altered()(request).body)
            return raw(events(*start, *last))

        provider.script([broken, BUG])
        assert desk.titles() == ["Bug"]

    def test_seats_with_one_case_file_wait_for_the_first_reply_to_begin(self, desk, provider):
        provider.script([slow(BUG, 0.2), BUG])
        desk.ask_all([Prompt("JSON", "code\n" * 2000, brief) for brief in "abc"])
        first, *rest = provider.requests
        assert all(request.at - first.at >= 0.2 for request in rest)


@pytest.mark.parametrize(
    "gone",
    [
        http_error(404, "The model does not exist"),
        http_error(410, "Retired."),
        http_error(400, "No longer supported.", code="model_decommissioned"),
    ],
)
def test_a_default_that_has_gone_gives_way_but_a_named_model_does_not(desk, provider, gone):
    desk.env = provider.env("xai", None)
    provider.script(lambda request: gone if request.model == "grok-4.5" else BUG)
    prompts = [Prompt("JSON", "One."), Prompt("JSON", "Two.")]
    assert {answer.route.model for answer in desk.ask_all(prompts)} == {"grok-4.3"}
    note = Notice("xai:grok-4.5 is no longer offered, so xai:grok-4.3 is asked instead.")
    assert desk.events.count(note) == 1
    desk.env["REVIEW_MODEL"] = "grok-4.5"
    assert "retired" in desk.ask().reason


def test_doctor_is_not_fooled_by_a_public_list_of_models_or_a_wrong_address(desk, provider):
    def health():
        return desk.run(lambda models: check(models.router, models.router.role("review").route))

    desk.env["CUSTOM_BASE_URL"] = provider.origin
    assert "most end in /v1" in health().detail
    desk.env, provider.models = provider.env("openrouter"), ["m"]
    assert health().ok
    provider.key_status = http_error(401)
    assert "key was refused" in health().detail


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [("gpt-6.1-sol", "max", True), ("gpt-6.1-sol", "minimal", False), ("gpt-5", "minimal", True)],
)
def test_openais_efforts_depend_on_the_model(desk, provider, model, effort, sent):
    desk.env = provider.env("openai", model)
    desk.config = {"llm.params": {"review": {"effort": effort}}}
    desk.ask()
    assert ("reasoning_effort" in provider.requests[0].body) == sent
