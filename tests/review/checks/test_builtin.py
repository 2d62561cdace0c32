"""The built-in checks, through `codejury review`."""

import difflib
import shutil
from pathlib import Path

import pytest

from fakes.credentials import TOKENS, noise, private_key
from support import codejury

EXAMPLES = Path(__file__).parents[3] / "examples"
KEY = TOKENS["github"]
OURS, DIVIDER, THEIRS = "<" * 7 + " HEAD\n", "=" * 7 + "\n", ">" * 7 + " topic\n"
CONFLICT = f"{OURS}a = 1\n{DIVIDER}a = 2\n{THEIRS}"


def review(*args, **options):
    return codejury("review", *args, "--mode=checks", "--no-prove", "--format=json", **options)


def found(result):
    return [(f["path"], f["line"], f["status"]) for f in result.json["findings"]]


def titles(result):
    return [finding["title"] for finding in result.json["findings"]]


@pytest.mark.parametrize(
    ("path", "content", "line"),
    [
        ("app.py", f'x = 1\nkey = "{KEY}"\n', 2),
        ("tests/test_app.py", f'key = "{KEY}"\n', 1),
        ("README.md", f"Use {KEY}\n", 1),
        ("dist/app.min.js", f'{"f();" * 5000}k="{KEY}"\n', 1),
        ("deploy/server.pem", private_key(), 1),
        ("app.py", f'import ssl\nKEY = """{private_key()}"""\n', 2),
        ("app.yaml", f"url: postgres://app:{noise(14)}@db.corp.io/app\n", 1),
        ("app.ini", f"aws_secret_access_key = {noise(40)}\n", 1),
        (".env", f"DEBUG=1\nDB_PASSWORD={noise(9).lower()}\n", 2),
    ],
)
def test_a_secret_blocks_and_is_never_printed(repo, path, content, line):
    repo.write({path: content})
    result = review()
    assert (result.code, found(result)) == (1, [(path, line, "blocking")])
    secrets = KEY, noise(14), noise(40), noise(9).lower(), private_key().split("\n")[1]
    assert not [secret for secret in secrets if secret in result.stdout + result.stderr]


def test_good_code_draws_no_finding(repo):
    repo.commit({"old.py": f'key = "{KEY}"\n', "broken.json": "{", "docs/a.rst": "Intro\n"})
    repo.write(
        {
            "old.py": "key = None\n",
            "broken.json": "{ ",
            "aws.py": 'ID = "AKIAIOSFODNN7EXAMPLE"\nTOKEN = "ghp_' + "x" * 36 + '"\n',
            "compose.yml": "url: postgres://postgres:postgres@db/app\npassword: ${DB_PASSWORD}\n",
            ".env.example": "OPENAI_API_KEY=sk-proj-your-key-goes-here-000000\n",
            ".env": "DEBUG=true\nDB_PASSWORD=changeme\n",
            "tests/test_login.py": 'def test_login():\n    assert login(password="Tr0ub4dor&3")\n',
            "tests/data/invalid.toml": "a = = 1\n",
            "docs/a.rst": f"Intro\n\nHeading\n{DIVIDER}\nSection\n{'>' * 7}\n",
            "docs/merging.md": f"A conflict looks so:\n\n```\n{CONFLICT}```\n",
            "merge.py": f'SAMPLE = """\n{CONFLICT}"""\n',
            "words.js": 'const hello = "\u2067\u05e9\u05dc\u05d5\u05dd\u2069";\n',
            "options.json": '{\n  // whatever reads this allows comments\n  "a": 1,\n}\n',
        }
    )
    result = review()
    assert (result.json["verdict"], found(result)) == ("ACCEPT", [])


def test_a_key_that_tests_use_is_pointed_out_but_does_not_block(repo):
    repo.write({"tests/certs/server.key": private_key()})
    assert found(review()) == [("tests/certs/server.key", 1, "advisory")]


@pytest.mark.parametrize("path", ["app.py", "notes.md", "yarn.lock"])
@pytest.mark.parametrize("left", [CONFLICT, CONFLICT.replace("\n", "\r\n"), THEIRS])
def test_a_conflict_is_reported_once(repo, path, left):
    repo.write({path: "x = 1\n" + left})
    assert found(review()) == [(path, 2, "blocking")]


def test_markers_that_may_be_an_example_do_not_block(repo):
    repo.write(
        {
            "guide.rst": "<<<<<<< opens a conflict\n",
            "guide.adoc": f"----\n{CONFLICT}----\n",
            "guide.html": f"<pre><code>\n{CONFLICT}</code></pre>\n",
            "demo.sh": f"cat <<'END'\n{CONFLICT}END\n",
            "prompt.txt": "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n",
            "after.sh": f"cat <<END\nHello\nEND\n{CONFLICT}cat <<END\nBye\nEND\n",
            "stashed.md": "Text\n>>>>>>> Stashed changes\n",
            "picked.md": "Text\n>>>>>>> 1a2b3c4 (Reword the guide)\n",
        }
    )
    blocking = {path for path, _, status in found(review()) if status == "blocking"}
    assert blocking == {"after.sh", "stashed.md", "picked.md"}


