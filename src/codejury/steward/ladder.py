"""Which item comes next. No model has a say."""

import time
from collections import Counter

from codejury.domain.deliveries import Delivery
from codejury.domain.plurals import counted
from codejury.domain.stewardship import INCIDENT, SETTLED, Item, State
from codejury.models.routing import Router
from codejury.steward import pulls
from codejury.steward.budget import left_today
from codejury.steward.context import StewardContext
from codejury.steward.permissions import ruling_on
from codejury.store.deliveries import Deliveries

PATIENCE = 10  # times in a row that a rung with work is passed over before it goes first
_WAITS = {
    "proposed": "proposed",
    "denied": "denied by the settings",
    "asked": "waiting for approval",
    "question": "waiting for your answer",
    "waiting": "waiting for its delivery",
    "working": "being worked on",
}
_DROPPED: dict[State, str] = {"failed": "given up", "declined": "declined"}
_NOTHING_WATCHED = "It looks after no repository. `codejury steward watch REPO` gives it one."
STILL_RED = "Incident, and still red:"
NEED_NO_MODEL = ("ship", "index", "prune", "tool")


class Ladder:
    def __init__(self, steward: StewardContext) -> None:
        self._steward = steward
        items = steward.items()
        self._spent = bool(items) and not left_today(steward)
        self._full = bool(items) and not pulls.has_room(steward)
        self.holds = [(item, self._hold_on(item)) for item in items]
        self.incidents = steward.incidents()
        self.holds += [(i, self._outcome_of(i)) for i in self.incidents if i.state in SETTLED]

    def pick(self) -> Item | None:
        """What the owner approved, else the oldest item of a starved rung or of the top one."""
        ready = [item for item, hold in self.holds if hold is None]
        if approved := next((item for item in ready if item.state == "approved"), None):
            return approved
        rungs = [r for r in self._steward.settings.priorities if any(i.rung == r for i in ready)]
        if not rungs:
            return None
        passed = self._steward.working.get("passed", dict[str, int]) or {}
        chosen = next((rung for rung in rungs if passed.get(rung, 0) >= PATIENCE), rungs[0])
        self._steward.working.set("passed", {r: passed.get(r, 0) + 1 for r in rungs if r != chosen})
        return next(item for item in ready if item.rung == chosen)

    def why_idle(self) -> str:
        if lasting := [f"{item.title} ({hold})." for item, hold in self.holds if item.still_red]:
            return f"{STILL_RED} {' '.join(lasting)}"
        counts = Counter(hold for _, hold in self.holds if hold)
        counts.update(_DROPPED[item.state] for item in self._steward.agenda.having(*_DROPPED))
        if held := "; ".join(f"{count} {hold}" for hold, count in counts.items()):
            return f"No work can start: {held}."
        return "There is nothing to do." if self._steward.places else _NOTHING_WATCHED

    def _outcome_of(self, item: Item) -> str:
        """Where a settled incident's fix stands."""
        if item.state in _DROPPED:
            return f"its fix was {_DROPPED[item.state]}"
        if (fix := self._delivery_of(item)) and fix.pushed:
            return f"its fix is in {fix.pr_url or fix.branch}"
        return "its fix is not pushed"

    def _delivery_of(self, item: Item) -> Delivery | None:
        deliveries, id = Deliveries(self._steward.db), item.delivery
        return deliveries.get(id) if id and deliveries.exists(id) else None

    def _hold_on(self, item: Item) -> str | None:
        """Why an item cannot be picked just now."""
        steward, worker = self._steward, item.action.worker
        reconsidered = item.state in ("proposed", "denied") and item.stance != stance(steward, item)
        if item.state == "waiting" and (fix := self._delivery_of(item)):
            if fix.status == "cancelled":
                return "its delivery was cancelled"
            if fix.status == "waiting":
                return f"waiting for you, in delivery {fix.id}"
        if item.state in _WAITS and not reconsidered:
            return _WAITS[item.state]
        if item.state != "approved" and item.rung not in steward.settings.priorities:
            return "on a rung that is off"
        if item.not_before > time.time():
            return "backing off after a failure"
        if self._spent and worker not in NEED_NO_MODEL:
            return f"held by the daily spend ceiling of ${steward.settings.steward.daily_cost:g}"
        opens_one = (worker == "fix" and item.rung != INCIDENT and not item.delivery) or (
            worker == "ship" and not item.action.arguments.get("update")
        )
        if self._full and opens_one:
            limit = counted(steward.settings.steward.max_open_pulls, "open pull request")
            return f"held by the limit of {limit}"
        return None


def stance(steward: StewardContext, item: Item) -> str:
    """What was proposed or denied is taken up again only when this has changed."""
    ruling = ruling_on(item.action, steward.settings)
    seat = Router(steward.settings, steward.env).role("red_team")
    return f"{ruling} {seat.route if seat and ruling == 'run' else ''}"
