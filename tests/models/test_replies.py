"""Nothing that a juror reported is lost, and its reasoning is never its answer."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.models import replies
from codejury.review.jury.replies import Findings, Rulings

from fakes.prover import asked_about
from fakes.provider import Reply, cut, http_error
from juries import BUG, CLEAN, break_cart, configure, finding, found, review, seat
from support import codejury

GRAVE = json.dumps({"title": "Grave", "severity": "CRITICAL"})
NIT = json.dumps({"title": "Nit", "severity": "SUGGESTION", "body": "Wordy. " * 50})
ANSWER, DRAFT = f'{{"findings": [{GRAVE}]}}', f'{{"findings": [{NIT}]}}'


def titles(text):
    return sorted(finding.title for finding in replies.parse([text], Findings).findings)


@pytest.mark.parametrize(
    "text",
    [
        f"{DRAFT}\nAlso: {ANSWER}",
        f"{ANSWER} {DRAFT} {ANSWER}",
        f"```json\n[{NIT}, {GRAVE}]\n```",
        f"[{DRAFT}, {ANSWER}]",
        f"{NIT}\n{GRAVE}",
        f"{DRAFT}\nOne more: {GRAVE}",
        f'{{"findings": [{GRAVE}], "findings": [{NIT}]}}',
        f'{{"findings": [{GRAVE}], "Findings": [{NIT}]}}',
        f'{{"findings": [{NIT}, {GRAVE},],}}',
        f"{DRAFT} {ANSWER.replace(chr(34), chr(39))}",
    ],
    ids=range(10),
)
def test_every_finding_is_read(text):
    assert titles(text) == ["Grave", "Nit"]


@pytest.mark.parametrize(
    "text",
    [
        f'{{"findings": [], "issues": [{GRAVE}]}}',
        f'{{"findings": [], "review": {{"critical": [{GRAVE}]}}}}',
        f'{{"findings": []}} {{"issues": [{GRAVE}]}}',
        f'{{"findings": []}} {{"findings": [{GRAVE}',
        f"[{GRAVE}, ",
    ],
)
def test_findings_out_of_place_are_asked_for_again_and_kept_meanwhile(text):
    with pytest.raises(replies.Invalid):
        titles(text)
    assert [finding.title for finding in replies.salvage([text], Findings).findings] == ["Grave"]


@pytest.mark.parametrize(
    "text",
    [
        f"{DRAFT}</think>{ANSWER}",
        f"```json\n{DRAFT}\n``` No, wait. </think>\n{ANSWER}",
        f"[THINK]{DRAFT}[/THINK]{ANSWER}",
        f"Let me see.\n<Thinking>{DRAFT}</Thinking>{ANSWER}",
        f"<think>One.</think><think>{DRAFT}</think>{ANSWER}",
        f"{ANSWER}<think>{DRAFT}</think>",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{ANSWER}",
        f"It strips `<think>` tags. {ANSWER}",
    ],
    ids=range(8),
)
def test_only_what_is_outside_the_reasoning_counts(text):
    assert titles(text) == ["Grave"]


@given(st.lists(st.sampled_from(["</think>", "[THINK]", "<think>", '"', "\\", "\n", "{", ":"])))
def test_a_finding_may_quote_anything(pieces):
    said = finding(quote="".join(pieces))
    assert replies.parse([json.dumps(found(said))], Findings).findings[0].quote == said["quote"]


@given(st.integers(1, len(DRAFT) - 1))
def test_a_reply_that_stops_short_is_never_whole(length):
    with pytest.raises(replies.Invalid):
        titles(DRAFT[:length])


@pytest.mark.parametrize(("given", "line"), [("2-3", 2), ("L2", 2), ([2, 3], 2), ("n/a", None)])
def test_a_line_is_read_however_it_is_written(given, line):
    text = json.dumps(found(finding(line=given, path=None, file="a.py")))
    (read,) = replies.parse([text], Findings).findings
    assert (read.path, read.line) == ("a.py", line)


def test_of_two_different_rulings_neither_is_taken():
    said = (json.dumps({"rulings": [{"id": "F-1", "decision": d}]}) for d in ("dismiss", "uphold"))
    with pytest.raises(replies.Invalid, match="several"):
        replies.parse([" ".join(said)], Rulings)


def test_an_unreadable_reply_is_kept_masked_with_the_run(repo, provider):
    break_cart(repo)
    token = "ghp_" + "k3J9xQ7mZp2LwV8rT5yB1nC6dF4gH0sAe9Uu"
    provider.script(f"The discount looks off, and I saw {token} somewhere.")
    report = review(provider, "--mode", "single", env={"REVIEW_MODEL": "m"})
    assert report["verdict"] == "NEEDS_HUMAN"
    for format in ("text", "json"):
        shown = codejury("runs", report["run"], "--format", format).stdout
        assert "The discount looks off" in shown and token not in shown


@pytest.mark.parametrize(
    "text",
    [
        'I can’t review this code. {"findings": []}',
        '```json\n{"findings": []}\n```\nNote that line 2 drops the discount.',
        'No style issues. The query is open to SQL injection. {"findings": []}',
        '{"findings": [], "summary": "The diff was truncated."}',
        '{"findings": [], "approved": false}',
        '{"findings": [], "issues": ["It crashes on an empty cart."]}',
        '이 코드는 검토할 수 없습니다. {"findings": []}',
    ],
)
def test_an_empty_list_beside_a_refusal_or_a_fault_is_no_answer(text):
    with pytest.raises(replies.Invalid, match="beside an empty"):
        titles(text)


@pytest.mark.parametrize(
    "remark",
    ["", "Sure! Here is my review:", "I didn't find any real bugs or security issues.", "LGTM."],
)
def test_an_empty_list_that_is_plainly_meant_is_an_answer(remark):
    text = f'{remark}\n```json\n{{"findings": [], "summary": "No defects."}}\n```'
    assert replies.parse([text], Findings, wary=True).findings == []


def test_an_empty_list_beside_unclear_words_is_asked_for_again(repo, provider):
    break_cart(repo)
    provider.script(['The discount now goes on top of the price. {"findings": []}', found()])
    assert review(provider, "--mode", "single")["verdict"] == "REJECT"


@pytest.mark.parametrize(
    "text",
    [
        f"The diff was too long. {DRAFT}",
        f"{DRAFT} I only looked at the first file.",
        '{"findings": [{"path": "...", "severity": "SUGGESTION", "title": "...", "body": "..."}]}',
        f'{{"findings": [{NIT}], "note": "I could not review the remaining files."}}',
        f'{{"findings": [{NIT}], "error": "Out of context."}}',
        f"There is a critical bug: the card is charged twice. {DRAFT}",
        f"**CRITICAL**: the card is charged twice.\n{DRAFT}",
        f"The card is charged twice. Do not merge. {DRAFT}",
        f'{{"verdict": "REJECT", "findings": [{NIT}]}}',
        f'{{"summary": "It opens an SQL injection.", "findings": [{NIT}]}}',
        f'{{"findings": [{NIT}], "blocking_issues": ["The card is charged twice"]}}',
        f'{{"findings": [{NIT}], "security": [{{"issue": "Open to all", "level": "high"}}]}}',
        f'{{"findings": [{NIT[:-1]}, "related": [{GRAVE}]}}]}}',
        f"{DRAFT}\nAlso, CRITICAL: the card is not checked.",
        f"{DRAFT}\nThe card is charged twice, which is a blocker.",
    ],
    ids=range(15),
)
def test_a_nit_does_not_make_a_partial_answer_whole(text):
    with pytest.raises(replies.Invalid):
        titles(text)


@pytest.mark.parametrize(
    "text",
    [
        f"No critical issues, but the name is truncated on line 2. {DRAFT}",
        f"It is not a serious problem. {DRAFT}",
        f"Nothing critical: 0 critical, 1 non-critical, outside the critical section. {DRAFT}",
        f"Warnings: 1, critical: 0. {DRAFT}",
        f"I found a critical bug. {ANSWER}",
        DRAFT.replace("Wordy.", "A critical bug if the patch is too long.", 1),
        f"Critical: none. It prevents an SQL injection, and is safe to merge. {DRAFT}",
        f'{{"findings": [{NIT}], "blocking_issues": [], "verdict": "approve"}}',
    ],
    ids=range(8),
)
def test_words_that_agree_with_the_list_are_harmless(text):
    assert len(titles(text)) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (found(finding(), finding(title="Odd", severity="nit", confidence=9)), CLEAN),
        (cut(json.dumps(found(finding(), finding(title="Odd", severity="nit")))[:-30]), CLEAN),
        (Reply(json.dumps(found()), calls=(("kb", {"verb": "list", "query": "."}),)), CLEAN),
        (found(finding(), finding(severity="trivial")), found(finding(title="Reworded"))),
    ],
    ids=["repaired", "cut", "beside a lookup", "repeated"],
)
def test_a_second_attempt_neither_loses_nor_doubles_a_finding(repo, provider, first, second):
    break_cart(repo)
    provider.script([first, second])
    for _ in ("afresh", "from memory"):
        report = review(provider, "--mode", "single")
        assert (report["verdict"], len(report["findings"])) == ("REJECT", 1)
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    "first",
    [
        json.dumps(found(finding(severity=None))),
        json.dumps(found(finding(severity="P0"))),
        json.dumps(found(finding(confidence=9))),
        json.dumps(found(finding(title=None))),
        json.dumps(found(finding(quote=[BUG]))),
        json.dumps(found())[:-8],
        f"There is a critical bug in the total. {json.dumps(CLEAN)}",
    ],
    ids=range(7),
)
def test_silence_does_not_make_up_for_an_unreadable_finding(first):
    unread = replies.unsalvaged([first], Findings)
    assert not Findings([]).makes_up_for(unread)
    assert replies.parse([ANSWER], Findings).makes_up_for(unread)


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [
        ([found(finding(confidence=9)), CLEAN], "REJECT"),
        ([found(finding(confidence=9)), DRAFT], "REJECT"),
        ([found(finding(confidence=9)), found(finding(severity="WARNING"))], "ACCEPT"),
        (['{"findings": []} <function=open><parameter=path>a</parameter>'], "NEEDS_HUMAN"),
        ([Reply(json.dumps(CLEAN), calls=(("open", {"path": "cart.py"}),))], "NEEDS_HUMAN"),
        (['{"findings": []} {"name": "kb", "arguments": {"verb": "list"}}', found()], "REJECT"),
        ([Reply(calls=(("answer", CLEAN),))], "ACCEPT"),
    ],
    ids=range(7),
)
def test_an_unfinished_answer_is_no_approval(repo, provider, answers, verdict):
    break_cart(repo)
    provider.script(answers)
    assert review(provider, "--mode", "single")["verdict"] == verdict


@pytest.mark.parametrize(
    "first",
    [
        json.dumps(found(finding(severity=None))),
        json.dumps(found(finding(severity="P0"))),
        json.dumps(found(finding(confidence=9))),
        json.dumps(found(finding(title=None))),
        json.dumps(found(finding(quote=[BUG]))),
        json.dumps(found())[:-30],
        str(found())[:-30],
        json.dumps(found(finding(), finding(line=7, title="Odd"))).replace("}, {", ", "),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("line", [3, 9])
def test_another_serious_finding_does_not_stand_for_an_unreadable_one(first, line):
    other = finding(line=line, quote="return", title="Averages overflow", body="On long lists.")
    second = replies.parse([json.dumps(found(other))], Findings)
    [_, lost, *_] = second.with_omitted(replies.salvage([first], Findings)).findings
    assert (lost.path, lost.line, lost.quote, lost.severity) == ("cart.py", 3, BUG, "CRITICAL")


def test_one_finding_does_not_stand_for_two_of_its_title():
    both = replies.parse([json.dumps(found(finding(quote="a"), finding(line=9)))], Findings)
    second = replies.parse([json.dumps(found(finding(line=9)))], Findings)
    assert [f.line for f in second.with_omitted(both).findings] == [9, 3]


def test_an_unreadable_finding_that_nobody_can_check_needs_a_person(repo, provider, home):
    break_cart(repo)
    configure(home, jury={"single": [seat("a")]}, llm={"fallbacks": ["custom:b"]})
    provider.script(a=found(finding(severity="P0")), b=CLEAN)
    provider.script_prover("No idea.")
    assert review(provider, "--mode", "single")["verdict"] == "NEEDS_HUMAN" and provider.to("b")


def test_other_faults_beside_a_nit_are_asked_for(repo, provider):
    break_cart(repo)
    provider.script([f"Line 3 raises the price instead of lowering it. {DRAFT}", found()])
    assert review(provider, "--mode", "single")["verdict"] == "REJECT"


@pytest.mark.parametrize(
    "first",
    [json.dumps(found())[:-2], Reply(json.dumps(found()), calls=(("kb", {"verb": "list"}),))],
    ids=["unreadable", "beside a lookup"],
)
def test_an_outage_does_not_take_back_what_was_reported(repo, provider, home, first):
    break_cart(repo)
    configure(home, jury={"single": [seat("a")]}, llm={"fallbacks": ["custom:b"]})
    provider.script(a=[first, http_error(500)], b=CLEAN)
    assert review(provider, "--mode", "single")["verdict"] == "REJECT" and provider.to("b")


def test_a_fallbacks_silence_does_not_answer_a_serious_fault_told_in_words(repo, provider, home):
    break_cart(repo)
    configure(home, jury={"single": [seat("a")]}, llm={"fallbacks": ["custom:b"]})
    provider.script(a="There is a critical bug in the total.", b=CLEAN)
    assert review(provider, "--mode", "single")["verdict"] == "NEEDS_HUMAN" and provider.to("b")


def test_a_fallback_does_not_take_back_what_the_first_model_reported(repo, provider, home):
    break_cart(repo)
    configure(home, jury={"single": [seat("a")]}, llm={"fallbacks": ["custom:b"]})
    provider.script(a=json.dumps(found())[:-2], b=CLEAN)
    assert review(provider, "--mode", "single")["verdict"] == "REJECT" and provider.to("b")


@pytest.mark.parametrize(
    "form",
    [
        '{"rulings": [UPHOLD, DISMISS]}',
        '{"rulings": [DISMISS]} No, wait. {"rulings": [UPHOLD]}',
        '{"rulings": [DISMISS, {"id": "F',
        '{"rulings": [LOWER, {"id": "F',
    ],
    ids=range(4),
)
def test_a_provers_faulty_reply_sets_nothing_aside(repo, provider, form):
    def answer(request):
        text, [id] = form, asked_about(request)
        for name, ruling in {
            "UPHOLD": {"decision": "uphold"},
            "DISMISS": {"decision": "dismiss", "quote": BUG},
            "LOWER": {"decision": "uphold", "severity": "WARNING"},
        }.items():
            text = text.replace(name, json.dumps({"id": id} | ruling))
        return text

    break_cart(repo)
    provider.script(found())
    provider.script_prover(answer)
    assert review(provider, "--mode", "single")["verdict"] == "REJECT"


def test_two_findings_without_a_line_are_not_one():
    first, second = (replies.parse([t], Findings) for t in (ANSWER, ANSWER.replace("Grave", "New")))
    assert len(second.with_omitted(first).findings) == 2
