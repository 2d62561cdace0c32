import codecs
import difflib
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.domain.errors import UserError
from codejury.workspace.edits import apply, undone
from codejury.workspace.patch import MAX_PATCH_BYTES, parse_patch, read_patch

HUNK = "@@ -1,3 +1,4 @@ def area():\n one\n \n-two\n+deux\n+trois\n"
PLAIN = f"diff --git a/m.py b/m.py\nindex 1111111..2222222 100644\n--- a/m.py\n+++ b/m.py\n{HUNK}"


def summary(patch):
    files = parse_patch(patch if isinstance(patch, bytes) else patch.encode())
    return [(f.status, f.old_path, f.path, [(a.new, a.text) for a in f.added()]) for f in files]


def output(repo, *args):
    return subprocess.run(["git", *args], cwd=repo.root, capture_output=True, check=True).stdout


def unified(old, new, context=3):
    lines = difflib.unified_diff(old, new, "a/f", "b/f", n=context)
    return "".join(lines).encode()


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.replace("\n \n", "\n\n"),
        PLAIN.rstrip("\n"),
        PLAIN + "\n\n",
        PLAIN.replace("m.py\n", "m.py  \n"),
        "".join(f"\x1b[1m{line}\x1b[m\n" for line in PLAIN.splitlines()),
        f"Please look:\n\n```diff\n{PLAIN}```\n\n+ thanks\n",
        f"From {'a' * 40} Mon\nSubject: [PATCH] x\n\n+ no code\n---\n{PLAIN}-- \n2.40.0\n",
        PLAIN.replace("a/", "i/").replace("b/", "w/"),
        PLAIN.replace("a/", "").replace("b/", ""),
        f"--- m.py.orig\t2025-01-01 10:00:00\n+++ m.py\t2025-01-01 11:00:00\n{HUNK}",
        f"diff -ru v1/m.py v2/m.py\n--- v1/m.py\n+++ v2/m.py\n{HUNK}",
        f"Index: m.py\n{'=' * 67}\n--- m.py\t(revision 4)\n+++ m.py\t(working copy)\n{HUNK}",
        f"diff -r 1a2b m.py\n--- a/m.py\tTue Mar 04\n+++ b/m.py\tTue Mar 04\n{HUNK}",
    ],
)
def test_a_patch_reads_the_same_however_it_was_made_or_saved(saved):
    assert summary(saved) == [("modified", None, "m.py", [(3, "deux"), (4, "trois")])]


@pytest.mark.parametrize("options", [[], ["--no-prefix"], ["-U0"], ["--binary"], ["--color"]])
def test_every_kind_of_file_change_that_git_writes_is_read(repo, options):
    long = "".join(f"line {n}\n" for n in range(20))
    repo.commit({"old.txt": long, "gone.txt": "bye\n", "run.sh": "go\n", "b/q.sql": "-- a\nx"})
    repo.write({"old.txt": None, "gone.txt": None, "né w.txt": long + "more\n", "empty b/x": ""})
    repo.write(
        {"b/q.sql": "++ b\n@@ -1 +1 @@\nx", "a and b.png": b"\0\1\2", 'q"\t.c': "\f\u2028\n"}
    )
    (repo.root / "run.sh").chmod(0o755)
    repo.commit()
    patch = output(repo, "show", *options)
    assert summary(patch) == [
        ("added", None, "a and b.png", []),
        ("modified", None, "b/q.sql", [(1, "++ b"), (2, "@@ -1 +1 @@")]),
        ("added", None, "empty b/x", []),
        ("deleted", None, "gone.txt", []),
        ("renamed", "old.txt", "né w.txt", [(21, "more")]),
        ("added", None, 'q"\t.c', [(1, "\f\u2028")]),
        ("modified", None, "run.sh", []),
    ]
    assert [file.path for file in parse_patch(patch) if file.binary] == ["a and b.png"]


@pytest.mark.parametrize("absent", ["/dev/null", "a/n\t1970-01-01 00:00:00", "a/n\t(nonexistent)"])
def test_other_tools_mark_added_and_deleted_files_in_their_own_ways(absent):
    assert summary(f"--- {absent}\n+++ b/n\n@@ -0,0 +1 @@\n+x\n")[0][:3] == ("added", None, "n")
    gone = f"--- a/n\n+++ {absent.replace('a/', 'b/')}\n@@ -1 +0,0 @@\n-x\n"
    assert summary(gone) == [("deleted", None, "n", [])]


