"""A scan reviews whole files, a few at a time and riskiest first, and keeps what is proved."""

import time
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from codejury.domain.change import Change, FileChange
from codejury.domain.events import Notice
from codejury.domain.findings import Finding
from codejury.domain.plurals import counted
from codejury.domain.report import FileReport, Report
from codejury.models.profile import digest
from codejury.models.prompts import load
from codejury.models.routing import Router
from codejury.review.context.exclusions import exclusions, whole_file
from codejury.review.engine import review
from codejury.review.request import ReviewRequest, RunOptions
from codejury.review.run import RunEnvironment
from codejury.review.scanning.risk import LARGEST_FILE, riskiest_first
from codejury.review.verdict import decide, in_order
from codejury.store.feedback import FeedbackStore
from codejury.store.journal import Journal
from codejury.store.runs import Runs
from codejury.store.spend import Ledger
from codejury.workspace.trees import GitTree

_PART_BYTES, _PART_FILES = 60_000, 12
_NOT_REACHED = "not reached"
_TOO_LARGE = f"larger than {LARGEST_FILE // 1000} kB"


async def scan(
    code: Change, paths: Sequence[str], environment: RunEnvironment, options: RunOptions
) -> Report:
    """`code` has a head, and no base or files. The spend ceiling covers all parts together."""
    runs, repository = Runs(environment.db), code.repository.id if code.repository else None
    run = runs.start("scan", code.label, repository, None, options.parent)
    if (ceiling := environment.settings.review.max_cost) is not None:
        Ledger(environment.db).set_ceiling(run, ceiling)
    try:
        report = await _scan(code, paths, environment, replace(options, parent=run))
    except BaseException as error:
        runs.finish(run, "failed" if isinstance(error, Exception) else "interrupted")
        raise
    runs.finish(run, "done", report)
    return report


async def _scan(
    code: Change, paths: Sequence[str], environment: RunEnvironment, options: RunOptions
) -> Report:
    assert isinstance(code.head, GitTree) and options.parent
    started, settings = time.monotonic(), environment.settings
    listed = replace(code, files=tuple(FileChange(path, "added") for path in paths))
    excluded = await exclusions(listed, environment.trusted, settings)
    wanted = [path for path in paths if path not in excluded]
    sizes = await riskiest_first(code.head, code.base_commit, wanted)
    unread = dict.fromkeys(sizes, _NOT_REACHED) | {p: _TOO_LARGE for p in wanted if p not in sizes}
    parts: list[Report] = []
    stopped = ""
    for group in _groups(sizes):
        done = len(sizes) - sum(why == _NOT_REACHED for why in unread.values())
        environment.emit(Notice(f"Scanning {', '.join(group)} ({done} of {len(sizes)} done)."))
        parts.append(part := await _part(code, group, environment, options))
        if stopped := _reason_to_stop(part, Ledger(environment.db).total(options.parent).calls):
            unread |= dict.fromkeys(group, "not finished")
            break
        for file in part.files:
            del unread[file.path]
            if file.skipped:
                (excluded if file.binary else unread)[file.path] = file.skipped

    found = in_order(f for part in parts for f in part.findings if _is_shown(f))
    doubts = list(_doubts(parts, unread, stopped))
    verdict, reason = decide([f for f in found if f.status == "blocking"], doubts)
    skipped = unread | excluded
    read = f"Scanned {len(paths) - len(skipped)} of {counted(len(paths), 'file')}."
    return Report(
        run=options.parent,
        verdict=verdict,
        reason=" ".join([reason, read, *(doubts if verdict == "REJECT" else ())]),
        mode=parts[0].mode if parts else "pair",
        change=code.label,
        files=tuple(
            FileReport(path=p, status="added", reviewed=p not in skipped, skipped=skipped.get(p))
            for p in dict.fromkeys([*sizes, *paths])
        ),
        findings=found,
        seats=tuple({seat.id: seat for part in parts for seat in part.seats}.values()),
        notes=tuple(dict.fromkeys([*code.notes, *(n for part in parts for n in part.notes)])),
        usage=Ledger(environment.db).total(options.parent),
        unseated=any(part.unseated for part in parts),
        language=settings.language,
        seconds=round(time.monotonic() - started, 2),
    )


def _groups(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """They start small, so that a low ceiling still finishes the riskiest files."""
    group: list[str] = []
    most = 1
    for path, size in sizes.items():
        if group and (len(group) == most or size + sum(sizes[p] for p in group) > _PART_BYTES):
            yield group
            group, most = [], min(2 * most, _PART_FILES)
        group.append(path)
    if group:
        yield group


async def _part(
    code: Change, paths: list[str], environment: RunEnvironment, options: RunOptions
) -> Report:
    """A finished part is kept for as long as the tree, models, settings and feedback stand."""
    assert code.head
    settings, journal = environment.settings, Journal(environment.db)
    steady = replace(settings, review=replace(settings.review, max_cost=0, cache=True))
    jurors = Router(settings, environment.env).spread(2)
    marks = FeedbackStore(environment.db, code.repository.id if code.repository else None).marks()
    key = digest("scan", code.head.id, paths, steady, jurors, marks)
    if settings.review.cache and options.share_answers and (kept := journal.get(key)):
        return msgspec.json.decode(kept, type=Report)
    contents = await code.head.read(paths)
    change = replace(
        code,
        files=tuple(whole_file(FileChange(path, "added"), contents[path]) for path in paths),
        label=f"{code.label}: {', '.join(paths)}",
        description=load(__package__, "description"),
        base_commit=None,
    )
    report = await review(ReviewRequest(change, test_results=()), environment, options)
    answered = all(seat.outcome == "answered" for seat in report.seats)
    if answered and not report.unseated and all(f.proof for f in report.findings if _is_open(f)):
        journal.put(key, msgspec.json.encode(report))
    return report


def _reason_to_stop(part: Report, calls: int) -> str:
    """With what to do next. `calls` are those of the whole scan."""
    if part.unseated:
        return "there is no model. Set one up, and run it again"
    errors = [seat.error or "" for seat in part.seats if seat.outcome == "forfeited"]
    if any("spend ceiling" in error for error in errors):
        # If this ceiling paid for nothing, the same one would pay for nothing again.
        advice = "Run it again to go on" if calls else "Run it again with a higher --max-cost"
        return f"the spend ceiling was reached. {advice}"
    silent = errors and len(errors) == len(part.seats)
    return "no model answered. Run it again to go on" if silent else ""


def _is_shown(finding: Finding) -> bool:
    """What an experiment proved, or what a built-in check would block."""
    certain = finding.proved or (finding.status == "blocking" and finding.source != "model")
    return certain and finding.status != "dismissed"


def _is_open(finding: Finding) -> bool:
    """Serious, and neither proved nor set aside."""
    tried = finding.proof and finding.proof.result != "inconclusive"
    return (finding.status == "blocking" or finding.unresolved) and not tried


def _doubts(parts: Sequence[Report], unread: Mapping[str, str], stopped: str) -> Iterator[str]:
    if unread:
        why = f", as {stopped}" if stopped else ""
        yield f"{counted(len(unread), 'file')} went unread{why}."
    runs = [p.run for p in parts for f in p.findings if _is_open(f) and not _is_shown(f)]
    if runs:
        yield (
            f"{counted(len(runs), 'serious suspicion')} could be neither proved nor dismissed: "
            f"see `codejury runs ID` for {', '.join(dict.fromkeys(runs))}."
        )
