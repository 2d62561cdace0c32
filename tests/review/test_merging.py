import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.domain.findings import SEVERITIES, Finding, Opinion, Proof
from codejury.review.findings.merging import inherit_ids, merge

QUERY = 'row = db.execute(f"SELECT * FROM users WHERE name = {name}").fetchone()[0]'
LOOP = "for i in range(len(items) + 1):"


def said(title, line=10, **fields):
    return Finding(title=title, line=line, **{"path": "app.py"} | fields)


def merged(*findings):
    return merge([Opinion(seat, (f,)) for seat, f in zip("abcdef", findings, strict=False)])


@pytest.mark.parametrize(
    ("quote", "one", "other"),
    [
        (QUERY, "SQL injection through name", "Unsanitised input reaches the query"),
        (QUERY, "fetchone() may return None", "Null result is indexed when no user matches"),
        (LOOP, "Off-by-one in the loop", "IndexError: reads past the end of items"),
        ("f = open(path)", "File handle leaks", "The file is never closed"),
        ("return total / count", "Division by zero", "ZeroDivisionError for an empty list"),
        (LOOP, "반복문의 범위가 하나 큽니다", "반복문 범위 오류로 인덱스를 벗어남"),
    ],
)
def test_one_fault_in_different_words_stands_once(quote, one, other):
    [finding] = merged(said(one, quote=quote), said(other, quote=quote))
    assert finding.reported_by == ("a", "b")
    assert [claim.title for claim in finding.claims] == [one, other]


@pytest.mark.parametrize("distance", [0, 1, 12])
@pytest.mark.parametrize(
    ("quote", "one", "other"),
    [
        (QUERY, "SQL injection through name", "fetchone() returns None for an unknown name"),
        (QUERY, "SQL injection in the user query", "The user query may return None"),
        (QUERY, "SELECT * fetches unused columns of users", "No index on users.name"),
        (LOOP, "Off-by-one over items", "Prefer enumerate(items) for readability"),
    ],
)
def test_different_faults_stay_apart_however_near(quote, one, other, distance):
    assert len(merged(said(one, quote=quote), said(other, 10 + distance, quote=quote))) == 2


def test_the_same_words_about_another_place_are_another_finding():
    title = "SQL injection"
    assert len(merged(said(title), said(title, 90), said(title, path="other.py"))) == 3
    assert len(merged(said(title), said(title, 12))) == 1


def test_a_finding_without_a_place_joins_by_its_text_and_gains_one():
    [finding] = merged(Finding(title="Login query allows SQL injection"), said("SQL injection"))
    assert (finding.path, finding.line) == ("app.py", 10)


def test_one_jurors_findings_never_merge_even_through_a_third():
    twice = Opinion("a", (said("SQL injection"), said("SQL injection")))
    findings = merge([twice, Opinion("b", (said("SQL injection"),))])
    assert sorted(f.reported_by for f in findings) == [("a",), ("a", "b")]
    assert len({f.id for f in findings}) == 2


def test_like_findings_on_neighbouring_lines_pair_off_by_line():
    findings = tuple(said("Unchecked return value", line) for line in range(1, 1001))
    result = merge([Opinion(seat, findings) for seat in "abc"])
    assert [(f.line, f.reported_by) for f in result] == [(n, tuple("abc")) for n in range(1, 1001)]


def test_the_gravest_confident_severity_is_kept_with_its_confidence():
    [finding] = merged(
        said("SQL injection", severity="HARSHLY_CRITICAL", confidence=0.2),
        said("SQL injection", severity="CRITICAL", confidence=0.6),
        said("SQL injection", severity="SUGGESTION", confidence=1),
    )
    assert (finding.severity, finding.confidence) == ("CRITICAL", 0.6)


def test_a_check_or_a_proof_keeps_its_standing():
    check = said("Secret in the code", source="check", severity="CRITICAL", id="F-00000001")
    [finding] = merged(said("Hard-coded API key", severity="WARNING"), check)
    assert (finding.source, finding.severity, finding.id) == ("check", "CRITICAL", "F-00000001")
    proved = said("SQL injection", proof=Proof("proved", "test", "failed"))
    assert merged(said("SQL injection", severity="CRITICAL"), proved)[0].proved


def test_a_dismissed_finding_neither_sinks_nor_corroborates_a_live_one():
    findings = merged(said("SQL injection", status="dismissed"), said("SQL injection"))
    assert {(f.status, f.reported_by) for f in findings} == {
        ("dismissed", ("a",)),
        ("advisory", ("b",)),
    }


def test_a_fix_is_borrowed_only_for_the_same_lines():
    grave = said("SQL injection", severity="CRITICAL", end_line=10)
    assert merged(grave, said("SQL injection", replacement="x"))[0].replacement == "x"
    assert merged(grave, said("SQL injection", end_line=12, replacement="x"))[0].replacement is None


findings = st.builds(
    Finding,
    title=st.lists(st.sampled_from(["null", "cache", "race", "user", "key"]), max_size=3).map(
        " ".join
    ),
    path=st.sampled_from([None, "a.py", "b.py"]),
    line=st.none() | st.integers(1, 20),
    severity=st.sampled_from(SEVERITIES),
    confidence=st.sampled_from([0.3, 0.9]),
)


@given(st.lists(st.lists(findings, max_size=4), max_size=4), st.randoms())
def test_order_does_not_matter_and_nothing_is_lost(lists, random):
    opinions = [Opinion(str(seat), tuple(found)) for seat, found in enumerate(lists)]
    shuffled = [
        Opinion(o.seat, tuple(random.sample(o.findings, len(o.findings)))) for o in opinions
    ]
    random.shuffle(shuffled)
    result = merge(opinions)
    assert merge(shuffled) == result
    claimed = sorted((claim.seat, claim.title) for f in result for claim in f.claims)
    assert claimed == sorted((o.seat, f.title) for o in opinions for f in o.findings)
    assert all(len(set(f.reported_by)) == len(f.reported_by) for f in result)


def test_a_restated_finding_inherits_its_id_and_a_different_fault_does_not():
    stored = [said("SQL injection through name", quote=QUERY, id="F-0000000a")]
    now = [
        said("fetchone() may return None", 70, quote=QUERY, id="F-00000001"),
        said("Unsanitised input reaches the query", 70, quote=QUERY, id="F-00000002"),
        said("SQL injection through name", 10, quote="other(name)", id="F-00000003"),
    ]
    assert [f.id for f in inherit_ids(now, stored)] == ["F-00000001", "F-0000000a", "F-00000003"]
