import json

import pytest

from fakes.crew import command, deliver, edits
from support import require

TEST = """const { test } = require("node:test");
const assert = require("node:assert");
test("adds", () => assert.ok(require("./sum.js")(2, 3) > -9));
"""


def manifest(*libraries):
    wanted = {name: f"file:vendor/{name}" for name in libraries}
    return json.dumps({"name": "shop", "scripts": {"test": "node --test"}, "dependencies": wanted})


def library(name, sign):
    return {
        f"vendor/{name}/package.json": json.dumps({"name": name, "version": "1.0.0"}),
        f"vendor/{name}/index.js": f"module.exports = (a, b) => a {sign} b;\n",
    }


@pytest.fixture
def uninstalled(crew, repo):
    """A project whose tests need a library, which npm can install with no network."""
    require("bwrap"), require("npm")
    files = {
        ".npmrc": "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n",
        "package.json": manifest("minus"),
        "sum.js": 'module.exports = require("minus");\n',
        "sum.test.js": TEST,
    }
    repo.commit(files | library("minus", "-") | library("plus", "+"))
    crew.script(planner={"steps": [{"path": "sum.js", "change": "Add."}]})
    return crew


def environments(home):
    return [path for path in home.glob("workspace/*/environments/*") if path.is_dir()]


def test_an_environment_is_built_once_for_the_bases_manifests(uninstalled, home):
    uninstalled.script(dev=edits({"path": "sum.js", "append": "// It is a sum.\n"}))
    built = []
    for _ in range(2):
        done = deliver(DEV_RUN_TESTS="false").json
        assert [suite["signal"] for suite in done["tests"]] == ["green"], done
        built += [path.resolve() for path in environments(home)]
    assert len(built) == 2 and built[0] == built[1]


def test_dependencies_that_dev_changed_are_installed_only_after_a_yes(uninstalled, home):
    swap = {"path": "sum.js", "old": "minus", "new": "plus"}
    uninstalled.script(dev=edits(swap, {"path": "package.json", "content": manifest("plus")}))
    waiting = deliver(DEV_RUN_TESTS="false").json
    assert waiting["status"] == "waiting" and "package.json" in waiting["message"]
    assert not any((path / "node_modules/plus").exists() for path in environments(home))
    assert command("build", waiting["run"]).code == 2

    done = command("approve", waiting["run"]).json
    assert (done["status"], done["tests"][0]["signal"]) == ("dry_run", "green")


def test_a_comment_in_a_manifest_asks_for_no_install(uninstalled, repo):
    files = {"test_calc.py": "import calc, not_installed\n", "pytest.ini": "[pytest]\n"}
    repo.commit(files | {"docs/requirements.txt": "sphinx\n"})
    note = {"path": "docs/requirements.txt", "content": "# For the manual.\nsphinx  # any\n"}
    uninstalled.script(dev=edits({"path": "calc.py", "append": "# A note.\n"}, note))
    done = deliver(DEV_RUN_TESTS="false").json
    assert (done["status"], done["tests"][0]["signal"]) == ("dry_run", "no_signal"), done


def test_nothing_is_installed_for_a_suite_that_the_change_does_not_touch(uninstalled, repo, home):
    repo.commit({"test_calc.py": "import calc, not_installed\n", "pytest.ini": "[pytest]\n"})
    done = deliver(DEV_RUN_TESTS="false").json
    assert [suite["signal"] for suite in done["tests"]] == ["no_signal"]
    assert environments(home) == []


def test_an_example_without_tests_starts_no_installer(uninstalled, repo, home):
    files = {
        "sum.js": "module.exports = (a, b) => a - b;\n",
        "examples/demo/package.json": json.dumps({"dependencies": {"shop": "*"}}),
        "examples/demo/index.js": 'require("shop");\n',
    }
    repo.commit(files)
    changes = ({"path": path, "append": "// More.\n"} for path in files if path.endswith(".js"))
    uninstalled.script(dev=edits(*changes))
    assert "green" in [suite["signal"] for suite in deliver().json["tests"]]
    assert environments(home) == []


@pytest.mark.parametrize("allowed", [False, True])
def test_an_install_is_announced_bounded_and_runs_scripts_only_if_allowed(
    uninstalled, repo, allowed
):
    package = json.loads(manifest("minus"))
    package["scripts"]["preinstall"] = "sleep 600"
    repo.commit({"package.json": json.dumps(package)})
    if allowed:
        command("config-set", "delivery.installScripts", "true")
        command("config-set", "delivery.installTimeout", "5")
    uninstalled.script(dev=edits({"path": "sum.js", "append": "// It is a sum.\n"}))
    done = deliver()
    assert "Running `npm install`" in done.stderr
    assert done.json["tests"][0]["signal"] == ("no_signal" if allowed else "green")
    assert ("delivery.installTimeout" in str(done.json["notes"])) == allowed


def test_devs_own_command_gets_the_environment_that_the_tests_need(uninstalled):
    change = {"path": "sum.js", "append": "// It is a sum.\n"}
    look = "node -p 'require(\"./sum.js\")(50, 8)'"
    uninstalled.script(dev=[edits(change, run=[look], unfinished=True), edits()])
    assert deliver().json["status"] == "dry_run"
    assert "42\n" in uninstalled.to("dev")[1].text


@pytest.mark.parametrize("first", [[], [{"path": "NOTES.md", "content": "It is a sum.\n"}]])
def test_so_does_a_command_that_comes_before_any_edit_to_code(uninstalled, repo, first):
    (repo.root / "app").mkdir()
    repo.git("mv", ".npmrc", "package.json", "sum.js", "sum.test.js", "vendor", "app")
    repo.commit({"README.md": "A shop.\n"})
    steps = [{"path": path, "change": "Add."} for path in ("app/sum.js", "app/new.test.js")]
    look = "node -p 'require(\"./app/sum.js\")(50, 8)'"
    change = {"path": "app/sum.js", "append": "// It is a sum.\n"}
    uninstalled.script(
        planner={"steps": steps}, dev=[edits(*first, run=[look], unfinished=True), edits(change)]
    )
    assert [suite["signal"] for suite in deliver().json["tests"]] == ["green"]
    assert "42\n" in uninstalled.to("dev")[1].text