def test_newly_broken_syntax_blocks_at_its_line(repo):
    repo.commit({"a.py": "x = 1\ny = 2\n", "package.json": '{\n"a": 1\n}\n'})
    repo.write({"a.py": "x = 1\ny = (2\n", "package.json": '{\n"a": 1 // one\n}\n'})
    assert found(review()) == [("a.py", 2, "blocking"), ("package.json", 2, "blocking")]


def test_a_guess_is_only_a_warning(repo):
    repo.write(
        {
            "a.rb": "def f\n  if x\n    1\nend\n",
            "firebase.js": f'const config = {{ apiKey: "{TOKENS["google"]}" }};\n',
            "sealed.yaml": f"kind: SealedSecret\nencryptedData:\n  password: AgB{noise(300)}\n",
            "users.yaml": f'password: "$2b$12${noise(53)}"\n',
            ".env": "DB_PASSWORD=op://Shop/db/password\n",
            "pay.py": f'api_key = "{noise(32)}"\n',
        }
    )
    result = review()
    assert result.json["verdict"] == "ACCEPT"
    assert {"a.rb", "firebase.js", "pay.py"} <= {path for path, _, _ in found(result)}


@pytest.mark.parametrize(("configured", "code"), [(True, 0), (False, 1)])
def test_what_a_clean_filter_encrypts_is_no_syntax_error(repo, configured, code):
    if configured:
        repo.git("config", "filter.crypt.clean", "base64")
    content = '{"a": 1}\n' if configured else "eyJhIjogMX0K\n"
    repo.write({".gitattributes": "config.json filter=crypt\n", "config.json": content})
    assert review().code == code


def test_a_patch_by_itself_is_parsed_only_where_it_shows_a_whole_file():
    whole = "--- a.py\n+++ a.py\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = (2\n"
    part = "--- b.py\n+++ b.py\n@@ -9,2 +9,2 @@\n x = 1\n-y = 2\n+y = (2\n"
    assert found(review("-", stdin=whole + part)) == [("a.py", 2, "blocking")]


def test_code_that_a_patch_passes_off_as_binary_is_never_accepted():
    patch = "diff --git a/{0} b/{0}\nindex 1111111..2222222\nBinary files a/{0} and b/{0} differ\n"
    assert review("-", stdin=patch.format("app.py")).json["verdict"] == "NEEDS_HUMAN"
    assert review("-", stdin=patch.format("logo.png")).json["verdict"] == "ACCEPT"


def test_a_hidden_direction_control_is_reported_and_made_visible(repo):
    repo.write({"a.js": 'ok();\nif (role !== "user\u202e \u2066// admin\u2069 \u2066") grant();\n'})
    result = review()
    assert found(result) == [("a.js", 2, "blocking")]
    assert "<U+202E>" in result.json["findings"][0]["quote"]


ADDS = "def test_adds():\n    total = add(1, 2)\n    assert total == 3\n    assert total > 0\n"
SPLITS = "def test_splits():\n    with raises(ValueError):\n        split('', sep=None)\n"
SUITE = f"{ADDS}\n\n{SPLITS}"
JS = "it('adds', () => {\n  expect(add(1, 2)).toBe(3);\n});\n"
GO = "package a\n\nfunc TestAdd(t *testing.T) {\n\tif Add() != 3 {\n\t\tt.Fatal()\n\t}\n}\n"
RUST = "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}\n"


@pytest.mark.parametrize("standalone", [False, True])
@pytest.mark.parametrize(
    ("path", "old", "new", "title"),
    [
        ("test_a.py", SUITE, ADDS, "Test removed: test_splits"),
        ("test_a.py", SUITE, SUITE.replace("test_splits", "_splits"), "Test removed: test_splits"),
        ("test_a.py", SUITE, SUITE.replace("    assert total == 3\n", ""), "Assertions removed"),
        ("test_a.py", SUITE, SUITE.replace("assert total", "# assert total"), "Assertions removed"),
        ("test_a.py", SUITE, SUITE.replace("total == 3", "True"), "Assertions removed"),
        ("test_a.py", SUITE, "@pytest.mark.skip\n" + SUITE, "Test skipped"),
        ("a.test.js", JS, JS.replace("it(", "it.skip("), "Test skipped"),
        ("a.test.js", JS, JS.replace("expect(add(1, 2)).toBe(3)", "add()"), "Assertions removed"),
        ("a_test.go", GO, GO.replace("\tif", '\tt.Skip("flaky")\n\tif'), "Test skipped"),
        ("src/lib.rs", RUST, "\n", "Test removed: adds"),
    ],
)
def test_a_weakened_test_is_a_warning(repo, monkeypatch, standalone, path, old, new, title):
    repo.commit({path: old})
    if standalone:
        monkeypatch.chdir(repo.root.parent)
    patch = difflib.unified_diff(old.splitlines(True), new.splitlines(True), path, path)
    result = review("-", stdin="".join(patch))
    (finding,) = result.json["findings"]
    assert (result.code, finding["severity"]) == (0, "WARNING")
    assert finding["title"].startswith(title)


