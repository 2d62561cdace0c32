"""How providers fail, and what is done about it."""

import asyncio
import time
from email.utils import formatdate

import pytest

from codejury.domain.events import Call
from codejury.models.types import Answer, Forfeit, Prompt
from codejury.models.wire.faults import classify

from fakes.provider import (
    events,
    hang,
    http_error,
    raw,
)

BUG = {"findings": [{"title": "Bug"}]}
NONE = '{"findings": []}'


def batches(count):
    return [Prompt("JSON", f"Batch {number}.") for number in range(count)]


@pytest.mark.parametrize("status", [408, 409, 429, 500, 529])
def test_a_passing_error_is_tried_again(desk, provider, status):
    provider.script([http_error(status), BUG])
    assert desk.titles() == ["Bug"]


@pytest.mark.parametrize(("retries", "status"), [(0, 500), (2, 500), (3, 429)])
def test_retries_are_as_many_as_configured_and_the_reason_is_kept(desk, provider, retries, status):
    desk.config = {"errorHandling.maxRetries": retries}
    provider.script(http_error(status, "On fire."))
    assert (
        f"HTTP {status} from {provider.origin.removeprefix('http://')}: On fire."
        in desk.ask().reason
    )
    assert len(provider.requests) == desk.models.usage.calls == retries + 1


def test_the_told_wait_is_waited(desk, provider):
    provider.script([http_error(429, headers={"retry-after": "0.2"}), BUG])
    assert desk.titles() == ["Bug"]
    assert provider.requests[1].at - provider.requests[0].at >= 0.2


