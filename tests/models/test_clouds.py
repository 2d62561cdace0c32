"""Bedrock, Vertex AI and Azure OpenAI, signed in to by the vendors' real libraries."""

import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from codejury.domain.seats import Route
from codejury.models.clouds.table import CLOUDS as SIGNERS
from codejury.models.health import check

from fakes.provider import events, http_error, raw

BUG = {"findings": [{"title": "Bug"}]}
CLAUDE = {"bedrock": "eu.anthropic.claude-sonnet-5-5", "vertex": "claude-sonnet-5-5@default"}
CLOUDS = ("bedrock", "vertex", "azure")
ARN = "arn:aws:bedrock:eu-west-1:123456789012"


@pytest.fixture
def sign_in(desk, provider, token_service, monkeypatch):
    def seat(cloud, model="m", credentials=True):
        named = provider.env(cloud, model)
        desk.env = {name: value for name, value in named.items() if "dummy" not in value}
        for name, value in token_service.env(cloud).items() if credentials else ():
            monkeypatch.setenv(name, value)
        provider.script(BUG)

    return seat


def tokens(provider):
    sent = (request.headers for request in provider.requests)
    return [h.get("x-amz-security-token") or h["authorization"].split()[1] for h in sent]


def ask_twice(desk):
    async def work(models):
        for size in (10, 20):
            await models.ask(models.router.role("qa"), desk.sized(size), desk.Findings, stage="qa")

    desk.run(work)


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("lifetime", [3600, 60])
def test_a_token_is_kept_until_it_is_about_to_expire(
    desk, provider, sign_in, token_service, cloud, lifetime
):
    token_service.lifetime = lifetime
    sign_in(cloud)
    ask_twice(desk)
    first, second = tokens(provider)
    assert first.startswith("token-")
    assert (first == second) == (lifetime == 3600)


@pytest.mark.parametrize(
    ("cloud", "refusal"),
    [
        ("bedrock", raw({"message": "The security token included in the request is expired"}, 403)),
        ("vertex", http_error(401, "Request had invalid authentication credentials.")),
        ("azure", http_error(401, "Access token is missing, invalid, or has expired.")),
    ],
)
def test_a_refused_token_is_replaced_once(desk, provider, sign_in, cloud, refusal):
    sign_in(cloud)
    provider.script([refusal, BUG, refusal])
    assert desk.titles() == ["Bug"]
    assert tokens(provider) == ["token-1", "token-2"]
    assert f"refused the credentials. {SIGNERS[cloud].remedy} (HTTP" in desk.ask(reuse=False).reason
    assert len(provider.requests) == 4


@pytest.mark.parametrize(
    ("model", "path"),
    [
        (CLAUDE["bedrock"], "/anthropic/v1/messages"),
        ("global.openai.gpt-5.6-sol", "/openai/v1/responses"),
        ("openai.gpt-oss-120b-1:0", "/openai/v1/chat/completions"),
        (f"{ARN}:application-inference-profile/a1b2c3d4e5f6", "/anthropic/v1/messages"),
        (f"{ARN}:inference-profile/global.openai.gpt-5.6-sol", "/openai/v1/responses"),
    ],
)
def test_bedrocks_signature_covers_what_arrives(desk, provider, sign_in, model, path):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    sign_in("bedrock", model)
    assert desk.titles() == ["Bug"]
    (got,) = provider.requests
    assert (got.path, got.body["model"]) == (path, model)
    scope, names, signature = (p.split("=")[1] for p in got.headers["authorization"].split(", "))
    assert scope.endswith("/eu-west-1/bedrock/aws4_request")
    signed = {name: got.headers[name] for name in names.split(";")}
    again = AWSRequest("POST", provider.origin + got.path, signed, got.content)
    again.context["timestamp"] = got.headers["x-amz-date"]
    aws = SigV4Auth(Credentials("DUMMY", "dummy-secret"), "bedrock", "eu-west-1")
    text = aws.string_to_sign(again, aws.canonical_request(again))
    assert aws.signature(text, again) == signature


def test_bedrock_takes_its_region_and_keys_from_a_profile(
    desk, provider, sign_in, home, monkeypatch
):
    sign_in("bedrock", credentials=False)
    (home.parent / ".aws").mkdir()
    (home.parent / ".aws" / "config").write_text(
        "[profile work]\nregion=ap-south-1\naws_access_key_id=WORK\naws_secret_access_key=dummy\n"
    )
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert desk.titles() == ["Bug"]
    assert "Credential=WORK/" in provider.requests[0].headers["authorization"]
    assert "/ap-south-1/" in provider.requests[0].headers["authorization"]


