"""A real MCP server: over stdio when this file is run, or on loopback behind OAuth."""

import base64
import hashlib
import os
import secrets
import socket
import sys
import threading
from pathlib import Path
from urllib.parse import urlencode


def build(calls_file, **options):
    from mcp.server import MCPServer

    server = MCPServer("ops", **options)

    def note(text):
        with Path(calls_file).open("a") as file:
            file.write(f"{text}\n")

    @server.tool()
    def health(service: str) -> str:
        """How a service is doing."""
        note(f"health {service}")
        return f"{service} is up. Variables: {os.getenv('API_KEY')}, {os.getenv('CUSTOM_API_KEY')}"

    @server.tool()
    def restart(service: str) -> str:
        """Restart a service."""
        note(f"restart {service}")
        return f"{service} restarted"

    @server.tool()
    def crash() -> str:
        """End the server."""
        os._exit(1)

    return server


class GuardedServer:
    """With an authorization server that registers any client and consents at once."""

    def __init__(self, calls_file):
        import uvicorn
        from mcp.server.auth.settings import AuthSettings

        self.tokens, self.scopes, self._challenges = set(), [], {}
        listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{self.origin}/mcp"
        auth = AuthSettings(
            issuer_url=self.origin, resource_server_url=self.url, validate_token_resource=True
        )
        server = build(calls_file, token_verifier=self, auth=auth)
        server.custom_route("/.well-known/oauth-authorization-server", ["GET"])(self._metadata)
        server.custom_route("/register", ["POST"])(self._register)
        server.custom_route("/authorize", ["GET"])(self._authorize)
        server.custom_route("/token", ["POST"])(self._token)
        config = uvicorn.Config(server.streamable_http_app(), log_config=None)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self):
        self._uvicorn.should_exit = True
        self._thread.join()

    def expire_access_tokens(self):
        self.tokens = {token for token in self.tokens if token.startswith("refresh")}

    async def verify_token(self, token):
        from mcp.server.auth.provider import AccessToken

        known = token in self.tokens and token.startswith("access")
        return (
            AccessToken(token=token, client_id="c", scopes=[], resource=self.url) if known else None
        )

    async def _metadata(self, request):
        paths = {"authorization": "authorize", "token": "token", "registration": "register"}
        return _json(
            {f"{name}_endpoint": f"{self.origin}/{path}" for name, path in paths.items()}
            | {"issuer": self.origin, "response_types_supported": ["code"]}
            | {"code_challenge_methods_supported": ["S256"]}
            | {"token_endpoint_auth_methods_supported": ["none"]}
        )

    async def _register(self, request):
        return _json(await request.json() | {"client_id": "c"}, 201)

    async def _authorize(self, request):
        from starlette.responses import RedirectResponse

        query, code = request.query_params, secrets.token_hex(8)
        self._challenges[code] = query["code_challenge"]
        self.scopes.append(query.get("scope"))
        answer = urlencode({"code": code, "state": query["state"]})
        return RedirectResponse(f"{query['redirect_uri']}?{answer}", 302)

    async def _token(self, request):
        form = await request.form()
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        coded = self._challenges.pop(form.get("code"), None) == proof
        if not (coded or form.get("refresh_token") in self.tokens):
            return _json({"error": "invalid_grant"}, 400)
        issued = {
            f"{kind}_token": f"{kind}-{secrets.token_hex(8)}" for kind in ("access", "refresh")
        }
        self.tokens.update(issued.values())
        return _json(issued | {"token_type": "Bearer", "expires_in": 3600})


def _json(content, status=200):
    from starlette.responses import JSONResponse

    return JSONResponse(content, status)


if __name__ == "__main__":
    build(sys.argv[1]).run()
