"""Streamed replies: long ones, silent ones, broken ones, and each vendor's way with them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.models.wire import streams

from fakes.envelopes import ENVELOPES, THOUGHT, stream
from fakes.provider import events, hang, http_error, raw, reasoning, slow, tool_call

BUG = {"findings": [{"title": "Bug"}]}


@pytest.fixture(params=["openai", "responses", "anthropic", "ollama"])
def wire(request, desk, provider):
    backend = {"http": provider.url, "format": request.param}
    desk.config = {"llm.backends": {"own": backend}, "llm.prices": {"m": {"input": 1, "output": 9}}}
    desk.env = {"REVIEW_PROVIDER": "own", "REVIEW_MODEL": "m"}


def chunks(*deltas, reason="tool_calls"):
    last = {"choices": [{"delta": {}, "finish_reason": reason}]}
    return raw(events(*({"choices": [{"delta": delta}]} for delta in deltas), last))


def test_reasoning_that_outlasts_the_idle_limit_is_heard_out(desk, provider, wire):
    desk.env["MODEL_IDLE_TIMEOUT"] = "2"
    provider.script(reasoning(BUG, 50, gap=0.045))
    assert desk.titles() == ["Bug"]
    assert not desk.models.usage.estimated


def test_a_model_that_falls_silent_is_given_up_and_what_it_wrote_is_charged(desk, provider, wire):
    desk.env["MODEL_IDLE_TIMEOUT"] = "1.5"
    provider.script(reasoning(BUG, 200, gap=0.0001, stalls_after=110))
    assert "sent nothing for 1.5 s (MODEL_IDLE_TIMEOUT)" in desk.ask().reason
    assert len(provider.requests) == 1
    assert desk.models.usage.output_tokens >= 100 * len(THOUGHT) // 4
    assert desk.models.usage.estimated


def test_a_stream_that_breaks_off_is_charged_and_tried_again(desk, provider, wire):
    def broken(request):
        body = ENVELOPES[request.protocol](request, reasoning({"findings": []}, 100))
        sent = [chunk for chunk in stream(request, body)[1] if "[DONE]" not in chunk]
        return raw("".join(sent[: -2 if request.protocol == "chat" else -1]))

    provider.script([broken, BUG])
    assert desk.titles() == ["Bug"]
    assert desk.models.usage.output_tokens >= 100 * len(THOUGHT) // 4


def test_a_model_that_never_begins_meets_the_idle_limit_unless_a_deadline_was_chosen(
    desk, provider, monkeypatch
):
    monkeypatch.setattr("codejury.models.client.USUAL_IDLE_TIMEOUT", 0.1)
    provider.script([hang(), slow(BUG, 0.3)])
    assert "MODEL_IDLE_TIMEOUT" in desk.ask().reason
    desk.env["MODEL_TIMEOUT"] = "60"
    assert desk.titles() == ["Bug"]


def test_the_deadline_ends_an_endless_stream_and_is_named(desk, provider):
    desk.env["MODEL_TIMEOUT"] = "0.5"
    provider.script(reasoning(BUG, 5000, gap=0.02))
    assert "no answer in 0.5 s (MODEL_TIMEOUT)" in desk.ask().reason


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("stream", "Your organization must be verified to stream this model."),
    ],
)
def test_a_server_that_refuses_streaming_is_asked_without(desk, provider, field, message):
    provider.script(lambda request: http_error(400, message) if request.body.get(field) else BUG)
    assert desk.titles() == ["Bug"]


def test_a_failed_response_is_tried_again(desk, provider):
    desk.env["CUSTOM_BASE_URL"] += "/responses"
    failed = {"status": "failed", "output": [], "error": {"code": "server_error", "message": "!"}}
    provider.script([raw(events({"type": "response.failed", "response": failed})), BUG])
    assert desk.titles() == ["Bug"]


def test_a_streamed_refusal_is_no_answer(desk, provider):
    provider.script(chunks({"content": '{"findings": []}'}, {"refusal": "No."}, reason="stop"))
    assert "No." in desk.ask().reason


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_geminis_parallel_calls_stay_apart_and_keep_their_signature(desk, provider, index):
    signed = {"extra_content": {"google": {"thought_signature": "sealed"}}}
    calls = [
        {"id": text, "type": "function", "function": {"name": "grep", "arguments": given}} | signed
        for text, given in (("a", '{"text": "a"}'), ("b", '{"text": "b"}'))
    ]
    provider.script([chunks(*({"tool_calls": [call | index]} for call in calls)), BUG])
    desk.ask(lookups=2)
    assert desk.looked_up == ["a", "b"]
    assert provider.requests[1].body["messages"][2]["tool_calls"] == calls


@pytest.mark.parametrize("reason", ["malformed_function_call", "length"])
def test_a_reply_of_gemini_with_no_message_is_asked_for_again(desk, provider, reason):
    provider.script([raw({"choices": [{"index": 0, "finish_reason": reason}]}), BUG])
    assert desk.titles() == ["Bug"]


def test_openrouters_reasoning_is_replayed_in_whole_blocks(desk, provider):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [block | {"text": "So "}, block | {"text": "then."}, block | {"signature": "s"}]
    call = {"index": 0, "id": "a", "function": {"name": "grep", "arguments": '{"text": "a"}'}}
    deltas = [*({"reasoning_details": [piece]} for piece in pieces), {"tool_calls": [call]}]
    provider.script([chunks(*deltas), BUG])
    desk.ask(lookups=1)
    replayed = provider.requests[1].body["messages"][2]["reasoning_details"]
    assert replayed == [block | {"text": "So then.", "signature": "s"}]


def test_deepseek_gets_reasoning_back_on_every_turn_a_repair_included(desk, provider):
    desk.env = provider.env("deepseek", None)
    provider.script([reasoning(tool_call("grep", text="x"), 2), "Not JSON.", BUG])
    assert desk.titles(lookups=2) == ["Bug"]
    said = [m for m in provider.requests[2].body["messages"] if m["role"] == "assistant"]
    assert [message["reasoning_content"] for message in said] == [THOUGHT * 2, ""]


def test_a_reply_that_broke_anthropics_schema_is_discarded_and_asked_for_again(desk, provider):
    def broken(request):
        body = ENVELOPES["anthropic"](request, slow({"findings": []}, 0))
        return raw(body | {"stop_reason": "schema_enforcement_failed"})

    desk.env = provider.env("anthropic")
    provider.script([broken, BUG])
    assert desk.titles() == ["Bug"]


@given(
    st.lists(st.dictionaries(st.text(), st.text()), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([None, 1]),
)
def test_events_are_read_whatever_their_line_ends(items, end, indent):
    texts = (json.dumps(item, indent=indent, ensure_ascii=False) for item in items)
    body = "".join(": ping\ndata:" + text.replace("\n", "\ndata: ") + "\n\n" for text in texts)
    assert streams.events(body.replace("\n", end)) == items
