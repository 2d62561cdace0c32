"""What counts as an answer, and what never does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct

from codejury.models import replies
from codejury.models.types import Forfeit, Prompt

from fakes.provider import Reply, cut, http_error, raw, tool_call

BUG = {"findings": [{"title": "Bug"}]}
TEXT = json.dumps(BUG)
NONE = '{"findings": []}'


class Titled(Struct):
    title: str


class Listed(Struct):
    findings: tuple[Titled, ...] = ()


@pytest.fixture(params=["chat", "responses", "anthropic", "ollama"])
def protocol(request, desk, provider):
    format = {"chat": "openai"}.get(request.param, request.param)
    desk.config = {"llm.backends": {"own": {"http": provider.url, "format": format}}}
    desk.env = {"REVIEW_PROVIDER": "own", "REVIEW_MODEL": "m"}
    return request.param


def test_one_request_gets_an_answer_in_every_protocol(desk, provider, protocol):
    provider.script(BUG)
    assert desk.titles() == ["Bug"]
    (request,) = provider.requests
    assert request.protocol == protocol
    assert request.text.split() == ["Answer", "in", "JSON.", "The", "diff.", "Your", "brief."]
    assert desk.models.usage.input_tokens == request.tokens


def test_a_tool_calls_arguments_are_an_answer_in_every_protocol(desk, provider, protocol):
    provider.script(tool_call("submit", **BUG))
    assert desk.titles() == ["Bug"]


def test_a_cut_reply_is_never_an_answer_in_any_protocol(desk, provider, protocol):
    provider.script(cut(NONE))
    assert "cut off" in desk.ask().reason


def test_lookups_are_run_and_their_results_sent_back(desk, provider, protocol):
    provider.script([tool_call("grep", text="price"), BUG])
    answer = desk.ask(lookups=3)
    assert (answer.value.findings[0].title, answer.turns) == ("Bug", 2)
    assert provider.requests[0].tools == ["grep"]
    assert "found price in app.py" in provider.requests[1].text


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{TEXT}\n```",
        f"I read it {{carefully}}. Here you are:\n{TEXT}\nThanks!",
        f'<think>Perhaps {NONE}, or {{"findings": [{{"title": "A longer draft"}}]}}</think>{TEXT}',
        f'A draft: {{"findings": [{{"title": "A longer draft"}}]}}\n</think>\n{TEXT}',
        f"With nothing wrong I would say {NONE}, but:\n{TEXT}",
        f"{TEXT}\nOtherwise it would be {NONE}.",
        '{"Findings": [{"title": "Bug", "line": "12", "severity": "critical", "more": 1}]}',
        '{"findings": [{"title": "Bug", "line": null, "severity": null}]}',
    ],
)
def test_a_reply_is_found_however_it_is_wrapped(desk, provider, text):
    provider.script(text)
    assert desk.titles() == ["Bug"]
    assert len(provider.requests) == 1


def test_a_finding_may_quote_the_reasoning_tag(desk, provider):
    provider.script({"findings": [{"title": "<think>x</think> leaks"}]})
    assert desk.titles() == ["<think>x</think> leaks"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Looks good to me!",
        "[]",
        "{}",
        '{"findings": null}',
        '{"findings": "none"}',
        '{"issues": []}',
        '{"result": {"findings": []}}',
        f"<think>I lean to {NONE}",
        "<think>Hmm.</think>",
        '{"findings": [{"title": "Half a sent',
        f'Empty is {NONE}. Mine: {{"findings": [{{"title": "Half a sent',
        '{"findings": [{"line": 3}]}',
        '{"a":' * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_an_unusable_reply_gets_one_repair_and_is_then_a_forfeit(desk, provider, text):
    provider.script(text)
    assert "unusable" in desk.ask().reason
    assert len(provider.requests) == 2


def test_a_missing_key_is_invalid_even_where_the_type_has_a_default():
    with pytest.raises(replies.Invalid):
        replies.parse(['{"findings": null, "summary": "fine"}'], Listed)


def test_the_repair_says_what_was_wrong(desk, provider):
    provider.script(['{"findings": [{"line": 3}]}', BUG])
    assert desk.titles() == ["Bug"]
    assert "missing required field `title`" in provider.requests[1].text


def test_a_cut_reply_is_asked_again_with_a_larger_cap_and_both_are_paid_for(desk, provider):
    provider.script([cut(""), BUG])
    assert desk.titles() == ["Bug"]
    first, second = provider.requests
    assert second.cap > first.cap
    assert desk.models.usage.input_tokens == first.tokens + second.tokens


def test_the_whole_findings_of_a_cut_reply_come_with_the_forfeit(desk, provider):
    provider.script(cut('{"findings": [{"title": "One"}, {"title": "Two"}, {"title": "Thr'))
    assert [item.title for item in desk.ask().partial.findings] == ["One", "Two"]


def test_one_faulty_finding_does_not_lose_the_others(desk, provider):
    provider.script({"findings": [{"line": 1}, {"title": "Kept"}]})
    assert [item.title for item in desk.ask().partial.findings] == ["Kept"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"content": NONE, "refusal": "I can't help."}, "stop"),
        ({"content": NONE}, "content_filter"),
    ],
)
def test_a_refusal_or_a_filtered_reply_is_no_vote(desk, provider, message, reason):
    provider.script(raw({"choices": [{"message": message, "finish_reason": reason}]}))
    assert "gave no answer" in desk.ask().reason
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "body",
    [{}, [], {"choices": []}, {"choices": [{"message": {"content": 5}}]}, b"", b"\xff\x00", "null"],
)
def test_a_body_that_is_no_completion_is_a_forfeit(desk, provider, protocol, body):
    provider.script(raw(body))
    assert isinstance(desk.ask(), Forfeit)


def test_groqs_failed_generation_is_salvaged_or_asked_again(desk, provider):
    provider.script(http_error(400, code="json_validate_failed", failed_generation=TEXT))
    assert desk.titles() == ["Bug"]
    provider.script([http_error(400, code="tool_use_failed"), BUG])
    assert desk.titles(reuse=False) == ["Bug"]


def test_reasoning_content_is_never_read_as_the_answer(desk, provider):
    message = {"content": "", "reasoning_content": NONE}
    provider.script(raw({"choices": [{"message": message, "finish_reason": "stop"}]}))
    assert "empty" in desk.ask().reason


def test_signatures_and_reasoning_are_replayed_with_a_tool_call(desk, provider):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "grep", "arguments": '{"text": "x"}'},
        "extra_content": {"google": {"thought_signature": "sig"}},
    }
    message = {"role": "assistant", "reasoning_content": "Let me look.", "tool_calls": [call]}
    provider.script([raw({"choices": [{"message": message}]}), BUG])
    desk.ask(lookups=3)
    assert provider.requests[1].body["messages"][2] == message
    assert not any("tool_choice" in request.body for request in provider.requests)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "grep", "arguments": {"text": "price"}}\n</tool_call>',
        "<tool_call><function=grep><parameter=text>\nprice\n</parameter></function></tool_call>",
        '{"lookups": [{"name": "grep", "arguments": {"text": "price"}}]}',
    ],
)
def test_a_lookup_written_as_text_is_run(desk, provider, text):
    provider.script([text, BUG])
    assert desk.titles(lookups=1) == ["Bug"]
    assert "found price in app.py" in provider.requests[1].text


def test_a_remark_beside_a_lookup_is_not_the_answer(desk, provider):
    provider.script([Reply(NONE, calls=(("grep", {"text": "x"}),)), BUG])
    assert desk.titles(lookups=1) == ["Bug"]


def test_bad_json_in_a_tool_call_is_repaired_and_not_replayed(desk, provider):
    provider.script([Reply(calls=(("grep", '{"text": '),)), BUG])
    assert desk.titles(lookups=1) == ["Bug"]
    assert "tool_calls" not in json.dumps(provider.requests[1].body)


def test_a_lookup_with_wrong_arguments_is_told_so(desk, provider):
    provider.script([tool_call("grep", wrong=1), BUG])
    assert desk.titles(lookups=1) == ["Bug"]
    assert "The lookup failed" in provider.requests[1].text


def test_a_model_that_never_stops_looking_forfeits(desk, provider):
    provider.script(tool_call("grep", text="more"))
    assert "none remain" in desk.ask(lookups=2).reason
    assert len(desk.looked_up) == 2
    assert provider.requests[2].body["tool_choice"] == "none"


def test_the_last_turn_allows_no_lookup(desk, provider):
    provider.script([tool_call("grep", text="x"), BUG])
    desk.ask(lookups=9, max_turns=2)
    assert provider.requests[1].body["tool_choice"] == "none"


def test_lookups_never_overflow_the_window(desk, provider):
    desk.config = {"llm.params": {"review": {"context": 16384}}}
    desk.env = provider.env("ollama")
    provider.windows["m"] = 16384
    provider.script([tool_call("grep", text="x" * 10), BUG])

    async def flood(arguments):
        return "a line of code\n" * 50_000

    desk.tools = [type(desk.tools[0])("grep", "Search.", {}, flood)]
    assert desk.titles(desk.sized(30_000), lookups=3) == ["Bug"]
    assert [request.status for request in provider.requests] == [200, 200]


def test_secrets_are_masked_in_prompts_lookups_and_errors(desk, provider):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    key = desk.env["CUSTOM_API_KEY"]
    provider.script([tool_call("grep", text="x"), http_error(401, f"Bad key {key}")])

    async def leak(arguments):
        return f"token = '{token}'"

    desk.tools = [type(desk.tools[0])("grep", "Search.", {}, leak)]
    forfeit = desk.ask(Prompt("JSON", f"a = '{token}'", f"b = '{key}'"), lookups=1)
    seen = provider.requests[1].text + forfeit.reason + repr(desk.events)
    assert "token = " in seen
    assert token not in seen
    assert key not in seen


@given(st.lists(st.text(), max_size=3), st.text(st.characters(exclude_characters="{<")))
def test_any_findings_survive_any_prose_around_them(titles, prose):
    text = prose + json.dumps({"findings": [{"title": title} for title in titles]}) + prose
    assert [item.title for item in replies.parse([text], Listed).findings] == titles


@given(st.lists(st.text(), min_size=1, max_size=3), st.data())
def test_no_beginning_of_a_reply_passes_for_a_whole_one(titles, data):
    text = json.dumps({"findings": [{"title": title} for title in titles]})
    beginning = text[: data.draw(st.integers(0, len(text) - 1))]
    with pytest.raises(replies.Invalid):
        replies.parse([beginning], Listed)
    kept = replies.salvage([beginning], Listed)
    assert kept is None or [item.title for item in kept.findings] == titles[: len(kept.findings)]
