"""What a provider's name stands for: an HTTP endpoint or a command."""

import os
import re
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import PurePath
from urllib.parse import urlsplit

from msgspec import Struct, structs

from codejury.domain.errors import UserError
from codejury.domain.providers import PROVIDERS, SPELLINGS, Format, Provider
from codejury.models.agents.batch_files import behind_batch_file, is_batch_file
from codejury.models.agents.presets import PRESETS
from codejury.settings.extras import install_command
from codejury.settings.fields import did_you_mean, fields
from codejury.settings.schema.models import HttpBackend, Llm

PATHS: dict[Format, str] = {
    "openai": "/chat/completions",
    "responses": "/responses",
    "anthropic": "/messages",
    "ollama": "/api/chat",
}
UNKNOWN_REGION = "{region}"  # stands in an address until the AWS profile has been read
SIGN_IN_LIBRARIES = {"bedrock": "botocore", "vertex": "google.auth", "azure": "azure.identity"}
_AWS_DOMAINS = {  # by how a region's name starts
    "cn": "amazonaws.com.cn",
    "eusc-de": "amazonaws.eu",
    "us-iso": "c2s.ic.gov",
    "us-isob": "sc2s.sgov.gov",
    "eu-isoe": "cloud.adc-e.uk",
    "us-isof": "csp.hci.ic.gov",
}


class Endpoint(Struct, frozen=True, kw_only=True):
    name: str
    base: str  # without the protocol's own path
    query: str
    format: Format
    key: str
    headers: dict[str, str]  # the user's own
    anthropic_version: str
    region: str = ""
    project: str = ""
    provider: Provider
    missing: str | None  # why it cannot be used
    malformed: bool = False  # its address is a mistake in the settings, and not merely absent

    def url(self, path: str) -> str:
        return self.base + path + (f"?{self.query}" if self.query else "")

    def format_for(self, model: str, avoid: frozenset[str] = frozenset()) -> Format:
        """A cloud serves Claude in Anthropic's protocol. `avoid` names those that were refused."""
        # An application profile's ARN hides its model, and Bedrock's OpenAI routes refuse one.
        if self.provider.serves_claude and re.search(r"claude|^arn:[^.]*$", model):
            return "anthropic"
        if self.name == "bedrock" and re.search(r"openai\.gpt-\d", model):
            return "responses"  # it caches GPT-5.6's prompts nowhere else
        return "responses" if "chat" in avoid else "openai" if "responses" in avoid else self.format

    def headers_for(self, format: Format) -> dict[str, str]:
        headers = {"anthropic-version": self.anthropic_version} if format == "anthropic" else {}
        if self.key:
            name = "x-api-key" if format == "anthropic" else self.provider.key_header
            headers[name] = f"Bearer {self.key}" if name == "authorization" else self.key
        return headers | self.headers

    @property
    def caches(self) -> bool:
        """Whether it is known to bill a prefix that it has seen at a lower price."""
        hosted = bool(self.provider.models) and self.format != "ollama"
        return hosted or self.format in ("anthropic", "responses")

    @property
    def host(self) -> str:
        return urlsplit(self.base).netloc.rpartition("@")[2]

    @property
    def is_ollama(self) -> bool:
        return self.format == "ollama" or "ollama" in self.name + self.host or ":11434" in self.host

    @property
    def local(self) -> bool:
        return self.format == "ollama" and not self.key


class CliBackend(Struct, frozen=True, kw_only=True):
    name: str
    template: tuple[str, ...]
    launcher: tuple[str, ...] = ()  # the interpreter, where the program is a script
    preset: str | None  # the known CLI that the template runs
    own: bool  # the user wrote the template
    missing: str | None
    local: bool = True


Backend = Endpoint | CliBackend


def canonical(name: str, llm: Llm) -> str | None:
    """The backend that a name means, however it is spelt."""
    name = name.strip()
    if name not in llm.backends:
        name = SPELLINGS.get(name.lower(), name.lower())
    return name if name in llm.backends or name in PROVIDERS or name in PRESETS else None


def unknown_backend(name: str, llm: Llm) -> UserError:
    known = [*llm.backends, *PROVIDERS, *PRESETS]
    hint = did_you_mean(name, known) or f" Use one of: {', '.join(known)}."
    return UserError(f"`{name}` is not a provider, an agent CLI or one of `llm.backends`.{hint}")


def resolve(name: str, llm: Llm, env: Mapping[str, str]) -> Backend:
    own = llm.backends.get(name)
    if isinstance(own, HttpBackend):
        provider = Provider(own.http, own.api_key_env, format=own.format, lacks=_lacks(own))
        return _endpoint(name, provider, provider.url, own.headers, llm, env)
    if own is not None:
        return _command(name, own, env, own=True)
    if name in PRESETS:
        return _command(name, PRESETS[name].command, env, own=False)
    if name not in PROVIDERS:
        raise unknown_backend(name, llm)
    url = getattr(llm.base_urls, name) or PROVIDERS[name].url
    if PROVIDERS[name].cloud:
        return _cloud(name, url.strip(), llm, env)
    return _endpoint(name, PROVIDERS[name], url, {}, llm, env)


