"""A loopback Jira Cloud with the real one's refusals, and a search that lags."""

import base64
import json

import pytest

from fakes.loopback import Handler, Server

LOGIN = "Basic " + base64.b64encode(b"pm@example.com:jira-dummy-token").decode()


class Jira(Server):
    def __init__(self):
        super().__init__(_Handler)
        self.issues = []
        self.searchable = True
        self.types = {"10004": "Sub-task", "10007": "Chore"}
        self.faults = []  # for each coming create: (status, whether it makes the issue anyway)
        self.on_create = lambda: None
        self.env = {
            "JIRA_BASE_URL": f"{self.url}/",
            "JIRA_EMAIL": "pm@example.com",
            "JIRA_API_TOKEN": "jira-dummy-token",
            "JIRA_PROJECT_KEY": "SHOP",
        }

    def answer(self, method, path, body):
        match method, path.removeprefix("/rest/api/3"):
            case "GET", "/issue/createmeta/SHOP/issuetypes":
                listed = [
                    {"id": id, "name": name, "subtask": name == "Sub-task"}
                    for id, name in self.types.items()
                ]
                return 200, {"issueTypes": listed}
            case "POST", "/issue":
                return self._create(body["fields"])
            case "POST", "/search/jql":
                return self._search(body)
            case _, "/search":
                return 410, {"errorMessages": ["The requested API has been removed."]}
        return 404, {"errorMessages": ["No project could be found."]}

    def _create(self, fields):
        errors = {}
        if len(fields["summary"]) > 255 or "\n" in fields["summary"]:
            errors["summary"] = "Summary must be one line of less than 255 characters."
        if not _is_document(fields["description"]):
            errors["description"] = "Operation value must be an Atlassian Document."
        if self.types.get(fields["issuetype"].get("id"), "Sub-task") == "Sub-task":
            errors["issuetype"] = "Specify a valid issue type."
        status, effective = self.faults.pop(0) if self.faults else (201, True)
        if status == 400:
            errors["customfield_10020"] = "Sprint is required."
        if errors:
            return 400, {"errorMessages": [], "errors": errors}
        if effective:
            self.issues.append(fields | {"key": f"SHOP-{len(self.issues) + 1}"})
            self.on_create()
        return status, {"key": self.issues[-1]["key"]} if status == 201 else {}

    def _search(self, body):
        if not body.get("jql"):
            return 400, {"errorMessages": ["Unbounded JQL queries are not allowed here."]}
        found = [i for i in self.issues if self.searchable and f'"{i["labels"][0]}"' in body["jql"]]
        return 200, {"issues": [{"key": i["key"]} if body.get("fields") else {} for i in found]}


def _is_document(node):
    if not isinstance(node, dict):
        return False
    if node["type"] == "text":
        return bool(node["text"])
    return bool(node["content"]) and all(map(_is_document, node["content"]))


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.content() or "null")
        status, reply = 401, {"errorMessages": ["Client must be authenticated."]}
        if self.headers.get("Authorization") == LOGIN:
            status, reply = self.server.answer(self.command, self.path, body)
        self.reply(status, json.dumps(reply).encode(), {"Retry-After": 0} if status == 429 else {})

    do_GET = do_POST


@pytest.fixture
def jira(monkeypatch, home):
    with Jira() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
