import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.delivery.edits import ProposedEdit, apply_edits
from codejury.delivery.excerpts import Wanted, excerpts
from codejury.delivery.matching import NoMatch, replace_once
from codejury.domain.masking import Masker
from codejury.workspace.trees import EditedTree, File

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def tree_of(files):
    encoded = {p: c if isinstance(c, bytes) else c.encode() for p, c in files.items()}
    return EditedTree(None, {path: File(content) for path, content in encoded.items()})


def edited(files, *edits):
    return asyncio.run(
        apply_edits([ProposedEdit(**edit) for edit in edits], tree_of(files), Masker())
    )


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n"),
        ("\ufeffa  = 1\nb\n", "a = 1", "a = 2", "\ufeffa = 2\nb\n"),
        ("if a:\r\n    b \r\n\r\n    c\r\n", "b\nc", "d\n  e", "if a:\r\n    d\r\n      e\r\n"),
        (
            "f {\n\tg()\n}\n",
            "    g()",
            "    if x {\n        g()\n    }",
            "f {\n\tif x {\n\t\tg()\n\t}\n}\n",
        ),
        ("if a:\n        b\n", "    b", "    b\n    c", "if a:\n        b\n        c\n"),
        ("a\n  b  c\nd\n", "b c", "", "a\nd\n"),
    ],
    ids=["crlf", "bom", "blank lines", "tabs", "shallow quote", "removal"],
)
def test_a_quote_matches_despite_whitespace_and_the_file_keeps_its_style(text, old, new, expected):
    assert replace_once(text, old, new) == expected


@pytest.mark.parametrize("old", ["x = 1", "x  =  1"])
def test_an_ambiguous_quote_is_refused_with_its_lines(old):
    with pytest.raises(NoMatch, match="lines 1, 3"):
        replace_once("x = 1\ny\n  x = 1\n", old, "x = 2")


def test_a_wrong_quote_is_answered_with_the_nearest_text():
    with pytest.raises(NoMatch, match="return total - discount"):
        replace_once("def price():\n    return total - discount\n", "return total + discont", "")


@given(st.integers(0, 9), st.integers(1, 4), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_an_edit_touches_only_the_lines_that_it_quotes(start, length, newline, dedent):
    lines = [f"    line {n};" for n in range(14)]
    old = "\n".join(line.strip() if dedent else line for line in lines[start : start + length])
    result = replace_once(newline.join(lines), old, "new" if dedent else "    new")
    assert result == newline.join([*lines[:start], "    new", *lines[start + length :]])


def test_one_answer_can_create_change_move_and_delete():
    result = edited(
        {"a.txt": "one\n", "b.txt": "two", "c.txt": "three\n"},
        {"path": "./new/d.txt", "content": "four\n"},
        {"path": "a.txt", "move_to": "e.txt"},
        {"path": "e.txt", "old": "one", "new": "1"},
        {"path": "b.txt", "append": "2\n"},
        {"path": "c.txt", "delete": True},
    )
    assert result.problems == []
    assert result.files == {
        "new/d.txt": b"four\n",
        "a.txt": None,
        "e.txt": b"1\n",
        "b.txt": b"two\n2\n",
        "c.txt": None,
    }


@pytest.mark.parametrize(
    "path",
    [
        "../out",
        "/etc/x",
        "a/../../out",
        ".git/hooks/x",
        "sub/.GIT/config",
        "C:\\x",
        ".env",
        "a.txt/x",
        "pkg",
        "",
    ],
)
def test_no_edit_lands_outside_the_projects_own_files(path):
    files = {"a.txt": "one\n", "pkg/b.txt": "two\n"}
    for edit in ({"path": path, "content": "x"}, {"path": "a.txt", "move_to": path}):
        result = edited(files, edit)
        assert (result.files, len(result.problems)) == ({}, 1)


def test_a_file_that_would_not_parse_is_left_whole_while_others_change():
    result = edited(
        {"a.py": "x = 1\ny = 2\n", "b.py": "z = 3\n"},
        {"path": "a.py", "old": "x = 1", "new": "x = 5"},
        {"path": "a.py", "old": "y = 2", "new": "y = (2"},
        {"path": "b.py", "old": "3", "new": "4"},
    )
    assert result.files == {"b.py": b"z = 4\n"}
    assert "does not parse" in result.problems[0]


def test_only_a_sure_syntax_error_drops_an_edit():
    newer = 'serde = {\n  version = "1",\n}\n'
    result = edited({"Cargo.toml": ""}, {"path": "Cargo.toml", "content": newer})
    assert (result.files, result.problems) == ({"Cargo.toml": newer.encode()}, [])
    guessed = "function f() { let x = = 1; }\n"
    assert not edited({"a.js": guessed}, {"path": "a.js", "old": "}", "new": ""}).files


def test_blank_fields_do_not_empty_a_file():
    result = edited({"a.txt": "one\n"}, {"path": "a.txt", "old": "", "new": "", "content": ""})
    assert (result.files, len(result.problems)) == ({}, 1)


def test_bytes_that_are_not_utf8_survive_an_edit():
    result = edited({"a.txt": b"caf\xe9\nold\n"}, {"path": "a.txt", "old": "old", "new": "new"})
    assert result.files == {"a.txt": b"caf\xe9\nnew\n"}


def test_a_masked_secret_is_restored_in_its_own_file_and_refused_in_any_other():
    line = f'TOKEN = "{SECRET}"'
    shown = Masker().mask(line)
    result = edited(
        {"a.py": line + "\n"},
        {"path": "a.py", "old": shown, "new": shown + ".strip()"},
        {"path": "b.py", "content": shown},
    )
    assert result.files == {"a.py": f"{line}.strip()\n".encode()}
    assert "masked secret" in result.problems[0]


def test_a_large_file_is_shown_as_its_imports_and_the_named_definition():
    methods = "".join(f"    def m{n}(self):\n        return {n}\n\n" for n in range(200))
    tree = tree_of({"big.py": f"import os\n\n\nclass Big:\n{methods}"})
    wanted = [Wanted("big.py", ["m77"])]
    text = asyncio.run(excerpts(tree, wanted, Masker(), 30_000, for_editing=True)).text
    assert all(
        part in text for part in ("import os", "class Big:", "def m77(self):\n        return 77")
    )
    assert "m78" not in text
