"""The snapshot is what runs, with the project's environment and nothing else of the checkout."""

import asyncio
import base64
import hashlib
import http.server
import json
import os
import sys
import venv
import zipfile
from functools import partial
from pathlib import Path

import pytest

from codejury.domain.change import Repository
from codejury.domain.errors import UserError
from codejury.settings.schema import Settings, gate
from codejury.settings.schema.gate import SuiteSpec
from codejury.testing import reruns
from codejury.testing.compare import find_suites
from codejury.testing.environment import open_test_environment
from codejury.testing.installing import build_environment

from fakes.loopback import Server
from support import require

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
TEST = "import unittest, calc\nclass T(unittest.TestCase):\n  def test_it(self):\n    assert %s\n"
FINDER = """import sys, importlib.util as u
MAPPING: dict = {{'calc': '{0}'}}
class F:
    def find_spec(name, *_):
        if name in MAPPING:
            return u.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(F)
"""


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(reruns, "ROUNDS", 1)


@pytest.mark.parametrize(
    "place",
    [
        "{root}/.tox/py311",
        "{root}/.nox/tests-3-11",
        "{home}/.cache/pypoetry/virtualenvs/calc-{mark}-py3.11",
        "{home}/.local/share/hatch/env/virtual/calc/{mark}/hatch-test.py3.11",
        "{home}/.local/share/virtualenvs/calc-1a2b3c4d",
    ],
    ids=["tox", "nox", "poetry", "hatch", "pipenv"],
)
def test_the_environment_that_a_tool_made_is_found(judge, repo, place):
    digest = hashlib.sha256(bytes(repo.root.resolve())).digest()
    mark = base64.urlsafe_b64encode(digest).decode()[:8]
    folder = Path(place.format(root=repo.root, home=os.environ["HOME"], mark=mark))
    repo.commit({".gitignore": ".tox\n.nox\n", "tests/test_it.py": TEST % "calc.N == 2"})
    for each in (folder, repo.root / ".tox/lint"):
        venv.create(each, symlinks=True)
    (folder / SITE / "library.py").write_text("N = 2\n")
    (folder / ".project").write_text(str(repo.root) if "1a2b" in place else "")
    assert judge(None, {"calc.py": "from library import N\n"}).signal == "green"


@pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "waived"])
@pytest.mark.parametrize("style", ["path file", "import hook", "installed copy"])
def test_the_snapshot_is_imported_however_the_project_is_installed(judge, repo, style, confined):
    venv.create(repo.root / ".venv", symlinks=True)
    site, source = repo.root / ".venv" / SITE, "odd/place/calc"
    if style == "path file":
        (site / "calc.pth").write_text(f"{repo.root}/odd/place\n")
    elif style == "import hook":
        (site / "__editable___calc.py").write_text(FINDER.format(repo.root / source))
        (site / "calc.pth").write_text("import __editable___calc\n")
    else:
        (site / "calc.py").write_text("N = 2\n")
        source = "lib/calc"
    waiver = {} if confined else {"sandbox": "none", "unsandboxed": (str(repo.root),)}
    project = {f"{source}/__init__.py": "N = 2\n", "tests/test_it.py": TEST % "calc.N == 2"}
    assert judge(project, {f"{source}/__init__.py": "N = 3\n"}, **waiver).signal == "red"


def test_an_environment_under_the_home_folder_is_used_without_showing_the_rest(
    judge, repo, monkeypatch
):
    home = Path(os.environ["HOME"])
    venv.create(home / "envs/calc", symlinks=True)
    (home / "envs/calc" / SITE / "library.py").write_text("")
    hidden = [home / ".netrc", home / "envs/calc/pip.conf", repo.root / ".env"]
    for file in hidden:
        file.write_text("PASSWORD=dummy\n")
    monkeypatch.setenv("VIRTUAL_ENV", str(home / "envs/calc"))
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    paths = [*map(str, hidden), ".env", str(repo.root / "calc.py")]
    unseen = f"not any(map(calc.os.path.exists, {paths})) and 'dummy' not in str(calc.os.environ)"
    result = judge({"calc.py": "", "test_it.py": TEST % unseen}, {"calc.py": "import os, library"})
    assert (result.signal, result.suites[0].detail) == ("green", "1 passed")


