import pytest

from codejury.domain.experiments import Experiment
from codejury.testing.experiments import run_experiment
from codejury.testing.experiments_tools import experiment_tools, find_means

from support import require


@pytest.fixture
def both_sides(judge):
    def run(base, change, files, command, **tests):
        async def using(opened, test_env):
            experiment = Experiment(files, tuple(command))
            assert {experiment}  # findings that hold one are hashed
            sides = (opened.base, opened.head)
            return [await run_experiment(test_env, tree, experiment) for tree in sides]

        return judge(base, change, using=using, **tests)

    return run


def test_a_script_runs_on_each_side_and_leaves_the_checkout_alone(both_sides, repo):
    check = "from shop import LIMIT\nopen('made', 'w')\nassert LIMIT == 1, f'got {LIMIT}'\n"
    base, change = both_sides(
        {"src/shop.py": "LIMIT = 1\n"},
        {"src/shop.py": "LIMIT = 2\n"},
        {"check.py": check},
        ["python", "check.py"],
    )
    assert base.passed and change.failed
    assert change.output.endswith("AssertionError: got 2")
    assert not (repo.root / "made").exists() and not (repo.root / "check.py").exists()


def test_certificates_are_in_the_copy_and_keys_are_not(both_sides):
    block = "-----BEGIN {0}-----\nQUJD\n-----END {0}-----\n".format
    public = block("CERTIFICATE")
    files = {"tls/ca.pem": public, "tls/both.pem": public + block("PRIVATE KEY"), "tls/x.pem": "x"}
    _, run = both_sides(None, files, {}, ["ls", "tls"])
    assert run.output == "ca.pem"


@pytest.mark.parametrize("command", [["no-such-tool", "x"], ["sh", "-c", "no-such-tool x"]])
def test_a_missing_program_is_named_and_is_no_failure(both_sides, command):
    _, run = both_sides(None, {"a.txt": "a"}, {}, command)
    assert (run.not_run, run.failed) == ("no-such-tool is not installed", False)


@pytest.mark.parametrize("path", ["../out.sh", "/tmp/out.sh", ".git/config", "README.md/x", "."])
def test_a_file_that_has_no_place_in_the_tree_is_refused(both_sides, path):
    _, run = both_sides(None, {"a.txt": "a"}, {path: "true"}, ["true"])
    assert run.not_run and not run.passed


def test_a_run_that_hangs_is_stopped_and_keeps_its_output(judge):
    hangs = ["python", "-S", "-c", "import time; print('so far'); time.sleep(60)"]

    async def using(opened, test_env):
        return await run_experiment(test_env, opened.head, Experiment({}, tuple(hangs)))

    run = judge(None, {"a.txt": "a"}, using=using, timeout=2)
    assert (run.summary, run.failed, run.output) == ("timed out", True, "so far")


def test_what_is_listed_can_be_called_from_a_script(judge, monkeypatch):
    require("redis-server")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # which may have `python3` and no `python`
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)

    async def using(opened, test_env):
        tools = await experiment_tools(test_env, opened.head, [])
        script = "python -S -c 'print(1)' && redis-cli -u $REDIS_URL ping"
        experiment = Experiment({}, ("sh", "-c", script), ("redis",))
        means = await find_means(test_env, opened.head, tools)
        return means, await run_experiment(test_env, opened.head, experiment)

    means, run = judge(None, {"a.txt": "a"}, using=using)
    assert ("python" in means.programs, "redis" in means.services) == (True, True)
    assert run.output == "1\nPONG"
