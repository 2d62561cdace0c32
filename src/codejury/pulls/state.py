"""What earlier reviews of a pull request left in our own comments."""

import contextlib
import re
from collections.abc import Iterator
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from codejury.connectors.hosts.base import Comment, Host, Topic
from codejury.connectors.hosts.events import ParsedCommand
from codejury.connectors.hosts.markers import is_marked, marker, unmark
from codejury.connectors.hosts.writers import by_writers, is_writer
from codejury.connectors.http import ServiceError
from codejury.domain.findings import Finding, Proof, Verdict, finding_id
from codejury.domain.lessons import Lesson
from codejury.domain.memory import Memory, Track
from codejury.pulls.replies import replies_in
from codejury.review.context.units import digest
from codejury.review.request import PreviousReview

T = TypeVar("T")
_THREAD_CHARS = 20_000  # of the state in an inline comment
_UNVOUCHED = "comments"  # the seat of a finding that stands for another account's
Outcome = Literal["open", "fixed", "dismissed"]


class Dismissal(Struct, frozen=True):
    lesson: Lesson
    counted: tuple[str, ...]  # the comments and reactions that it stands for
    undone: bool = False  # they were taken back; kept so that every machine drops its feedback


class SummaryState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Kept in the summary."""

    head: str = ""
    first_head: str = ""  # where the first whole review was made; any other is a later push
    verdict: Verdict | None = None
    findings: tuple[Finding, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()
    dismissed: tuple[Finding, ...] = ()  # how version 0.1 wrote those
    inline: tuple[str, ...] = ()  # ids meant to stand inline, whether posted yet or not
    withheld: tuple[str, ...] = ()  # ids of the nits of later pushes
    kept: Memory = Memory()
    whole: bool = False  # no open finding was left out for want of room
    taken_over: tuple[str, ...] = ()  # a digest of each review by another account that it weighed


class ThreadState(Struct, frozen=True):
    """Kept in each inline comment."""

    finding: Finding
    outcome: Outcome = "open"
    track: Track | None = None


class Thread(Struct, frozen=True):
    comment: Comment
    finding: Finding
    outcome: Outcome
    track: Track | None = None


class PostedState(Struct, frozen=True):
    comments: list[Comment] = []  # everybody's
    summary: Comment | None = None
    memory: SummaryState = SummaryState()
    threads: dict[str, Thread] = {}  # by finding id

    def earlier(self) -> tuple[Finding, ...]:
        """Threads stand in for a summary that was deleted, or too small to hold everything."""
        threads = {id: t.finding for id, t in self.threads.items() if t.outcome == "open"}
        found = {} if self.memory.whole else dict(threads)
        for finding in self.memory.findings:
            in_thread = threads.get(finding.id, finding)
            found[finding.id] = replace(finding, proof=finding.proof or in_thread.proof)
        return tuple(found.values())

    def previous_review(self) -> PreviousReview:
        memory = replace(self.memory.kept, tracks=self.tracks())
        return PreviousReview(findings=self.earlier(), memory=memory, carry_over=True)

    def tracks(self) -> dict[str, Track]:
        return {id: t.track for id, t in self.threads.items() if t.track} | self.memory.kept.tracks

    def known(self) -> dict[str, Finding]:
        in_threads = {id: thread.finding for id, thread in self.threads.items()}
        return in_threads | {finding.id: finding for finding in self.memory.findings}

    def named(self, comment: Comment, command: ParsedCommand) -> list[Finding]:
        """The findings that a command names by id, or else the one in whose thread it stands."""
        known, argument = self.known(), command.argument
        if command.verb == "dismiss":  # its reason may mention others: "a duplicate of F-…"
            argument = re.split(r"(?i)(?<![\w-])(?!F-[0-9a-f]{8}\b|and\b)\w", argument)[0]
        ids = [f"F-{digits.lower()}" for digits in re.findall(r"(?i)\bF-([0-9a-f]{8})\b", argument)]
        here = [id for id, t in self.threads.items() if t.comment.thread == comment.thread]
        return [known[id] for id in ids or here if id in known]


async def read_posted_state(host: Host, topic: Topic) -> PostedState:
    comments = await host.comments(topic)
    if not any(comment.body.startswith("<!-- codejury:") for comment in comments):
        return PostedState(comments)
    me = await host.me()
    state = _state_of(me, comments)
    ours = tuple(f for f in state.memory.findings if _UNVOUCHED not in f.reported_by)
    memory = replace(state.memory, findings=ours)
    others = {c.author: c.by_bot for c in comments if c.body.startswith("<!-- codejury:")}
    for author in sorted(others.keys() - {me}):
        theirs = _state_of(author, comments)
        still_open = [f for f in theirs.earlier() if f.status == "blocking" or f.unresolved]
        key = digest(author, theirs.memory.head, *sorted(finding.id for finding in still_open))
        if not still_open or key in memory.taken_over:
            continue
        if trusted := others[author] or await is_writer(host, author):
            memory = _taking_over(memory, theirs, still_open, key)
        elif trusted is None:
            memory = replace(memory, findings=(*memory.findings, _unvouched(author, key)))
    return replace(state, memory=memory)


def _taking_over(
    memory: SummaryState, theirs: PostedState, still_open: list[Finding], key: str
) -> SummaryState:
    """Another account's review can add to what is open. It can vouch for and close nothing."""
    known = {f.id for f in memory.findings if f.status == "blocking"}
    new = {finding.id: finding for finding in still_open if finding.id not in known}
    tracks = {id: replace(t, overruled=False, rests_on={}) for id, t in theirs.tracks().items()}
    kept = replace(
        memory.kept,
        tracks=memory.kept.tracks | {id: tracks[id] for id in new.keys() & tracks.keys()},
        closed=tuple(finding for finding in memory.kept.closed if finding.id not in new),
        settled="",
    )
    # These have lapsed, and the comments that gave them must not count as new.
    lapsed = (replace(d, undone=True) for d in theirs.memory.dismissals if d.lesson.id in new)
    return replace(
        memory,
        findings=(*(f for f in memory.findings if f.id not in new), *new.values()),
        dismissals=(*lapsed, *memory.dismissals),
        kept=kept,
        taken_over=(*memory.taken_over, key),
    )


