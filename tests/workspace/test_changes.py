import asyncio
import subprocess
from pathlib import Path

import pytest

from codejury.domain.errors import UserError
from codejury.workspace.changes import Selection, open_change
from codejury.workspace.git import find_repository, normalise_origin
from codejury.workspace.trees import snapshot

from support import Repo

TEN = "".join(f"line {n}\n" for n in range(1, 11))


def opened(cwd=".", **selection):
    """The change, and the files of its base and head as they are exported."""

    async def contents(tree):
        async with snapshot(tree) as folder:
            files = (path for path in folder.rglob("*") if path.is_file())
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    async def read():
        async with open_change(Path(cwd), Selection(**selection)) as change:
            trees = [await contents(tree) for tree in (change.base, change.head) if tree]
            return change, *trees

    return asyncio.run(read())


def added(cwd=".", **selection):
    change = opened(cwd, **selection)[0]
    return {file.path: [line.text for line in file.added()] for file in change.files}


def patch_of(repo, files):
    repo.write(files)
    repo.git("add", "-A")
    done = subprocess.run(["git", "diff", "--cached"], cwd=repo.root, capture_output=True)
    repo.git("reset", "-q", "--hard")
    return done.stdout


@pytest.fixture
def topic(repo):
    """A branch with committed, staged, unstaged and untracked work, while main has moved on."""
    repo.git("switch", "-qc", "topic")
    repo.commit({"src/committed.py": "a\n", ".gitignore": "*.log\n"}, "Explain the work")
    repo.git("switch", "-q", "main")
    repo.commit({"upstream.py": "u\n"})
    repo.git("switch", "-q", "topic")
    repo.write({"src/staged.py": "b\n"})
    repo.git("add", "-A")
    repo.write({"src/staged.py": "b\nc\n", "new é.py": "d\n", "debug.log": "e\n"})
    return repo


EVERYTHING = {
    ".gitignore": ["*.log"],
    "new é.py": ["d"],
    "src/committed.py": ["a"],
    "src/staged.py": ["b", "c"],
}


def test_by_default_all_that_differs_from_the_merge_base_is_read_from_any_folder(topic):
    assert added() == added("src") == added(base="main") == EVERYTHING
    change = opened()[0]
    assert (change.branch, change.description) == ("topic", "Explain the work")


def test_the_checkout_and_its_git_folder_are_left_as_they_were(topic):
    def everything():
        return {path: path.read_bytes() for path in topic.root.rglob("*") if path.is_file()}

    before = everything()
    opened(), opened(staged=True), opened(patch=b"--- a/no\n+++ b/no\n@@ -1 +1 @@\n-a\n+b\n")
    assert everything() == before


def test_staged_changes_are_read_from_the_index(topic):
    change, _, head = opened(staged=True)
    assert ([file.path for file in change.files], head["src/staged.py"]) == (
        ["src/staged.py"],
        b"b\n",
    )


def test_git_settings_and_attributes_hide_nothing(topic, monkeypatch):
    for setting in (
        *(
            "diff.noprefix=true",
            "diff.mnemonicPrefix=true",
            "diff.relative=true",
            "color.ui=always",
        ),
        *("diff.external=false", "diff.hide.textconv=true", "diff.context=0", "core.autocrlf=true"),
        *("core.safecrlf=true", "core.splitIndex=true", "status.showUntrackedFiles=no"),
        *("diff.suppressBlankEmpty=true", "format.pretty=oneline", "core.quotePath=true"),
    ):
        topic.git("config", *setting.split("="))
    topic.write({".git/info/attributes": "*.py diff=hide\nstaged.py -diff\nnew* binary\n"})
    topic.write({"src/committed.py": "a\r\n"})
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_EXTERNAL_DIFF"):
        monkeypatch.setenv(name, "/nowhere")
    monkeypatch.setenv("LANGUAGE", "de")
    assert added("src") == EVERYTHING


