"""A finding marked wrong stays quiet while its code, and the code around it, is unchanged."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import FileChange
from codejury.domain.errors import UserError
from codejury.domain.findings import Decision, Finding, at_least
from codejury.domain.lessons import LESSONS_FILE, Lesson
from codejury.domain.masking import has_mask
from codejury.domain.report import Report
from codejury.domain.usage import Usage
from codejury.review.context.source import MaskedCode
from codejury.review.context.units import digest
from codejury.review.findings.merging import code_lines, restates, tidy
from codejury.review.findings.surroundings import Fingerprint, Surroundings, indent
from codejury.review.run import RunContext
from codejury.settings.documents import read_document
from codejury.store.feedback import FeedbackStore, Mark, Reported, record_participation
from codejury.store.runs import Runs
from codejury.store.spend import Ledger

DIFF = "diff"  # the attachment that holds a run's change
_SHOWN = 10  # false alarms in one request
_KEPT = 600  # characters of a finding's body


class _SharedFile(Struct, forbid_unknown_fields=True):
    lessons: list[Lesson] | None = None


class Lessons:
    """The false alarms of one repository, newest first."""

    def __init__(
        self,
        lessons: Sequence[Lesson],
        source: MaskedCode,
        shown: Mapping[str, Sequence[FileChange]] = {},
    ) -> None:
        """`shown` is the change that the person saw, for a lesson that has no fingerprint."""
        self._lessons, self._source, self._shown = lessons, source, shown
        self.surroundings = Surroundings(source)
        self._by_line: dict[str, list[Lesson]] = defaultdict(list)
        for lesson in lessons:
            for line in set(lesson.code or [""]):
                self._by_line[line].append(lesson)

    @property
    def key(self) -> str:
        return digest(*sorted(msgspec.json.encode(x).decode() for x in self._lessons))

    @cached_property
    def standing(self) -> dict[str, str]:
        """What jurors may be told, with its path. Of code that has changed they hear nothing."""
        return {
            _summary(lesson): lesson.path
            for lesson in self._lessons
            if lesson.path
            for start, _ in _places(lesson, self._source.lines(lesson.path))
            if self._rests(lesson, Finding(title=lesson.title, path=lesson.path, line=start))
        }

    def for_jurors(self, paths: Iterable[str]) -> str:
        """Those in the same files, then those in the same folders."""
        files = set(paths)
        folders = {_folder(path) for path in files}
        near = [text for text, path in self.standing.items() if _folder(path) in folders]
        near.sort(key=lambda text: self.standing[text] not in files)
        return "\n".join(near[:_SHOWN])

    def apply(self, findings: Sequence[Finding]) -> list[Finding]:
        return [self._judge(finding) for finding in findings]

    def lesson_of(self, finding: Finding) -> Lesson:
        """What there would be to learn, if someone marked this finding now."""
        lines = self._source.lines(finding.path)
        return Lesson(
            id=finding.id,
            path=finding.path,
            title=finding.title,
            body=finding.body[:_KEPT],
            code=tuple(code_lines(finding)),
            within=_blocks_around(lines, finding.line) if finding.line else (),
            severity=finding.severity,
            fingerprint=self._fingerprint(finding),
        )

    def _judge(self, finding: Finding) -> Finding:
        if finding.latest_decision.action == "dismiss":
            return finding
        for line in code_lines(finding) or [""]:
            for lesson in self._by_line.get(line, ()):
                same = _same_fault(lesson, finding) and self._same_code(lesson, finding)
                if same and self._rests(lesson, finding):
                    who = f"by {lesson.by}" if lesson.by else f"as {lesson.id}"
                    why = f"marked wrong {who}: {lesson.reason}".removesuffix(": ")
                    return finding.decided(Decision("dismiss", why))
        return finding

    def _same_code(self, lesson: Lesson, finding: Finding) -> bool:
        lines = self._source.lines(finding.path)
        first = finding.line or 0
        quoted = tuple(lines.get(first + offset) for offset in range(len(finding.code)))
        if finding.removed or not lesson.code or quoted != finding.code:  # not to be found by line
            return lesson.path == finding.path and lesson.code == tuple(code_lines(finding))
        # In another file it is the same code if it moved there, but not if it was copied.
        if lesson.path != finding.path and _places(lesson, self._source.lines(lesson.path)):
            return False
        last = finding.end_line or first
        return any(start <= last and first <= end for start, end in _places(lesson, lines))

    def _rests(self, lesson: Lesson, finding: Finding) -> bool:
        """Whether the code around the finding is as it was when the person spoke."""
        if lesson.fingerprint:
            return lesson.fingerprint == self._fingerprint(finding, lesson.fingerprint)
        # With nothing to compare, it covers its own lines and the edits that the person was shown.
        shown = self._shown.get(lesson.id, ())
        known = {x.kind + tidy(x.text) for f in shown for x in (*f.added(), *f.removed())}
        known |= {kind + text for kind in "+-" for text in lesson.code}
        now = {tidy(text) for text in self._source.lines(finding.path).values()}
        then = (tidy(line.text) for f in shown if f.path == lesson.path for line in f.added())
        edits = self.surroundings.edits_bearing_on(finding.path or "", finding.line or 0)
        return now.issuperset(then) and known.issuperset(x.kind + tidy(x.text) for x in edits)

    def _fingerprint(self, finding: Finding, paths: Iterable[str] = ()) -> Fingerprint:
        path = finding.path or ""
        if _is_secret(finding) and has_mask(finding.quote):
            return {"": digest(finding.quote)}  # a mask stands for one value, wherever it is
        if finding.line and (found := self.surroundings.fingerprint(path, finding.line, paths)):
            return found
        files = self._source.change.files
        return {"": _edits_digest([file for file in files if file.path == path] or files)}


async def load_lessons(
    source: MaskedCode, context: RunContext, given: Sequence[Lesson] = ()
) -> Lessons:
    """The user's own word on a finding outranks the team's file."""
    marks = await asyncio.to_thread(_feedback(source, context).marks)
    shared = read_shared((await context.trusted.read([LESSONS_FILE])).get(LESSONS_FILE, b""))
    marked = {mark.lesson.id for mark in marks}
    lessons = [*given, *(m.lesson for m in marks if m.wrong)]
    lessons += [lesson for lesson in reversed(shared) if lesson.id not in marked]
    if lessons:
        folders = {_folder(path) for path in source.files}
        under_review = {tidy(text) for path in source.files for text in source.lines(path).values()}
        near = (x for x in lessons if _folder(x.path) in folders or under_review & set(x.code))
        await source.include(path for x in near for path in (x.path, *x.fingerprint))
    bare = (m for m in marks if m.wrong and not m.lesson.fingerprint)
    shown = {m.lesson.id: _shown_when(m, source, context) for m in bare}
    return Lessons(lessons, source, shown)


async def remember(
    report: Report, lessons: Lessons, source: MaskedCode, context: RunContext
) -> None:
    """Keep a finished review's findings, for `feedback` and for each juror's record."""
    jurors = {seat.id: seat.model for seat in report.seats if seat.role == "juror"}

    def store() -> None:
        findings = [_reported(f, lessons, source.lines(f.path)) for f in report.findings]
        said = ((finding.id, seat) for finding in report.findings for seat in finding.reported_by)
        reporters = [(id, seat, jurors[seat]) for id, seat in said if seat in jurors]
        spent = Ledger(context.db).breakdown("seat", report.run)
        sittings = [(s, model, spent.get(s, Usage()).cost_usd) for s, model in jurors.items()]
        with context.db.transaction():
            _feedback(source, context).remember(findings, reporters)
            record_participation(context.db, sittings)

    if jurors or report.findings:
        await asyncio.to_thread(store)


def reviewed_diff(runs: Runs, run: str) -> list[FileChange]:
    return msgspec.json.decode(runs.attachment(run, DIFF) or b"[]", type=list[FileChange])


def read_shared(content: bytes) -> list[Lesson]:
    try:
        shared = msgspec.convert(read_document(content, LESSONS_FILE) or {}, _SharedFile)
    except msgspec.ValidationError as error:
        raise UserError(f"{LESSONS_FILE}: {error}. Fix that entry, or delete it.") from None
    return [replace(x, code=tuple(filter(None, map(tidy, x.code)))) for x in shared.lessons or ()]


def occurrences(code: Sequence[str], lines: list[str]) -> list[int]:
    """Each index at which `code` begins among `lines`."""
    wanted = list(code)
    starts = (i for i, line in enumerate(lines) if wanted and line == wanted[0])
    return [i for i in starts if lines[i : i + len(wanted)] == wanted]


def _feedback(source: MaskedCode, context: RunContext) -> FeedbackStore:
    repository = source.change.repository
    return FeedbackStore(context.db, repository.id if repository else None)


def _same_fault(lesson: Lesson, finding: Finding) -> bool:
    """A word against a finding hides no graver one, and one against a juror hides no check."""
    if not lesson.fingerprint and (finding.proved or _is_secret(finding)):
        return False
    if finding.source == "check":
        return finding.title == lesson.title
    marked = lesson.severity or (finding.severity if lesson.id == finding.id else "CRITICAL")
    as_grave = at_least(marked, finding.severity)
    earlier = Finding(title=lesson.title, body=lesson.body, code=lesson.code)
    return as_grave and restates(finding, earlier)


def _shown_when(mark: Mark, source: MaskedCode, context: RunContext) -> list[FileChange]:
    """The change of the last review before a mark was given."""
    runs, repository = Runs(context.db), source.change.repository
    past = runs.list(repository=repository.id if repository else None, kind="review", limit=500)
    run = next((run for run in past if run.verdict and run.started < mark.given), None)
    return reviewed_diff(runs, run.id) if run else []


def _is_secret(finding: Finding) -> bool:
    return finding.source == "check" and "secret" in finding.title.lower()


def _edits_digest(files: Iterable[FileChange]) -> str:
    lines = (line for file in files for hunk in file.hunks for line in hunk.lines)
    return digest(*(line.kind + line.text for line in lines if line.kind != " "))


def _folder(path: str | None) -> str:
    return (path or "").rpartition("/")[0]


def _reported(finding: Finding, lessons: Lessons, lines: Mapping[int, str]) -> Reported:
    fixable = finding.replacement is not None
    return Reported(
        lesson=lessons.lesson_of(finding),
        upheld=_was_upheld(finding),
        proved=finding.proved,
        secret=_is_secret(finding),
        unique=fixable and len(occurrences(finding.code, list(lines.values()))) == 1,
    )


def _was_upheld(finding: Finding) -> bool:
    """By evidence or by another's word. One that nobody looked into only stands."""
    backed = any(remark.position in ("agree", "uphold") for remark in finding.remarks)
    ruled = finding.ruling is not None and finding.ruling.decision == "uphold"
    return finding.latest_decision.action == "uphold" and (finding.proved or ruled or backed)


