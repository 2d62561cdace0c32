"""Azure OpenAI's v1 API, which needs no `api-version`. A model's name is its deployment's."""

from typing import Any

from codejury.domain.providers import Format
from codejury.models.backends import PATHS
from codejury.models.clouds.base import Cloud
from codejury.models.exchange import Json, Post

_SOVEREIGN_DOMAINS = ("azure.us", "azure.cn")


class Azure(Cloud):
    remedy = "Run `az login`, or set AZURE_OPENAI_API_KEY or a service principal's variables."

    def _sign_in(self) -> Any:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        domain = next(filter(self.endpoint.host.endswith, _SOVEREIGN_DOMAINS), "azure.com")
        # A Foundry project refuses the tokens that its resource takes.
        audience = "ai" if "/api/projects/" in self.endpoint.base else "cognitiveservices"
        scope = f"https://{audience}.{domain}/.default"
        return get_bearer_token_provider(DefaultAzureCredential(), scope)

    def _post(self, format: Format, body: Json, credentials: Any) -> Post:
        headers = self.endpoint.headers_for(format)
        if credentials:
            headers["authorization"] = f"Bearer {credentials()}"
        return Post.of(self.endpoint.url(PATHS[format]), headers, body)
