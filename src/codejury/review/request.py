"""What a caller asks to have reviewed, and how the run is recorded."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from codejury.domain.change import Change
from codejury.domain.findings import Finding, Opinion
from codejury.domain.memory import Memory
from codejury.domain.report import Report, SuiteReport


class PreviousReview(Struct, frozen=True, kw_only=True):
    """What the last review of the same work left behind."""

    findings: tuple[Finding, ...] = ()
    memory: Memory = Memory()
    carry_over: bool = False  # a finding that nobody could check this time still counts
    answered: bool = False  # the author has responded to the findings, so they are checked again
    retracted: frozenset[str] = frozenset()  # ids that the prover withdrew after an objection


class ReviewRequest(Struct, frozen=True):
    change: Change
    opinions: tuple[Opinion, ...] = ()  # findings from outside the review, such as a linter's
    previous: PreviousReview = PreviousReview()
    test_results: tuple[SuiteReport, ...] | None = None  # given these, the tests are not run


class RunOptions(Struct, frozen=True, kw_only=True):
    kind: str = "review"
    id: str | None = None  # default: a new one
    parent: str | None = None  # the run that pays for it
    ticket: str | None = None
    queued: bool = False  # a worker may retry it, and so decides when it has failed
    share_answers: bool = True  # as in `open_run`
    publish: Callable[[Report], Awaitable[None]] | None = None  # the run is done once this is
