"""Many seats' findings become one list, in which each fault stands once."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec import json
from msgspec.structs import replace

from codejury.domain.findings import (
    Claim,
    Finding,
    Opinion,
    at_least,
    finding_id,
    severity_rank,
)
from codejury.review.findings.likeness import Text, cosine, same_kind, texts_of

# The likeness of text that makes two findings one, by how their places compare.
_SAME_LINES = {True: 0.04, None: 0.12, False: 0.5}  # by whether they name one kind of fault
_NO_PLACE = 0.2
_NEARBY = 0.35
_NEARBY_LINES = 15

# A finding is compared with a bounded number of others, which keeps merging near-linear.
_RAREST_WORDS = 8
_NEIGHBOURS = 6


def merge(opinions: Sequence[Opinion], min_confidence: float = 0.5) -> list[Finding]:
    """Join what different seats said about one fault. The order of the input doesn't matter."""
    said = _in_order(
        replace(finding, reported_by=finding.reported_by or (opinion.seat,))
        for opinion in opinions
        for finding in opinion.findings
    )
    texts = texts_of(said)
    merged = [
        _join([said[i] for i in group], [texts[i] for i in group], min_confidence)
        for group in _groups(said, texts)
    ]
    return _with_unique_ids(merged)


def inherit_ids(findings: Sequence[Finding], stored: Sequence[Finding]) -> list[Finding]:
    """Give a finding the id of the stored one that it restates, wherever its code has moved."""
    current, known = {f.id for f in findings}, {f.id for f in stored}
    fresh = [f for f in findings if f.id not in known]
    gone = [f for f in stored if f.id not in current]
    if not fresh or not gone:
        return list(findings)
    texts = texts_of([*fresh, *gone])
    by_code: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for old, finding in enumerate(gone):
        for line in code_lines(finding) or [""]:
            by_code[finding.path, line].append(old)
    matches = []
    for new, finding in enumerate(fresh):
        lines = code_lines(finding) or [""]
        for old in {old for line in lines for old in by_code[finding.path, line]}:
            alike = _over_time(finding, texts[new], texts[len(fresh) + old])
            if alike >= 1:
                distance = abs((finding.line or 0) - (gone[old].line or 0))
                matches.append((-alike, distance, finding.id, gone[old].id))
    heirs: dict[str, str] = {}
    taken = set()
    for _, _, new_id, old_id in sorted(matches):
        if new_id not in heirs and old_id not in taken:
            heirs[new_id] = old_id
            taken.add(old_id)
    return [replace(f, id=heirs.get(f.id, f.id)) for f in findings]


def restates(finding: Finding, earlier: Finding) -> bool:
    """Whether two findings about the same code are about the same fault."""
    return _over_time(finding, *texts_of([finding, earlier])) >= 1


def code_lines(finding: Finding) -> list[str]:
    """The code that a finding is about, without blank lines or differences of spacing."""
    return [tidy(line) for line in finding.code or finding.quote.split("\n") if line.strip()]


def tidy(text: str) -> str:
    return " ".join(text.split())


