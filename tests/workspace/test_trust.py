import asyncio
from pathlib import Path

import pytest
from msgspec.structs import replace

from codejury.workspace.changes import Selection, open_change
from codejury.workspace.trust import edited_policy_files, trusted_tree

from juries import break_cart, review


def trusted(*paths, trust_change=False, foreign=False, **selection):
    """What is read of these paths, what is listed, and which policy files the change edits."""

    async def read():
        async with open_change(Path.cwd(), Selection(**selection)) as change:
            tree = await trusted_tree(replace(change, foreign=foreign), trust_change=trust_change)
            return await tree.read(paths), set(await tree.blobs()), edited_policy_files(change)

    return asyncio.run(read())


def test_a_change_is_judged_by_the_rules_from_before_it_unless_it_is_trusted(repo):
    repo.commit({".reviewrules": "old"})
    repo.write({".reviewrules": "new", ".reviewignore": "*", "api/AGENTS.md": "x", "a.py": ""})
    repo.git("add", "-A")
    names = ".reviewrules", ".reviewignore"
    found, _, edited = trusted(*names)
    assert found == {".reviewrules": b"old"}
    assert edited == [".reviewignore", ".reviewrules", "api/AGENTS.md"]
    assert trusted(*names, trust_change=True)[0] == {".reviewrules": b"new", ".reviewignore": b"*"}


def test_untracked_rules_are_read_from_disk_except_for_someone_elses_change(repo):
    repo.write({".git/info/exclude": ".cursor\n", ".cursor/rules/a.mdc": "x", ".reviewrules": "y"})
    found, listed, _ = trusted(".reviewrules")
    assert (found, listed) == ({".reviewrules": b"y"}, {"README.md", ".cursor/rules/a.mdc"})
    assert trusted(".reviewrules", foreign=True)[:2] == ({}, {"README.md"})


def test_a_patch_cannot_bring_its_own_rules_by_being_applied(repo):
    repo.write({".reviewignore": "*\n"})
    patch = b"--- /dev/null\n+++ b/.reviewignore\n@@ -0,0 +1 @@\n+*\n"
    assert trusted(".reviewignore", patch=patch)[0] == {}


def test_nothing_secret_or_outside_the_project_is_read_from_disk(repo, tmp_path):
    (tmp_path / "private.md").write_text("x")
    (repo.root / "CLAUDE.md").symlink_to(tmp_path / "private.md")
    repo.write({".env": "A=1"})
    paths = "CLAUDE.md", "../private.md", str(tmp_path / "private.md"), ".env", ".git/config"
    assert trusted(*paths)[0] == {}


def test_outside_a_repository_the_rules_are_those_of_the_current_folder(tmp_path):
    (tmp_path / ".reviewrules").write_text("here")
    patch = b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n"
    assert trusted(".reviewrules", patch=patch)[0] == {".reviewrules": b"here"}


def test_a_link_is_followed_to_the_version_from_before_the_change(repo):
    repo.write({"shared/rules.yml": "old", "common/cursor/a.mdc": "x", ".cursor/mcp.json": "{}"})
    (repo.root / ".reviewrules").symlink_to("shared/rules.yml")
    (repo.root / ".cursor/rules").symlink_to("../common/cursor")
    repo.commit()
    (repo.root / "CLAUDE.md").symlink_to(repo.root / ".reviewrules")
    repo.write({"shared/rules.yml": "new"})
    found, listed, _ = trusted(".reviewrules", "CLAUDE.md")
    assert found == {".reviewrules": b"old", "CLAUDE.md": b"old"}
    assert ".cursor/rules/a.mdc" in listed
    assert trusted(".reviewrules", "CLAUDE.md", foreign=True)[0] == {".reviewrules": b"old"}


def test_a_link_that_the_change_adds_is_not_followed(repo):
    repo.commit({"everything.txt": "*"})
    (repo.root / ".reviewignore").symlink_to("everything.txt")
    repo.git("add", "-A")
    assert trusted(".reviewignore")[0] == {}


@pytest.mark.parametrize("target", ["../private.md", ".env", ".git/config", "CLAUDE.md"])
def test_a_link_that_cannot_be_followed_is_named_in_the_report(repo, provider, target):
    (repo.root / "CLAUDE.md").symlink_to(target)
    break_cart(repo, {"../private.md": "PRIVATE", ".env": "PRIVATE=1"})
    assert "The link CLAUDE.md was not followed" in review(provider)["notes"][0]
    assert not any("PRIVATE" in request.text for request in provider.requests)
