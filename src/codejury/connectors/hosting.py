"""From a URL, a number or a checkout's origin to a connected host."""

import contextlib
import re
import shutil
from collections.abc import AsyncIterator, Mapping
from urllib.parse import SplitResult, urlsplit

from codejury.connectors.host import Address, Host, Kind, Topic
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, ignore
from codejury.settings.schema.hosts import Hosts
from codejury.workspace.process import run

_KINDS: tuple[Kind, ...] = ("github", "gitlab")
_NAME = r"(?!\.+(?:/|$))[\w.-]+"
_PAGES: dict[Kind, str] = {
    "gitlab": rf"/((?:{_NAME}/)+{_NAME})/-/(merge_requests|issues|work_items)/(\d{{1,9}})(?:/.*)?",
    "github": rf"/({_NAME}/{_NAME})/(pulls?|issues)/(\d{{1,9}})(?:/.*)?",
}
_API_VARIABLES = {"github": "GITHUB_API_URL", "gitlab": "GITLAB_API_URL"}
_GH_NEEDS = ("PATH", "HOME", "USERPROFILE", "APPDATA", "SYSTEMROOT", "GH_CONFIG_DIR")


def locate_url(url: str, settings: Hosts) -> Address | None:
    """The pull request or issue that a URL shows; None when the text is no such URL."""
    parts = _split(url.strip())
    if parts.scheme not in ("http", "https") or len(url.split()) != 1:
        return None
    for kind, pattern in _PAGES.items():
        if match := re.fullmatch(pattern, _below_root(parts.path, kind, settings), re.ASCII):
            if not _serves(kind, parts.hostname, settings):
                raise UserError(
                    f"{parts.hostname} is not the configured server ({server(kind, settings)}), "
                    f"and tokens go nowhere else. Set {_API_VARIABLES[kind]} to its API."
                )
            project, section, number = match.groups()
            is_pull = section in ("pull", "pulls", "merge_requests")
            return Address(kind, project, Topic("pull" if is_pull else "issue", int(number)))
    return None


def locate_origin(origin: str | None, settings: Hosts) -> Address | None:
    """The project behind a remote's URL; None when no configured host is known to hold it."""
    scp_like = re.fullmatch(r"(?:[^/@]+@)?([^/:]{2,}):(?!//)/?(.+)", origin or "")
    parts = _split(f"ssh://{scp_like[1]}/{scp_like[2]}" if scp_like else origin or "")
    path = parts.path.rstrip("/").removesuffix(".git")
    own = [k for k in _KINDS if parts.hostname and _hostname(k, settings) == parts.hostname]
    if not own:
        for kind in _KINDS:
            if project := getattr(settings, kind).repository:
                return Address(kind, project)
    for kind in own or [k for k in _KINDS if _serves(k, parts.hostname, settings)]:
        names = _below_root(path, kind, settings).strip("/").split("/")
        if len(names) >= 2:
            return Address(kind, "/".join(names[-2:] if kind == "github" else names))
    return None


def locate_pull(reference: str, origin: str | None, settings: Hosts) -> Address:
    """A pull request, given as its URL or as its number in the project of `origin`."""
    if number := re.fullmatch(r"[#!]?([0-9]{1,9})", reference.strip()):
        if project := locate_origin(origin, settings):
            return Address(project.kind, project.project, Topic("pull", int(number[1])))
        raise UserError(
            f"Can't tell whose pull request {number[1]} is: this folder has no origin on a "
            "configured GitHub or GitLab. Give the pull request's URL."
        )
    address = locate_url(reference, settings)
    if address and address.topic and address.topic.kind == "pull":
        return address
    raise UserError(
        f"{reference!r} is not a pull request. Give its number, or a URL such as "
        "https://github.com/OWNER/NAME/pull/12."
    )


def server(kind: Kind, settings: Hosts) -> str:
    """The address of the host's pages and repositories, which follows from that of its API."""
    api_url: str = getattr(settings, kind).api_url.rstrip("/")
    if not _split(api_url).hostname:
        raise UserError(f"{_API_VARIABLES[kind]} is {api_url!r}. It must start with https://.")
    root = re.sub(r"/api/v[34]$", "", api_url)
    return root if root != api_url else root.replace("://api.", "://", 1)


@contextlib.asynccontextmanager
async def open_host(
    address: Address, settings: Hosts, env: Mapping[str, str], emit: Emit = ignore
) -> AsyncIterator[Host]:
    from codejury.connectors.github import GitHub
    from codejury.connectors.gitlab import GitLab
    from codejury.connectors.http import Api

    root = server(address.kind, settings)
    if address.kind == "gitlab":
        token = (settings.gitlab.token or "").strip()
        hint = "Check that it exists and that GITLAB_TOKEN is set, with the api scope."
        headers = {"PRIVATE-TOKEN": token} if token else {}
        api = Api("GitLab", settings.gitlab.api_url, headers, access_hint=hint, emit=emit)
        async with api:
            yield GitLab(address, api, root, token)
        return
    github = settings.github
    token = (github.token or await _gh_token(urlsplit(root).netloc, env)).strip()
    headers = {"Accept": "application/vnd.github+json"}
    async with Api(
        "GitHub",
        github.api_url,
        headers | ({"Authorization": f"Bearer {token}"} if token else {}),
        access_hint="Check that it exists and that the token (GITHUB_TOKEN, or `gh auth login`) "
        "has access: a private repository looks missing without it.",
        write_interval=github.write_interval,
        emit=emit,
    ) as api:
        yield GitHub(address, api, root, token, github)


async def _gh_token(hostname: str, env: Mapping[str, str]) -> str:
    if not (gh := shutil.which("gh", path=env.get("PATH", ""))):
        return ""
    # A keyring is reached through the desktop session's variables.
    needed = {k: v for k, v in env.items() if k in _GH_NEEDS or k.startswith(("XDG_", "DBUS_"))}
    done = await run([gh, "auth", "token", "--hostname", hostname], env=needed, timeout=15)
    return done.stdout.decode() if done.code == 0 else ""


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def _hostname(kind: Kind, settings: Hosts) -> str | None:
    return urlsplit(server(kind, settings)).hostname


def _serves(kind: Kind, hostname: str | None, settings: Hosts) -> bool:
    """An API on this machine is a tunnel or a proxy, which may stand for any server."""
    own = _hostname(kind, settings)
    return own in ("127.0.0.1", "localhost", "::1") or (hostname or "").removeprefix("www.") == own


def _below_root(path: str, kind: Kind, settings: Hosts) -> str:
    """A server may be installed under a path, which is no part of a project's name."""
    root = urlsplit(server(kind, settings)).path
    return path.removeprefix(root) if path.startswith(f"{root}/") else path
