"""What each repository's reviews found, took and cost in a period. The database adds it up."""

from collections import defaultdict

from msgspec import Struct

from codejury.store.database import Database
from codejury.store.visibility import Visibility


class Sums(Struct):
    seconds: list[float] = []  # of each review that came to a verdict
    raised: int = 0
    proved: int = 0
    fixed: int = 0  # and not marked wrong
    wrong: int = 0
    dollars: float = 0  # as much as is known; those that failed or were cancelled cost money too
    unpriced: int = 0
    estimated: int = 0


def first_event(db: Database, visible: Visibility, since: float) -> float | None:
    """When the first review since then began, or its first finding was raised."""
    seen, params = visible.by_repository()
    rows = db.query(
        "SELECT MIN(started) FROM runs "
        f"WHERE kind = 'review' AND started >= ? AND repository IS NOT NULL AND {seen} "
        "UNION ALL SELECT MIN(raised) FROM finding_outcomes "
        f"WHERE raised >= ? AND repository <> '' AND {seen}",
        (since, *params) * 2,
    )
    return min((moment for (moment,) in rows if moment is not None), default=None)


def sums_between(db: Database, visible: Visibility, start: float, end: float) -> dict[str, Sums]:
    """By repository."""
    sums: dict[str, Sums] = defaultdict(Sums)
    # As an expression, so that the index of times is used and not that of repositories.
    seen, params = visible.by_repository("(o.repository || '')")
    given = (start, end, *params)
    findings = f"o.raised >= ? AND o.raised < ? AND o.repository <> '' AND {seen}"
    for repository, raised, proved, fixed in db.query(
        "SELECT o.repository, COUNT(*), SUM(o.proved), COUNT(o.fixed) FROM finding_outcomes o "
        f"WHERE {findings} GROUP BY o.repository",
        given,
    ):
        sums[repository] = Sums(raised=raised, proved=int(proved), fixed=fixed)
    for repository, wrong, fixed in db.query(
        "SELECT o.repository, COUNT(*), COUNT(o.fixed) FROM feedback m "
        "CROSS JOIN finding_outcomes o WHERE m.repository = o.repository "
        f"AND m.finding = o.finding AND m.wrong = 1 AND {findings} GROUP BY o.repository",
        given,
    ):
        sums[repository].wrong = wrong
        sums[repository].fixed -= fixed
    reviews = f"o.kind = 'review' AND o.started >= ? AND o.started < ? AND {seen}"
    reviews += " AND o.repository IS NOT NULL"
    for repository, seconds in db.query(
        "SELECT o.repository, CASE WHEN o.verdict IS NOT NULL THEN o.finished - o.started END "
        f"FROM runs o WHERE {reviews}",
        given,
    ):
        sums[repository].seconds += () if seconds is None else (seconds,)
    for repository, dollars, unpriced, estimated in db.query(
        "SELECT o.repository, COALESCE(SUM(s.cost_usd), 0), COUNT(*) - COUNT(s.cost_usd), "
        "MAX(s.estimated) FROM runs o CROSS JOIN spend s "
        f"WHERE s.run = o.id AND {reviews} GROUP BY o.repository",
        given,
    ):
        each = sums[repository]
        each.dollars, each.unpriced, each.estimated = dollars, unpriced, estimated
    return sums
