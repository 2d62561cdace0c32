import os
import shutil
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from hypothesis import settings

from support import Repo

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

pytest.register_assert_rewrite("fakes")  # they import one another before pytest loads them
pytest_plugins = [f"fakes.{p.stem}" for p in sorted((Path(__file__).parent / "fakes").glob("*.py"))]

KEPT = ("CI", "SYSTEMROOT", "TMPDIR", "PYTEST_", "CODEJURY_TEST_")
TOOLS = ("git", "node", "npm", "go", "rg", "bwrap", "chromium", "redis-server", "actionlint")
TOOLS += ("golangci-lint", "semgrep")
PROJECT_PACKAGES = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
PROJECT_PACKAGES += ("pytest-xdist", "execnet", "pytest-cov", "coverage")


@pytest.fixture(scope="session")
def project_python(tmp_path_factory):
    """The programs of an environment for sample projects. In ours, pytest takes ten times as long
    to start, since it loads every plugin that is installed."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in map(distribution, PROJECT_PACKAGES):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            source = Path(package.locate_file(name))
            if source.suffix != ".pth":
                (shutil.copytree if source.is_dir() else shutil.copy)(source, site / name)
    pytest_program = folder / "bin/pytest"
    start = "import pytest\nraise SystemExit(pytest.console_main())\n"
    pytest_program.write_text(f"#!{folder}/bin/python\n{start}")
    pytest_program.chmod(0o755)
    return folder / "bin"


@pytest.fixture(scope="session")
def search_path(tmp_path_factory, project_python):
    """System programs and our own tools, but no agent CLI that the user has installed."""
    links = tmp_path_factory.mktemp("bin")
    for tool in TOOLS:
        if found := shutil.which(tool):
            (links / tool).symlink_to(found)
    folders = [project_python, Path(sys.executable).parent, links, "/usr/bin", "/bin"]
    return os.pathsep.join(map(str, folders))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, search_path):
    """A cleared environment and a scratch HOME. Returns CodeJury's own home folder."""
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", search_path)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home" / ".codejury"


@pytest.fixture
def our_python(home, monkeypatch):
    """For a sample project that needs what is installed beside the tests, such as mypy."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def repo(tmp_path, monkeypatch, home):
    """A repository with one commit on main, as the current folder."""
    repo = Repo(tmp_path / "project")
    repo.commit({"README.md": "A project.\n"}, "Start")
    monkeypatch.chdir(repo.root)
    return repo