def _over_time(finding: Finding, now: Text, then: Text) -> float:
    """1 or more when an earlier finding on this one's code was about the same fault."""
    needed = _SAME_LINES[same_kind(now, then)] if finding.code or finding.quote else _NEARBY
    return cosine(now, then) / needed


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sort by place and title, with the seats taking turns where those are equal."""
    turns: Counter[object] = Counter()
    keyed = []
    for finding in sorted(findings, key=json.encode):
        place = (finding.path or "", finding.line or 0, finding.title)
        turns[place, finding.reported_by] += 1
        keyed.append(((place, turns[place, finding.reported_by]), finding))
    return [finding for _, finding in sorted(keyed, key=lambda pair: pair[0])]


def _groups(said: Sequence[Finding], texts: Sequence[Text]) -> list[list[int]]:
    """Average-linkage clustering: join the closest two groups until none are close enough."""
    groups = {i: [i] for i in range(len(said))}

    def closeness(one: int, other: int) -> float:
        """1 or more when two groups are about one fault."""
        total = 0.0
        for i in groups[one]:
            for j in groups[other]:
                needed = _likeness_needed(said[i], said[j], same_kind(texts[i], texts[j]))
                if needed is None:
                    return 0.0
                alike = cosine(texts[i], texts[j])
                total += alike / needed if needed else 1 + alike
        return total / (len(groups[one]) * len(groups[other]))

    queue = [(-c, i, j) for i, j in _candidates(said, texts) if (c := closeness(i, j)) >= 1]
    heapq.heapify(queue)
    links: dict[int, set[int]] = defaultdict(set)
    for _, i, j in queue:
        links[i].add(j)
        links[j].add(i)
    names = count(len(said))
    while queue:
        _, one, other = heapq.heappop(queue)
        if one in groups and other in groups:
            joined = next(names)
            groups[joined] = sorted(groups.pop(one) + groups.pop(other))
            for near in links.pop(one, set()) | links.pop(other, set()):
                if near in groups and (c := closeness(near, joined)) >= 1:
                    heapq.heappush(queue, (-c, near, joined))
                    links[near].add(joined)
                    links[joined].add(near)
    return sorted(groups.values())


def _candidates(said: Sequence[Finding], texts: Sequence[Text]) -> set[tuple[int, int]]:
    """Pairs worth comparing: neighbours by place, and those that share a rare word."""
    spread = Counter(term for text in texts for term in text.vector)
    sharing: dict[str, list[int]] = defaultdict(list)
    for i, text in enumerate(texts):
        shared = sorted((spread[term], term) for term in text.vector if spread[term] > 1)
        for _, term in shared[:_RAREST_WORDS]:
            sharing[term].append(i)
    pairs = set(_neighbours(range(len(said)), 4 * _NEIGHBOURS))
    for members in sharing.values():
        pairs.update(_neighbours(members, _NEIGHBOURS))
    return pairs


def _neighbours(members: Sequence[int], reach: int) -> Iterator[tuple[int, int]]:
    return ((i, j) for n, i in enumerate(members, 1) for j in members[n : n + reach])


def _likeness_needed(one: Finding, other: Finding, one_kind: bool | None) -> float | None:
    """None where no likeness of text would make them one finding."""
    if one.path and other.path and one.path != other.path:
        return None
    if not set(one.reported_by).isdisjoint(other.reported_by):
        return None
    if one.source == other.source == "check" or _standing(one) != _standing(other):
        return None
    if any(_would_escape_checking(*pair) for pair in ((one, other), (other, one))):
        return None
    if not (one.path and other.path and one.line and other.line):
        return _NO_PLACE
    gap = max(one.line - (other.end_line or other.line), other.line - (one.end_line or one.line))
    if gap > _NEARBY_LINES:
        return None
    if gap <= 0 and any(_explains_failure(*pair) for pair in ((one, other), (other, one))):
        return 0
    return _SAME_LINES[one_kind] if gap <= 0 else max(_SAME_LINES[one_kind], _NEARBY)


def _explains_failure(claim: Finding, failure: Finding) -> bool:
    """A test's output and a juror's prose share no words, so only their line can join them."""
    from_tests = failure.source == "check" and failure.proved
    return from_tests and claim.source == "model" and at_least(claim.severity, "CRITICAL")


def _would_escape_checking(claim: Finding, check: Finding) -> bool:
    """Joined to a check's milder finding, a model's would block on that check's authority."""
    graver = at_least(claim.severity, "CRITICAL") and not at_least(check.severity, "CRITICAL")
    return claim.source == "model" and check.source == "check" and graver


def _standing(finding: Finding) -> tuple[bool, bool]:
    """A finding that was set aside neither drags down a live one nor corroborates it."""
    return finding.dismissed, finding.grounded


def _join(members: Sequence[Finding], texts: Sequence[Text], min_confidence: float) -> Finding:
    """The best-founded member speaks for all, at the most severe severity that any is sure of."""

    def weight(f: Finding) -> tuple[bool, int]:
        return f.proved or f.confidence >= min_confidence, severity_rank(f.severity)

    def fitness(i: int) -> tuple[object, ...]:
        f = members[i]
        centrality = round(math.fsum(cosine(texts[i], text) for text in texts), 9)
        # A tool's finding ends when the tool falls silent, which a juror's serious one must not.
        grave = f.source == "model" and at_least(f.severity, "CRITICAL")
        return (
            f.source == "check",
            f.proved,
            grave,
            bool(f.line),
            weight(f),
            centrality,
            len(f.title),
        )

    speaker = members[max(range(len(members)), key=fitness)]
    most_severe = max(members, key=lambda f: (weight(f), f.confidence))
    ranked = sorted(members, key=lambda f: (not f.proved, f is not speaker))
    lines = (speaker.line, speaker.end_line or speaker.line, speaker.removed)
    fixes = (f for f in ranked if f.replacement is not None)
    fix = next((f for f in fixes if (f.line, f.end_line or f.line, f.removed) == lines), None)
    claims = (
        Claim(s, f.title, f.severity, f.confidence, f.body) for f in members for s in f.reported_by
    )
    return replace(
        speaker,
        severity=most_severe.severity,
        confidence=speaker.confidence if speaker.source == "check" else most_severe.confidence,
        testable=any(f.testable for f in members),
        reported_by=tuple(sorted(seat for f in members for seat in f.reported_by)),
        claims=tuple(sorted(claims, key=lambda claim: claim.seat)),
        proof=next((f.proof for f in ranked if f.proof), None),
        replacement=fix.replacement if fix else None,
        suggestion=next((f.suggestion for f in (fix, *ranked) if f and f.suggestion), None),
    )


def _with_unique_ids(findings: Sequence[Finding]) -> list[Finding]:
    taken: set[str] = set()
    occurrences: Counter[object] = Counter()
    named = []
    for finding in findings:
        name, what = finding.id, (finding.path, finding.quote, finding.title)
        while not name or name in taken:
            name = finding_id(finding.path, finding.quote, occurrences[what], finding.title)
            occurrences[what] += 1
        taken.add(name)
        named.append(replace(finding, id=name))
    return named
