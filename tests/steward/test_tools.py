import sys

import pytest

from fakes import tool_servers
from fakes.crew import command
from fakes.loopback import Handler, Server
from fakes.provider import Reply

DONE = {"answer": "Done."}


def calls(*tools):
    return Reply(
        calls=tuple((f"ops__{t}", {} if t == "crash" else {"service": "db"}) for t in tools)
    )


@pytest.fixture
def ops(steward, staff, tmp_path, monkeypatch):
    """Configures the server, and gives a way to read what it was asked to do."""
    noted = tmp_path / "calls"
    noted.touch()
    monkeypatch.setenv("OPS_PASS", "open-sesame-1")

    def configure(**tools):
        server = {"name": "ops", "command": sys.executable, "tools": tools}
        server |= {
            "args": ["-P", tool_servers.__file__, str(noted)],
            "env": {"API_KEY": "${env:OPS_PASS}"},
        }
        off = {"name": "off", "command": "never-started", "enabled": False}
        steward.configure(mcp={"servers": [server, off]})
        return lambda: noted.read_text().splitlines()

    return configure


def test_a_classified_tool_runs_and_an_unclassified_one_asks(steward, staff, ops):
    done = ops(health="investigate")
    steward.allow()
    staff.script(orchestrator=[calls("health", "restart", "restart"), DONE])
    assert steward("chat", "Restart the database") == DONE
    seen = staff.requests[-1].text
    assert done() == ["health db"] and "the owner has been asked" in seen
    assert "db is up. Variables: " in seen and "open-sesame-1" not in seen
    assert "Variables: None" not in seen and ", None" in seen
    (approval,) = command("approve").json["approvals"]
    assert approval["payload"]["arguments"] == {"service": "db"}
    assert command("approve", approval["id"]).json["result"] == "db restarted"
    assert (steward.tick()["decision"], done()) == ("idle", ["health db", "restart db"])


def test_in_shadow_only_reading_tools_run(steward, staff, ops):
    done = ops(**{"health": "investigate", "*": "deploy"})
    steward.allow("shadow", deploy="allow")
    staff.script(orchestrator=[calls("health", "restart"), DONE])
    steward("chat", "Restart the database")
    assert done() == ["health db"] and command("approve").json["approvals"] == []


def test_a_denied_tool_is_not_run_and_a_dying_server_is_only_a_failed_lookup(steward, staff, ops):
    done = ops(restart="infra_mutate", health="misspelt", crash="investigate")
    steward.allow()
    staff.script(researcher=[calls("restart", "health"), calls("crash"), {"report": "It died."}])
    steward.add("Is the database well?", "p5")
    assert (steward.tick()["state"], done()) == ("done", [])
    assert "ops/crash" in steward.episodes("tooling")[0]["title"]


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({"command": "no-such-program"}, "The MCP server ops failed"),
        ({"command": "cat", "env": {"A": "${env:UNSET}"}}, "UNSET is not set"),
        ({"command": "sleep", "args": ["60"]}, "did not answer in time"),
    ],
)
def test_a_server_that_does_not_start_is_reported(steward, staff, server, said):
    steward.configure(mcp={"servers": [{"name": "ops"} | server], "timeout": 0.5})
    staff.script(orchestrator=DONE)
    assert said in command("steward", "chat", "Hello").stderr


class OtherApi(Handler):
    def do_POST(self):
        self.content()
        self.reply(200, b'{"a": 1}', {"Content-Type": "application/json"})


def test_an_address_that_is_no_mcp_server_is_reported_in_one_line(steward, staff, caplog):
    staff.script(orchestrator=DONE)
    with Server(OtherApi) as server:
        url = f"{server.url}/mcp"
        steward.configure(mcp={"servers": [{"name": "ops", "url": url}]})
        said = command("steward", "chat", "Hello").stderr
    assert "The MCP server ops failed" in said and "pydantic" not in said
    assert not any(record.exc_info for record in caplog.records)
