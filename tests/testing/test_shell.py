"""What works in the developer's shell works in the sandbox, and nothing private comes with it."""

import json
import os
import sys
from pathlib import Path

import pytest

from codejury.settings.schema.gate import Service
from codejury.testing import reruns
from codejury.testing.sandbox.bubblewrap import Bubblewrap

from support import require


@pytest.fixture
def check(judge):
    """The detail of a shell command's run, with the cause if it fails."""

    def run(command, project=None, **tests):
        project = {"check.sh": f"set -e\n{command}", **(project or {})}
        result = judge(project, {"new": command}, command=("sh", "-e", "./check.sh"), **tests)
        return result.suites[0].detail

    return run


PASSED = "passed, by its exit code"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_a_browser_that_a_test_tool_downloaded_is_there(check):
    program(Path(os.environ["HOME"], ".cache/ms-playwright/chromium-1/chrome"), "#!/bin/sh\n")
    assert check('"$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome"') == PASSED


def test_tools_on_the_path_run_wherever_they_are_installed(check, monkeypatch):
    home = Path(os.environ["HOME"])
    package = home / ".tools/lib/node_modules/pnpm"
    program(package / "bin/pnpm.sh", f"#!/bin/sh\ncat {package}/dist/answer\n")
    program(package / "dist/answer", "yes")
    program(home / "bin/mine", "#!/bin/sh\n")
    (home / "bin/notes.txt").write_text("private")
    (home / "bin/pnpm").symlink_to(package / "bin/pnpm.sh")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    command = f'test "$(pnpm)$CI$MODE" = yestruex; mine; test ! -e {home}/bin/notes.txt'
    assert check(command, env={"MODE": "x"}) == PASSED
    assert check(f"pnpm; test ! -e {home}/bin/mine", foreign=True) == PASSED


def test_generated_files_are_there_but_not_private_ones(check, repo):
    needed = {"pkg/_speedups.so": "", "pkg/schema_pb2.py": "", "dist/lib/index.js": ""}
    key = "TOKEN = 'ghp_" + "Zq81LmX4" * 4 + "w7Rk'\n"
    private = {"local_settings.py": "", "pkg/conf.py": key, "db.sqlite3": "", ".idea/a.json": ""}
    repo.write(needed | private)
    (repo.root / "pkg/link.py").symlink_to(repo.root / "db.sqlite3")
    ignored = {".gitignore": "\n".join([*needed, *private, "link.py"]), "pkg/a.py": ""}
    tests = [*(f"-e {path}" for path in needed), *(f"! -e {p}" for p in (*private, "pkg/link.py"))]
    assert check("\n".join(f"test {each}" for each in tests), ignored) == PASSED
    strangers = "test -e pkg/_speedups.so; test ! -e pkg/schema_pb2.py"
    assert check(strangers, ignored, foreign=True) == PASSED


def test_an_ignored_folder_for_data_is_there_and_empty(check, repo):
    repo.write({"data/customers/export.json": "{}"})
    assert check('test -d data; test -z "$(ls -A data)"', {".gitignore": "/data"}) == PASSED


def test_an_extension_that_was_not_built_from_the_change_is_no_signal(judge, repo):
    test = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): pass\n"
    repo.write({"fast.so": ""})
    os.utime(repo.root / "fast.so", (0, 0))
    project = {".gitignore": "*.so", "test_it.py": test, "fast.c": ""}
    [suite] = judge(project, {"fast.c": "\n"}, command=("python", "-S", "-m", "unittest")).suites
    assert (suite.signal, "not rebuilt from fast.c" in suite.detail) == ("no_signal", True)


def test_a_package_is_built_again_when_its_tests_use_its_output(judge, repo, monkeypatch):
    require("node")
    monkeypatch.setattr(reruns, "ROUNDS", 1)
    scripts = {"build": "mkdir -p dist && cp src/a.js dist", "test": "node --test a.test.js"}
    project = {
        ".gitignore": "dist",
        "package.json": json.dumps({"main": "dist/a.js", "scripts": scripts}),
        "a.test.js": 'require("assert").equal(require("./dist/a.js"), 2);',
        "src/a.js": "module.exports = 2;",
        "dist/a.js": "module.exports = 2;",
    }
    assert judge(project, {"src/a.js": "module.exports = 3;"}).signal == "red"


@pytest.mark.parametrize("overlays", [True, False])
def test_writes_to_node_modules_are_thrown_away(check, repo, monkeypatch, overlays):
    monkeypatch.setattr(Bubblewrap, "overlays", overlays)
    repo.write({"node_modules/tool/index.js": "kept"})
    writes = "echo x > node_modules/tool/index.js" if overlays else "mkdir node_modules/.cache"
    command = f"grep -q kept node_modules/tool/index.js; {writes}"
    assert check(command, {"package.json": "{}"}) == PASSED
    assert (repo.root / "node_modules/tool/index.js").read_text() == "kept"
    assert os.listdir(repo.root / "node_modules") == ["tool"]


def test_declared_services_start_inside(check):
    require("psql"), require("redis-server")
    own = Service(command=(sys.executable, "-S", "-m", "http.server", "8123"), port=8123)
    command = 'psql "$SHOP" -c "create table t ()"; psql "$DATABASE_URL" -c "select 1"\n'
    command += "redis-cli -u \"$REDIS_URL\" ping; bash -c ': </dev/tcp/127.0.0.1/8123'"
    env = {"SHOP": "postgresql://shop:dummy@localhost/orders"}
    assert check(command, services=("postgres", "redis", own), env=env) == PASSED


def test_a_service_that_does_not_start_is_named(check):
    detail = check("true", services=(Service(command=("no-such-server",), port=8123),))
    assert "the service no-such-server did not start" in detail


def test_go_is_the_toolchain_that_the_module_selects(check, monkeypatch, tmp_path):
    require("go")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    newer = tmp_path / "modules/golang.org/toolchain@v0.0.1-go1.99.0.linux-amd64"
    program(newer / "bin/go", "#!/bin/sh\necho newer\n")
    assert check('test "$(go)" = newer', {"go.mod": "module a\n\ngo 1.99\n"}) == PASSED
