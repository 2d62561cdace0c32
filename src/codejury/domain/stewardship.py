"""The steward's work: what it has noticed, what it would do, and what came of it."""

import hashlib
from typing import Any, Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from codejury.domain.errors import UserError

Mode = Literal["shadow", "active", "autonomous"]
Rung = Literal[
    "p0_active_incident",
    "p1_unfinished_wip",
    "p2_self_caused_regression",
    "p3_needs_human_backlog",
    "p4_self_maintenance",
    "p5_curiosity",
]
RUNGS: tuple[Rung, ...] = get_args(Rung)
INCIDENT, UNFINISHED, REGRESSION, BACKLOG, MAINTENANCE, CURIOSITY = RUNGS

Worker = Literal["fix", "revise", "resume", "ship", "research", "audit", "index", "prune"]
Decision = Literal["idle", "proposed", "asked", "denied", "executed"]
Check = Literal["survived", "broken", "unchecked"]  # what the red team made of something
State = Literal[
    "open",
    "proposed",
    "denied",
    "asked",  # for permission, in the inbox
    "approved",
    "question",  # for the owner to answer, in the inbox
    "working",
    "waiting",  # its delivery waits for a person
    "done",
    "failed",
    "declined",
]
SETTLED: tuple[State, ...] = ("done", "failed", "declined")


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Exactly what would be done. A yes allows this and nothing else."""

    worker: Worker | Literal["command", "tool"]
    text: str = ""
    repository: str | None = None
    place: str | None = None  # that repository's folder or clone URL
    base: str | None = None  # its default branch's tip, when the action was decided
    own_source: bool = False  # the repository is CodeJury itself
    target: str = ""  # a delivery, a file, an issue's `#12`, a worker's name or `server/tool`
    command: tuple[str, ...] = ()
    arguments: dict[str, Any] = {}
    failing: tuple[tuple[str, str], ...] = ()  # the tests, by file and name, that must then pass
    undoes: str = ""  # a commit, whose revert is the fix
    pushes: bool = False  # a person's own delivery, which does not wait for the steward to ship it


class Item(Struct, frozen=True, kw_only=True):
    """One piece of work on the agenda."""

    id: str  # the same whenever the same thing is noticed
    source: str = ""  # what reports it; the item goes when that stops reporting it
    rung: Rung
    title: str
    action: Action
    sortable: bool = False  # triage may find that it calls for research and no code
    state: State = "open"
    stance: str = ""  # the circumstances in which it was proposed or denied
    approval: str | None = None
    permitted: bool = field(default=False, name="leave")  # the owner has said yes to this attempt
    delivery: str | None = None
    judgement: str = ""
    check: Check | None = None
    objection: str = ""  # the red team's reason
    culprit: str = ""  # the commit that broke the branch
    still_red: bool = False  # that branch was failing when it was last read
    question: str = ""
    answer: str = ""
    result: str = ""
    failures: int = 0
    not_before: float = 0.0
    repeats_until: float = 0.0  # for an alert: after this time, its firing is a new incident

    def undoing(self, commit: str) -> "Item":
        """To be fixed by that commit's revert, or with none by a fix; and thought over afresh."""
        action = replace(self.action, undoes=commit)
        return replace(self, action=action, judgement="", check=None, objection="")


class Episode(Struct, frozen=True, kw_only=True):
    """One durable memory. Those with one signature are about the same thing."""

    id: str
    at: float
    signature: str
    label: Literal["tick", "red_team", "tool", "defect", "tooling"]
    area: str = ""  # the repository
    title: str
    outcome: str
    detail: str = ""


def item_id(*identity: str | None) -> str:
    text = "\0".join(part or "" for part in identity)
    return "S-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]


def headline(text: str) -> str:
    return " ".join(text.strip().partition("\n")[0].lstrip("# ").split())[:200]


def rung_named(name: str) -> Rung:
    """By its full name, or as `p0` to `p5`."""
    wanted = name.strip().lower().replace("-", "_")
    for rung in RUNGS:
        if wanted in (rung, rung[:2]):
            return rung
    raise UserError(f"There is no rung {name[:60]!r}. Use one of: {', '.join(RUNGS)}.")