def _cloud(name: str, url: str, llm: Llm, env: Mapping[str, str]) -> Endpoint:
    """Without a key, its credentials are looked for only when it is asked."""
    regions = {"bedrock": llm.clouds.aws_region, "vertex": llm.clouds.google_location}
    region = (regions.get(name) or "").strip().lower()
    if name == "vertex" and not url:
        hosts = {"global": "aiplatform"} | {r: f"aiplatform.{r}.rep" for r in ("us", "eu")}
        url = f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com/v1"
    elif name == "bedrock":
        url = url or f"https://bedrock-runtime.{aws_domain(region) if region else UNKNOWN_REGION}"
        url = re.sub(r"/(anthropic|openai)(/v1.*)?/?$", "", url)
    elif name == "azure" and url:
        # The portal shows an address with a deployment and a version, which v1 does without.
        url = re.sub(r"(?<!/)/openai(/.*)?$|/*(\?.*)?$", "", url, count=1) + "/openai/v1"
    found = _endpoint(name, PROVIDERS[name], url, {}, llm, env)
    missing = found.missing
    if not re.fullmatch(r"[a-z0-9-]*", region):
        missing = f"{region!r} is not the name of a region"
    elif found.key and UNKNOWN_REGION in url:
        missing = "AWS_REGION is not set"
    elif not (missing or found.key or _is_installed(SIGN_IN_LIBRARIES[name])):
        missing = library_needed(name)
    project = llm.clouds.google_project or ""
    return structs.replace(found, region=region, project=project, missing=missing)


def library_needed(cloud: str) -> str:
    return f"signing in to {cloud} needs its vendor's library. Run: {install_command(cloud)}"


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # the package that would hold it
        return False


def aws_domain(region: str) -> str:
    return f"{region}.{_AWS_DOMAINS.get(region.rsplit('-', 2)[0], 'amazonaws.com')}"


def _lacks(backend: HttpBackend) -> frozenset[str]:
    same_host = (p for p in PROVIDERS.values() if p.url and backend.http.startswith(p.url))
    return next(same_host, PROVIDERS["custom"]).lacks


def _command(
    name: str, template: tuple[str, ...], env: Mapping[str, str], *, own: bool
) -> CliBackend:
    if not template:
        raise UserError(f"`llm.backends.{name}` is empty. Give the program and its arguments.")
    program = PurePath(template[0]).stem
    preset = next((key for key, known in PRESETS.items() if known.command[0] == program), None)
    path = shutil.which(template[0], path=env.get("PATH", ""))
    missing = None if path else f"`{template[0]}` is not installed, or not on PATH"
    start = (os.path.abspath(path),) if path else template[:1]
    if path and is_batch_file(path):
        start = behind_batch_file(start[0], env.get("PATH", "")) or start
        if is_batch_file(start[0]):
            missing = (
                f"`{template[0]}` is a batch file, which would run its arguments as commands. "
                "Name the program that it starts under `llm.backends`"
            )
    return CliBackend(
        name=name,
        launcher=start[:-1],
        template=(start[-1], *template[1:]),
        preset=preset,
        own=own,
        missing=missing,
    )


def _endpoint(
    name: str,
    provider: Provider,
    url: str,
    extra_headers: Mapping[str, str],
    llm: Llm,
    env: Mapping[str, str],
) -> Endpoint:
    address, _, query = url.strip().partition("?")
    base, format = _split_path(address.rstrip("/"), provider.format)
    if base == PROVIDERS["openai"].url:
        # Its newer models take tools, or work at all, only there. Look-alikes rarely have it.
        format = "responses"
    key = env.get(provider.key_env or "", "").strip()
    headers = {}
    for header, value in {**llm.headers.get(name, {}), **extra_headers}.items():
        headers[header.lower()] = re.sub(r"\$\{env:(\w+)\}", lambda m: env.get(m[1], ""), value)

    missing, malformed = None, bool(url) and not is_web_address(url.strip())
    if not url:
        missing = f"{'AZURE_OPENAI_ENDPOINT' if provider.cloud else 'CUSTOM_BASE_URL'} is not set"
    elif malformed:
        missing = f"{_address_setting(name, llm)} must look like https://host/v1"
    elif provider.key_env and not key and url == provider.url:
        missing = f"{provider.key_env} is not set"
    elif not all(
        text.isascii() and text.isprintable() for text in (key, *headers, *headers.values())
    ):
        missing = f"the key or a header of `{name}` holds a stray character; paste it again"
    return Endpoint(
        name=name,
        base=base,
        query=query,
        format=format,
        key=key,
        headers=headers,
        anthropic_version=llm.anthropic_version,
        provider=provider,
        missing=missing,
        malformed=malformed,
    )


def _address_setting(name: str, llm: Llm) -> str:
    if name in llm.backends:
        return f"llm.backends.{name}.http"
    field = fields()[f"llm.base_urls.{name}"]
    return f"{field.env[0]} ({field.name})"


def _split_path(address: str, format: Format) -> tuple[str, Format]:
    """People give an endpoint with or without its last part, which also tells its protocol."""
    for spoken, path in PATHS.items():
        if address.endswith(path):
            return address.removesuffix(path), spoken if format == "openai" else format
    if format == "anthropic":
        return address.removesuffix("/v1") + "/v1", format
    if format == "ollama":
        return address.removesuffix("/v1").removesuffix("/api"), format
    return address, format


def is_web_address(url: str) -> bool:
    if " " in url or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
