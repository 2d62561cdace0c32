"""Amazon Bedrock's runtime endpoint: Messages for Claude, chat completions for other models."""

from typing import Any

from codejury.domain.providers import Format
from codejury.models.backends import PATHS, UNKNOWN_REGION, aws_domain
from codejury.models.clouds.base import Cloud
from codejury.models.exchange import Json, Post, Unusable


class Bedrock(Cloud):
    remedy = "Run `aws sso login`, or set AWS_PROFILE, access keys or AWS_BEARER_TOKEN_BEDROCK."

    def _sign_in(self) -> Any:
        from botocore.session import Session

        session = Session()
        region = self.endpoint.region or session.get_config_variable("region")
        if not region:
            raise Unusable("AWS_REGION is not set, and the AWS profile names no region")
        if (credentials := session.get_credentials()) is None:
            raise LookupError("no AWS credentials were found")
        return credentials, region

    def _post(self, format: Format, body: Json, credentials: Any) -> Post:
        api = "anthropic" if format == "anthropic" else "openai"
        url = self.endpoint.url(f"/{api}/v1{PATHS[format]}")
        headers = self.endpoint.headers_for(format)
        if credentials is None:
            return Post.of(url, headers, body)
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        keys, region = credentials
        post = Post.of(url.replace(UNKNOWN_REGION, aws_domain(region)), headers, body)
        signed = AWSRequest("POST", post.url, post.headers, post.content)
        service = "bedrock-mantle" if "bedrock-mantle." in self.endpoint.host else "bedrock"
        SigV4Auth(keys.get_frozen_credentials(), service, region).add_auth(signed)
        return Post(post.url, dict(signed.headers), post.content)
