import json
import shlex
import subprocess
import sys
from pathlib import Path

from codejury.settings.extras import install_command

from juries import break_cart, finding, found
from support import require, spawn

ROOT = Path(__file__).parents[2]


def test_a_missing_extra_is_installed_into_this_very_python():
    words = shlex.split(install_command("semantic"))
    assert sys.executable in words
    assert [word.partition(">")[0] for word in words if ">" in word] == ["fastembed", "numpy"]


def test_bash_completes_commands_options_and_choices():
    script = """
        eval "$(_CODEJURY_COMPLETE=bash_source codejury)"
        try() { COMPREPLY=(); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _codejury_completion codejury; echo "${COMPREPLY[*]}"; }
        try codejury res; try codejury review --sta; try codejury review --mode pa
    """
    done = subprocess.run([require("bash"), "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["resume restore", "--staged", "pair panel"], done.stderr


def test_a_pipe_with_a_legacy_code_page_gets_utf8(repo, provider):
    break_cart(repo)
    provider.script(found(finding(title="할인 → 추가")))
    env = provider.env() | {"PYTHONIOENCODING": "cp1252"}
    run = json.loads(spawn("review", "--no-prove", "--format=json", env=env).communicate()[0])[
        "run"
    ]
    assert "할인 → 추가" in spawn("runs", run, env=env).communicate()[0]


def test_the_workflows_are_valid():
    files = sorted(ROOT.glob(".github/workflows/*.yml"))
    done = subprocess.run([require("actionlint"), *files], capture_output=True, text=True)
    assert files and done.returncode == 0, done.stdout
