"""The dashboard, the API and webhooks."""

from typing import Annotated

from codejury.settings.schema.base import Section, setting


class Server(Section):
    allowed_hosts: Annotated[
        str,
        setting(
            "Names that the dashboard answers to besides localhost and IP addresses, with commas.",
            "ALLOWED_HOSTS",
        ),
    ] = ""
    trusted_proxies: Annotated[
        str,
        setting(
            "Addresses whose `X-Forwarded-*` headers are believed, with commas. Read at start.",
            "TRUSTED_PROXIES",
        ),
    ] = "127.0.0.1,::1"
    admin_password: Annotated[
        str | None,
        setting(
            "The password that `admin` gets at first boot. Default: a random one, logged once.",
            "ADMIN_PASSWORD",
            secret=True,
        ),
    ] = None
    session_days: Annotated[
        float, setting("Days until a sign-in ends.", "SESSION_DAYS", gt=0, le=365)
    ] = 14
    github_webhook_secret: Annotated[
        str | None,
        setting("Turns on `/api/webhooks/github`.", "GITHUB_WEBHOOK_SECRET", secret=True),
    ] = None
    gitlab_webhook_secret: Annotated[
        str | None,
        setting("Turns on `/api/webhooks/gitlab`.", "GITLAB_WEBHOOK_SECRET", secret=True),
    ] = None
