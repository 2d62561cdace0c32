import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.domain.errors import UserError
from codejury.settings.documents import read_document
from codejury.settings.editing import with_setting, with_variable
from codejury.settings.fields import resolve
from codejury.settings.variables import read_env_file


def edited(text, key, value, name="config.yaml"):
    return with_setting(text.encode(), name, *resolve(key), value).decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "jury:\n  toolCalls: 7\n"),
        ("# only a note", "# only a note\njury:\n  toolCalls: 7\n"),
        ("# é\njury:\n    tool_calls: 1   # why\n", "# é\njury:\n    tool_calls: 7   # why\n"),
        ("JURY_TOOL_CALLS: 1 # why", "JURY_TOOL_CALLS: 7 # why"),
        (
            "jury:\n   mode: pair # a\n\n# b\nhead:\n",
            "jury:\n   mode: pair # a\n   toolCalls: 7\n\n# b\nhead:\n",
        ),
        ("jury: {mode: pair} # a\n", "jury: {mode: pair, toolCalls: 7} # a\n"),
        ("jury: # a\n# b\n", "jury: {toolCalls: 7} # a\n# b\n"),
        ("\ufeffjury:\r\n  mode: pair\r\n", "\ufeffjury:\r\n  mode: pair\r\n  toolCalls: 7\r\n"),
        ("---\n# a\n", "---\n# a\njury:\n  toolCalls: 7\n"),
    ],
)
def test_setting_a_value_changes_nothing_else_in_the_file(before, after):
    assert edited(before, "jury.toolCalls", 7) == after


def test_replacing_a_list_keeps_the_comment_after_it():
    before = "tests:\n  command:\n    - a\n    - b\n\n# The jury\nlanguage: en\n"
    after = "tests:\n  command: [c]\n\n# The jury\nlanguage: en\n"
    assert edited(before, "tests.command", ["c"]) == after


def test_a_shared_value_is_not_changed_behind_the_users_back():
    with pytest.raises(UserError, match="aliases"):
        edited("head: &seat {model: a}\nmoderator: *seat\n", "head.model", "b")


@given(
    st.text() | st.sampled_from(["no", "null", "1.0", "a: b", "# c", "1e3", "-.5"]),
    st.sampled_from(["", "reviewContext: {}", "reviewContext:\n  notes: |\n    a\n\nlanguage: en"]),
)
def test_any_text_reads_back_as_it_was_set(value, before):
    after = edited(before, "reviewContext.notes", value)
    assert read_document(after.encode(), "config.yaml")["reviewContext"] == {"notes": value}


@given(st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" '\\\"#$")))
def test_any_secret_reads_back_as_it_was_set(value):
    after = with_variable(b"# note\n\nA_KEY=old\nB=1", ".env", "A_KEY", value)
    assert read_env_file(after, ".env") == {"A_KEY": value, "B": "1"}
    assert after.startswith(b"# note\n\n")