@pytest.mark.parametrize("command", ["format-patch --stdout", "log -p", "log -p --reverse"])
def test_a_series_of_commits_reads_as_their_sum(repo, command):
    lines = [f"line {n}\n" for n in range(40)]
    start = repo.commit({"a.txt": "".join(lines)})
    lines[30:30] = ["late\n", "draft\n"]
    repo.commit({"a.txt": "".join(lines), "tmp.txt": "t\n"}, "First step")
    lines[2:2] = ["early\n"]
    repo.commit({"a.txt": None, "b.txt": "".join(lines), "tmp.txt": None})
    lines.remove("draft\n")
    repo.commit({"b.txt": "".join(lines)})
    patch = output(repo, *command.split(), f"{start}..")
    assert summary(patch) == [("renamed", "a.txt", "b.txt", [(3, "early"), (32, "late")])]
    assert "First step" in read_patch(patch).description


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("", "empty"),
        (" \r\n", "empty"),
        ("print('hello')\n", "not a diff"),
        (" m.py | 3 ++-\n 1 file changed, 2 insertions(+)\n", "--stat"),
        ("diff --cc m.py\n--- a/m.py\n+++ b/m.py\n@@@ -1 -1 +1 @@@\n++x\n", "combined"),
        ("--- a/m\n+++ b/m\n@@ -1 +1 @@\nx = [-1-]{+2+}\n", "word diff"),
        ("--- a/m\n+++ b/m\n@@ -1 +1 @@\n    x = [-1-]{+2+}\n", "word diff"),
        ("*** a/m\n--- b/m\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n", "context"),
        (PLAIN.replace("+trois\n", ""), "truncated"),
        (PLAIN.replace("+trois\n", "") + PLAIN.replace("m.py", "n.py"), "truncated"),
        (PLAIN.partition("---")[0], "truncated"),
        (PLAIN + "+smuggled\n", "more lines than its header"),
        (PLAIN + "@@ def later():\n+x\n", "line numbers"),
        (PLAIN + HUNK, "overlap"),
        (HUNK, "no file header"),
        (PLAIN + PLAIN, "several times"),
        (PLAIN + "Only in new: extra.py\n", "diff -ruN"),
        ("Content-Transfer-Encoding: quoted-printable\n\n" + PLAIN, "encoded mail"),
        (PLAIN.replace("m.py", "../../m.py"), "outside the project"),
        (PLAIN.replace("m.py", ".git/hooks/pre-commit"), "outside the project"),
        (PLAIN.replace("m.py", "m" * 300), "file name of over"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused_by_name(patch, cause):
    with pytest.raises(UserError, match=cause):
        parse_patch(patch.encode())


def test_an_oversized_patch_is_refused():
    with pytest.raises(UserError, match="limit is 32 MB"):
        parse_patch(bytes(MAX_PATCH_BYTES + 1))


def test_bytes_that_are_not_utf8_and_escapes_in_code_are_kept():
    patch = b"--- a/m\n+++ b/m\n@@ -0,0 +1,2 @@\n+cr\xe8me\r\n+\x1b[31mred\n"
    assert summary(patch)[0][3] == [(1, "cr\ufffdme"), (2, "\x1b[31mred")]
    assert apply(read_patch(patch).edits[0].blocks, b"")[0] == b"cr\xe8me\r\n\x1b[31mred\n"


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "-- d\n", "++ e\n"]), max_size=25)


@given(st.lists(TEXTS, min_size=2, max_size=4, unique_by=tuple), st.integers(0, 3))
def test_chained_patches_take_the_first_version_to_the_last_and_back(versions, context):
    patch = b"".join(unified(old, new, context) for old, new in pairwise(versions))
    first, last = ("".join(version).encode() for version in (versions[0], versions[-1]))
    (edit,) = read_patch(patch).edits
    assert apply(edit.blocks, first) == (last, edit.blocks)
    assert apply(undone(edit).blocks, last)[0] == first


@given(st.integers(0, len(PLAIN)), st.integers(0, 20), st.binary(max_size=6))
def test_a_damaged_patch_is_read_or_refused_but_never_crashes(at, cut, junk):
    try:
        files = parse_patch(PLAIN.encode()[:at] + junk + PLAIN.encode()[at + cut :])
    except UserError:
        return
    assert files