def test_the_wait_is_read_from_wherever_the_provider_puts_it():
    def wait(headers, **error):
        return classify(429, headers, error, "host").wait

    assert wait({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert wait({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) == pytest.approx(
        1000, abs=60
    )
    assert wait({}, details=[{"retryDelay": "34.07s"}]) == 34.07
    assert wait({"retry-after": "soon"}, message="Please try again in 1m3.5s.") == 63.5


@pytest.mark.parametrize(("wait", "timeout"), [(121, 900), (30, 10)])
def test_a_wait_too_long_or_past_the_deadline_is_not_begun(desk, provider, wait, timeout):
    desk.env["MODEL_TIMEOUT"] = str(timeout)
    provider.script(http_error(429, headers={"retry-after": wait}))
    assert f"waiting {wait} s" in desk.ask().reason
    assert len(provider.requests) == 1


def test_the_should_retry_header_is_obeyed(desk, provider):
    provider.script(
        [
            http_error(400, headers={"x-should-retry": "true"}),
            http_error(500, headers={"x-should-retry": "false"}),
            BUG,
        ]
    )
    assert "HTTP 500" in desk.ask().reason


GEMINI_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini_limit(message="", **detail):
    return raw(
        [{"error": {"code": 429, "message": GEMINI_QUOTA + message, "details": [detail]}}], 429
    )


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (http_error(401), "key was refused"),
        (http_error(429, code="insufficient_quota"), "no credit"),
        (http_error(402), "no credit"),
        (raw({"error": {"code": 402, "message": "Insufficient credits"}}), "no credit"),
        (http_error(429, "on tokens per day (TPD): try again in 9m38.016s"), "today's quota"),
        (gemini_limit(violations=[{"quotaId": "RequestsPerDayPerProject"}]), "today's quota"),
        (gemini_limit(" limit: 0. Please retry in 20s."), "plan lacks this model"),
        (http_error(404, "The model does not exist", code="model_not_found"), "REVIEW_MODEL"),
    ],
)
def test_a_lasting_refusal_stops_the_model_after_one_request(desk, provider, error, reason):
    desk.config = {"llm.maxParallel": 1}
    provider.script(error)
    assert all(reason in forfeit.reason for forfeit in desk.ask_all(batches(4)))
    assert len(provider.requests) == 1


def test_geminis_passing_limit_is_not_taken_for_no_credit(desk, provider):
    provider.script([gemini_limit(retryDelay="0.01s"), BUG])
    assert desk.titles() == ["Bug"]


def test_moderation_of_one_request_does_not_stop_the_others(desk, provider):
    desk.config = {"llm.maxParallel": 1}
    provider.script([http_error(403, "Flagged."), BUG])
    assert [type(outcome) for outcome in desk.ask_all(batches(2))] == [Forfeit, Answer]


def test_an_error_inside_a_200_is_found_before_the_choices(desk, provider):
    choices = [{"message": {"content": NONE}, "finish_reason": "stop"}]
    error = {"code": 502, "message": "Model down"}
    provider.script([raw({"error": error, "choices": choices}), raw(events({"error": error})), BUG])
    assert desk.titles() == ["Bug"]


def test_comments_and_padding_around_a_reply_are_skipped(desk, provider):
    pieces = [{"choices": [{"delta": {"content": piece}}]} for piece in ('{"find', 'ings": []}')]
    end = [
        {"choices": [{"delta": {}, "finish_reason": "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": 7}},
    ]
    provider.script(raw(": OPENROUTER PROCESSING\n\n" + events(*pieces, *end) + "data: [DONE]\n\n"))
    assert desk.titles() == []
    assert desk.models.usage.input_tokens == 7
    provider.script(raw('\n  \n{"choices": [{"message": {"content": "{\\"findings\\": []}"}}]}'))
    assert desk.titles(reuse=False) == []
    provider.script(raw(events(*pieces)))
    assert "broke off" in desk.ask(reuse=False).reason


def test_endless_padding_meets_the_deadline(desk):
    async def pad(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not writer.is_closing():
            writer.write(b" ")
            await asyncio.sleep(0.01)

    async def ask():
        async with await asyncio.start_server(pad, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            desk.env |= {"CUSTOM_BASE_URL": f"http://127.0.0.1:{port}/v1", "MODEL_TIMEOUT": "0.2"}
            async with desk.open() as models:
                return await models.ask(
                    models.router.role("qa"), desk.prompt, desk.Findings, stage="qa"
                )

    assert "timed out" in asyncio.run(ask()).reason


def test_a_hung_model_costs_one_deadline_however_many_requests_wait(desk, provider):
    desk.config = {"llm.maxParallel": 2, "llm.timeout": 0.3}
    provider.script(hang())
    assert all("timed out" in forfeit.reason for forfeit in desk.ask_all(batches(10)))
    assert sum(event.state == "sent" for event in desk.events) == 2


def test_one_hung_request_does_not_condemn_a_model_that_answers_others(desk, provider):
    desk.config = {"llm.maxParallel": 2, "llm.timeout": 3}
    provider.script(lambda request: hang() if "Batch 0" in request.text else BUG)

    async def ask(models):
        def one(prompt):
            return models.ask(models.router.role("review"), prompt, desk.Findings, stage="review")

        return [*await asyncio.gather(*map(one, batches(2))), await one(desk.prompt)]

    assert [type(outcome) for outcome in desk.run(ask)] == [Forfeit, Answer, Answer]


def test_html_is_reported_with_status_and_host_and_only_a_5xx_is_retried(desk, provider):
    provider.script(
        [raw("<html>Bad gateway</html>", 502), raw("<html>Sign in</html>" + "x" * 9000)]
    )
    reason = desk.ask().reason
    assert "HTTP 200 from 127.0.0.1" in reason
    assert "Sign in" in reason
    assert len(reason) < 600
    assert len(provider.requests) == 2


def test_a_base_url_without_v1_is_named_as_the_cause(desk, provider):
    desk.env["CUSTOM_BASE_URL"] = provider.origin
    assert "most end in /v1" in desk.ask().reason


def test_a_server_that_is_down_is_a_forfeit(desk, provider):
    provider.__exit__()
    assert "connection to 127.0.0.1" in desk.ask().reason


def test_fallbacks_are_tried_in_order_when_a_route_is_absent_or_fails(desk, provider):
    desk.config = {"llm.fallbacks": ["groq:keyless", "custom:down", "custom:spare"]}
    provider.script(http_error(401), spare=BUG)
    assert str(desk.ask().route) == "custom:spare"
    assert [request.model for request in provider.requests] == ["m", "down", "spare"]
    assert any("GROQ_API_KEY" in event.detail for event in desk.events if isinstance(event, Call))