def test_vertex_is_asked_for_claude_as_anthropics_own_client_asks(desk, provider, sign_in):
    from anthropic import AnthropicVertex

    sign_in("vertex", CLAUDE["vertex"])
    desk.env["GOOGLE_CLOUD_LOCATION"] = "europe-west1"
    assert desk.titles() == ["Bug"]
    (ours,) = provider.requests
    with AnthropicVertex(
        region="europe-west1", project_id="shop", access_token="token-1", base_url=provider.url
    ) as client:
        fields = {name: value for name, value in ours.body.items() if name != "anthropic_version"}
        list(client.messages.create(model=CLAUDE["vertex"], **fields))
    theirs = provider.requests[1]
    assert ours.path == theirs.path
    assert ours.body == theirs.body | {"anthropic_version": "vertex-2023-10-16"}
    assert tokens(provider) == ["token-1"] * 2


@pytest.mark.parametrize(
    ("cloud", "model", "refusal"),
    [
        ("bedrock", CLAUDE["bedrock"], "output_config.format: Extra inputs are not permitted"),
        (
            "vertex",
            CLAUDE["vertex"],
            "Organization Policy constraint constraints/vertexai.allowedPartnerModelFeatures "
            "violated for `projects/1` attempting to use a disallowed feature structured_outputs",
        ),
        (
            "vertex",
            "gemini-3.8-flash",
            "Unknown name \"type\" at 'generation_config.response_schema.properties[0].value': "
            "Proto field is not repeating, cannot start list.",
        ),
    ],
)
def test_a_cloud_that_refuses_the_schema_is_asked_without(
    desk, provider, sign_in, cloud, model, refusal
):
    sign_in(cloud, model)
    refused = raw([{"error": {"code": 400, "message": refusal}}], 400)
    provider.script(lambda got: refused if b'"json_schema"' in got.content else BUG)
    assert desk.titles() == ["Bug"]
    assert len(provider.requests) == 2


def test_vertex_names_geminis_publisher_and_the_chosen_project(desk, provider, sign_in):
    sign_in("vertex", "gemini-3.8-flash")
    desk.env["GOOGLE_CLOUD_PROJECT"] = "billing"
    desk.ask()
    (got,) = provider.requests
    assert got.path == "/v1/projects/billing/locations/global/endpoints/openapi/chat/completions"
    assert got.model == "google/gemini-3.8-flash"
    assert desk.models.usage.cost_usd > 0


@pytest.mark.parametrize(
    ("cloud", "model", "header"),
    [("azure", "m", "api-key"), ("bedrock", CLAUDE["bedrock"], "x-api-key")],
)
def test_a_key_needs_no_library_and_is_masked(desk, provider, monkeypatch, cloud, model, header):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    desk.env = provider.env(cloud, model)
    provider.script(http_error(400, f"Bad dummy-{cloud}-key."))
    assert "dummy" not in desk.ask().reason
    assert provider.requests[0].headers[header] == f"dummy-{cloud}-key"


def test_an_azure_deployment_without_responses_is_asked_by_chat(desk, provider):
    desk.env = provider.env("azure")
    provider.script([http_error(400, "The requested operation is unsupported."), BUG])
    assert desk.titles() == ["Bug"]
    paths = [request.path for request in provider.requests]
    assert paths == ["/openai/v1/responses", "/openai/v1/chat/completions"]


@pytest.mark.parametrize(
    ("path", "audience"), [("", "cognitiveservices"), ("/api/projects/shop", "ai")]
)
def test_an_azure_token_is_for_the_kind_of_address(
    desk, provider, sign_in, token_service, path, audience
):
    sign_in("azure")
    desk.env["AZURE_OPENAI_ENDPOINT"] += path
    assert desk.titles() == ["Bug"]
    assert provider.requests[0].path == f"{path}/openai/v1/responses"
    asked = parse_qs(urlsplit(token_service.asked[0]).query)
    assert asked["resource"] == [f"https://{audience}.azure.com"]


def test_bedrocks_other_endpoint_is_signed_for_under_its_own_name(desk, sign_in):
    sign_in("bedrock")
    desk.env["BEDROCK_BASE_URL"] = "https://bedrock-mantle.eu-west-1.api.aws/anthropic"
    endpoint = desk.open().router.backend(Route("bedrock", "m"))
    unsent = SIGNERS["bedrock"](endpoint).post("anthropic", {})
    assert unsent.url == "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages"
    assert "/eu-west-1/bedrock-mantle/aws4_request" in unsent.headers["Authorization"]


def test_bedrock_is_where_botocore_has_it_in_every_partition(desk, sign_in, home, monkeypatch):
    from botocore.session import Session

    sign_in("bedrock", credentials=False)
    del desk.env["BEDROCK_BASE_URL"]
    config, aws = home.parent / "aws-config", Session()
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    for partition in aws.get_data("partitions")["partitions"]:
        region = next(name for name in partition["regions"] if not name.endswith("global"))
        keys = "aws_access_key_id=DUMMY\naws_secret_access_key=dummy"
        config.write_text(f"[default]\nregion={region}\n{keys}\n")
        for named in (region, ""):
            desk.env["AWS_REGION"] = named
            endpoint = desk.open().router.backend(Route("bedrock", "m"))
            unsent = SIGNERS["bedrock"](endpoint).post("anthropic", {})
            domain = partition["outputs"]["dnsSuffix"]
            assert urlsplit(unsent.url).hostname == f"bedrock-runtime.{region}.{domain}"


