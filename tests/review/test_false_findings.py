"""Twenty false findings and two true ones, from a juror who is sure of them all.

The prover's answers are scripted, so this shows only our part: that evidence is checked and acted
on, and that the same rulings without it dismiss nothing.
"""

import pytest

from fakes.false_findings import BASE, CASES, CHANGE, CLAIMS, DESCRIPTION, TRUE
from fakes.prover import asked_about
from support import codejury, require


def with_evidence(title):
    evidence = next(case[4] for case in CASES if case[3] == title)
    if isinstance(evidence, str):
        experiment = {"command": ["python", "-S", "-c", f"import shop; {evidence}"]}
        return {"decision": "uphold" if title in TRUE else "dismiss", "experiment": experiment}
    if "intended" in evidence:
        return {"decision": "intended", "quote": evidence["intended"]}
    return {"decision": "dismiss"} | evidence


@pytest.fixture
def judged(repo, provider):
    require("bwrap")
    repo.commit(BASE)
    repo.git("switch", "-qc", "topic")
    repo.commit(CHANGE, DESCRIPTION)

    def judge(rule):
        def prover(request):
            def title(id):
                return request.text.partition(f"## {id} ")[2].split("\n")[1].partition(".")[0]

            return {"rulings": [{"id": id} | rule(title(id)) for id in asked_about(request)]}

        provider.script({"findings": CLAIMS})
        provider.script_prover(prover)
        report = codejury("review", "--mode", "single", "--format", "json", env=provider.env()).json
        assert len(report["findings"]) == len(CASES)
        return report["findings"]

    return judge


def test_false_findings_block_nothing_and_true_ones_stand(judged):
    findings = judged(with_evidence)
    assert {f["title"] for f in findings if f["status"] == "blocking" or f["unresolved"]} == TRUE
    assert all(f["evidence"] == "proved" for f in findings if f["title"] in TRUE)
    assert sum(f["status"] == "dismissed" for f in findings) == 15


def test_a_prover_that_only_says_so_dismisses_none(judged):
    findings = judged(lambda title: {"decision": "dismiss", "quote": "if it_is_safe(): return"})
    assert all(f["unresolved"] and f["status"] != "dismissed" for f in findings)
