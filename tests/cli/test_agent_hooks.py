"""The skill and the stop hook of coding agents."""

import json
import subprocess
from pathlib import Path

import pytest

from codejury.review_tools.agent_setup import PLUGIN

from fakes.provider import hang, http_error
from juries import CART, CLEAN, break_cart, found
from support import codejury

OWN = {"hooks": [{"type": "command", "command": "say done"}]}


@pytest.fixture
def stop(repo, provider):
    def run(*flags, env=None, **event):
        given = json.dumps(event if "workspace_roots" in event else {"cwd": str(repo.root)} | event)
        env = provider.env() | (env or {})
        done = codejury("hook", "run", "stop", *flags, stdin=given, env=env)
        assert done.code == 0  # the agents take 2 for an order to go on
        return done.json

    return run


def test_the_agent_is_sent_back_until_the_change_is_accepted(repo, provider, stop):
    assert (stop(), provider.requests) == ({}, [])
    break_cart(repo)
    provider.script(found())
    answer = stop()
    assert answer["decision"] == "block"
    assert "The discount is added to the total" in answer["reason"]

    asked = len(provider.requests)
    assert list(stop(stop_hook_active=True)) == ["systemMessage"]
    assert (stop(), len(provider.requests)) == ({}, asked)

    repo.write({"cart.py": CART, "notes.py": "x = 1\n"})
    provider.script(CLEAN)
    assert "ACCEPT" in stop(stop_hook_active=True)["systemMessage"]


def test_a_change_that_no_model_read_is_tried_again(repo, provider, stop):
    break_cart(repo)
    provider.script(http_error(401))
    assert "NEEDS_HUMAN" in stop()["systemMessage"]
    provider.script(found())
    assert stop()["decision"] == "block"


def test_an_agent_that_never_mends_it_is_let_go(repo, stop):
    answers = []
    for round in range(4):
        repo.write({"a.py": f"<<<<<<< ours\nx = {round}\n=======\nx = 9\n>>>>>>> theirs\n"})
        answers.append(stop(stop_hook_active=round > 0))
    assert ["decision" in answer for answer in answers] == [True, True, True, False]
    assert "REJECT" in answers[-1]["systemMessage"]


def test_cursor_is_answered_in_its_own_form_and_not_after_an_abort(repo, provider, stop):
    break_cart(repo)
    provider.script(found())
    event = {"workspace_roots": [str(repo.root)], "loop_count": 0}
    assert stop(**event, status="aborted") == {}
    assert stop(**event, status="completed", env={"CODEJURY_SEAT": "1"}) == {}
    assert list(stop(**event, status="completed")) == ["followup_message"]


def test_a_review_that_cannot_be_made_is_told_and_holds_nobody(repo, provider, stop, tmp_path):
    break_cart(repo)
    assert stop(cwd=str(tmp_path)) == {}
    assert "could not review" in stop(env={"REVIEW_PROVIDER": "nobody"})["systemMessage"]
    assert "did not understand" in stop(cwd=3)["systemMessage"]
    provider.script(hang())
    assert "NEEDS_HUMAN" in stop("--budget", "0.1")["systemMessage"]


@pytest.mark.parametrize(
    ("agent", "settings", "skills", "before"),
    [
        ("claude", ".claude/settings.json", ".claude", {"model": "x", "hooks": {"Stop": [OWN]}}),
        ("codex", ".codex/hooks.json", ".agents", {"hooks": {"Stop": [OWN]}}),
        (
            "cursor",
            ".cursor/hooks.json",
            ".cursor",
            {"version": 1, "hooks": {"stop": OWN["hooks"]}},
        ),
    ],
)
def test_it_installs_once_beside_the_users_own_and_uninstalls(
    home, agent, settings, skills, before
):
    path, skill = home.parent / settings, home.parent / skills / "skills/codejury/SKILL.md"
    path.parent.mkdir()
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(before).encode())
    for _ in range(2):
        assert codejury("hook", "install", agent).code == 0
    ((_, ours),) = json.loads(path.read_text())["hooks"].values()
    command = ours.get("hooks", [ours])[0]["command"]
    assert subprocess.run(command, shell=True, input=b"{}", capture_output=True).stdout == b"{}\n"
    assert skill.read_text().startswith("---\nname: codejury\n")
    assert codejury("hook", "uninstall", agent).code == 0
    assert (json.loads(path.read_text()), skill.exists()) == (before, False)


@pytest.mark.parametrize("content", ['{"hooks": ', '{"hooks": {"Stop": "x"}}', "[1]"])
def test_settings_that_cannot_be_read_are_left_alone(home, content):
    path = home.parent / ".claude" / "settings.json"
    path.parent.mkdir()
    path.write_text(content)
    done = codejury("hook", "install", "claude")
    assert (done.code, "settings.json" in done.stderr, path.read_text()) == (2, True, content)


@pytest.mark.parametrize("folder", [".claude-plugin", ".cursor-plugin"])
def test_each_marketplace_leads_to_the_plugin(folder):
    root = Path(__file__).parents[2]
    (listed,) = json.loads((root / folder / "marketplace.json").read_text())["plugins"]
    assert (root / listed["source"]).samefile(PLUGIN)
    assert json.loads((PLUGIN / folder / "plugin.json").read_text())["name"] == listed["name"]
