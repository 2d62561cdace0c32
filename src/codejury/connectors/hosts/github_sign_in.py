"""Where a token for GitHub comes from when none is set: a GitHub App, or the `gh` CLI."""

import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from codejury.connectors.hosts.replies import checks_replies, seconds
from codejury.connectors.http import Api
from codejury.domain.errors import UserError
from codejury.settings.schema.hosts import GitHubSettings
from codejury.workspace.process import run

_GH_NEEDS = ("PATH", "HOME", "USERPROFILE", "APPDATA", "SYSTEMROOT", "GH_CONFIG_DIR")
_RENEW_SECONDS = 600  # before a token's hour is over


class AppToken(Struct, frozen=True):
    token: str
    login: str
    expires: float


_tokens: dict[tuple[GitHubSettings, str], AppToken] = {}


@checks_replies
class GitHubApp:
    """Its tokens are for one repository each, however many it is installed on."""

    def __init__(self, settings: GitHubSettings, project: str) -> None:
        self._settings, self._project = settings, project

    async def token(self) -> AppToken:
        key = (self._settings, self._project.lower())
        if key not in _tokens or _tokens[key].expires < time.time() + _RENEW_SECONDS:
            _tokens[key] = await self._new_token()
        return _tokens[key]

    async def _new_token(self) -> AppToken:
        async with Api(
            "GitHub",
            self._settings.api_url,
            {"Accept": "application/vnd.github+json", "Authorization": f"Bearer {self._jwt()}"},
            access_hint=f"Check that the GitHub App is installed on {self._project}, that "
            "GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY are its own, and this machine's clock.",
        ) as api:
            installation, response = await api.get_response(f"/repos/{self._project}/installation")
            # A former name is redirected to the repository's id, and is good for no token.
            moved = re.search(r"/repositories/(\d+)/installation$", response.url.path)
            name = self._project.split("/")[1]
            only = {"repository_ids": [int(moved[1])]} if moved else {"repositories": [name]}
            path = f"/app/installations/{installation['id']}/access_tokens"
            made = await api.send("POST", path, only)
        login = f"{installation['app_slug']}[bot]"
        return AppToken(made["token"], login, seconds(made["expires_at"]))

    def _jwt(self) -> str:
        """GitHub allows ten minutes. It is dated back, in case our clock is ahead."""
        import jwt

        now, given = int(time.time()), (self._settings.app_private_key or "").strip()
        claims = {"iat": now - 60, "exp": now + 540, "iss": str(self._settings.app_id).strip()}
        try:
            pem = given if "-----" in given else Path(given).expanduser().read_text("utf-8-sig")
            return jwt.encode(claims, _in_lines(pem), "RS256")
        except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError):
            raise UserError(
                "GITHUB_APP_PRIVATE_KEY is not an RSA private key. Set it to the .pem file that "
                "GitHub made for the app: its path, or its text."
            ) from None


def _in_lines(pem: str) -> str:
    """A variable or a form's field may have spelt out the key's line ends, or lost them."""
    _, begin, body, end, _ = pem.replace("\\n", "\n").split("-----")
    return "\n".join([f"-----{begin}-----", "".join(body.split()), f"-----{end}-----"])


async def gh_token(hostname: str, env: Mapping[str, str]) -> str:
    if not (gh := shutil.which("gh", path=env.get("PATH", ""))):
        return ""
    # A keyring is reached through the desktop session's variables.
    needed = {k: v for k, v in env.items() if k in _GH_NEEDS or k.startswith(("XDG_", "DBUS_"))}
    done = await run([gh, "auth", "token", "--hostname", hostname], env=needed, timeout=15)
    return done.stdout.decode() if done.code == 0 else ""
