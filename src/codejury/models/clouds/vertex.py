"""Google Vertex AI: Messages for Claude, and the OpenAI-compatible endpoint for other models."""

from typing import Any
from urllib.parse import quote

from codejury.domain.providers import Format
from codejury.models.clouds.base import Cloud
from codejury.models.exchange import Json, Post, Unusable

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_VERSIONS = {"2023-06-01": "vertex-2023-10-16"}  # later ones have Anthropic's own names


class Vertex(Cloud):
    remedy = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def _sign_in(self) -> Any:
        import google.auth

        account, its_project = google.auth.default(scopes=[_SCOPE])
        project = self.endpoint.project or its_project or account.quota_project_id
        if not project:
            raise Unusable("GOOGLE_CLOUD_PROJECT is not set, and the credentials name no project")
        return account, project

    def _post(self, format: Format, body: Json, credentials: Any) -> Post:
        from google.auth.transport.requests import Request

        account, project = credentials
        path = f"/projects/{quote(project, safe=':')}/locations/{self.endpoint.region}"
        model = body["model"]
        if format == "anthropic":
            method = "streamRawPredict" if body.get("stream") else "rawPredict"
            path += f"/publishers/anthropic/models/{quote(model, safe='@')}:{method}"
            body = {name: value for name, value in body.items() if name != "model"}
            version = self.endpoint.anthropic_version
            body["anthropic_version"] = _VERSIONS.get(version, version)
        else:
            path += "/endpoints/openapi/chat/completions"
            body = body | {"model": model if "/" in model else f"google/{model}"}
        url, headers = self.endpoint.url(path), self.endpoint.headers_for(format)
        account.before_request(Request(), "POST", url, headers)
        return Post.of(url, headers, body)
