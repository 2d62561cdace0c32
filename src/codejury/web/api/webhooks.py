"""Where GitHub and GitLab deliver their events."""

from typing import Any
from urllib.parse import parse_qs

from fastapi import Request

from codejury.app.workers import webhooks
from codejury.web.access import Here
from codejury.web.routes import Api, decode, read_body

api = Api("webhooks")
MOST_BYTES = 25 << 20  # all that either host sends


@api.route("POST", "/webhooks/github", "anyone", 202)
async def github_webhook(request: Request, context: Here) -> webhooks.Receipt:
    """Signed with `X-Hub-Signature-256`. Off until `GITHUB_WEBHOOK_SECRET` is set."""
    secret = webhooks.secret_of(context, "github")
    body = await read_body(request, MOST_BYTES)
    webhooks.check_signature(secret, body, request.headers.get("x-hub-signature-256", ""))
    as_form = parse_qs(body.decode("latin-1")) if body.startswith(b"payload=") else {}
    payload = decode(as_form["payload"][0].encode() if "payload" in as_form else body, Any)
    return await webhooks.receive(context, "github", request.headers, body, payload)


@api.route("POST", "/webhooks/gitlab", "anyone", 202)
async def gitlab_webhook(request: Request, context: Here) -> webhooks.Receipt:
    """Carries the secret in `X-Gitlab-Token`. Off until `GITLAB_WEBHOOK_SECRET` is set."""
    secret = webhooks.secret_of(context, "gitlab")
    webhooks.check_token(secret, request.headers.get("x-gitlab-token", ""))
    body = await read_body(request, MOST_BYTES)
    return await webhooks.receive(context, "gitlab", request.headers, body, decode(body, Any))