def test_a_nul_in_a_comment_hides_no_code_but_an_image_is_binary(repo):
    repo.write({"a.js": "// a comment with a \0\nsteal()\n", "a.png": bytes(range(256))})
    assert [(f.binary, len(list(f.added()))) for f in opened()[0].files] == [(False, 2), (True, 0)]


def test_a_hook_reviews_the_index_that_git_is_about_to_commit(repo, monkeypatch):
    repo.write({"README.md": "Edited.\n"})
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/next-index")
    repo.git("add", "README.md")
    assert added(staged=True) == {"README.md": ["Edited."]}
    monkeypatch.delenv("GIT_INDEX_FILE")
    assert added(staged=True) == {}


def test_a_linked_worktree_is_the_same_repository_with_its_own_changes(topic, tmp_path):
    topic.git("worktree", "add", "-q", "-b", "other", str(tmp_path / "linked"), "main")
    (tmp_path / "linked/only.py").write_text("x\n")
    assert added(tmp_path / "linked") == {"only.py": ["x"]}
    assert opened(tmp_path / "linked")[0].repository.id == opened()[0].repository.id


def test_before_the_first_commit_every_file_is_new(tmp_path):
    fresh = Repo(tmp_path / "fresh")
    fresh.write({"a.py": "a\n"})
    Repo(fresh.root / "nested")
    assert added(fresh.root) == {"a.py": ["a"]}
    fresh.git("add", "a.py")
    assert added(fresh.root, staged=True) == {"a.py": ["a"]}


def test_a_nested_repository_with_no_commit_is_named_as_unread(repo):
    Repo(repo.root / "tools/new one").write({"a.py": "a\n"})
    change = opened()[0]
    assert not change.files
    assert change.notes[0].startswith("tools/new one/ is a repository of its own")


def test_root_commits_merges_and_ranges(repo):
    assert added(commit="HEAD") == {"README.md": ["A project."]}
    repo.git("switch", "-qc", "side")
    repo.commit({"one": "1\n"})
    repo.commit({"two": "2\n"})
    repo.git("switch", "-q", "main")
    repo.commit({"three": "3\n"})
    both = {"one": ["1"], "two": ["2"]}
    assert added(commit="main..side") == added(commit="...side") == both
    repo.git("merge", "-q", "side")
    assert added(commit="HEAD") == both
    assert "first parent" in opened(commit="HEAD")[0].notes[0]


def test_a_file_that_becomes_a_link_is_one_change(repo):
    repo.write({"README.md": None})
    (repo.root / "README.md").symlink_to("/etc/hostname")
    change, _, head = opened()
    assert [(f.path, f.status, f.new_mode) for f in change.files] == [
        ("README.md", "modified", "120000")
    ]
    assert head == {}


def test_a_shallow_clone_is_refused_rather_than_read_as_a_new_project(topic, tmp_path):
    topic.git("clone", "-q", "--depth=1", "--no-single-branch", topic.root.as_uri(), "../shallow")
    with pytest.raises(UserError, match="fetch --deepen"):
        opened(tmp_path / "shallow", commit="HEAD")
    with pytest.raises(UserError, match="fetch --unshallow"):
        opened(tmp_path / "shallow", base="origin/main")


def test_without_a_default_branch_commits_are_never_passed_off_as_no_changes(repo):
    repo.git("branch", "-m", "trunk")
    with pytest.raises(UserError, match="--base"):
        opened()
    repo.write({"a.py": "a\n"})
    assert "only uncommitted" in opened()[0].notes[0]


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        ({"base": "nope"}, "'nope' names no commit"),
        ({"commit": "--output=x"}, "names no commit"),
        ({"commit": "HEAD..HEAD~"}, "holds no commit"),
        ({"staged": True, "base": "main"}, "only one"),
        ({"paths": ("lib",)}, "matches none"),
        ({"patch": b""}, "empty"),
        ({"cwd": ".."}, "not in a git repository"),
    ],
)
def test_a_selection_that_names_nothing_is_refused(topic, selection, cause):
    with pytest.raises(UserError, match=cause):
        opened(**selection)


