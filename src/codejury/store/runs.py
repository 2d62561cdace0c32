"""Every review, delivery and tick: its state, result and progress."""

import builtins
import os
import time
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from codejury.domain.errors import NotFound, UserError
from codejury.domain.events import Emit, Event, Progress, ignore
from codejury.domain.report import Report
from codejury.store.attendance import end_abandoned_runs
from codejury.store.database import Database
from codejury.store.review_index import index_report
from codejury.store.visibility import EVERYTHING, Condition, Visibility, all_of, given, holding
from codejury.store.word_index import candidates

T = TypeVar("T")
IGNORED = "ignored"  # the status of a host's event that did not concern us
_RESULT = "result"
_PROGRESS_INTERVAL = 0.25
_NUMBERS_AT_ONCE = 1000


class Run(Struct, frozen=True):
    number: int  # grows with time; the cursor for paging
    id: str
    kind: str
    title: str
    repository: str | None
    branch: str | None
    parent: str | None
    status: str  # "running", then whatever its owner says
    verdict: str | None  # of a run whose result is a report
    started: float
    finished: float | None
    requester: str | None = None  # a user of the dashboard


class StoredEvent(Struct, frozen=True):
    number: int
    at: float
    event: Event


_SELECT = f"SELECT {', '.join(Run.__struct_fields__)} FROM runs"