def test_a_version_managers_shim_leads_to_its_interpreter(judge, monkeypatch):
    manager = Path(os.environ["HOME"], ".pyenv")
    venv.create(manager / "versions/3", symlinks=True)
    (manager / "versions/3" / SITE / "library.py").write_text("")
    for name, script in (
        ("shims/python", "exit 1"),
        ("bin/pyenv", "echo $PYENV_ROOT/versions/3/bin/$2"),
    ):
        (manager / name).parent.mkdir()
        (manager / name).write_text(f"#!/bin/sh\n{script}\n")
        (manager / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{manager}/shims:{os.environ['PATH']}")
    project = {"calc.py": "", "test_it.py": TEST % "calc.library"}
    assert judge(project, {"calc.py": "import library"}).signal == "green"


def test_a_link_in_the_projects_environment_shows_nothing_outside_it(judge, repo, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("dummy")
    venv.create(repo.root / ".venv", symlinks=True)
    (repo.root / ".venv/share").symlink_to(tmp_path / "private")
    unseen = f"not calc.os.path.exists('{repo.root}/.venv/share/key')"
    assert judge({"test_it.py": TEST % unseen}, {"calc.py": "import os"}).signal == "green"


def test_a_project_that_is_not_installed_still_finds_its_version(judge, repo):
    project = {
        ".gitignore": "_version.py\n",
        "pyproject.toml": '[project]\nname = "my-calc"\nversion = "1.2"\n',
        "test_it.py": TEST % "calc.version('my-calc') == calc.V",
    }
    source = "from importlib.metadata import version\nfrom ._version import V\n"
    change = {"calc/__init__.py": source, "calc/_version.py": "# generated\nV = '1.2'\n"}
    assert judge(project, change, command=("python", "-S", "-m", "unittest")).signal == "green"


def package(name, *dependencies, test="node --test"):
    needs = dict.fromkeys(dependencies, "*")
    return json.dumps({"name": name, "scripts": {"test": test}, "dependencies": needs})


MONOREPO = {
    "package.json": '{"workspaces": ["js/*"], "scripts": {"test": "npm test --workspaces"}}',
    "js/shared/package.json": '{"name": "@shop/shared"}',
    "js/shared/index.js": "exports.n = 2;\n",
    "js/web/package.json": package("web", "@shop/shared"),
    "js/web/web.test.js": 'require("node:test")("n", () => '
    'require("node:assert").equal(require("@shop/shared").n, 2));\n',
    "js/other/package.json": package("other", test="exit 1"),
    "js/other/index.js": "",
    "py/lib/pyproject.toml": '[project]\nname = "shop-lib"\n',
    "py/lib/src/calc.py": "N = 2\n",
    "py/api/requirements.txt": "",
    "py/api/tests/test_api.py": (TEST % "calc.N == 2").replace("unittest, ", "unittest\nimport "),
    "py/benchmarks/pytest.ini": "",
    "py/benchmarks/test_speed.py": "import calc\n",
    "examples/demo/pyproject.toml": "",
    "examples/demo/test_demo.py": "def test_it(): pass\n",
}


async def chosen(change, bench):
    _, affected = await find_suites(change, change.head, bench.tests)
    return [suite.name for suite in affected.suites], list(affected.untested)


@pytest.mark.parametrize(
    ("path", "suites", "untested"),
    [
        ("js/shared/index.js", ["js/web (node --test)"], ["js/shared"]),
        ("py/lib/src/calc.py", ["py/api (unittest)"], ["py/lib"]),
        ("js/other/data.csv", ["js/other (test command)"], []),
        ("examples/demo/demo.py", ["examples/demo (pytest)"], []),
        ("package-lock.json", ["js/other (test command)", "js/web (node --test)"], ["js/shared"]),
    ],
)
def test_changed_packages_and_their_dependents_are_chosen(judge, path, suites, untested):
    assert judge(MONOREPO, {path: "// new"}, using=chosen) == (suites, untested)


def test_configured_suites_replace_detection(judge):
    specs = (
        SuiteSpec(path="js/other", name="end to end", depends_on=("py/lib",)),
        SuiteSpec(path="js/web", command=("make", "check")),
    )
    found = judge(MONOREPO, {"py/lib/src/calc.py": ""}, using=chosen, suites=specs)
    assert found == (["end to end"], ["py/api"])
    with pytest.raises(UserError, match="outside the repository"):
        judge(using=chosen, suites=(SuiteSpec(path="../elsewhere"),))


def test_a_workspace_link_leads_into_the_snapshot(judge, repo):
    require("node")
    (repo.root / "node_modules/@shop").mkdir(parents=True)
    (repo.root / "node_modules/@shop/shared").symlink_to("../../js/shared")
    result = judge(MONOREPO, {"js/shared/index.js": "exports.n = 3;\n"})
    assert [(s.name, s.signal) for s in result.suites] == [
        ("js/web (node --test)", "red"),
        ("js/shared", "no_signal"),
    ]


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback, which has one library and an empty stand-in for pytest."""
    requests = []
    for name, module in (("library", "library"), ("pytest", "unused")):
        (tmp_path / "index" / name).mkdir(parents=True)
        with zipfile.ZipFile(tmp_path / f"index/{name}/{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{module}.py", "")
            about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
            wheel.writestr(f"{name}-1.dist-info/METADATA", about)
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with Server(partial(Handler, directory=tmp_path / "index")) as server:
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        yield requests


def test_an_environment_is_built_once_for_a_set_of_manifests(judge, index, tmp_path):
    async def build(change, bench):
        return await build_environment(bench, change.base, tmp_path / "envs")

    project = {"requirements.txt": "library\n", "calc.py": "", "test_it.py": TEST % "calc.library"}
    built = judge(project, using=build)
    index.clear()
    assert judge({"calc.py": "# edited"}, using=build) == built
    assert judge(change={"calc.py": "import library"}, environment=built).signal == "green"
    assert not index


def test_the_waiver_never_covers_somebody_elses_change(repo):
    settings = Settings(tests=gate.Tests(sandbox="none", unsandboxed=("example.com/a/b",)))
    opening = partial(
        open_test_environment, settings, os.environ, Repository("example.com/a/b", repo.root)
    )
    assert not asyncio.run(opening()).sandbox.confines
    assert asyncio.run(opening(foreign=True)) is None
