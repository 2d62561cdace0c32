"""The API and the pages, from one `codejury serve`. CPU and memory are the server's."""

import contextlib
import hmac
import json
import time
from typing import Any
from urllib.parse import urlsplit

import httpx2
from harness import Cost, git, median, watching

from tours.world import REQUEST, World

from fakes.forge import Item
from fakes.gitlab import GitLab
from fakes.tool_servers import GuardedServer

PASSWORD = SECRET = "a benchmark's own"
LISTS = """
    /healthz /metrics /api/openapi.json /login /account /costs /chat /board /inbox / /reviews
    /reviews/new /runs /settings /settings/routing /settings/jury /settings/all /settings/access
    /settings/steward /settings/mcp /steward /api/runs /api/costs /api/costs.csv /api/tickets
    /api/approvals /api/repositories /api/settings /api/jury /api/providers /api/routing
    /api/steward /api/steward/episodes /api/mcp/servers /api/me /api/me/tokens /api/users
    /reviews/marks /costs/payoff /settings/audit /api/marks /api/payoff /api/audit
"""


class Visitor:
    def __init__(self, world: World, client: httpx2.Client, server: int) -> None:
        self.world, self.client, self._server = world, client, server

    def send(self, name: str, *parts: object, refused: bool = False, **options: Any) -> Any:
        """Time `METHOD /path`, with `parts` in place of its {names}. Gives a reply's JSON."""
        method, template = name.partition(",")[0].split()
        given = iter(parts)
        path = "/".join(str(next(given)) if "{" in p else p for p in template.split("/"))
        replies = []

        def once() -> Cost:
            with watching(self._server) as cost:
                replies.append(self.client.request(method, path, **options))
            if replies[-1].is_error != refused:
                raise SystemExit(
                    f"{name} gave {replies[-1].status_code}: {replies[-1].text[-999:]}"
                )
            return cost()

        reads = method == "GET" and not path.endswith("/callback")
        self.world.costs.setdefault(name, median(once, 5 if reads else 1))
        is_json = replies[-1].headers.get("content-type") == "application/json"
        return replies[-1].json() if is_json else None

    def wait(self, job: str | None = None) -> None:
        """Time a named job, and the longest that it keeps the server from answering."""
        longest, deadline = 0.0, time.monotonic() + 120
        with watching(self._server) as cost, self.world.database() as db:
            while db.query("SELECT 1 FROM runs WHERE status IN ('queued', 'running') LIMIT 1"):
                longest = max(longest, self.client.get("/healthz").elapsed.total_seconds())
                assert time.monotonic() < deadline, "A job never ended."
                time.sleep(0.05)
            if failed := db.query("SELECT kind, title FROM runs WHERE status = 'failed'"):
                raise SystemExit(f"{failed} failed:\n{(self.world.home / 'log').read_text()}")
        if job:
            self.world.costs[f"job: {job}"] = cost()
            self.world.costs[f"longest stall during {job}"] = Cost(0, longest, cost().mib)


def everything(world: World) -> None:
    with (
        contextlib.closing(GuardedServer(world.home / "calls")) as tools,
        contextlib.closing(GitLab(world.home / "gitlab")) as gitlab,
    ):
        world.configure(mcp={"servers": [{"name": "ops", "url": tools.url}]})
        hooks = ("GITHUB_WEBHOOK", "GITLAB_WEBHOOK", "STEWARD_ALERT")
        world.env |= {f"{hook}_SECRET": SECRET for hook in hooks} | gitlab.env
        world.env["ADMIN_PASSWORD"] = PASSWORD
        with (
            world.running("serve", "--port=0", ready=r"is at (\S+)\n") as (server, url),
            httpx2.Client(base_url=url[1], timeout=120, verify=False) as client,
        ):
            site = Visitor(world, client, server)
            site.send("POST /api/login", json={"username": "admin", "password": PASSWORD})
            pull = world.publish()
            repository = _knowledge(site)
            _webhooks(site, pull, gitlab)
            _reviews(site, repository)
            _deliveries(site, repository)
            _steward(site)
            for path in LISTS.split():
                site.send(f"GET {path}")
            site.send("DELETE /api/repositories", params={"repository": repository})
            _settings(site)
            _accounts(site)


def _webhooks(site: Visitor, pull: Item, gitlab: GitLab) -> None:
    def signed(path: str, payload: object, **headers: str) -> None:
        body = json.dumps(payload).encode()
        headers["x-hub-signature-256"] = (
            f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}"
        )
        site.send(f"POST /api/webhooks/{path}", content=body, headers=headers)

    event, payload = site.world.host.push_event(pull)
    signed("github", payload, **{"x-github-event": event})
    site.wait("a pull request's review")
    gitlab.git("fetch", "-q", str(site.world.root), "+refs/heads/*:refs/heads/*")
    signed("gitlab", gitlab.push_event(gitlab.open_pull("change"))[1], **{"x-gitlab-token": SECRET})
    site.wait("a merge request's review")
    for host in ("gitea", "bitbucket", "bitbucket_dc", "azure_devops"):
        site.send(f"POST /api/webhooks/{host}, refused while it is off", refused=True)
    signed("alerts", {"title": "The shop is down"})


def _knowledge(site: Visitor) -> str:
    project, place = site.world.project, {"location": str(site.world.root), "branch": "main"}
    named = {"repository": site.send("POST /api/repositories", json=place)["id"]}
    site.wait("indexing")
    site.send("POST /api/knowledge/index", json=named)
    site.wait()
    site.send("GET /api/knowledge/query", params=named | {"q": project.queries["search"]})
    note = site.send("POST /api/knowledge/notes", json=named | {"text": "Mind the gap."})["id"]
    site.send("GET /api/knowledge/notes", params=named)
    site.send("DELETE /api/knowledge/notes", params=named | {"note": note})
    site.send("GET /knowledge", params=named | {"symbol": project.symbol})
    return named["repository"]


