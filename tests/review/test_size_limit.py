import pytest

from juries import break_cart, configure, found, review
from support import codejury

BULK = "var filler = 1;\n" * 500
TOKEN = "ghp_" + "aB3dE9fG7hJ2kL5mN8pQ1rS4tU6vW0xYz123"


@pytest.fixture(autouse=True)
def small_limit(monkeypatch, repo):
    monkeypatch.setattr("codejury.workspace.diffing.MAX_PATCH_BYTES", 5000)
    break_cart(repo, {".reviewignore": "generated/\n", "dist/old.js": BULK.upper()})


def test_files_that_are_left_out_do_not_count_and_are_still_searched(repo, provider):
    repo.write({"dist/old.js": None, "generated/a.js": BULK, "dist/b.js": f"t = '{TOKEN}'\n"})
    provider.script(found())
    report = review(provider)
    assert {finding["path"] for finding in report["findings"]} == {"cart.py", "dist/b.js"}
    assert {file["path"]: (file["status"], file["reviewed"]) for file in report["files"]} == {
        "cart.py": ("modified", True),
        "dist/b.js": ("added", True),
        "dist/old.js": ("deleted", False),
        "generated/a.js": ("added", False),
    }


@pytest.mark.parametrize(
    ("path", "content"),
    [("src/a.js", BULK), ("dist/a.js", BULK), ("generated/a.js", f"{BULK}t = '{TOKEN}'\n")],
    ids=["source", "bundle-under-review", "secret"],
)
def test_a_file_that_has_to_be_read_counts(repo, home, path, content):
    configure(home, reviewContext={"bundledOutputs": True})
    repo.write({path: content})
    done = codejury("review", "--mode", "checks")
    assert done.code == 2 and "too large" in done.stderr