def _places(lesson: Lesson, lines: Mapping[int, str]) -> list[tuple[int, int]]:
    """Where a lesson's code stands whole, inside the same blocks as before."""
    numbers = [number for number, text in lines.items() if text.strip()]
    starts = occurrences(lesson.code, [tidy(lines[number]) for number in numbers])
    spans = ((numbers[i], numbers[i + len(lesson.code) - 1]) for i in starts)
    return [span for span in spans if _blocks_around(lines, span[0]) == lesson.within]


def _blocks_around(lines: Mapping[int, str], number: int) -> tuple[str, ...]:
    """Read from indentation, which tells one function from the next in any language."""
    openers: list[str] = []
    depth = indent(lines.get(number, ""))
    for above in range(number - 1, 0, -1):
        if not depth:
            break
        text = lines.get(above, "")
        if indent(text) < depth and text.lstrip()[:1] not in ("", "#", "/", "{", ")"):
            openers.append(tidy(text))
            depth = indent(text)
    return tuple(reversed(openers))


def _summary(lesson: Lesson) -> str:
    code = f" on `{lesson.code[0][:160]}`" if lesson.code else ""
    reason = f" Why it was wrong: {lesson.reason[:300]}" if lesson.reason else ""
    return tidy(f'- {lesson.path or "The change"}: "{lesson.title[:200]}"{code}.{reason}')
