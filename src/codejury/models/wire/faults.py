"""What a provider's error means. Bodies are matched before statuses, which vendors use loosely."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from codejury.models.exchange import (
    Fault,
    Json,
    ModelGone,
    PromptTooLarge,
    RateLimited,
    Rejected,
    SignInRefused,
    Transient,
    Unusable,
)

KEY_REFUSED = "the key was refused"
MODEL_REMEDY = "name another in REVIEW_MODEL, or in its own stage's variable or its seat"

_OVERFLOW = (
    r"exceed_context_size|context_length_exceeded|maximum (?:context|prompt) length"
    r"|(?:prompt|input) is too long|input token count|request_too_large|range of input length"
    r"|exceed\w* (?:the )?(?:\w+ ){0,2}context|context (?:window|length|size) (?:is )?exceeded"
)
_WINDOW = (
    r'(?:"n_ctx": |(?:context|prompt) (?:length|window|size) (?:is |of |\()(?:only )?'
    r"|\d (?:tokens )?> |tokens allowed \(|input length should be \[1, )(\d+)"
)
_REQUESTED = r'(?:"n_prompt_tokens": |requested (?:about )?|resulted in |too long: |count \()(\d+)'
_DAILY = r'\((?:tpd|rpd)\)|"quotaid": "[^"]*perday|limit: 0\b|too many tokens per day'
_NO_CREDIT = r"insufficient_quota|credit balance is too low"
_BAD_CREDENTIALS = (
    r"api key not valid|incorrect api key|security token included|signature we calculated"
    r"|signature expired|api key is valid|bearer token has expired"
    r"|invalid api key format|required parameters in the api key"
)
_NO_PERMISSION = r"not authorized to perform|permission_denied|have access to the model"
_NO_MODEL = (
    r"model_not_found|model_decommissioned|model not exist|supported api model names"
    r"|not a valid model|model identifier is invalid|no endpoints found for"
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_prompt": 400,
}
_SMALLEST_CAP = 1000
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def error_in(body: Any) -> Json | None:
    """The error that a body reports, whatever its status."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    error = body.get("error")
    match body:
        case {"choices": [{"error": inner}, *_]} if not error:
            error = inner
        case {"type": "response.failed", "response": {"error": inner}}:
            error = inner
        case {"object": "error"} | {"type": "error"} if not error:
            error = body
    if not error:
        return None
    return error if isinstance(error, dict) else {"message": str(error)}


def classify(status: int, headers: Mapping[str, str], error: Json, host: str) -> Fault:
    if status < 300:
        code = error.get("code")
        named = _STATUS_OF_TYPE.get(str(code)) or _STATUS_OF_TYPE.get(str(error.get("type")), 502)
        status = code if isinstance(code, int) else named
    said = str(error.get("message") or json.dumps(error))
    param = error.get("param")
    if param and str(param) not in said:
        said = f"{param}: {said}"
    message = f"HTTP {status} from {host}: {said}"
    text = json.dumps(error).lower()

    if re.search(_OVERFLOW, text):
        return PromptTooLarge(
            message, window=_number(_WINDOW, text), requested=_number(_REQUESTED, text)
        )
    if re.search(_NO_CREDIT, text):
        return Unusable(f"the account has no credit ({message})")
    if re.search(_DAILY, text):
        return Unusable(f"today's quota is used up, or the plan lacks this model ({message})")
    limit, requested = _number(r"limit:? (\d+)", text), _number(r"requested:? ~?(\d+)", text)
    if limit and requested and requested > limit:
        return PromptTooLarge(message, per_minute=limit, requested=requested)
    if status == 413 or "request too large" in text:
        return PromptTooLarge(message)
    if status == 401 or re.search(_BAD_CREDENTIALS, text):
        return SignInRefused(f"{KEY_REFUSED} ({message})")
    if status == 403 and re.search(_NO_PERMISSION, text):
        return Unusable(f"the account may not use this model ({message})")
    if status == 407:
        return Unusable(f"the proxy wants a user and password in HTTP_PROXY ({message})")
    if status == 402:
        return (
            Rejected(message)
            if (_number(r"can only afford (\d+)", text) or 0) >= _SMALLEST_CAP
            else Unusable(f"the account has no credit ({message})")
        )

    told = headers.get("x-should-retry")
    if told == "true" or (told != "false" and (status in (408, 409, 429) or status >= 500)):
        return (RateLimited if status == 429 else Transient)(message, _wait(headers, text))
    if "deploymentnotfound" in text:
        return ModelGone(f"no deployment has this name; {MODEL_REMEDY} ({message})")
    gone = status == 410 or (status == 404 and "model" in text) or re.search(_NO_MODEL, text)
    if gone and not needs_responses(text):
        return ModelGone(f"the model is unknown or retired; {MODEL_REMEDY} ({message})")
    if status in (404, 405) and not needs_responses(text):
        return Fault(f"{message}. Check the base URL: most end in /v1")
    return Rejected(message)


def unreachable(host: str, error: Exception) -> Fault:
    detail = str(error) or type(error).__name__
    if "certificate" in detail.lower():
        return Unusable(
            f"the certificate of {host} is not trusted. Add your company's authority to the "
            f"system's store, or name its PEM file in SSL_CERT_FILE ({detail})"
        )
    if type(error).__name__ == "ProxyError":
        if detail.startswith("407"):  # trying a wrong password again can lock the account
            return Unusable(
                "the proxy refused to connect without the right user and password. Set "
                f"HTTPS_PROXY to http://USER:PASSWORD@HOST:PORT ({detail})"
            )
        return Transient(f"the proxy in HTTPS_PROXY did not connect to {host}: {detail}")
    return Transient(f"the connection to {host} failed: {detail}")


def needs_responses(text: str) -> bool:
    return "v1/responses" in text or "not a chat model" in text


def duration(text: str) -> float | None:
    """Seconds in a span such as `9m38.016s` or `120ms`."""
    parts = re.findall(r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h)", text)
    return sum(float(number) * _UNITS[unit] for number, unit in parts) if parts else None


def _wait(headers: Mapping[str, str], text: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    from email.utils import mktime_tz, parsedate_tz

    if date := parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, mktime_tz(date) - time.time())
    told = re.search(r'(?:"retrydelay": "|try again in |retry in )([\d.hms]+)', text)
    return duration(told[1]) if told else None


def _number(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return int(found[1][:12]) if found else None
