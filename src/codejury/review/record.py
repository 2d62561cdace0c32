"""What is kept of a review besides its report."""

import asyncio
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from codejury.domain.change import ChangeSource
from codejury.domain.errors import UserError
from codejury.domain.events import Notice
from codejury.domain.masking import Masker
from codejury.domain.report import Report
from codejury.review.findings.learning import DIFF, remember
from codejury.review.prepared import PreparedReview
from codejury.review.request import ReviewRequest
from codejury.review.run import RunEnvironment
from codejury.settings.variables import secret_values
from codejury.store.runs import Runs

_SOURCE = "source"


def keep_source(runs: Runs, run: str, request: ReviewRequest) -> None:
    """Before any work, so that even a review that is killed can be run again."""
    if source := request.change.source:
        source = replace(source, with_results=source.with_results or bool(request.opinions))
        with suppress(UnicodeEncodeError):  # a folder's name need not be text
            runs.attach(run, _SOURCE, msgspec.json.encode(source))


def kept_source(runs: Runs, run: str) -> ChangeSource | None:
    content = runs.attachment(run, _SOURCE)
    return msgspec.json.decode(content, type=ChangeSource) if content else None


def keep_failure(environment: RunEnvironment, run: str, error: BaseException) -> None:
    """The terminal that showed its cause may be someone else's."""
    runs = Runs(environment.db)
    runs.finish(run, "failed" if isinstance(error, Exception) else "interrupted")
    if isinstance(error, UserError):
        runs.recorder(run)(Notice(Masker(secret_values(environment.env)).mask(str(error))))


async def keep(prepared: PreparedReview, report: Report) -> None:
    """The diff is kept masked, and an excluded file by its name alone."""
    files = [
        prepared.source.files.get(f.path) or replace(f, hunks=()) for f in prepared.change.files
    ]
    runs = Runs(prepared.context.db)
    await asyncio.to_thread(runs.attach, prepared.context.run, DIFF, msgspec.json.encode(files))
    await remember(report, prepared.lessons, prepared.source, prepared.context)
