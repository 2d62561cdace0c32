"""What is kept of a review besides its report."""

import asyncio

import msgspec
from msgspec.structs import replace

from codejury.domain.change import FileChange
from codejury.domain.report import Report
from codejury.review.case import Case
from codejury.review.findings.learning import remember
from codejury.store.runs import Runs

_DIFF = "diff"


async def keep(case: Case, report: Report) -> None:
    """The diff is kept masked, and an excluded file by its name alone."""
    files = [case.source.files.get(f.path) or replace(f, hunks=()) for f in case.change.files]
    runs = Runs(case.court.db)
    await asyncio.to_thread(runs.attach, case.court.run, _DIFF, msgspec.json.encode(files))
    await remember(report, case.source, case.court)


def reviewed_diff(runs: Runs, run: str) -> list[FileChange]:
    return msgspec.json.decode(runs.attachment(run, _DIFF) or b"[]", type=list[FileChange])