def _unvouched(author: str, key: str) -> Finding:
    """It may be forged, so none of its text is used. It may be real, so it isn't passed over."""
    return Finding(
        id=finding_id(None, key, 0, author),
        title=f"A review that {author} posted has open findings",
        body="Read that review, then dismiss this finding or delete its comments.",
        severity="HARSHLY_CRITICAL",
        source="tool",
        reported_by=(_UNVOUCHED,),
        unresolved=True,
        why=f"the host won't say whether {author} has write access",
    )


async def posted_findings(host: Host, topic: Topic) -> list[Finding]:
    """For a person whose token is not the one that posted them. Those with a proof come last.

    Anyone can write a marker, so it counts only from a bot, a writer or that person.
    """
    marked = [c for c in await host.comments(topic) if c.body.startswith("<!-- codejury:")]
    authors = {comment.author for comment in marked if comment.by_bot}
    with contextlib.suppress(ServiceError):  # a public pull request can be read with no token
        authors.add(await host.me())
    others = [comment for comment in marked if comment.author not in authors]
    findings: list[Finding] = []
    for author in sorted(authors | {c.author for c in await by_writers(host, others)}):
        state = _state_of(author, marked)
        findings += (thread.finding for thread in state.threads.values())
        findings += (*state.memory.kept.closed, *state.memory.findings)
    return sorted(findings, key=lambda finding: finding.proof is not None)


def _state_of(me: str, comments: list[Comment]) -> PostedState:
    summary = next((c for c in comments if is_marked(c, me, "summary")), None)
    memory = (summary and unmark(summary, SummaryState)) or SummaryState()
    later = {id: p for _, reply in replies_in(comments, me) for id, p in reply.proofs.items()}

    def with_proof(finding: Finding) -> Finding:
        proof = None if finding.proved else later.get(finding.id)
        return replace(finding, proof=proof) if proof else finding

    threads = {}
    for comment in comments:
        if is_marked(comment, me, "finding") and (kept := unmark(comment, ThreadState)):
            finding = with_proof(kept.finding)
            threads[finding.id] = Thread(comment, finding, kept.outcome, kept.track)
    memory = replace(memory, findings=tuple(map(with_proof, memory.findings)))
    return PostedState(comments, summary, memory, threads)


def brief_proof(proof: Proof) -> Proof:
    """The experiment is kept whole. What its runs printed can be had by running it again."""
    runs = {side: getattr(proof, side) for side in ("on_change", "on_base", "with_fix")}
    brief = {side: run and replace(run, output=run.output[-300:]) for side, run in runs.items()}
    return replace(proof, **brief)


def gist(finding: Finding) -> Finding:
    """Enough of a finding to know it again."""
    bulk = {"suggestion": None, "replacement": None, "proof": None, "remarks": (), "claims": ()}
    return replace(finding, body=finding.body[:300], quote=finding.quote[:2000], code=(), **bulk)


def thread_marker(finding: Finding, track: Track | None) -> str:
    """The experiment goes with it where it fits, so that it outlives the summary."""
    full = marker("finding", ThreadState(replace(gist(finding), proof=finding.proof), track=track))
    small = ThreadState(gist(finding), track=track)
    return full if len(full) <= _THREAD_CHARS else marker("finding", small)


def summary_marker(memory: SummaryState, limit: int) -> str:
    markers = (marker("summary", smaller) for smaller in _ever_smaller(memory))
    return next(text for text in markers if len(text) <= limit)


def _ever_smaller(memory: SummaryState) -> Iterator[SummaryState]:
    """What only saves a call goes first. Open findings go last, and their threads stand in."""
    yield memory
    while readings := memory.kept.readings:
        fewer = dict(_half(tuple(readings.items())))
        yield (memory := replace(memory, kept=replace(memory.kept, readings=fewer)))
    findings = tuple(f for f in memory.findings if f.status != "dismissed" or f.unresolved)
    memory = replace(memory, kept=replace(memory.kept, closed=(), settled=""))
    yield (memory := _with_findings(memory, findings))
    yield (memory := _with_findings(memory, tuple(map(gist, findings))))
    memory = replace(memory, whole=False)
    while memory.findings:
        yield (memory := _with_findings(memory, _half(memory.findings)))
    while memory.dismissals:
        yield (memory := replace(memory, dismissals=_half(memory.dismissals)))
    yield replace(memory, inline=(), withheld=())


def _with_findings(memory: SummaryState, findings: tuple[Finding, ...]) -> SummaryState:
    tracks = {f.id: memory.kept.tracks[f.id] for f in findings if f.id in memory.kept.tracks}
    return replace(memory, findings=findings, kept=replace(memory.kept, tracks=tracks))


def _half(items: tuple[T, ...]) -> tuple[T, ...]:
    return items[: len(items) // 2]
