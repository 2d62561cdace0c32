"""What people with write access have called wrong. Resolving a thread says no such thing."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from codejury.connectors.hosts.base import MARKER_START, Host, Topic
from codejury.connectors.hosts.events import parse_command
from codejury.connectors.http import ServiceError
from codejury.domain.change import Change
from codejury.domain.events import Emit, Notice
from codejury.domain.findings import Finding
from codejury.domain.lessons import Lesson
from codejury.domain.masking import Masker
from codejury.pulls.replies import replies_in
from codejury.pulls.state import Dismissal, PostedState
from codejury.review.context.source import MaskedCode
from codejury.review.findings.grounding import Grounder
from codejury.review.findings.learning import Lessons
from codejury.review.findings.merging import code_lines
from codejury.workspace.git import ask_git

_REASON_CHARS = 300
_VOTE = "-1 "  # and the voter's name
_AGREED = "the prover agreed:"


class _Objection(Struct, frozen=True):
    id: str  # of the comment or the reaction
    by: str
    reason: str


async def dismissals(
    host: Host, topic: Topic, record: PostedState, change: Change, emit: Emit
) -> tuple[Dismissal, ...]:
    """Each objection counts once, for the code that was under review when it was first seen."""
    found = {dismissal.lesson.id: dismissal for dismissal in record.memory.dismissals}
    known, objections = record.known(), await _objections(host, record)
    for id, votes in (await _votes(host, topic, record, emit)).items():
        objections[id] += votes
        if id in found:
            found[id] = _without_removed(found[id], {vote.id for vote in votes})
    for finding in record.memory.dismissed:
        lesson = replace(await _lesson(finding, record, change), reason=finding.why)
        found[finding.id] = Dismissal(lesson, tuple(o.id for o in objections[finding.id]))
    may_write = cache(lambda name: asyncio.ensure_future(host.can_write(name)))
    for id, said in objections.items():
        counted = found[id].counted if id in found else ()
        if new := [o for o in said if o.id not in counted and await may_write(o.by)]:
            last = max(reversed(new), key=lambda objection: bool(objection.reason))
            reason = Masker().mask(last.reason)[:_REASON_CHARS]
            lesson = replace(await _lesson(known[id], record, change), by=last.by, reason=reason)
            found[id] = Dismissal(lesson, (*counted, *(objection.id for objection in new)))
    return tuple(found.values())


def retracted(dismissed: Iterable[Dismissal]) -> frozenset[str]:
    """The findings that the prover itself withdrew, as against those that a person overruled."""
    return frozenset(each.lesson.id for each in dismissed if each.lesson.reason.startswith(_AGREED))


def _without_removed(dismissal: Dismissal, votes: set[str]) -> Dismissal:
    left = tuple(id for id in dismissal.counted if id in votes or not id.startswith(_VOTE))
    if left == dismissal.counted:
        return dismissal
    return replace(dismissal, counted=left, undone=not left)


async def _objections(host: Host, record: PostedState) -> dict[str, list[_Objection]]:
    """Any person's comments, by finding."""
    said = defaultdict(list)
    for comment in record.comments:
        command = None if comment.by_bot else parse_command(comment.body)
        if command and command.verb == "dismiss":
            for finding in record.named(comment, command):
                objection = _Objection(str(comment.id), comment.author, command.argument)
                said[finding.id].append(objection)
    if any(comment.body.startswith(f"{MARKER_START}reply ") for comment in record.comments):
        for comment, reply in replies_in(record.comments, await host.me()):
            for withdrawn in (w for w in reply.withdrawn if w.finding in record.known()):
                reason = f"{_AGREED} {withdrawn.reason}"
                said[withdrawn.finding].append(_Objection(comment.id, withdrawn.by, reason))
    return said


async def _votes(
    host: Host, topic: Topic, record: PostedState, emit: Emit
) -> dict[str, list[_Objection]]:
    """Any person's thumbs-down, for each finding whose reactions are known."""
    threads = [thread for thread in record.threads.values() if thread.outcome != "fixed"]
    voted = [thread for thread in threads if thread.comment.downvotes != 0]
    try:
        voters = await asyncio.gather(*(host.downvoters(topic, t.comment) for t in voted))
    except ServiceError as error:
        emit(Notice(f"Reactions could not be read, so no new thumbs-down counts. {error}"))
        return {}
    return {thread.finding.id: [] for thread in threads} | {
        thread.finding.id: [_Objection(_VOTE + name, name, "") for name in names]
        for thread, names in zip(voted, voters, strict=True)
    }


async def _lesson(finding: Finding, record: PostedState, change: Change) -> Lesson:
    """About the code as the last review saw it, which is what the person had before them."""
    track = record.tracks().get(finding.id)
    if not track and await _same_file(change, record.memory.head, finding.path or ""):
        source = MaskedCode(change, {}, Masker())
        await source.load()
        [placed] = await Grounder(source).ground([finding])
        return replace(Lessons((), source).lesson_of(placed), id=finding.id)
    return Lesson(
        id=finding.id,
        path=finding.path,
        title=finding.title,
        body=finding.body[:_REASON_CHARS],
        code=tuple(code_lines(finding)),
        within=track.within if track else (),
        severity=finding.severity,
        fingerprint=track.fingerprint if track else {"": "unknown"},
    )


async def _same_file(change: Change, reviewed: str, path: str) -> bool:
    if not (change.repository and change.head and reviewed.isalnum()):
        return False
    then = await ask_git(
        change.repository.root, "rev-parse", "--verify", "-q", f"{reviewed}:{path}"
    )
    return reviewed == change.head_commit or then == (await change.head.blobs()).get(path, "")
