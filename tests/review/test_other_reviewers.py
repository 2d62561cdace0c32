"""A repository that was set up for CodeRabbit, PR-Agent or Bugbot."""

import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.workspace import foreign_globs

from juries import review

FILES = ("src/api/users.py", "src/gen/client.py", "tools/run.py")
RABBIT = """\
reviews:
  profile: chill
  path_filters: ["!src/gen/**", "src/**"]
  path_instructions:
    - {path: "src/api/**/*.{py,ts}", instructions: Check the caller's role.}
    - {path: "docs/**", instructions: Check the spelling.}
"""
AGENT = """\
[ignore]
glob = ["*/gen/*"]
regex = ['tools/.*\\.py$']
[PR_REVIEWER]
extra_instructions = "Check the caller's role."
"""


def reviewed_under(repo, provider, files, edits=None):
    repo.commit(files)
    repo.write(dict.fromkeys(FILES, "x = 1\n") | (edits or {}))
    report = review(provider)
    return report, [file["path"] for file in report["files"] if file["reviewed"]]


@pytest.mark.parametrize(
    ("name", "text"), [(".coderabbit.yaml", RABBIT), (".pr_agent.toml", AGENT)]
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_filters_and_instructions_are_honoured(repo, provider, name, text, saved):
    report, read = reviewed_under(repo, provider, {name: saved(text)})
    assert read == ["src/api/users.py"]
    assert {file["skipped"] for file in report["files"]} == {None, f"left out by {name}"}
    assert "Check the caller's role." in provider.requests[0].text
    assert "spelling" not in provider.requests[0].text


def test_a_filter_may_name_all_folders_but_one(repo, provider):
    files = {".coderabbit.yaml": 'reviews: {path_filters: ["!src/!(api)/**"]}'}
    assert reviewed_under(repo, provider, files)[1] == ["src/api/users.py", "tools/run.py"]


def test_an_unfinished_instruction_leaves_the_rest_in_force(repo, provider):
    text = 'reviews: {path_filters: ["!src/**"], path_instructions: [{path: "tools/**"}]}'
    report, read = reviewed_under(repo, provider, {".coderabbit.yaml": text})
    assert read == ["tools/run.py"]
    assert "lacks `path` or `instructions`" in " ".join(report["notes"])


def test_a_change_cannot_filter_itself_out(repo, provider):
    edits = {".coderabbit.yaml": 'reviews: {path_filters: ["!**"]}\n'}
    report, read = reviewed_under(repo, provider, {".coderabbit.yaml": "language: en\n"}, edits)
    assert set(FILES) <= set(read)
    assert "The change edits .coderabbit.yaml" in " ".join(report["notes"])


@pytest.mark.parametrize(
    "files",
    [
        {".coderabbit.yaml": RABBIT, ".reviewignore": "# nothing\n"},
        {".coderabbit.yml": 'reviews: {path_filters: ["**/dist/**", "**/*.svg"]}'},
        {".coderabbit.yaml": ""},
    ],
    ids=["our own list wins", "it only lifts defaults", "empty"],
)
def test_where_no_filter_applies(repo, provider, files):
    assert reviewed_under(repo, provider, files)[1] == list(FILES)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".coderabbit.yaml", "reviews: ["),
        (".coderabbit.yaml", "reviews: {path_filters: 3}"),
        (".coderabbit.yaml", 'reviews: {path_filters: ["tools/**", "{src/!(gen),lib}/**"]}'),
        (".pr_agent.toml", "[ignore"),
        (".pr_agent.toml", "[ignore]\nregex = ['(?!src)']"),
    ],
)
def test_a_file_that_is_not_understood_is_named_and_leaves_nothing_out(repo, provider, name, text):
    report, read = reviewed_under(repo, provider, {name: text})
    assert read == list(FILES)
    assert f"{name} was not applied in full" in " ".join(report["notes"])


def test_bugbots_rules_speak_for_their_own_folder(repo, provider):
    folders = {"": "Everywhere.", "src/api/": "In the API.", "web/": "On the web."}
    reviewed_under(repo, provider, {f"{f}.cursor/BUGBOT.md": text for f, text in folders.items()})
    assert [text in provider.requests[0].text for text in folders.values()] == [True, True, False]


@pytest.mark.parametrize(
    ("glob", "matching", "other"),
    [
        ("*.md", "README.MD", "docs/a.md"),
        ("**/*.min.js", "a.min.js", "a-min.js"),
        ("dist/**", "dist/.a/b", "src/dist/b"),
        ("{src,lib/{a,b}}/*.[ch]", "lib/b/x.h", "lib/c/x.h"),
        ("**/*.@(png|jpg)", "a/b.jpg", "a/b.gif"),
        ("src/!(gen|vendor)/**", "src/general/a/b.py", "src/vendor/a/b.py"),
        ("**/!(*.test).{js,ts}", "a/b.ts", "a/b.test.ts"),
        ("**/*.!(js)", "a.json", "b/a.js"),
        ("!(docs)/**/!(_*)", "src/_a/b", "src/a/_b"),
        ("app/(shop)/**", "app/(shop)/page.tsx", "app/shop/page.tsx"),
    ],
)
def test_minimatch(glob, matching, other):
    applies = foreign_globs.minimatch(glob)
    assert (applies(matching), applies(other)) == (True, False)


@given(st.text("ab/.*?+(", max_size=5), st.text("ab/.+(", max_size=5))
def test_pr_agents_globs_match_as_pythons_do(glob, path):
    if not glob.startswith("**/"):
        assert foreign_globs.fnmatch(glob)(path) == fnmatch.fnmatchcase(path, glob)


def test_an_empty_reviewignore_also_takes_their_place(repo, provider):
    files = {".coderabbit.yaml": RABBIT, ".reviewignore": ""}
    assert reviewed_under(repo, provider, files)[1] == list(FILES)
