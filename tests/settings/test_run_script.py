"""`./run` on a real environment, whose pip only notes what it was asked to install."""

import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a checkout"
    for name in (
        "run",
        "scripts/bootstrap.py",
        "pyproject.toml",
        "requirements/dev.txt",
        "requirements/runtime.txt",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, root / name)
    venv.create(root / ".venv", symlinks=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    (packages / "pip").mkdir()
    (packages / "pip/__main__.py").write_text(
        "import os, sys; print('noise', sys.stdin.read())\n"
        "print(sys.argv[-1], file=open('asked', 'a'))\n"
        "sys.exit('no network' if os.path.exists('offline') else 0)"
    )
    return root


def run(checkout, *command, stdin=""):
    return subprocess.run([checkout / "run", *command], input=stdin, text=True, capture_output=True)


def test_the_command_keeps_its_folder_streams_and_exit_code(checkout, tmp_path):
    done = run(checkout, "sh", "-c", "pwd; cat; command -v python; exit 3", stdin="piped\n")
    assert (done.returncode, done.stdout) == (
        3,
        f"{tmp_path}\npiped\n{checkout}/.venv/bin/python\n",
    )


def test_it_installs_again_only_when_the_pins_change(checkout):
    assert ["installing" in run(checkout, "true").stderr for _ in range(2)] == [True, False]
    (checkout / "requirements/dev.txt").write_text("# changed")
    run(checkout, "true")
    assert (checkout / "asked").read_text().split() == ["requirements/dev.txt", "."] * 2


def test_a_failed_install_is_explained_and_runs_nothing(checkout):
    (checkout / "offline").touch()
    done = run(checkout, "echo", "ran")
    assert (done.returncode, done.stdout, "no network" in done.stderr) == (2, "", True)
