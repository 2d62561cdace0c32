"""The prover keeps to its turns, time and cost."""

from fakes.experiments import DOUBLES, HALVES
from fakes.prover import asked_about, ruling
from fakes.provider import slow, tool_call
from juries import configure


def test_the_gravest_go_first_and_the_rest_are_marked(tried, provider, home):
    configure(home, prover={"maxFindings": 1})
    grave = {"title": "It halves", "quote": "return n / 2", "severity": "HARSHLY_CRITICAL"}
    report, first = tried(ruling("uphold"), claims=[{}, grave])
    assert asked_about(provider.prover_requests[0]) == [first["id"]]
    assert "not checked: the budget in prover.maxFindings" in report["findings"][1]["why"]
    assert "did not reach 1 finding" in " ".join(report["notes"])


def test_turns_are_stated_and_kept_to(tried, provider, home):
    configure(home, prover={"turns": 2})
    tried(tool_call("kb", verb="list", query="."), ruling("uphold", experiment=HALVES))
    first, last = provider.prover_requests
    assert "You have 2 turns" in first.text
    assert last.body["tool_choice"] == "none"


def test_time_counts_only_while_experiments_run(tried, provider, home):
    configure(home, prover={"seconds": 0.001})
    call = tool_call("experiment", **DOUBLES)
    tried(slow(call, 0.05), call, ruling("uphold"))
    first, second = (r.body["messages"][-1]["content"] for r in provider.prover_requests[1:])
    assert ("got 6" in first, "prover.seconds is used up" in second) == (True, True)


def test_the_prover_stops_at_its_share_of_the_cost(tried, provider, home):
    configure(home, prover={"maxCost": 0})
    report, finding = tried(ruling("dismiss", quote="return 3 * n"))
    assert (report["verdict"], provider.prover_requests) == ("REJECT", [])
    assert "prover.maxCost" in finding["why"]