def _reviews(site: Visitor, repository: str) -> None:
    patch = git(site.world.root, "diff", "main")
    run = site.send("POST /api/reviews", json={"patch": patch, "repository": repository})["run"]
    site.send("POST /api/runs/{id}/cancel", run)
    site.wait()
    # These two come first, as a diff that holds a secret is deleted once it has been reviewed.
    site.send("GET /api/reviews/{id}/patch", run)
    site.send("POST /api/runs/{id}/cancel", site.send("POST /api/reviews/{id}/again", run)["run"])
    site.wait()
    site.send("POST /api/runs/{id}/resume", run)
    site.wait("a patch's review")
    finding = site.send("GET /api/reviews/{id}", run)["findings"][0]["id"]
    for path in ("/reviews/{id}", "/runs/{id}", "/api/runs/{id}", "/api/runs/{id}/events"):
        site.send(f"GET {path}", run)
    site.send("GET /api/reviews/{id}/diff", run)
    site.send("GET /api/reviews/{id}/export", run)
    site.send("GET /reviews/{id}/files/{index}", run, 0)
    site.send("GET /runs/{id}/live", run, params={"status": "running"})
    feedback = "/api/reviews/{id}/feedback/{finding}"
    site.send(f"PUT {feedback}", run, finding, json={"verdict": "wrong"})
    site.send(f"DELETE {feedback}", run, finding)
    site.send(f"PUT {feedback}", run, finding, json={"verdict": "right"})
    site.send("DELETE /api/marks/{finding}", finding, params={"repository": repository})
    site.send("GET /api/reviews/{id}/findings/{finding}/fix", run, finding)
    # These tours run no tests, so nothing is proved.
    about = "/api/reviews/{id}/findings/{finding}"
    site.send(f"GET {about}/proof, refused without one", run, finding, refused=True)
    site.send(f"POST {about}/repair, refused without a proof", run, finding, refused=True)


def _deliveries(site: Visitor, repository: str) -> None:
    run = site.send("POST /api/deliveries", json={"repository": repository, "text": REQUEST})["run"]
    site.wait("scoping")
    site.send("POST /api/deliveries/{id}/messages", run, json={"text": "Keep it short."})
    site.wait()
    key = site.send("GET /api/deliveries/{id}", run)["tickets"][0]["key"]
    site.send("PATCH /api/tickets/{key}", key, json={"title": "Add a short note"})
    site.send("POST /api/approvals/{id}", run, json={"decision": "approve"})
    site.send("POST /api/runs/{id}/cancel", run)
    site.wait()
    site.send("POST /api/deliveries/{id}/build", run)
    site.wait("building")
    site.send("GET /chat/{id}", run)
    site.send("GET /api/deliveries/{id}/patch", run)
    site.send("GET /chat/{id}/files/{index}", run, 0)
    site.send("POST /api/deliveries/{id}/ship", run)
    site.wait("shipping")


def _steward(site: Visitor) -> None:
    place = {"repository": str(site.world.root)}
    site.send("POST /api/steward/watch", json=place)
    item = site.send("POST /api/steward/items", json={"text": REQUEST})["id"]
    site.world.alter_item(item, state="question")
    site.send("POST /api/steward/items/{id}/answer", item, json={"text": "Yes."})
    site.send("POST /api/steward/items/{id}/decline", item)
    site.send("POST /api/steward/items/{id}/restore", item)
    site.send("POST /api/steward/items/{id}/retry", item)
    site.send("POST /api/steward/tick")
    site.world.alter_item(item, culprit=git(site.world.root, "rev-parse", "main").strip())
    site.send("POST /api/steward/items/{id}/revert", item)
    site.send("PUT /api/steward/pause", json={"paused": True})
    site.send("POST /api/steward/chat", json={"text": "How is it going?"})
    site.send("POST /api/steward/unwatch", json=place)
    consent = site.send("POST /api/mcp/servers/{name}/connect", "ops")["url"]
    back = urlsplit(site.client.get(consent).headers["location"])
    site.send(
        "GET /settings/mcp/{issuer_hash}/callback", back.path.split("/")[3], params=back.query
    )


def _settings(site: Visitor) -> None:
    site.send("DELETE /api/mcp/servers/{name}/connect", "ops")
    site.send("PATCH /api/settings", json={"review.maxCost": 2})
    site.send("DELETE /api/settings/{key}", "review.maxCost")
    site.send("PUT /api/jury", json={"mode": "single"})
    site.send("POST /api/providers/{name}/test", "custom")
    site.send("PUT /api/providers/{name}", "custom", json={"key": "dummy-key"})
    site.send("PUT /api/routing/{role}", "prover", json={"provider": "custom", "model": "other"})
    site.send("DELETE /api/routing/{role}", "prover")


def _accounts(site: Visitor) -> None:
    site.send("GET /login/oidc, refused with no provider", refused=True)
    site.send("GET /login/oidc/callback, refused with no provider", refused=True)
    site.send("POST /api/users", json={"username": "mia", "password": PASSWORD})
    site.send("PATCH /api/users/{name}", "mia", json={"role": "member"})
    site.send("DELETE /api/users/{name}", "mia")
    site.send("DELETE /api/me/tokens/{id}", site.send("POST /api/me/tokens", json={})["id"])
    site.send("PUT /api/me/github-token", json={"token": "dummy-host-token"})
    site.send("DELETE /api/me/github-token")
    site.send("POST /api/me/password", json={"current": PASSWORD, "new": f"{PASSWORD}, again"})
    site.send("POST /api/logout")