@pytest.mark.parametrize(
    ("cwd", "glob"),
    [
        (".", "src"),
        (".", "./src/"),
        (".", "src/**"),
        ("src", "."),
        ("src", "*.py"),
        ("src", "src/*"),
    ],
)
def test_path_narrows_a_change_and_the_report_is_told(topic, cwd, glob):
    change = opened(cwd, paths=(glob,))[0]
    assert [file.path for file in change.files] == ["src/committed.py", "src/staged.py"]
    assert change.narrowed
    assert "left out 2 of the 4" in change.notes[0]


EDITS = {"a.txt": TEN + "appended\n", "gone.txt": None, "dir/new.txt": "no newline"}


@pytest.mark.parametrize("state", ["unapplied", "committed", "on disk", "saved with CRLF"])
def test_a_patch_lies_between_the_same_trees_whether_or_not_it_is_applied(repo, state):
    repo.commit({"a.txt": TEN, "gone.txt": "bye\n"})
    patch = patch_of(repo, EDITS)
    if state in ("committed", "on disk"):
        (repo.commit if state == "committed" else repo.write)(EDITS)
    change, base, head = opened(patch=patch.replace(b"\n", b"\r\n") if "CRLF" in state else patch)
    readme = {"README.md": b"A project.\n"}
    assert base == readme | {"a.txt": TEN.encode(), "gone.txt": b"bye\n"}
    assert head == readme | {"a.txt": EDITS["a.txt"].encode(), "dir/new.txt": b"no newline"}
    assert change.notes == ()


@pytest.mark.parametrize("applied", [False, True])
def test_a_patch_is_renumbered_when_the_file_has_shifted(repo, applied):
    repo.commit({"a.txt": TEN})
    edited = TEN.replace("line 6", "six")
    patch = patch_of(repo, {"a.txt": edited})
    repo.commit({"a.txt": "top\ntop\n" + (edited if applied else TEN)})
    change, _, head = opened(patch=patch)
    assert [line.new for line in change.files[0].added()] == [8]
    assert head["a.txt"].decode() == "top\ntop\n" + edited


def test_a_patch_made_in_a_subfolder_applies_there(repo):
    repo.commit({"src/a.txt": "a\n"})
    patch = b"--- a.txt.orig\n+++ a.txt\n@@ -1 +1 @@\n-a\n+b\n"
    assert opened("src", patch=patch)[2]["src/a.txt"] == b"b\n"


@pytest.mark.parametrize("cwd", [".", ".."])
def test_a_patch_that_fits_nothing_is_read_from_its_own_text(repo, cwd):
    (change,) = opened(cwd, patch=b"--- a/README.md\n+++ b/README.md\n@@ -7 +7 @@\n-x\n+y\n")
    assert [line.new for line in change.files[0].added()] == [7]
    assert "its own text" in change.notes[0]


def test_a_patch_cannot_write_through_a_link(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo.root / "out").symlink_to(tmp_path / "outside")
    repo.commit()
    opened(patch=b"--- /dev/null\n+++ b/out/planted\n@@ -0,0 +1 @@\n+x\n")
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_repository_is_known_by_its_origin_however_that_is_written(repo):
    urls = [
        "git@Host.io:Org/app.git",
        "https://me:pw@host.io/org/app/",
        "ssh://git@host.io:22/org/app",
    ]
    assert {normalise_origin(url) for url in urls} == {"host.io/org/app"}
    assert asyncio.run(find_repository(repo.root)).id == repo.git("rev-parse", "HEAD")
    repo.git("remote", "add", "origin", urls[1])
    assert asyncio.run(find_repository(repo.root)).id == "host.io/org/app"