class Runs:
    def __init__(self, db: Database, visible: Visibility = EVERYTHING) -> None:
        """What is not `visible` is neither found nor listed."""
        self._db, self._visible = db, visible

    def start(
        self,
        kind: str,
        title: str,
        repository: str | None = None,
        branch: str | None = None,
        parent: str | None = None,
        id: str | None = None,
        requester: str | None = None,
    ) -> str:
        """Record a new run. Given the id of an old one, mark that as running again."""
        id = id or os.urandom(6).hex()
        self._db.execute(
            "INSERT INTO runs "
            "(id, kind, title, repository, branch, parent, requester, status, started) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, 'running', ?) "
            "ON CONFLICT (id) DO UPDATE SET status = 'running', finished = NULL, "
            "repository = COALESCE(runs.repository, excluded.repository), "
            "branch = COALESCE(runs.branch, excluded.branch)",
            (id, kind, title, repository, branch, parent, requester, time.time()),
        )
        return id

    def set_status(self, id: str, status: str) -> None:
        """Change the state of a run that has not ended."""
        self._db.execute("UPDATE runs SET status = ?, finished = NULL WHERE id = ?", (status, id))

    def finish(self, id: str, status: str, result: object = None) -> None:
        with self._db.transaction():
            self._db.execute(
                "UPDATE runs SET status = ?, finished = ? WHERE id = ?", (status, time.time(), id)
            )
            if result is not None:
                self.keep_result(id, result)

    def keep_result(self, id: str, result: object) -> None:
        verdict = result.verdict if isinstance(result, Report) else None
        with self._db.transaction():
            self._db.execute("UPDATE runs SET verdict = ? WHERE id = ?", (verdict, id))
            self.attach(id, _RESULT, msgspec.json.encode(result))
            if isinstance(result, Report):
                index_report(self._db, id, result)

    def get(self, id: str) -> Run:
        """The run with this id, or the only one whose id begins so."""
        rows = self._newest([("id = ?", (id,))], 1) or self._newest(
            [("substr(id, 1, ?) = ?", (len(id), id))], 2
        )
        if not rows or not id:
            raise NotFound(f"There is no run {id!r}. `codejury runs` lists them.")
        if len(rows) > 1:
            raise UserError(f"Several runs begin with {id!r}. Give more of the id.")
        return rows[0]

    def list(
        self,
        *,
        kind: str | None = None,
        repository: str | None = None,
        branch: str | None = None,
        parent: str | None = None,
        status: str | None = None,
        verdict: str | None = None,
        text: str = "",
        since: float | None = None,
        until: float | None = None,
        limit: int = 50,
        before: int | None = None,
    ) -> builtins.list[Run]:
        """Newest first. For the next page, pass the last run's `number` as `before`.

        Ignored runs are listed only when that status is asked for.
        """
        filters: dict[str, object] = {
            "kind = ?": kind,
            "repository = ?": repository,
            "branch = ?": branch,
            "parent = ?": parent,
            "status = ?" if status else "status <> ?": status or IGNORED,
            "verdict = ?": verdict,
            # As expressions, or the index of times is used, and all that it finds is then sorted.
            "started + 0 >= ?": since,
            "started + 0 < ?": until,
            "number < ?": before,
        }
        conditions = [*given(filters), *holding("COALESCE(words, lower(title))", text)]
        if (numbers := candidates(self._db, text)) is None:
            return self._newest(conditions, limit)
        found = self._newest([*conditions, ("words IS NULL", ())], limit)  # which have no report
        indexed: builtins.list[Run] = []
        numbers.sort(reverse=True)
        for start in range(0, len(numbers), _NUMBERS_AT_ONCE):
            among = ", ".join(map(str, numbers[start : start + _NUMBERS_AT_ONCE]))
            indexed += self._newest([*conditions, (f"number IN ({among})", ())], limit)
            if len(indexed) >= limit:
                break
        return sorted({*found, *indexed}, key=lambda run: -run.number)[:limit]

    def latest(self, kind: str, repository: str | None, branch: str | None = None) -> Run | None:
        """The newest run that has a result: on that branch, if one is named."""
        filters: dict[str, Any] = {
            "kind = ?": kind,
            "EXISTS (SELECT 1 FROM run_attachments WHERE run = runs.id AND name = ?)": _RESULT,
        }
        if repository is None:
            filters["COALESCE(repository, '') = ?"] = ""
        else:
            filters["repository = ?"] = repository
        if branch is not None:
            filters["branch = ?"] = branch
        return next(iter(self._newest(given(filters), 1)), None)

    def repositories(self) -> builtins.list[str]:
        rows = self._db.query("SELECT DISTINCT repository FROM runs WHERE repository IS NOT NULL")
        return [repository for (repository,) in rows]

    def result(self, id: str, type: type[T]) -> T | None:
        content = self.attachment(id, _RESULT)
        return None if content is None else msgspec.json.decode(content, type=type)

    def attach(self, id: str, name: str, content: bytes) -> None:
        """Keep something large, such as the diff, with a run."""
        self._db.execute(
            "INSERT INTO run_attachments VALUES (?, ?, ?) "
            "ON CONFLICT (run, name) DO UPDATE SET content = excluded.content",
            (id, name, content),
        )

    def attachment(self, id: str, name: str) -> bytes | None:
        rows = self._db.query(
            "SELECT content FROM run_attachments WHERE run = ? AND name = ?", (id, name)
        )
        return rows[0][0] if rows else None

    def detach(self, id: str, name: str) -> None:
        self._db.execute("DELETE FROM run_attachments WHERE run = ? AND name = ?", (id, name))

    def tally(self, since: float) -> dict[tuple[str, str, str], int]:
        """How many runs have ended since a time, by kind, status and verdict."""
        rows = self._db.query(
            "SELECT kind, status, COALESCE(verdict, ''), COUNT(*) FROM runs "
            "WHERE finished >= ? GROUP BY 1, 2, 3",
            (since,),
        )
        return {(kind, status, verdict): count for kind, status, verdict, count in rows}

    def recorder(self, id: str, listener: Emit = ignore) -> Emit:
        """Stores a run's events, and passes them on. Of rapid progress it stores a sample."""
        next_sample: dict[str, float] = {}

        def store(event: Event) -> None:
            now = time.time()
            if isinstance(event, Progress) and event.done < event.total:
                if now < next_sample.get(event.name, 0):
                    return
                next_sample[event.name] = now + _PROGRESS_INTERVAL
            # The lock makes numbers appear in order, so that a follower skips none.
            with self._db.transaction(lock=f"events:{id}"):
                self._db.execute(
                    "INSERT INTO run_events (run, at, event) VALUES (?, ?, ?)",
                    (id, now, msgspec.json.encode(event)),
                )

        def record(event: Event) -> None:
            store(event)
            listener(event)

        return record

    def events(self, id: str, after: int = 0) -> builtins.list[StoredEvent]:
        """In order. To follow a run, pass the last event's `number` as `after`."""
        rows = self._db.query(
            "SELECT number, at, event FROM run_events WHERE run = ? AND number > ? ORDER BY number",
            (id, after),
        )
        decoder = msgspec.json.Decoder(Event)
        return [StoredEvent(number, at, decoder.decode(event)) for number, at, event in rows]

    def _newest(self, conditions: builtins.list[Condition], limit: int) -> builtins.list[Run]:
        end_abandoned_runs(self._db)
        where, params = all_of(self._visible.of_runs(), *conditions)
        rows = self._db.query(
            f"{_SELECT} WHERE {where} ORDER BY number DESC LIMIT ?", (*params, limit)
        )
        return [Run(*row) for row in rows]