@pytest.mark.parametrize("files", [{"test_a.py": None}, {"test_a.py": None, "a.py.off": SUITE}])
def test_a_test_file_that_is_deleted_or_hidden_from_the_runner_is_one_warning(repo, files):
    repo.commit({"test_a.py": SUITE})
    repo.write(files)
    assert titles(review()) == ["2 tests removed"]


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": None, "tests/test_b.py": SUITE},
        {"test_a.py": ADDS, "test_b.py": SPLITS},
        {"test_a.py": SUITE.replace("test_adds", "test_sums").replace("1, 2", "2, 1")},
        {"test_a.py": SUITE.replace("== 3", "== 4")},
        {"test_a.py": "@pytest.mark.skipif(WINDOWS, reason='no fork')\n" + SUITE},
        {
            "test_a.py": SUITE.replace(
                "    total =", "    if SLOW:\n        pytest.skip()\n    total ="
            )
        },
    ],
)
def test_moving_renaming_updating_or_guarding_a_test_is_quiet(repo, files):
    repo.commit({"test_a.py": SUITE})
    repo.write(files)
    assert titles(review()) == []


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (f'key = "{KEY}"  # codejury: allow secret -- revoked long ago\n', "dismissed"),
        (f'# codejury: allow secret: revoked long ago\nkey = "{KEY}"\n', "dismissed"),
        (f'key = "{KEY}"  # codejury: allow secret\n', "blocking"),
        (f'key = "{KEY}"  # codejury: allow syntax -- another check\n', "blocking"),
        (f'x = 1  # codejury: allow secret -- another line\nkey = "{KEY}"\n', "blocking"),
    ],
)
def test_a_waiver_must_name_the_check_and_give_a_reason(repo, code, status):
    repo.write({"a.py": code})
    (finding,) = review().json["findings"]
    assert finding["status"] == status
    if status == "dismissed":
        assert "revoked long ago" in codejury("review", "--mode=checks", "--no-prove").stdout


def test_only_listed_files_are_left_out_and_they_are_still_searched_for_secrets(repo):
    repo.commit({".reviewignore": "\ufeffvendor/**\r\n# a comment\r\n!vendor/ours.py\r\n"})
    left_out = ["dist/a.js.map", "web/yarn.lock", "a.min.css", "vendor/b.py", ".env"]
    kept = ["src/security.py", "docs/conf.py", "requirements.txt", "dist.py", "vendor/ours.py"]
    repo.write(dict.fromkeys(left_out + kept, "x = 1\n") | {"vendor/b.py": f"({KEY}\n"})
    repo.write({"a.min.css": "a{top:0}"})
    result = review()
    assert {file["path"] for file in result.json["files"] if file["skipped"]} == set(left_out)
    assert found(result) == [("vendor/b.py", 1, "blocking")]


@pytest.mark.parametrize("name", [".reviewrules", ".reviewrules.yml", ".reviewrules.yaml"])
@pytest.mark.parametrize(("key", "text"), [("name", "description"), ("id", "message")])
def test_a_rule_with_a_pattern_is_checked_on_added_lines(repo, name, key, text):
    rule = f"{key}: no-eval, {text}: Parse it, pattern: 'eval\\(', severity: critical"
    repo.commit({name: f"rules:\n- {{{rule}, filePatterns: ['*.py']}}\n", "a.py": "eval(a)\n"})
    repo.write({"a.py": "eval(a)\neval(b)\neval(b)\n", "a.js": "eval(c)\n"})
    result = review()
    assert found(result) == [("a.py", 2, "blocking"), ("a.py", 3, "blocking")]
    first, second = result.json["findings"]
    assert (first["title"], first["reported_by"]) == ("no-eval: Parse it", ["rules"])
    assert first["id"] != second["id"]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("rules: [", ".reviewrules"),
        ("rule: []", "`rules`"),
        ("rules: [just text]", "rule 1 must be a mapping"),
        ("rules:\n- name: a\n  message: b\n  pattern: #TODO", "needs quotes"),
        ("rules: [{name: a}]", "needs a `description`"),
        ("rules: [{name: a, patern: b}]", "Did you mean pattern?"),
        ("rules: [{name: a, pattern: b, severity: high}]", "CRITICAL"),
        ("rules: [{name: a, pattern: '(?=b)'}]", "lookaround"),
        ("rules: [{name: a, pattern: b, filePatterns: ['!']}]", "is not valid"),
    ],
)
def test_a_mistake_in_the_rules_is_named(repo, rules, cause):
    repo.commit({".reviewrules": rules})
    repo.write({"a.py": "x = 1\n"})
    result = review()
    assert result.code == 2
    assert cause in result.stderr


def test_the_example_patch_shows_the_faults_that_its_page_lists(repo):
    shutil.copytree(EXAMPLES / "shop", repo.root / "examples/shop")
    repo.commit()
    result = review(EXAMPLES / "discounts.patch")
    assert result.json["verdict"] == "REJECT"
    names = sorted(Path(path).name for path, _, _ in found(result))
    assert names == ["payments.py", "receipt.py", "settings.json", "test_cart.py"]
