"""One request against one repository: one branch, one plan, one pull request."""

from typing import Literal

from msgspec import Struct

from codejury.domain.findings import Finding
from codejury.domain.report import SuiteReport
from codejury.domain.tickets import Lane, Plan, Ticket

BRANCH_PREFIX = "agent/scope-"
Status = Literal[
    "running", "waiting", "asked", "proposed", "dry_run", "shipped", "gave_up", "cancelled"
]
# It ended by putting its questions or tickets in an issue's thread, where the answer comes.
IN_THREAD: tuple[Status, ...] = ("asked", "proposed")
_LANES: dict[str, Lane] = {
    "gate": "qa",
    "verify": "qa",
    **dict.fromkeys(("review", "push", "pull request", "note", "finish"), "review"),
}


class DeliverySource(Struct, frozen=True, kw_only=True):
    """Where the code comes from and goes back to."""

    repository: str
    checkout: str | None = None  # the user's folder, which other machines do not have
    origin: str | None = None  # without credentials
    branch: str  # what the pull request is opened against
    ref: str  # that branch as the checkout names it, such as `origin/main`


class ScopeTurn(Struct, frozen=True):
    speaker: Literal["user", "pm"]
    text: str


class DeliveryJob(Struct, frozen=True, kw_only=True):
    """One workflow: the stretch between two moments at which a person decides."""

    number: int
    kind: Literal["scope", "build", "ship", "repair"]


class Insight(Struct, frozen=True):
    """What is worth telling whoever next works on the same code."""

    summary: str | None = None
    pitfalls: tuple[str, ...] | None = None
    wiring: tuple[str, ...] | None = None


class Judgement(Struct, frozen=True, kw_only=True):
    """What QA and the jury made of one commit."""

    commit: str
    outcome: Literal["accepted", "fast_path", "verified", "rejected", "inconclusive"]
    reason: str
    findings: tuple[Finding, ...] = ()  # those that stand
    review: str | None = None  # the jury's own run

    @property
    def passed(self) -> bool:
        return self.outcome in ("accepted", "fast_path")


