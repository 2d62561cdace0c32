"""No credential reaches the prover or the store through an experiment."""

import json

import pytest

from codejury.domain.masking import Masker
from codejury.review.proving.own_words import ProverMasker
from codejury.testing.printed import OutputMasker

from fakes.experiments import BROKEN, CALC, script
from fakes.prover import ruling
from fakes.provider import tool_call
from support import codejury


def test_an_experiment_cannot_show_the_prover_an_ignored_file(tried, project, provider):
    project.commit(
        {"calc.py": CALC, ".reviewignore": "private/\n", "private/a": "Our plan: buy.\n"}
    )
    project.write({"calc.py": BROKEN})
    tried(tool_call("experiment", command="grep -rn plan private; cat private/a"), ruling("uphold"))
    told = provider.prover_requests[1].text
    assert (told.count("[a line of an ignored file]"), "buy" in told) == (2, False)


def test_nor_a_credential_that_it_prints_without_its_name(tried, project, provider):
    project.commit({"calc.py": CALC, "conf.py": 'password = "kq7Zt4w!Rb"\ntoken = "identifier"\n'})
    project.write({"calc.py": BROKEN})
    shows = script("import conf\nprint('got', conf.password, 'as', conf.token)")
    tried(tool_call("experiment", **shows), ruling("uphold"))
    told = provider.prover_requests[1].text
    assert "got MASKED_SECRET_" in told and "as identifier" in told and "kq7Zt4w" not in told


def test_nor_a_secret_file_that_the_change_renames(tried, project, provider):
    project.commit({"calc.py": CALC, "prod.env": "DB=open sesame\n"})
    project.git("mv", "prod.env", "prod.cfg")
    project.write({"calc.py": BROKEN})
    tried(
        tool_call("kb", verb="read", query="prod.cfg"),
        tool_call("experiment", **script("print(open('prod.cfg').read())")),
        ruling("uphold"),
    )
    told = provider.prover_requests[2].text
    assert "[a line of an ignored file]" in told and "sesame" not in told


DSN = "postgres://app:Xk29fj3Lq0z@db.internal/shop"
WITH_DUMMY = script(
    f"import calc\nurl = '{DSN}'\nassert len(url) == {len(DSN)}\n"
    "assert calc.double(2) == 4, f'got 6 from {url}'\n"
)


@pytest.mark.parametrize(
    "answers",
    [
        [ruling("uphold", experiment=WITH_DUMMY)],
        [tool_call("experiment", **WITH_DUMMY), ruling("uphold", experiment=1)],
    ],
)
def test_a_made_up_password_is_run_shown_and_stored_as_written(tried, provider, answers):
    _, finding = tried(*answers)
    assert finding["proof"]["experiment"] == WITH_DUMMY
    assert (finding["proof"]["result"], DSN in finding["proof"]["summary"]) == ("proved", True)
    assert "MASKED" not in provider.prover_requests[-1].text
    assert codejury("reproduce", finding["id"]).code == 1


def test_a_real_one_is_masked_even_where_the_prover_writes_it(tried, project, provider):
    project.commit({"calc.py": CALC, "conf.py": f"URL = '{DSN}'\nPASSWORD = 'hunter2'\n"})
    project.write({"calc.py": BROKEN})
    report, _ = tried(
        tool_call("experiment", command="echo hunter2 | wc -c"),
        tool_call("kb", verb="read", query="conf.py"),
        ruling("uphold", experiment=WITH_DUMMY),
    )
    read = provider.prover_requests[2].body["messages"][-1]["content"]
    assert read.count("MASKED_SECRET_") == 2
    assert "Xk29fj3Lq0z" not in json.dumps(report)


@pytest.mark.parametrize("agent", [False, True])
def test_the_users_key_is_never_stored_nor_a_token_that_an_agent_came_by(agent):
    key, token = "our-own-provider-key", "ghp_" + "Zq81Lm40XvB7Rt52Kd93Wc66Hn17Ys08Pf3e"
    masker = ProverMasker(Masker([key]), OutputMasker(Masker([key]), ()), agent=agent)
    reply = masker.mask_within({"rulings": [{"experiment": {"command": [key, token]}}]})
    assert (key in str(reply), token in str(reply)) == (False, not agent)


@pytest.mark.parametrize("agent", [False, True])
def test_an_agent_that_reads_the_files_did_not_make_up_a_password_in_them(agent):
    masker = ProverMasker(Masker(), OutputMasker(Masker(), {"Winter2031"}), agent=agent)
    assert ("Winter2031" in masker.mask_experiment("login bob Winter2031")) != agent