@pytest.mark.parametrize(
    "message",
    [
        "Authentication failed: Please make sure your API Key is valid.",
        "Invalid API Key format: Must start with pre-defined prefix",
        "Missing required parameters in the API Key",
    ],
)
def test_bedrock_refuses_a_bad_key_with_403(desk, provider, message):
    desk.env = provider.env("bedrock", CLAUDE["bedrock"])
    provider.script(http_error(403, message, type="permission_error"))
    assert "the key was refused" in desk.ask().reason and len(provider.requests) == 1


def test_bedrocks_daily_quota_is_not_waited_for(desk, provider):
    desk.env = provider.env("bedrock", CLAUDE["bedrock"])
    provider.script(http_error(429, "Too many tokens per day, please wait before trying again."))
    assert "today's quota" in desk.ask().reason and len(provider.requests) == 1


def test_a_cap_over_bedrocks_limit_is_lowered(desk, provider):
    desk.env = provider.env("bedrock", CLAUDE["bedrock"])
    refusal = "The maximum tokens you requested exceeds the model limit of 2048."
    provider.script(lambda got: http_error(400, refusal) if got.body["max_tokens"] > 2048 else BUG)
    assert desk.titles() == ["Bug"]
    assert [got.body["max_tokens"] for got in provider.requests[1:]] == [2048]


def test_azures_rate_limit_comes_in_a_stream_after_a_failure_that_names_none(desk, provider):
    desk.env = provider.env("azure")
    failed = {"type": "response.failed", "response": {"status": "failed", "error": None}}
    error = {"type": "too_many_requests", "code": "rate_limit_exceeded", "message": "Retry in 1ms"}
    provider.script([raw(events(failed, {"type": "error", "error": error})), BUG])
    assert desk.titles() == ["Bug"]


AZURE = "https://shop.openai.azure.com"


@pytest.mark.parametrize(
    ("cloud", "variable", "value", "address"),
    [
        ("bedrock", "AWS_REGION", "us-east-2", "https://bedrock-runtime.us-east-2.amazonaws.com"),
        ("vertex", "CLOUD_ML_REGION", "global", "https://aiplatform.googleapis.com/v1"),
        ("vertex", "CLOUD_ML_REGION", "eu", "https://aiplatform.eu.rep.googleapis.com/v1"),
        ("vertex", "CLOUD_ML_REGION", "us-east5", "https://us-east5-aiplatform.googleapis.com/v1"),
        *(
            ("azure", "AZURE_OPENAI_ENDPOINT", base + end, f"{base}/openai/v1")
            for base in (AZURE, "https://openai.example.com")
            for end in ("", "/", "/openai/v1/", "/openai/deployments/d/responses?api-version=1")
        ),
    ],
)
def test_addresses(desk, cloud, variable, value, address):
    desk.env = {variable: value}
    assert desk.open().router.backend(Route(cloud, "m")).url("") == address


def test_a_region_cannot_lead_to_another_host(desk):
    desk.env = {"AWS_REGION": "x.example.com/"}
    assert "not the name of a region" in desk.open().router.missing(Route("bedrock", "m"))


@pytest.mark.parametrize(
    ("cloud", "remedy"), [("bedrock", "aws sso login"), ("vertex", "gcloud"), ("azure", "az login")]
)
def test_missing_credentials_are_explained_by_a_review_and_by_doctor(
    desk, provider, sign_in, cloud, remedy
):
    sign_in(cloud, credentials=False)
    desk.env["AWS_REGION"] = "eu-west-1"
    assert remedy in desk.ask().reason
    health = desk.run(lambda models: check(models.router, Route(cloud, "m")))
    assert (health.ok, remedy in health.detail, provider.requests) == (False, True, [])


@pytest.mark.parametrize(
    ("cloud", "module", "package"),
    [
        ("bedrock", "botocore", "botocore"),
        ("vertex", "google.auth", "google-auth"),
        ("azure", "azure.identity", "azure-identity"),
    ],
)
def test_a_missing_library_is_known_before_any_call(
    desk, sign_in, monkeypatch, cloud, module, package
):
    sign_in(cloud)
    assert desk.open().router.missing(Route(cloud, "m")) is None
    monkeypatch.setitem(sys.modules, module, None)
    assert package in desk.open().router.missing(Route(cloud, "m")).partition("Run:")[2]


def test_a_missing_library_is_named(desk, sign_in, monkeypatch):
    sign_in("bedrock")
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    assert "botocore" in desk.ask().reason.partition("Run:")[2]


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_token_that_an_error_repeats_is_not_shown(desk, provider, sign_in, cloud):
    sign_in(cloud)
    provider.script(lambda request: http_error(400, f"Saw {tokens(provider)[-1]}."))
    assert "Saw [token]." in desk.ask().reason
