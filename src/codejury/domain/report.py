"""The result of a review."""

from typing import Literal

from msgspec import Struct

from codejury.domain.change import FileStatus
from codejury.domain.findings import Finding, Verdict
from codejury.domain.memory import Memory
from codejury.domain.usage import Usage

Mode = Literal["checks", "single", "pair", "panel", "debate"]
EXIT_CODES: dict[Verdict, int] = {"ACCEPT": 0, "REJECT": 1, "NEEDS_HUMAN": 3}


class FileReport(Struct, frozen=True, kw_only=True):
    path: str
    old_path: str | None = None
    status: FileStatus
    binary: bool = False
    reviewed: bool = True
    skipped: str | None = None  # why it was left out, or went unread
    added: int = 0
    removed: int = 0


class SeatReport(Struct, frozen=True, kw_only=True):
    id: str
    model: str
    outcome: Literal["answered", "forfeited"]
    error: str | None = None
    provider: str = ""
    role: str = "juror"
    instead_of: str | None = None  # the seat's own model, where it failed and this one answered


BY_EXIT_CODE = "passed, by its exit code"
NOT_WAITED_FOR = "within tests.wait"
MAY_REACH = "of those, these may reach the change"


class SuiteReport(Struct, frozen=True, kw_only=True):
    """What one suite of the project's own tests, or one of its linters, said."""

    name: str
    signal: Literal["green", "red", "no_signal"]
    detail: str = ""
    ran: int | None = None  # how many tests did; None for a linter


class Report(Struct, frozen=True, kw_only=True):
    schema: int = 1
    run: str
    verdict: Verdict
    reason: str
    mode: Mode | Literal["merge"] = "pair"
    change: str = ""
    files: tuple[FileReport, ...] = ()
    findings: tuple[Finding, ...] = ()
    fixed: tuple[Finding, ...] = ()  # open in the branch's previous review, gone now
    seats: tuple[SeatReport, ...] = ()
    tests: tuple[SuiteReport, ...] = ()
    notes: tuple[str, ...] = ()
    usage: Usage = Usage()
    unseated: bool = False  # the mode calls for models, and none could be seated
    language: str = "en"
    seconds: float = 0.0
    unchecked: tuple[Finding, ...] = ()  # open before, and not looked at this time
    memory: Memory = Memory()


class SeatForecast(Struct, frozen=True, kw_only=True):
    id: str
    model: str
    requests: int
    prompt_bytes: int


class Forecast(Struct, frozen=True, kw_only=True):
    """What a review would ask of its jurors."""

    schema: int = 1
    dry_run: bool = True
    mode: Mode
    change: str
    files: tuple[FileReport, ...]
    seats: tuple[SeatForecast, ...]
    requests: int
    cost_usd: float | None
    wait_seconds: float  # spent queueing for rate limits
    unseated: bool = False  # the mode calls for models, and none could be seated
    language: str = "en"
    notes: tuple[str, ...] = ()
