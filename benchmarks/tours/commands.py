"""The command line, and PR-Agent where it does the same job."""

import json

from harness import git, timed
from peers import PR_AGENT_REPLY, pr_agent_env

from tours.world import REQUEST, World

QUESTION = "What does this change do?"
REJECT = 1
PR_AGENT_DESCRIPTION = """
type: [Enhancement]
description: A release.
title: Update
pr_files:
- {filename: setup.cfg, changes_title: Update, changes_summary: A release., label: enhancement}
"""


def reviewing(world: World) -> None:
    world.run("review, no index", exits=REJECT)
    world.run("review, dry run", "--dry-run")
    world.run("review, checks only", "--mode=checks", "--exit-zero")
    world.run("kb index")
    report = world.json("review", exits=REJECT)
    opinions = [{"seat": seat, "findings": report["findings"]} for seat in "abcde"]
    world.run("merge", "-", "--exit-zero", stdin=json.dumps({"opinions": opinions}))
    world.run("fix", "--dry-run")
    world.run("feedback", report["findings"][0]["id"], "--right")
    world.run("runs, one review", report["run"])
    # These tours run no tests, so nothing is proved.
    world.run("reproduce, refused without a proof", report["findings"][0]["id"], exits=2)
    world.run("test, of a command that does nothing")
    world.run("scan, one file", world.project.path, "--exit-zero")
    world.run("describe")
    world.run("ask", QUESTION)
    world.run("trial", "--last=1", "--branch=change")
    world.run("hook install")
    head, base = git(world.root, "rev-parse", "HEAD", "main").split()
    pushed = f"refs/heads/change {head} refs/heads/change {base}\n"
    world.run("hook run", stdin=pushed, exits=REJECT)
    world.run("hook uninstall")


def pull_requests(world: World) -> None:
    pull = world.publish()
    name, payload = world.host.push_event(pull)
    (event := world.home / "event.json").write_text(json.dumps(payload))
    world.run("ci", exits=REJECT, GITHUB_EVENT_NAME=name, GITHUB_EVENT_PATH=str(event))
    link = world.host.link(world.host.open_pull("change"))
    world.run("review, posted on a pull request", "--pr", link, "--post", exits=REJECT)


def knowledge(world: World) -> None:
    world.run("kb index")
    world.run("kb index, nothing new")
    for verb, query in (world.project.queries | {"lookup": world.project.symbol}).items():
        world.run(f"kb {verb}", query)
    note = world.json("kb note", "Mind the gap.")
    world.run("kb notes")
    world.run("kb forget", note["id"])
    place = (f"--root={world.root}", "--id=project", "--ref=HEAD")
    world.run("kb reply", *place, "symbol", world.project.symbol)
    # Embedding is a downloaded model's work.
    world.run("kb embed, refused with embeddings off", exits=2)


def delivering(world: World) -> None:
    world.publish()
    run = world.json("scope", REQUEST)["run"]
    world.run("tickets")
    world.run("approve", run)
    world.run("build", run)
    world.run("revise", run, "Say it twice.")
    world.run("ship", run)
    world.run("deliver", f"{REQUEST} on Windows", "--yes")
    world.run("resume, nothing to do")
    world.run("deny", world.json("scope", f"{REQUEST} on macOS")["run"])
    world.run("cancel", world.json("scope", f"{REQUEST} on Linux")["run"])


def setting_up(world: World) -> None:
    world.run("--version")
    world.run("--help")
    world.run("init", "--yes")
    world.run("doctor")
    world.run("config")
    world.run("config-set", "review.maxCost", "2")
    world.run("config-edit", EDITOR="true")
    world.run("language", "ko")


def operating(world: World) -> None:
    backup = str(world.home / "backup")
    world.run("runs", "--all")
    world.run("costs")
    world.run("backup", backup)
    world.run("restore", backup, CODEJURY_HOME=str(world.home / "restored"))
    with world.database() as db:
        db.execute("UPDATE runs SET started = 0, finished = 1")
    world.run("prune", "--days=1")
    with world.running("worker", ready="worker started"):
        pass


def stewarding(world: World) -> None:
    world.run("steward watch", str(world.root))
    item = world.json("steward add", REQUEST, "--rung=p3")["id"]
    world.run("steward tick")
    world.alter_item(item, state="question")
    world.run("steward answer", item, "Yes.")
    world.run("steward decline", item)
    world.run("steward retry", item)
    world.run("steward chat", "How is it going?")
    for verb in ("status", "log", "digest", "pause", "resume"):
        world.run(f"steward {verb}")
    with world.running("steward run", "--format=json", ready='"decision"'):
        pass
    world.alter_item(item, state="question", culprit=git(world.root, "rev-parse", "main").strip())
    world.run("steward revert", item)
    world.run("steward unwatch", str(world.root))


def pr_agent(world: World) -> None:
    if not world.pr_agent:
        return
    env = pr_agent_env(world.home, world.model, world.pr_agent)
    replies = {"review": PR_AGENT_REPLY, "describe": PR_AGENT_DESCRIPTION, "ask": "A release."}
    for job, reply in replies.items():
        world.model.script(reply)
        world.model.requests.clear()
        argv = [str(world.pr_agent / "bin/pr-agent"), "--pr_url", "main", job]
        argv += [QUESTION] if job == "ask" else []
        world.costs[f"pr-agent {job}"] = timed(argv, world.root, env, exits=(0,))
        assert world.model.requests, f"PR-Agent's {job} asked no model"
        git(world.root, "clean", "-fq")