class Delivery(Struct, frozen=True, kw_only=True):
    """All that is known of a delivery. With its bundles, any machine can continue from it."""

    id: str
    request: str
    issue: str | None = None  # the URL that the request was read from
    closes: str = ""  # that issue as its host refers to it, such as `#12`
    discussion: str = ""  # that issue's comments, for the PM alone: others get what is approved
    brief: str = ""  # of a pull request that we took up again: its text on what was asked for
    source: DeliverySource
    base: str
    requester: str
    preapproved: bool = False
    builds_on_approval: bool = True
    stewarded: bool = False  # the steward asked for it, and decides when it ships
    max_cost: float | None = None  # in place of the setting
    repairs: tuple[Finding, ...] = ()  # proved findings, whose tests must go from red to green
    red: str | None = None  # the commit on which they fail
    fixes: tuple[Finding, ...] = ()  # a pull request's findings, which this was asked to fix

    job: DeliveryJob
    status: Status = "running"
    stage: str = ""
    message: str = ""
    bad_input: bool = False  # it gave up over something that the user must fix
    notes: tuple[str, ...] = ()
    approval: str | None = None  # what it waits for in the inbox

    conversation: tuple[ScopeTurn, ...] = ()
    questions: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    tickets: tuple[Ticket, ...] = ()
    instructions: tuple[str, ...] = ()  # given with `revise`
    plan: Plan | None = None

    head: str | None = None  # the branch's tip
    draft: str | None = None  # Dev's unfinished commit
    attempts: int = 0  # Dev's finished commits
    writer: str | None = None  # the vendor of Dev's model
    job_start: str | None = None  # the tip when this job began
    subject: str = ""  # one line for the work of several tickets
    summary: str = ""  # of the whole change as it now is; empty if nobody has written one
    template: str = ""  # the project's pull-request template, filled in
    insight: Insight | None = None  # the built-in Dev's, which saves a call for the note
    feedback: str = ""  # what Dev must answer next
    setback: str = ""  # what went wrong in Dev's own last round
    revisit: tuple[str, ...] = ()  # files that Dev must be shown again
    dev_calls: int = 0  # spent on the draft
    installs_from: str | None = None  # the commit whose dependencies the tests run with
    install_failed: bool = False
    tests: tuple[SuiteReport, ...] = ()
    formats: tuple[SuiteReport, ...] = ()  # the project's formatters
    checks: tuple[SuiteReport, ...] = ()  # its linters, type checks and hooks
    new_test: str = ""  # whether a test fails without the change, as a sentence
    fix_results: tuple[str, ...] = ()  # what is known of each of `fixes`
    tested: str | None = None  # the tree on which the tests showed nothing new
    more_tests: bool = False  # those that don't cover it are still to be heard, during the review
    checked: str | None = None  # the same, for `checks`
    judgement: Judgement | None = None
    revisions: int = 0  # in this job
    warned: bool = False  # warnings go back to Dev only once
    pushed: str | None = None
    pr_url: str | None = None
    merged: bool = False
    closed: bool = False  # its pull request, without being merged

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def tip(self) -> str:
        return self.head or self.base

    @property
    def latest(self) -> str | None:
        """Dev's newest work, finished or not."""
        return self.draft or self.head

    @property
    def commits(self) -> list[str]:
        return [commit for commit in (self.base, self.head, self.draft) if commit]

    @property
    def approved(self) -> tuple[Ticket, ...]:
        return tuple(ticket for ticket in self.tickets if ticket.approved_by)

    @property
    def declined(self) -> tuple[Ticket, ...]:
        return tuple(ticket for ticket in self.tickets if ticket.declined_by)

    @property
    def ticket_keys(self) -> str:
        """Tickets are built together, so they share the bill."""
        return "+".join(ticket.key for ticket in self.approved)

    @property
    def criteria(self) -> list[str]:
        return [criterion for ticket in self.approved for criterion in ticket.acceptance]

    @property
    def answers(self) -> list[str]:
        """What the requester said to the PM."""
        return [turn.text for turn in self.conversation if turn.speaker == "user"]

    @property
    def tests_ran(self) -> bool:
        return any(suite.signal == "green" for suite in self.tests)

    @property
    def title(self) -> str:
        if self.subject:
            return self.subject
        titles = [ticket.title for ticket in self.approved or self.tickets]
        first = " ".join((titles[0] if titles else self.request.split("\n")[0]).split())[:120]
        return f"{first} (and {len(titles) - 1} more)" if len(titles) > 1 else first

    @property
    def started(self) -> bool:
        """Whether building has begun, after which the tickets are fixed."""
        return self.job.kind != "scope"

    @property
    def only_asks(self) -> bool:
        """The PM waits for an answer, and has no tickets to approve meanwhile."""
        return bool(self.questions) and not (self.approval or self.started)

    @property
    def cleared(self) -> bool:
        """Whether the branch's tip itself passed review."""
        judged = self.judgement
        return judged is not None and judged.passed and judged.commit == self.head

    @property
    def verified(self) -> bool:
        """A repair that has ended as a patch. It was never meant to be pushed."""
        return bool(self.repairs) and self.status == "dry_run"

    def lane(self, ticket: Ticket) -> Lane:
        if not ticket.approved_by:
            closed = ticket.declined_by or self.started or self.status in ("cancelled", *IN_THREAD)
            return "backlog" if closed else "scoped"
        if self.merged or self.verified:
            return "done"
        if self.status == "dry_run":
            return "dry_run"
        if self.status == "shipped":
            return "backlog" if self.closed else "pr"
        if self.status == "running":
            return _LANES.get(self.stage, "in_dev")
        return "approved" if self.status == "waiting" and not self.started else "blocked"
