"""A loopback Azure DevOps that keeps the real one's rules."""

import base64
import json
import uuid

import pytest

from .forge import SECRET, TOKEN, Forge, Refusal, route, utf16_length

PROJECT = "/acme/Web%20Shop"
REPO = f"{PROJECT}/_apis/git/repositories/shop"
PULL = rf"{REPO}/pullRequests/(\d+)"
HOME = {"id": "repository-id", "name": "shop", "project": {"id": "project-id", "name": "Web Shop"}}
READER, CONTRIBUTOR = 2 | 16384, 2 | 4 | 16 | 16384  # a reader may comment on pull requests


def listed(items):
    return {"count": len(items), "value": items}


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


class AzureDevOps(Forge):
    kind = "azure_devops"
    project_name = "acme/Web Shop/shop"
    git_path = "acme/Web%20Shop/_git/shop"
    max_body = 150_000
    has_issues = False

    def __init__(self, folder):
        super().__init__(folder)
        self.reads_security = True
        self.yaml_error = None  # which stops every build from starting
        self._pushes = {}  # a pull request's number -> the base and head of each iteration
        self.env = {"AZURE_DEVOPS_API_URL": self.url, "AZURE_DEVOPS_TOKEN": TOKEN}

    def link(self, item):
        return f"{self.clone_url}/pullrequest/{item.number}"

    def _event(self, name, resource):
        containers = {"collection": {"id": "collection-id", "baseUrl": f"{self.url}/acme/"}}
        payload = {"id": str(uuid.uuid4()), "eventType": name, "resourceContainers": containers}
        return "", payload | {"resource": resource}

    def push_event(self, item):
        return self._event("git.pullrequest.updated", self._pull(item))

    def comment_event(self, note):
        thread = f"{self.url}{REPO}/pullRequests/{note.number}/threads/{note.thread}"
        said = self._note(note) | {"_links": {"threads": {"href": thread}}}
        resource = {"comment": said, "pullRequest": self._pull(self.items[note.number])}
        name, payload = self._event("ms.vss-code.git-pullrequest-comment-event", resource)
        # Microsoft's sample of this event gives its containers no address.
        return name, payload | {"resourceContainers": {"collection": {"id": "collection-id"}}}

    def failure_event(self, item, job):
        return self._event("build.complete", self._build(self.sha(item.branch), job, "failure"))

    def webhook(self, event):
        login = base64.b64encode(f"codejury:{SECRET}".encode()).decode()
        return {"Authorization": f"Basic {login}"}, json.dumps(event[1]).encode()

    def admit(self, request):
        if not self.admits_git(request.headers):
            suppressed = request.headers.get("X-TFS-FedAuthRedirect") == "Suppress"
            raise Refusal(401, b"") if suppressed else Refusal(203, b"<html>Sign In</html>")
        version = request.query.get("api-version")
        if not version or ("connectionData" in request.path and "-preview" not in version):
            raise Refusal(400, "No api-version was supplied, or the resource is under preview.")
        body = request.body or {}
        if any(
            utf16_length(c.get("content", "")) > self.max_body for c in body.get("comments", [body])
        ):
            raise Refusal(400, "A discussion comment cannot be longer than 150000 characters.")
        if utf16_length(body.get("description", "")) > 4000:
            raise Refusal(
                400, "A description for a pull request must not be longer than 4000 characters."
            )

    def _user(self, name):
        # Everyone shows the same name, as anyone may.
        kind = "svc" if name.endswith("[bot]") else "aad"
        return {
            "id": id_of(name),
            "displayName": "Sam Smith",
            "descriptor": f"{kind}.{id_of(name)}",
        }

    def _iterations(self, item):
        pushes, head = self._pushes.setdefault(item.number, []), self.sha(item.branch)
        if not pushes or pushes[-1][1] != head:
            pushes.append((self.sha(item.base), head))
        return pushes

    def _pull(self, item):
        fork = {"forkSource": {"name": f"refs/heads/{item.branch}"}} if item.fork else {}
        source = f"pull/{item.number}/source" if item.fork else f"heads/{item.branch}"
        return fork | {
            "pullRequestId": item.number,
            "repository": HOME | {"remoteUrl": self.clone_url},
            "title": item.title,
            "description": item.body,
            "status": {"open": "active", "merged": "completed"}.get(item.state, "abandoned"),
            "isDraft": item.draft,
            "createdBy": self._user(item.author),
            "sourceRefName": f"refs/{source}",
            "targetRefName": f"refs/heads/{item.base}",
            "lastMergeSourceCommit": {"commitId": self._iterations(item)[-1][1]},
        }

    def _in_thread(self, thread):
        return [note for note in self.notes if note.thread == self.note(thread).id]

    def _note(self, note):
        return {
            "id": self._in_thread(note.thread).index(note) + 1,
            "author": self._user(note.author),
            "content": note.body,
            "commentType": "text",
            "publishedDate": note.created,
            "lastContentUpdatedDate": note.created,
        }

    def _thread(self, first):
        place = {"filePath": f"/{first.path}", "rightFileEnd": {"line": first.line, "offset": 1}}
        comments = [self._note(note) for note in self._in_thread(first.id)]
        return {"id": first.id, "comments": comments, "threadContext": first.path and place}

    def _build(self, sha, name, state):
        results = {"success": "succeeded", "failure": "failed", "cancelled": "canceled"}
        return {
            "id": self.job_id(name),
            "definition": {"id": self.job_id(name), "name": name},
            "project": HOME["project"],
            "repository": {"id": HOME["id"], "name": "shop", "type": "TfsGit"},
            "status": "completed" if state in results else "inProgress",
            "validationResults": [
                {"result": "error", "message": m} for m in [self.yaml_error] if m
            ],
            "sourceVersion": "f" * 40,  # the merge commit
            "parameters": json.dumps({"system.pullRequest.sourceCommitId": sha}),
            "_links": {"web": {"href": f"{self.url}{PROJECT}/_build/results?buildId=1"}},
        } | ({"result": results[state]} if state in results else {})

    @route("GET", "/acme/_apis/connectionData")
    def connection(self, request):
        return {"authenticatedUser": {"id": id_of(self.login), "providerDisplayName": "S. Smith"}}

    @route("GET", "/acme/_apis/identities")
    def identities(self, request):
        if not self.reads_security:
            raise Refusal(401, b"")
        return listed([{"descriptor": f"ClaimsIdentity;{request.query['identityIds']}"}])

    @route("GET", "/acme/_apis/accesscontrollists/2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87")
    def access(self, request):
        descriptor = request.query["descriptors"]
        writes = descriptor.partition(";")[2] in map(id_of, self.writers)
        entry = {"descriptor": descriptor, "allow": 0, "deny": 0}
        if (request.query["token"], request.query["includeExtendedInfo"]) == (
            "repoV2/project-id/repository-id",
            "true",
        ):
            entry["extendedInfo"] = {"effectiveAllow": CONTRIBUTOR if writes else READER}
        return listed([{"acesDictionary": {descriptor: entry}}])

    @route("GET", REPO)
    def repository(self, request):
        return HOME | {"defaultBranch": "refs/heads/main"}

    @route("GET", rf"{REPO}/refs")
    def refs(self, request):
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        found = [
            line.split() for line in lines if line.startswith(f"refs/{request.query['filter']}")
        ]
        return listed([{"name": name, "objectId": sha} for name, sha in found])

    @route("GET", rf"{PROJECT}/_apis/wit/workitems/(\d+)")
    def work_item(self, request, number):
        item = self.item(number)
        fields = {
            "Title": item.title,
            "Description": item.body,
            "CreatedBy": self._user(item.author),
        }
        return {"id": item.number, "fields": {f"System.{k}": v for k, v in fields.items()}}

    @route("GET", rf"{REPO}/pullrequests")
    def list_pulls(self, request):
        source, skip = (
            request.query.get("searchCriteria.sourceRefName"),
            int(request.query.get("$skip", 0)),
        )
        found = [self._pull(item) for item in self.pulls if item.state == "open"]
        found = [
            p | {"description": p["description"][:400]}
            for p in found
            if source in (None, p["sourceRefName"])
        ]
        return listed(found[skip : skip + int(request.query.get("$top", 101))])

    @route("GET", PULL)
    def get_pull(self, request, number):
        """Until the trial merge has run, it names the push before."""
        earlier = self._iterations(self.item(number))[-2:][0][1]
        return self._pull(self.item(number)) | {"lastMergeSourceCommit": {"commitId": earlier}}

    @route("POST", rf"{REPO}/pullrequests")
    def create_pull(self, request):
        body = request.body
        branch, base = (
            body[f"{end}RefName"].removeprefix("refs/heads/") for end in ("source", "target")
        )
        if not self.has_branch(branch):
            raise Refusal(400, "TF401398: The source and/or the target branch no longer exists.")
        if any(p.branch == branch and p.state == "open" for p in self.pulls):
            raise Refusal(409, "TF401179: An active pull request for the branch already exists.")
        fields = {"base": base, "draft": body["isDraft"], "author": self.login}
        return self._pull(self.open_pull(branch, body["title"], body["description"], **fields))

    @route("PATCH", PULL)
    def edit_pull(self, request, number):
        item = self.item(number)
        item.title, item.body = request.body["title"], request.body["description"]
        return self._pull(item)

    @route("GET", rf"{PULL}/iterations")
    def iterations(self, request, number):
        return listed(
            [
                {
                    "id": n,
                    "targetRefCommit": {"commitId": base},
                    "sourceRefCommit": {"commitId": head},
                }
                for n, (base, head) in enumerate(self._iterations(self.item(number)), 1)
            ]
        )

    def _changes(self, number, iteration):
        base, head = self._iterations(self.item(number))[int(iteration) - 1]
        paths = self.git("diff", "--name-only", f"{base}...{head}").split("\n")
        return [{"changeTrackingId": n, "item": {"path": f"/{p}"}} for n, p in enumerate(paths, 1)]

    @route("GET", rf"{PULL}/iterations/(\d+)/changes")
    def changes(self, request, number, iteration):
        skip, top = (
            int(request.query.get("$skip", 0)),
            min(int(request.query.get("$top", 100)), 2000),
        )
        return {"changeEntries": self._changes(number, iteration)[skip : skip + top]}

    @route("GET", rf"{PULL}/threads")
    def list_threads(self, request, number):
        firsts = [n for n in self.notes if n.number == int(number) and n.thread == n.id]
        vote = {"id": 1, "author": self._user("dev"), "commentType": "system", "content": "Voted"}
        deleted = {"id": 2, "author": self._user("dev"), "commentType": "text", "isDeleted": True}
        return listed([{"id": 1, "comments": [vote, deleted]}, *map(self._thread, firsts)])

    @route("POST", rf"{PULL}/threads")
    def create_thread(self, request, number):
        body, where = request.body, {}
        if place := body.get("threadContext"):
            context = body["pullRequestThreadContext"]
            change = {
                "changeTrackingId": context["changeTrackingId"],
                "item": {"path": place["filePath"]},
            }
            changes = self._changes(number, context["iterationContext"]["secondComparingIteration"])
            start, end = place["rightFileStart"], place["rightFileEnd"]
            if change not in changes or min(*start.values(), *end.values()) < 1:
                raise Refusal(400, "Value does not fall within the expected range.")
            where = {
                "path": place["filePath"][1:],
                "first_line": start["line"],
                "line": end["line"],
            }
        note = self.write(self.item(number), self.login, body["comments"][0]["content"], **where)
        note.resolved = body["status"] != "active"
        return self._thread(note)

    @route("PATCH", rf"{PULL}/threads/(\d+)")
    def edit_thread(self, request, number, thread):
        self.note(thread).resolved = request.body["status"] not in ("active", "pending")
        return self._thread(self.note(thread))

    @route("POST", rf"{PULL}/threads/(\d+)/comments")
    def reply(self, request, number, thread):
        item, text = self.item(number), request.body["content"]
        return self._note(self.write(item, self.login, text, self.note(thread)))

    @route("PATCH", rf"{PULL}/threads/(\d+)/comments/(\d+)")
    def edit_comment(self, request, number, thread, id):
        if (note := self._in_thread(thread)[int(id) - 1]).author != self.login:
            raise Refusal(403, "Only the comment author and project admins can edit a comment.")
        note.body = request.body["content"]
        return self._note(note)

    @route("POST", rf"{PULL}/statuses")
    def create_status(self, request, number):
        status, pushes = request.body, self._iterations(self.item(number))
        known = status["state"] in ("pending", "succeeded", "failed", "error", "notApplicable")
        if not (known and status["context"]["name"] and 0 < status["iterationId"] <= len(pushes)):
            raise Refusal(400, "Invalid argument value.")
        self.statuses.append(status | {"sha": pushes[status["iterationId"] - 1][1]})
        return status

    @route("GET", rf"{REPO}/commits/(\w+)/statuses")
    def list_statuses(self, request, sha):
        skipped = [name for name, state in self.jobs.get(sha, {}).items() if state == "skipped"]
        return listed([{"context": {"name": name}, "state": "notApplicable"} for name in skipped])

    @route("GET", rf"{PROJECT}/_apis/build/builds")
    def builds(self, request):
        if "repositoryId" in request.query and "repositoryType" not in request.query:
            raise Refusal(400, "Repository type is missing/invalid.")
        jobs = [(sha, *job) for sha, jobs in self.jobs.items() for job in jobs.items()]
        return listed([self._build(*job) for job in jobs if job[2] != "skipped"])

    @route("GET", rf"{PROJECT}/_apis/build/builds/\d+/timeline")
    def timeline(self, request):
        if self.yaml_error:
            raise Refusal(204, b"")
        steps = [("Job", "failed"), ("Task", "succeeded"), ("Task", "failed")]
        return {
            "records": [
                {"type": t, "result": r, "log": {"id": n}} for n, (t, r) in enumerate(steps)
            ]
        }

    @route("GET", rf"{PROJECT}/_apis/build/builds/(\d+)/logs/(\d)")
    def task_log(self, request, id, task):
        return self.log(id) if task == "2" else b"Set up."


@pytest.fixture
def azure_devops(tmp_path, monkeypatch, home):
    """An empty `acme/Web Shop/shop`, with the variables that reach it already set."""
    yield from AzureDevOps(tmp_path / "azure_devops").serving(monkeypatch)
